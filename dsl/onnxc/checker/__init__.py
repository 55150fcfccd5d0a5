"""The one checker. It works on the IR, and leaves each graph's types in `Graph.types`.

`model.check_model` walks `graphs` and `functions`; lowering calls the same steps as it goes. Every
node passes `nodes.check_node`, which finds its operator (`callees`), checks its `attributes`, asks
`operators/` for its types, and enters subgraphs (`bodies`) and functions (`calls`).
`declared_types` holds what a model states to what is inferred. `context`, `state` and `scope` keep
the state, `places` finds a node's text, and `messages/` words the reports.
"""
