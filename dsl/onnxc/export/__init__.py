"""A model in other notations: a `summary`, a `picture` that `drawing` writes, or a program
(`python/`).
"""
