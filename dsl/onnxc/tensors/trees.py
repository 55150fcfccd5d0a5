"""The tensors of a weight file as a tree, by the dotted parts of their names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnxc.records import NamedTuple
from onnxc.tensors.elements import Element
from onnxc.wire.encode import Piece, chunks_of


class Imported(NamedTuple):
    """A weight file, the name that it is imported as, and the type that its floats are to have."""

    path: str
    alias: str
    to: Element | None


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
        return f"{self.file.alias}.{self.key}" if self.key else self.file.alias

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
        import numpy
        from onnx.helper import tensor_dtype_to_np_dtype

        source, target = (
            tensor_dtype_to_np_dtype(each.number) for each in (self._source, self._target)
        )
        for chunk in chunks_of([self._data]):
            with numpy.errstate(over="ignore"):
                converted = numpy.frombuffer(chunk, source).astype(target)
            yield converted.tobytes()
