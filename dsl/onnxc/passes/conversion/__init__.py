"""Moves nodes from one opset to another, through an adapter for each change of an operator.

`converter` takes one opset at a time. `upgrades`, `downgrades`, `normalizations` and `retired` list
the adapters, and `adapting` is what one works with.
"""
