"""Graphs and their statements.

`graphs` lowers a heading, `bodies` walks a list of statements, and `statements` dispatches on each.
`branches` makes an If and `loops` a Loop, with `blocks` for what they share; `unrolling` does the
`static` forms. `labels` tells a label from an index. `fast_nodes` takes a run of nodes in bulk,
and `fast_forms` copies the nodes of a statement that is like an earlier one.
"""
