"""Fast path: breaks millions of numbers into rows without making a string of each."""

from __future__ import annotations

from collections.abc import Iterator

from onnxc.syntax import ast
from onnxc.syntax.parsing import fast_numbers

# Characters. Below this many, importing numpy costs more than it saves.
WORTH_NUMPY = 8 << 20


def pieces(numbers: ast.Numbers, count: int, row_break: str) -> Iterator[str]:
    import numpy

    done, separator = 0, row_break.encode()
    is_printed = numbers.end - numbers.start == len(numbers.buffer)  # so not from a source
    for offset, chunk in fast_numbers.chunks(numbers):
        text = bytearray(
            b"," * bool(done) + (chunk.encode() if is_printed else _checked(offset, chunk))
        )
        codes = numpy.frombuffer(text, numpy.uint8)
        commas = numpy.flatnonzero(codes == ord(","))
        codes[commas[-max(done, 1) % count :: count]] = ord("\n")
        done += len(commas) + (not done)
        yield text.replace(b",", b", ").replace(b"\n", separator).decode()


def _checked(offset: int, chunk: str) -> bytes:
    """Without its spaces, once it is sure that none of them stands for a missing comma."""
    import orjson

    try:
        is_well_formed = bool(orjson.loads(f"[{chunk}]"))
    except orjson.JSONDecodeError:
        is_well_formed = False
    if is_well_formed:
        return chunk.encode().translate(None, b" \t\r\n")
    return ",".join(fast_numbers.spellings(offset, chunk)).encode()
