"""IR to IR. Each pass keeps the results, or raises `Untransformable`.

`job` defines a `Pass`, and checks the model after each. The small ones are `cut`, `rename`,
`inline`, `annotate`, `strip` and `declarations`. `opset` drives `conversion/`; `optimise/` is `-O`,
`rewriting/` applies rules, `resizing/` changes the inputs' sizes, and `precision/` the float type.
`cleanup` (dead code), `instances` and `naming` are their helpers.
"""
