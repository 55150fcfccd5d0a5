"""The steps that every front end strings together.

In: `reading` files, `compiling` a text with its `imports`, and `loaded` for a model with its
origin.
Changes: `transforming` runs passes; `fixing`, `upgrading` and `formatting` rewrite text.
Out: `printing`, `writing`, `ownership` of what is replaced, and `depfiles`.
`settings` is what a user can ask for. `reference` and `words` serve `explain` and editors.
`patterns` lowers the texts in which `_` is any value.
"""
