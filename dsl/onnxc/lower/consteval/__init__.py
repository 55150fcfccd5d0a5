"""Compile-time evaluation.

`evaluation` works out an expression, with `arithmetic` for its operators, and `consts` holds a
file's consts. `substitution` writes a result back as a literal. Such a value is a `Static`.
"""
