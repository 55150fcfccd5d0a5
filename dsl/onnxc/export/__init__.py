"""A model as something else: a file of any kind, a picture, a program, or a diff."""
