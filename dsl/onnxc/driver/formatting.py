"""Text to the same text in the canonical layout."""

from __future__ import annotations

from collections.abc import Iterator

from onnxc.diagnostics import Problem, Refusal, refusal, refuse_errors
from onnxc.source import Source
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.syntax.printer import print_file

# Reading a result back takes a third of the time. One longer than this is spared it if it has no
# comments and differs from its source in white space alone.
_ALWAYS_READ_BACK = 1 << 16
_PIECE = 1 << 15


def format_source(source: Source, start: str = "file") -> str:
    """Raises `Refusal` for a syntax error, and rather than give a result that it doubts."""
    with limits.room_to_work:
        file = parse(source, start=start)
        refuse_errors(file.problems)
        comments = _comments(file)
        try:
            text = print_file(file)
        except Problem as problem:  # a long list of numbers is read only now
            raise Refusal([problem.found_in(source)]) from None
        del file
        is_long = len(text) > _ALWAYS_READ_BACK
        if text == source.text or (is_long and not comments and _is_respaced(source.text, text)):
            return text
        again = parse(Source(text), start=start)
    if again.problems or _comments(again) != comments:
        message = "the formatted text would not read back the same, so it is left as it is"
        raise refusal("transform", source.name, message, "please report this with the file")
    return text


def _is_respaced(before: str, after: str) -> bool:
    """Whether nothing but white space has changed."""
    rest = _without_space(after)
    ahead = b""
    for piece in _without_space(before):
        while len(ahead) < len(piece) and (more := next(rest, None)) is not None:
            ahead += more
        if not ahead.startswith(piece):
            return False
        ahead = ahead[len(piece) :]
    return not ahead and not any(rest)


def _without_space(text: str) -> Iterator[bytes]:
    """In pieces that fit a cache, since fresh memory for the whole costs more than the work."""
    for start in range(0, len(text), _PIECE):
        yield text[start : start + _PIECE].encode().translate(None, b" \t\n\r\f\v")


def _comments(file: ast.File) -> list[str]:
    return sorted(file.source.excerpt(each).rstrip().lstrip("#/") for each in file.comments)
