"""The tensors of a weight file as a tree, by the dotted parts of their names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import Element
from onnxc.wire.encode import Piece, chunks_of

SHARD_INDEX = ".safetensors.index.json"
TREE_EXTENSIONS = (".safetensors", ".npz", SHARD_INDEX)


class Imported(NamedTuple):
    """A weight file, the name that it is imported as, and the type that its floats are to have.

    Tensors that a program has `given` stand in no file. They may need no alias.
    """

    path: str
    alias: str
    to: Element | None
    given: Mapping[str, Any] | None = None


class Tree:
    """`key` is the dotted name so far. A tensor's name may also be the start of others."""

    def __init__(self, file: Imported, key: str = "") -> None:
        self.file, self.key = file, key
        self.is_tensor = False
        self.children: dict[str, Tree] = {}

    @classmethod
    def of(cls, file: Imported, keys: Iterable[str]) -> Tree:
        root = cls(file)
        for key in keys:
            tree, parts = root, key.split(".")
            for count, part in enumerate(parts, 1):
                if part not in tree.children:
                    tree.children[part] = cls(file, ".".join(parts[:count]))
                tree = tree.children[part]
            tree.is_tensor = True
        return root

    @property
    def title(self) -> str:
        return ".".join(filter(None, (self.file.alias, self.key)))

    def find(self, path: str) -> Tree | None:
        tree: Tree | None = self
        for part in path.split("."):
            tree = tree.children.get(part) if tree else None
        return tree

    def in_order(self) -> list[Tree]:
        """The children: those with numbers by their value, and then the others by name."""

        def rank(part: str) -> tuple[bool, int, str]:
            return not part.isdecimal(), len(part) * part.isdecimal(), part

        return [self.children[part] for part in sorted(self.children, key=rank)]


class Converted:
    """Floats in another format, converted a chunk at a time as they are written."""

    def __init__(self, data: Piece, source: Element, target: Element) -> None:
        self._data, self._source, self._target = data, source, target

    def __len__(self) -> int:
        return len(self._data) * self._target.bits // self._source.bits

    def chunks(self) -> Iterator[bytes]:
        return (after.tobytes() for _, after in self._arrays())

    def lost_numbers(self, identity: object) -> list[str]:
        """The first that overflows and the first that vanishes. `identity` names the bytes."""
        source, target = self._source.format, self._target.format
        assert source and target
        if target.exponent_bits >= source.exponent_bits and self._target.bits > self._source.bits:
            return []
        if (key := (identity, target)) not in _lost_numbers:
            _lost_numbers[key] = self._find_lost_numbers()
        return _lost_numbers[key]

    def _find_lost_numbers(self) -> list[str]:
        import numpy

        found: dict[int, str] = {}
        for before, after in self._arrays():
            losses = ~numpy.isfinite(after) & numpy.isfinite(before), (after == 0) & (before != 0)
            for kind, is_lost in enumerate(losses):
                if is_lost.any():
                    found.setdefault(kind, f"{float(before[is_lost.argmax()]):.7g}")
        return list(found.values())

    def _arrays(self) -> Iterator[tuple[Any, Any]]:
        import numpy
        from onnx.helper import tensor_dtype_to_np_dtype

        source, target = (
            tensor_dtype_to_np_dtype(each.number) for each in (self._source, self._target)
        )
        for chunk in chunks_of([self._data]):
            before = numpy.frombuffer(chunk, source)
            with numpy.errstate(over="ignore", invalid="ignore"):
                after = before.astype(target)
            yield before, after


# An editor checks at every key, and must not read the weights each time.
_lost_numbers: dict[object, list[str]] = {}
