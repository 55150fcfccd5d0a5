"""The printer's parts. `syntax/printer.py` is the way in.

`layout` fits brackets into lines, `number_layout` does so for long lists, and `comments` keeps each
comment in its place. The `fast_*` modules print runs and huge lists in bulk.
"""
