"""A model as a folded picture: the page of `onnxc view`, and `.svg`.

`opening` loads a model, broken or not. A `Study` (`study`) links its values (`dataflow`), and
divides its nodes into a tree of `groups` (`grouping`, `folding`). The inside of one group is a
*level*: `levels` gives its boxes and arrows, `captions` their text, `layout` their places and `svg`
their drawing. `contents` gathers all that the page shows, with `weights`, `changes` and `listing`,
the source. `document` puts that into one file with the script and the styles in `page/`.
"""
