"""`--dim` and `--shape`: fixes, names and opens the sizes of a model's inputs.

`fix_sizes` is the first, and `input_shapes` the second. To open a size, the constants that have it
baked in are rewritten. `batch` does that for a size whose rows must stay apart, by the rule for
each operator in `batch_rules` and `batch_layout`, which work with `rows`. `lengths` does it for any
other size, and `baked` refuses the numbers that it cannot rewrite.
"""
