"""Fast path: `{1, 2, 3}` and `[1, 2, 3]` as one token, as a token a number is 100 times slower."""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxc.diagnostics import Problem, quoted
from onnxc.source import Span
from onnxc.syntax import ast

_NUMBER = r"-?(?:[0-9]++(?:\.[0-9]*+)?+(?:[eE][+-]?[0-9]++)?+|inf\b|nan\b)"
_match_numbers = re.compile(rf"\s*+{_NUMBER}(?:\s*+,\s*+{_NUMBER})*+\s*+", re.ASCII).match

# The pattern costs more than reading the numbers does. So a longer block is only seen to have the
# right characters, and whoever reads it finds out whether they are in order.
_LONG_BLOCK = 1 << 16
_CHARACTERS = b"0123456789.,-+eE \t\r\ninfa"
_CHUNK = 1 << 18


def scan(text: str, start: int) -> ast.Numbers | None:
    """The list that opens at `start`, if it has numbers and nothing else."""
    closer = "}" if text[start] == "{" else "]"
    found = _match_numbers(text, start + 1, start + _LONG_BLOCK)
    if found and closer == "}" and found.end() > start + _LONG_BLOCK - 64:
        return _scan_long_block(text, start)
    if found and found.end() > start + _LONG_BLOCK - 64:
        found = _match_numbers(text, start + 1)
    if found and text.startswith(closer, found.end()):
        return ast.Numbers(start, found.end() + 1, text)
    return None


def _scan_long_block(text: str, start: int) -> ast.Numbers | None:
    end = text.find("}", start)
    if end < 0 or text[max(start, end - 4096) : end].rstrip()[-1:] in (",", ""):
        return None
    for position in range(start + 1, end, _CHUNK):
        chunk = text[position : min(position + _CHUNK, end)]
        if not chunk.isascii() or chunk.encode().translate(None, _CHARACTERS):
            return None
    return ast.Numbers(start, end + 1, text)


def chunks(numbers: ast.Numbers) -> Iterator[tuple[int, str]]:
    """The text between the brackets, cut at commas into pieces that fit a cache, with offsets."""
    text, position, end = numbers.buffer, numbers.start + 1, numbers.end - 1
    while (cut := text.find(",", position + _CHUNK, end)) >= 0:
        yield position, text[position:cut]
        position = cut + 1
    yield position, text[position:end]


def spellings(offset: int, chunk: str) -> list[str]:
    """The numbers of one chunk, as they are written."""
    found = _match_numbers(chunk)
    if found is None or found.end() < len(chunk):
        return [number.text for number in placed(offset, chunk)]
    return chunk.replace(",", " ").split()


def placed(offset: int, chunk: str) -> Iterator[ast.Number]:
    """The numbers of one chunk with their places; raises at anything that is no number."""
    for piece in chunk.split(","):
        text = piece.strip()
        start = offset + len(piece) - len(piece.lstrip())
        if not re.fullmatch(r"-?\s*(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[a-zE][\w:]*)", text):
            found = quoted(text) if text else "`,`"
            place = Span(start, start + max(len(text), 1))
            raise Problem("syntax", place, f"expected a number, found {found}")
        yield ast.Number(start, start + len(text), "".join(text.split()))
        offset += len(piece) + 1


def items(numbers: ast.Numbers) -> Iterator[ast.Number]:
    for offset, chunk in chunks(numbers):
        yield from placed(offset, chunk)
