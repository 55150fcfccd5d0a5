"""Text to the same text in the canonical layout."""

from __future__ import annotations

from onnxc import limits
from onnxc.diagnostics import Problem, Refusal, refusal, refuse_errors
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.syntax.printer import print_file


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
        if text == source.text:
            return text
        again = parse(Source(text), start=start)
    if again.problems or _comments(again) != comments:
        message = "the formatted text would not read back the same, so it is left as it is"
        raise refusal("transform", source.name, message, "please report this with the file")
    return text


def _comments(file: ast.File) -> list[str]:
    return sorted(file.source.excerpt(comment).rstrip() for comment in file.comments)
