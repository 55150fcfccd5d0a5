"""The choices of one lifting, and the leaves that it builds trees from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from onnxc.support import limits
from onnxc.support.records import make
from onnxc.syntax import ast, strings
from onnxc.tensors.external import FindData, SideFile
from onnxc.wire.decode import Buffer, Fields, TooDeep, interpret, split
from onnxc.wire.encode import utf8

T = TypeVar("T")


class Lifting:
    """Large tensors go to `side_file` if there is one, else become summaries if `summarises`."""

    def __init__(
        self,
        is_plain: bool = False,
        summarises: bool = False,
        side_file: SideFile | None = None,
        find_data: FindData | None = None,
        takes_fast_paths: bool = True,
    ) -> None:
        self.is_plain = is_plain
        self.summarises = summarises
        self.side_file = side_file
        self.find_data = find_data
        self.takes_fast_paths = takes_fast_paths
        self.dropped: dict[str, None] = {}
        self.essentials: dict[str, None] = {}  # those of the drops that would change the results
        self.has_doubtful_bits = False
        self.notes: ast.Value | None = None  # where the exporter's notes are, if they are set aside
        self.unreadable: dict[str, None] = {}
        self.unknown_fields: dict[str, None] = {}
        self.calls_by_head: dict[str, ast.Call] = {}

    def decode(self, message: str, data: Buffer, depth: int = 0) -> Fields:
        if depth > limits.MESSAGE_DEPTH:
            raise TooDeep
        return interpret(message, split(data), self._note_unknown)

    def _note_unknown(self, field: str) -> None:
        self.unknown_fields[field] = None

    def drops(self, what: str, is_essential: bool = False) -> bool:
        """Whether something that onnx.parser cannot read must go."""
        if self.is_plain:
            (self.essentials if is_essential else self.dropped)[what] = None
        return self.is_plain

    def note_unreadable(self, what: str) -> None:
        """For what onnx.parser cannot read, and the model cannot do without."""
        if self.is_plain:
            self.unreadable[what] = None

    def note_odd_names(self, what: str, spellings: Iterable[str]) -> None:
        """Newer releases of onnx.parser read quoted names, but none reads escapes."""
        has_escapes = any(re.search(r'(?:^|[.:])e"', each) for each in spellings)
        self.note_unreadable(what if has_escapes else f"{what}, in its older releases")

    def spell(self, value: str, is_essential: bool = True) -> str:
        if not self.is_plain or value.isprintable():
            return strings.spell_string(value)
        kept = utf8(value).decode("utf-8", "replace").replace("\0", "\ufffd")
        if kept != value:
            self.drops("NUL and bytes that are not UTF-8", is_essential)
        return strings.spell_plain_string(kept)

    def name(self, value: str, is_essential: bool = True) -> ast.Name:
        text = (
            value if value.isidentifier() and value.isascii() else self.spell(value, is_essential)
        )
        return make(ast.Name, (0, 0, text, value))

    def string(self, value: str | Buffer, is_essential: bool = True) -> ast.String:
        text = value if isinstance(value, str) else str(value, "utf-8", "surrogateescape")
        return ast.String(0, 0, self.spell(text, is_essential), text)


def word(text: str) -> ast.TensorType:
    return ast.TensorType(0, 0, text, None)


def bare(text: str) -> ast.Name:
    return make(ast.Name, (0, 0, text, text))


def number(value: int | str) -> ast.Number:
    return make(ast.Number, (0, 0, str(value)))


def numbers(brackets: str, joined: str) -> ast.Numbers:
    buffer = f"{brackets[0]}{joined}{brackets[1]}"
    return ast.Numbers(0, len(buffer), buffer)


def field(name: str, value: ast.Value) -> ast.Field:
    return ast.Field(0, 0, bare(name), value)


def items(content: Sequence[T]) -> ast.Items[T]:
    return make(ast.Items, (0, 0, content))
