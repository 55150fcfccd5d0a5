"""A checked model as source that a person might have written.

`reading` makes a dataflow of it, `symbolic_sizes` writes its sizes, and `forms` gives each step its
short form. `repeats` finds what recurs, and `outline` chooses the defs, which `closing` and
`sharing` fit to the modules. `checkpoint_names` and `weights` lay out the tree of weights, and
`families` the numbered inputs and outputs. `statements` writes the bodies, with the words of
`naming` and `hints`, and `file` puts them together. `driver` compiles the text to check it.
`source_map` finds each node in that text. `found_modules` offers the repeats as modules, for a
model that names none.
"""
