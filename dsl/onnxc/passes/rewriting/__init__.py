"""Applies rewrite rules.

`rewriter` gives each rule its turn, and `applying` applies one to a graph's `index`. `forms`
spells out a rule's choices, `patterns` prepares each, `matching` finds it, with `comparing` and
`literals`, and `replacing` makes and checks the new nodes.
"""
