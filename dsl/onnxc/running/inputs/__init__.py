"""The inputs of a run.

`feeds` holds those that are given to their types, and makes up the rest; `input_values` reads
`--input`. `open_sizes` chooses numbers for symbolic sizes, `random_integers` keeps integers within
what their uses allow, and `rounds` has the kinds of numbers that a comparison tries.
"""
