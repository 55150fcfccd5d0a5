"""An encoded model to an AST that loses nothing. It needs no types, and takes any invalid model.

`graphs` is the way in, and calls `nodes`, `tensors` and `types`. What the usual forms cannot hold
goes into the general form (`fields`). `typed` adds inferred types, `context` has the choices of one
lifting, and the `fast_*` modules lift common messages in bulk.
"""
