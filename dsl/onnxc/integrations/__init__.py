"""Plug-ins for other tools. Each is imported by its tool alone.

`pytest_plugin` and `pytest_items` make `test` blocks pytest items, `notebook` has the `%%onnxc`
magic, and `pygments_lexer` highlights.
"""
