"""AST to encoded model, in one pass that checks as it emits.

A problem that is raised stops its construct from being lowered at all. One that is reported is a
finding of the checker, and `--no-check` lowers the construct as it is written.
"""
