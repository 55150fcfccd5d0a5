"""Random models, and the search for a backend's faults with them.

`models` makes a model from a seed, by adding nodes to a `Draft`, which has each one checked. The
recipes that choose an operator's operands are in `elementwise`, `layout`, `layers` and `bodies`.
`idioms` has the runs of nodes that exporters write and optimisers look for. `trial` judges one
model in a backend, `pool` does that on all cores, and `faults` groups and shrinks what is found.
"""
