"""Expressions, flattened into nodes. `expressions` dispatches on each.

`infix`, `division`, `indexing` and `casts` lower operators; `literals` types a literal and
`constants` makes its node. `call_habits` refuses calls written as NumPy's are.
`calls` makes a node of a call, unless `expansion` inlines a def or
`imported_models` a model. `variables` gives each assignment of a name a new value, as in SSA form.
"""
