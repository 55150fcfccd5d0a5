"""A model in other notations: a `summary`, a `picture` that `drawing` writes, or a program
(`python/`). `attribute_text` words attributes for any picture, and `module_table` the costs.
"""
