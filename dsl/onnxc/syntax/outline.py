"""What a text holds, told from its tokens alone, since it may be broken or huge."""

from __future__ import annotations

import re

from onnxc.syntax.parsing.tables import PATTERNS


def has_test_block(text: str) -> bool:
    """Whether `test` or `rule` stands outside all strings, comments, braces and parentheses."""
    if "test" not in text and "rule" not in text:
        return False
    keywords = rf"\b{PATTERNS['_TEST']}|\b{PATTERNS['_RULE']}"
    tokens = rf"{PATTERNS['COMMENT']}|{PATTERNS['STRING']}|[(){{}}]|{keywords}"
    depth = 0
    for token in re.finditer(tokens, text):
        depth += (token[0] in "({") - (token[0] in ")}")
        # At the start of a line it is a block even if a bracket above was left open.
        if token[0] in ("test", "rule") and (depth <= 0 or text[token.start() - 1] == "\n"):
            return True
    return False
