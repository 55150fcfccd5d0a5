"""Highlighting for Pygments, and so for Sphinx, MkDocs and the like."""

from __future__ import annotations

from typing import ClassVar

from pygments.lexer import RegexLexer
from pygments.token import (
    Comment,
    Keyword,
    Name,
    Number,
    Operator,
    Punctuation,
    String,
    Text,
    Whitespace,
)

from onnxc.driver.words import PATTERNS

_TOKENS = {
    "floor": Operator,
    "comment": Comment.Single,
    "string": String.Double,
    "keyword": Keyword,
    "number": Number,
    "constant": Keyword.Constant,
    "type": Keyword.Type,
    "reference": Name.Attribute,
    "function": Name.Function,
    "operator": Operator,
}


class OnnxTextLexer(RegexLexer):
    name = "ONNX text"
    aliases: ClassVar = ["onnxtxt", "onnxtext", "onnxc"]
    filenames: ClassVar = ["*.onnxtxt", "*.onnxtext"]
    tokens: ClassVar = {
        "root": [
            *((pattern, _TOKENS[kind]) for kind, pattern in PATTERNS.items()),
            (r"\s+", Whitespace),
            (r"[A-Za-z_]\w*", Name),
            (r"[][(){}<>,:.?]", Punctuation),
            (r".", Text),
        ]
    }
