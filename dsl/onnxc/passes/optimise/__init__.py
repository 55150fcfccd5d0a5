"""`-O` and `-O2`: sweeps over each graph, which try a table of simplifications on every node."""
