"""IR to IR. Each pass keeps the results, or raises `Untransformable`.

`job` defines a `Pass`, and checks the model after each. The small ones are `cut`, `rename`,
`fix_sizes`, `inline`, `annotate`, `strip` and `declarations`. `opset` drives `conversion/`;
`optimise/` is `-O`, and `rewriting/` applies rules. `cleanup` (dead code), `instances` and `naming`
are their helpers.
"""
