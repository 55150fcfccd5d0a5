"""The one checker. It works on the IR, and leaves each graph's types in `Graph.types`.

`nodes.check_node` is called as a text is lowered, since a literal takes its type from what has been
checked before it. `model.check_model` calls it for a model that was decoded or transformed.
"""
