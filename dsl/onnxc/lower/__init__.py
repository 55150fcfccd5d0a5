"""AST to IR. Each node is checked as it is made, since a literal takes its type from others.

A problem that is raised, or given to `Unit.fail`, stops its construct from being lowered at all.
One that is reported is a finding, which can be waived; `--no-check` waives them all.
"""
