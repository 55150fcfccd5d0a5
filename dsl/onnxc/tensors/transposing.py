"""A matrix's bytes in the other order, worked out only when they are written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxc.wire.encode import Piece, joined

# A band of this many rows stays in the processor's cache while its columns are read.
_BAND = 64


class Transposed:
    def __init__(self, data: Sequence[Piece], rows: int, columns: int) -> None:
        self._data, self._rows, self._columns = data, rows, columns

    def __len__(self) -> int:
        return sum(map(len, self._data))

    def chunks(self) -> Iterator[bytes | memoryview]:
        import numpy

        if not len(self):
            return
        width = len(self) // (self._rows * self._columns)
        dtype = f"u{width}" if width <= 8 else f"V{width}"
        source = numpy.frombuffer(joined(self._data), dtype).reshape(self._rows, self._columns)
        result = numpy.empty((self._columns, self._rows), dtype)
        for start in range(0, self._rows, _BAND):
            result[:, start : start + _BAND] = source[start : start + _BAND].T
        yield result.reshape(-1).view(numpy.uint8).data
