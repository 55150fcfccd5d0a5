"""Text to AST and back. Nothing here imports onnx or numpy.

`parser.parse` gives the tree of `ast`, and `printer` lays it out again. Common statements come as
runs with no tree, which `runs` parses on demand and `columns` reads. `strings` spells names,
`keywords` lists words, `edits` makes safe replacements, `outline` skims tokens, and `generate`
builds the parser's tables from the grammar.
"""
