"""Runs models in backends, and judges the results.

`runs` runs a loaded model on `inputs/`. `backends` fits it to a backend, and `adapters` calls that,
perhaps in another process (`isolation`, `requests`). `verdicts` and `tolerances` decide whether two
sides agree, for `comparing`, `test_runner` and `rule_tests`. `cases` and `test_data` expand and
export tests, `updating` rewrites them with `value_text`, and
`tracing` captures every value, by running `parts`.
"""
