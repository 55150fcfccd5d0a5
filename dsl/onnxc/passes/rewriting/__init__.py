"""Applies rewrite rules: finds each pattern in a model, and puts the replacement in its place."""
