"""A model as a Python program that rebuilds it."""
