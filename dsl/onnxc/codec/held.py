"""A model's bytes without its large tensors, which are held aside unread."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.codec.encode import encoded
from onnxc.ir.graph import Model
from onnxc.tensors.external import SideFile
from onnxc.wire.encode import Piece, joined

# The "location" of a tensor that is held. No file can have this name.
_HELD = "\0held"


class Held:
    def __init__(self, model: Model) -> None:
        self._store = SideFile(_HELD)
        self.data = joined(encoded(model, self._store))

    @property
    def size(self) -> int:
        return sum(map(len, self._store.pieces))

    def pieces(self, entries: dict[str, str]) -> Sequence[Piece] | None:
        is_held = entries.get("location") == _HELD
        return self._store.tensors.get(entries.get("offset", "")) if is_held else None

    def find(self, entries: dict[str, str], size: int) -> Piece | None:
        pieces = self.pieces(entries)
        return None if pieces is None else pieces[0] if len(pieces) == 1 else joined(pieces)
