"""A whole file. `model` lowers it; `modules` collects what it defines and imports.

`functions`, `rewrite_rules` and `test_blocks`, with `test_matrices` and `test_values`, each lower
one kind of item. `warnings` and `misreadings` look at the text itself, and
`notes` fetches an exporter's.
"""
