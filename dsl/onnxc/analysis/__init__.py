"""What can be read off a checked model. Nothing here changes one.

`graph_view` gives the types and constants that a graph sees, `constants` reads a Constant node,
and `arrays` converts the IR's tensors and attributes to NumPy's and back.

`modules` builds the tree of modules from what each node says of itself (`scopes`), and `checkpoint`
tells where an export's weights came from. `costs` adds up a module's parameters, bytes and `macs`.
"""
