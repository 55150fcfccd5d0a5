"""Moves nodes from one opset to another, through an adapter for each change of an operator."""
