"""Which files a command may replace although the user has not named them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import cast

from onnxc.diagnostics import refusal
from onnxc.driver.reading import extension_of
from onnxc.driver.writing import identity_of, refuse_clashes
from onnxc.syntax.strings import spell_string
from onnxc.tensors import digests
from onnxc.tensors.external import FileSlice, SideFile
from onnxc.wire.decode import DecodeError, split
from onnxc.wire.encode import ENTRY, utf8
from onnxc.wire.schema import fields_of

WEIGHTS = ".safetensors"
_TENSOR_IN_TEXT = (
    rb'"location":\s*%b,\s*"offset":\s*"(\d+)",\s*"length":\s*"(\d+)",'
    rb'\s*"(?:digest|checksum)":\s*"(sha256:\w+)"'
)


def beside(output: str, name: str) -> str:
    """Beside the file that is written, which for a link is the one that it leads to."""
    return os.path.join(os.path.dirname(_followed(output)), name)


def _followed(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def side_file_name(output: str, still_needed: Iterable[str] = ()) -> str:
    """`m.onnx.data` for `m.onnx`, or a numbered name if that file must stay."""
    return _name_for(output, _followed(output), ".data", still_needed)


def weight_file_name(output: str, still_needed: Iterable[str]) -> str:
    """`m.safetensors` for `m.onnxtxt`, or a numbered name if that has other weights of ours."""
    stem = os.path.splitext(_followed(output))[0]
    # A model is often published beside a checkpoint of that very name.
    if os.path.isfile(path := stem + WEIGHTS) and not _is_ours(path):
        message = "onnxc did not write this file, so it is not overwritten"
        raise refusal("io", path, message, "give the output another name, or move the file")
    refuse_clashes([path], still_needed)
    return _name_for(output, stem, WEIGHTS, ())


def _is_ours(path: str) -> bool:
    from onnxc.tensors.weight_files import is_ours

    return is_ours(path)


def _name_for(output: str, stem: str, extension: str, still_needed: Iterable[str]) -> str:
    needed = set(map(identity_of, still_needed))

    def is_usable(path: str) -> bool:
        return identity_of(path) not in needed and is_replaceable(path, output)

    return os.path.basename(first_usable(stem, extension, is_usable))


def first_usable(stem: str, extension: str, is_usable: Callable[[str], bool]) -> str:
    paths = (
        f"{stem}.{number}{extension}" if number > 1 else stem + extension for number in count(1)
    )
    return next(filter(is_usable, paths))


def path_for_bytes(stem: str, extension: str, data: bytes) -> str:
    """For a file that has no digest anywhere: one that is new, or that holds just this."""

    def is_usable(path: str) -> bool:
        with suppress(OSError), _mapped(path) as old:
            return not os.path.islink(path) and len(old) == len(data) and old[:] == data
        return not os.path.lexists(path)

    return first_usable(stem, extension, is_usable)


def is_replaceable(path: str, output: str) -> bool:
    """Whether there is no such file, or the present output names it and has its very digest."""
    if not os.path.lexists(path):
        return True
    if os.path.islink(path) or not (os.path.isfile(path) and os.path.isfile(output)):
        return False
    with suppress(OSError, ValueError), _mapped(output) as model:
        return _belongs(path, model, extension_of(output))
    return False


@contextmanager
def _mapped(path: str) -> Iterator[bytes]:
    import mmap

    with open(path, "rb") as file:
        is_empty = not os.path.getsize(path)
        yield b"" if is_empty else cast(bytes, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _belongs(path: str, model: bytes, kind: str) -> bool:
    name = os.path.basename(path)
    spelt = ENTRY.text("value", name) if kind == ".onnx" else utf8(spell_string(name))
    if model.find(spelt) < 0 or (path.endswith(WEIGHTS) and not _is_ours(path)):
        return False
    if tensors := re.findall(_TENSOR_IN_TEXT % re.escape(spelt), model):
        return _holds_only(
            path, [(int(at), int(size), each.decode()) for at, size, each in tensors]
        )
    algorithm = "sha256" if kind == ".py" or path.endswith(WEIGHTS) else "sha1"
    return model.find(digests.of_stored(algorithm, digests.whole(path))[:16].encode()) >= 0


def _holds_only(path: str, tensors: list[tuple[int, int, str]]) -> bool:
    """Each is an offset, a length and a digest. No room must be left for one that was dropped."""
    layout = SideFile(path)
    for offset, length, digest in sorted(set(tensors)):
        data = FileSlice(path, offset, length)
        is_next = layout.add([data])["offset"] == str(offset)
        if not (
            is_next and offset + length <= os.path.getsize(path) and digests.matches(data, digest)
        ):
            return False
    return sum(map(len, layout.pieces)) == os.path.getsize(path)


def refuse_unowned(paths: Iterable[str], output: str) -> None:
    """For the moment of writing, by which another program may have taken a name."""
    for path in paths:
        if not is_replaceable(path, output):
            message = "this file has changed since the command began, so it is not overwritten"
            raise refusal("io", path, message, "run the command again")


def refuse_foreign(path: str, help: str) -> None:
    """For a binary model whose name is only implied."""
    if os.path.islink(path):
        raise refusal("io", path, "this is a link, so it is not written through", help)
    if os.path.isfile(path) and os.path.getsize(path) and not _is_our_model(path):
        raise refusal("io", path, "onnxc did not write this file, so it is not overwritten", help)


def _is_our_model(path: str) -> bool:
    """Protobuf's libraries write fields by their numbers, and onnxc puts `opset_import` first.

    That tells who wrote a model, and leaves no mark in it.
    """
    names = {each.number: each.name for each in fields_of("Model").values()}
    with suppress(OSError, DecodeError), _mapped(path) as data:
        order = [names.get(tag >> 3) for tag in split(data)]
        if "opset_import" in order:
            return "graph" not in order[: order.index("opset_import")]
        return "graph" in order and "producer_name" not in order  # as --no-check may write it
    return False
