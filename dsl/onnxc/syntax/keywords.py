"""The words that can be keywords, each with its terminal in the grammar."""

KEYWORDS = {
    "import": "_IMPORT",
    "extern": "_EXTERN",
    "def": "DEF",
    "rule": "_RULE",
    "as": "_AS",
    "test": "_TEST",
    **dict.fromkeys(("seq", "map", "optional", "sparse_tensor", "opaque"), "CONSTRUCTOR"),
}
# The words of constants and blocks, which onnx.parser takes for names everywhere.
CONTROL_WORDS = {
    "const": "_CONST",
    "static": "STATIC",
    "if": "_IF",
    "else": "_ELSE",
    "for": "_FOR",
    "in": "_IN",
    "while": "_WHILE",
    "yield": "_YIELD",
}
