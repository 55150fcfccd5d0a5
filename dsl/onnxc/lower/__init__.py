"""AST to IR. Each node is checked as it is made, since a literal takes its type from others.

`toplevel/model.py` is the way in. Each folder imports only those below it, but where the language
itself recurses:

    toplevel   a file: its graph, functions, imports, rules and tests
    stmts      graphs, statements and blocks
    exprs      expressions and calls, flattened into nodes
    values     types, tensors, attributes and weights
    consteval  what the compiler works out itself
    state      scopes, options, and the adding of a node
"""
