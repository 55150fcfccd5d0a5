"""A checked model as source that a person might have written.

`reading` makes a dataflow of it, and `forms` gives each step its short form. `repeats` finds what
recurs, `outline` chooses the defs, and `weights` lays out the tree. `statements` writes the bodies,
with the words of `naming`, and `file` puts them together. `driver` compiles the text to check it.
"""
