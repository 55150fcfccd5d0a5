"""`-O` and `-O2`.

`fixed_point` repeats a `sweep` over each graph, which tries `common_subexpressions`, then
`constant_folding`, then the simplifications that `no_ops`, `layout`, `shapes` and `weight_fusion`
list by operator. Those work through an `editor`. A fold runs in onnxruntime (`evaluator`,
`worker`), unless `fast_folding` can do it. `rounding` says when constants may be merged.
"""
