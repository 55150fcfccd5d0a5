"""Runs models in backends, and tests them."""
