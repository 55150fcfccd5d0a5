"""`--precision`: computes and stores in another float type, wherever that keeps the results.

`dataflow` links the values and nodes of all graphs. `hazards` finds the nodes that must keep their
type, from `operands`, which knows what each operator takes, and `weights`, which reads and converts
constants. `placement` gives the nodes that only move data the type that needs the fewest Casts, and
`plan` puts these decisions together. `converting` is the pass, and edits the model.
"""
