"""What stands in a graph but is no node.

Types: `written_types`, `declarations`, `fast_declarations`, and the `signatures` of callees.
Tensors: `tensors`, `bit_patterns`, `stored_tensors`, `random_tensors`, `weights`, and
`narrowing` of doubles.
Attributes: `attributes` and `attribute_values`. `fields` is the general form, `@{...}`.
"""
