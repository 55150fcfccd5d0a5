"""Diagnostics as data. `render` draws them, and `codes.md` explains each code."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from onnxc.source import Placed, Source, Span
from onnxc.support.records import NamedTuple

_LONGEST_MESSAGE = 600
_LONGEST_NAME = 80
NOWHERE = Span(0, 0)


class Label(NamedTuple):
    """A second place that explains a problem; in the problem's own source unless one is given."""

    place: Placed
    message: str
    source: Source | None = None


class Fix(NamedTuple):
    """One is safe if it cannot change what was meant. The others are guesses."""

    place: Placed
    replacement: str
    is_safe: bool = False


class Upgrade(NamedTuple):
    """What to write for a place that format 1 accepted, so that it means what it did then."""

    source: Source
    place: Placed
    replacement: str


class Problem(Exception):
    """One error or warning. Code that cannot go on raises it; whoever can go on reports it."""

    def __init__(
        self,
        code: str,
        place: Placed,
        message: str,
        *,
        help: str | None = None,
        fix: Fix | None = None,
        labels: Sequence[Label] = (),
        severity: str = "error",
        source: Source | None = None,
        upgrade: Upgrade | None = None,
    ) -> None:
        self.code = code
        self.place = Span(place.start, place.end)
        self.message = shorten(message, _LONGEST_MESSAGE)
        self.help = help and shorten(help, _LONGEST_MESSAGE)
        self.fix = fix
        self.labels = list(labels)
        self.severity = severity
        self.source = source
        self.upgrade = upgrade
        # The node that it is about, for a caller that has no text to point into.
        self.subject: object = None

    def __str__(self) -> str:
        return self.message

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    def at(self, place: Placed) -> Problem:
        self.place = Span(place.start, place.end)
        return self

    def found_in(self, source: Source) -> Problem:
        self.source = self.source or source
        # A kept traceback would keep every frame's values alive with it.
        return self.with_traceback(None)


class Refusal(Exception):
    """A job that stopped, with all the problems that it found; at least one is an error."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)


def refusal(code: str, file: str, message: str, help: str | None = None) -> Refusal:
    """A refusal of a whole file, which has no place in a text."""
    return Refusal([Problem(code, NOWHERE, message, help=help, source=Source("", file))])


def file_warning(code: str, file: str, message: str, help: str | None = None) -> Problem:
    return Problem(code, NOWHERE, message, help=help, severity="warning", source=Source("", file))


def refuse_errors(problems: Sequence[Problem]) -> None:
    if any(problem.is_error for problem in problems):
        raise Refusal(problems)


def shorten(text: str, longest: int = _LONGEST_NAME) -> str:
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}...{text[-(longest // 2 - 3) :]}"


def quoted(name: str) -> str:
    return f"`{shorten(name)}`"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str], conjunction: str = "and", most: int = 12) -> str:
    shown = list(words)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}"
