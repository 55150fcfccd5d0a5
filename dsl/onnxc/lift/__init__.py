"""Encoded model to AST. Whatever the readable forms cannot hold goes into the general form."""
