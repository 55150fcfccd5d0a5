"""The parser's parts. `syntax/parser.py` is the way in.

`lexer` cuts the text, and `lalr` runs the `tables` that Lark generated, as `automaton` unpacks
them, calling one of the `builders` for each rule. After an error, `recovery` carries on, `damage`
marks what it skipped, and `syntax_errors` and `foreign_syntax` word the report. The `fast_*`
modules read common phrases in one step.
"""
