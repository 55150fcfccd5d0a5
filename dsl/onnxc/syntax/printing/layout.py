"""Fits text and bracketed lists into lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

WIDTH = 100
INDENT = "  "
_MANY_LINES = 64


class Entry(list["str | Block"]):
    """The parts of a list's item, with the comments around it. A blank line is an empty comment.

    An item with neither may be its parts alone.
    """

    __slots__ = ("leading", "trailing")

    def __init__(self, parts: Parts, leading: Sequence[str] = (), trailing: str = "") -> None:
        self += parts
        self.leading = leading
        self.trailing = trailing


class Block:
    """Something that lays itself out. `flat` is its text on one line, if it may have that form."""

    __slots__ = ("flat", "opener")
    flat: str | None
    opener: str

    def broken(self, indent: str) -> str:
        raise NotImplementedError


class Group(Block):
    """A list that is either on one line or has a line for each entry."""

    __slots__ = ("closer", "dangling", "entries", "separator")

    def __init__(
        self,
        brackets: Sequence[str],
        entries: Sequence[Parts],
        dangling: Sequence[str] = (),
        separator: str = ",",
        may_be_flat: bool = True,
    ) -> None:
        self.opener, self.closer = brackets[0], brackets[1]
        self.entries = entries
        self.dangling = dangling
        self.separator = separator
        self.flat = self._flat() if may_be_flat and not dangling else None

    def _flat(self) -> str | None:
        texts = []
        for entry in self.entries:
            text = entry[0] if len(entry) == 1 and isinstance(entry[0], str) else flat(entry)
            if text is None or (type(entry) is Entry and (entry.trailing or any(entry.leading))):
                return None
            texts.append(text)
        return f"{self.opener}{', '.join(texts)}{self.closer}"

    def broken(self, indent: str) -> str:
        if not self.entries and not self.dangling:
            return self.opener + self.closer
        lines = entry_lines(self.entries, self.dangling, indent + INDENT, self.separator)
        return "\n".join([self.opener, *lines, indent + self.closer])


class Break(Block):
    """A space that becomes a line break if what follows, up to the next `Break`, does not fit."""

    __slots__ = ("_extra_indent",)

    def __init__(self, extra_indent: str = "") -> None:
        self.flat, self.opener = " ", ""
        self._extra_indent = extra_indent

    def broken(self, indent: str) -> str:
        return f"\n{indent}{self._extra_indent}"


class Either(Block):
    """One line if that is given and fits; otherwise the parts, as they lay themselves out."""

    __slots__ = ("_parts", "_reserved")

    def __init__(self, line: str | None, parts: Parts, reserved: int = 0) -> None:
        self.flat, self.opener = line, ""
        self._parts = parts
        self._reserved = reserved

    def broken(self, indent: str) -> str:
        return fit(self._parts, indent, self._reserved)


class LongTexts:
    """Sets long texts aside behind short marks, since each level of the layout copies its text."""

    # A lone surrogate is in no source, and a model's are printed as escapes.
    _MARK = "\ud800"

    def __init__(self) -> None:
        self._texts: list[Iterable[str]] = []

    def mark(self, pieces: Iterable[str]) -> str:
        self._texts.append(pieces)
        return f"{self._MARK}{len(self._texts) - 1}{self._MARK}"

    def joined(self, separator: str, lines: list[str]) -> str:
        """Many lines are set aside but for the first, so that the layout still sees a break."""
        if len(lines) < _MANY_LINES:
            return separator.join(lines)
        return lines[0] + separator + self.mark([self.restored(separator.join(lines[1:]))])

    def restored(self, text: str) -> str:
        if self._MARK not in text:
            return text
        pieces: list[str] = []
        for index, part in enumerate(text.split(self._MARK)):
            pieces += self._texts[int(part)] if index % 2 else [part]
        return "".join(pieces)


Parts = list[str | Block]


def flat(parts: Parts) -> str | None:
    whole = ""
    for part in parts:
        text = part if isinstance(part, str) else part.flat
        if text is None:
            return None
        whole += text
    return whole


def entry_lines(
    entries: Sequence[Parts], dangling: Sequence[str], indent: str, separator: str
) -> list[str]:
    lines = []
    last = len(entries) - 1
    for index, entry in enumerate(entries):
        end = separator if index < last else ""
        line = f"{indent}{fit(entry, indent, len(end))}{end}"
        if type(entry) is Entry:
            lines += [comment and indent + comment for comment in entry.leading]
            line = f"{line}  {entry.trailing}" if entry.trailing else line
        lines.append(line)
    if dangling:
        lines += [comment and indent + comment for comment in dangling]
    return lines


def fit(parts: Parts, indent: str, reserved: int = 0) -> str:
    """Lays parts out from the start of an indented line, breaking only the blocks that must be."""
    # A block that has no flat form is a chance of a break, so it needs room for its opener alone.
    line = ""
    for part in parts:
        text = part if isinstance(part, str) else part.flat
        if text is None:
            assert not isinstance(part, str)
            if part is parts[-1] and len(indent) + len(line) + len(part.opener) <= WIDTH:
                return line + part.broken(indent)
            break
        line += text
    else:
        if len(indent) + len(line) + reserved <= WIDTH:
            return line
    return _fit_each(parts, indent, reserved)


def _fit_each(parts: Parts, indent: str, reserved: int) -> str:
    pieces, column = [], len(indent)
    for index, part in enumerate(parts):
        if isinstance(part, str):
            text = part
        elif part.flat is not None and _fits(parts, index, WIDTH - column, reserved):
            text = part.flat
        else:
            text = part.broken(indent)
        pieces.append(text)
        last_break = text.rfind("\n")
        column = column + len(text) if last_break < 0 else len(text) - last_break - 1
    return "".join(pieces)


def _fits(parts: Parts, index: int, room: int, reserved: int) -> bool:
    """Whether a block fits when flat, with what follows it up to the next chance of a break."""
    is_break = isinstance(parts[index], Break)
    for position in range(index, len(parts)):
        part = parts[position]
        if isinstance(part, str):
            room -= len(part)
        elif position == index or (is_break and part.flat and not isinstance(part, Break)):
            room -= len(part.flat or "")
        else:
            return room >= len(part.opener)
        if room < 0:
            return False
    return room >= reserved


def bracketed(brackets: str, items: Sequence[Parts]) -> Group:
    return Group(brackets, items)


def labelled(label: str, statement: Parts) -> Parts:
    """A label gets a line of its own before anything else is broken."""
    return [f"[{label}]", Break(), *statement] if label else statement
