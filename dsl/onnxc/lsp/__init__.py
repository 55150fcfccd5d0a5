"""The language server.

`server` keeps a `document` for each open text. After an edit, `rechecking` lowers it once, stepping
over the statements that `reparsing` and `rows` have kept. The resulting `index` has the `problems`,
and answers `information`, `navigation` and `completion`, with `cursor` and `weights` as helpers.
`markdown` writes hovers, and a `python_document` has one document for each of its fixtures.
"""
