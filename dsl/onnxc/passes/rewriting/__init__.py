"""Applies rewrite rules.

`rewriter` gives each rule its turn, and `applying` applies one to a graph's `index`. `patterns`
prepares a pattern, `matching` finds it, with `comparing` and `literals`, and `replacing` makes and
checks the new nodes.
"""
