"""What a lowering keeps, and the steps that every layer shares.

A `Compilation` has a `Unit` for the main graph and for each function (`context`, `effects`), and a
unit has a `Scope` for each graph, with its `bindings`. `nodes` adds a node and has it checked, and
`callees` resolves its operator. `options` is what lowering takes and gives, `headers` reads
versions, `waivers` has what the user allows, and `symbol_table` serves editors. `operator_cache`
keeps what was learnt of operators for the next compilation.
"""
