"""Constant tensors, whose bytes may still be in a file."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.ir.origins import DeclarationOrigin
from onnxc.ir.types import MOST_KNOWN_FLOATS, MOST_KNOWN_INTEGERS, Datum, Type, tensor
from onnxc.support.records import NamedTuple
from onnxc.tensors.elements import BOOL, BY_NUMBER, DOUBLE, FLOAT, INT32, INT64
from onnxc.wire.encode import Piece, joined

_FOLLOWED = {
    **{INT64: ("q", MOST_KNOWN_INTEGERS), INT32: ("i", MOST_KNOWN_INTEGERS)},
    BOOL: ("B", MOST_KNOWN_FLOATS),
    **{FLOAT: ("f", MOST_KNOWN_FLOATS), DOUBLE: ("d", MOST_KNOWN_FLOATS)},
}


class Tensor(NamedTuple):
    """`raw` is the elements as `raw_data` holds them; None for strings, or if not at hand.

    `storage` is the fields that the elements came in, or None for `raw_data`. A sparse tensor has
    its whole message there. `form` is "decoded" unless it was checked as it was lowered; it is
    then "declared", "operand", "linked" from an import, or "broken".
    """

    element: int
    dims: tuple[int, ...]
    raw: Sequence[Piece] | None
    storage: Sequence[Piece] | None = None
    name: str | None = None
    extra: bytes = b""
    is_sparse: bool = False
    form: str = "decoded"
    origin: DeclarationOrigin = None

    @property
    def byte_count(self) -> int:
        return sum(map(len, self.raw or self.storage or ()))

    @property
    def is_matrix(self) -> bool:
        """And of whole bytes that are at hand, so that it can be transposed."""
        element = BY_NUMBER.get(self.element)
        return (
            len(self.dims) == 2
            and self.raw is not None
            and element is not None
            and element.bits >= 8
        )

    def transposed(self) -> Tensor:
        from onnxc.tensors.transposing import Transposed

        rows, columns = self.dims
        return self._replace(
            dims=(columns, rows), raw=[Transposed(self.raw or (), rows, columns)], storage=None
        )

    @property
    def type(self) -> Type:
        """With the elements, if they are few enough to follow."""
        if self.is_sparse:
            return Type("sparse_tensor", self.element, self.dims)
        code, most = _FOLLOWED.get(self.element, ("", 0))
        if (
            self.raw is None
            or not code
            or self.byte_count > most * BY_NUMBER[self.element].bits // 8
        ):
            return tensor(self.element, self.dims)
        elements = memoryview(joined(self.raw)).cast(code)  # type: ignore[call-overload]
        return tensor(self.element, self.dims, tuple[Datum, ...](elements))
