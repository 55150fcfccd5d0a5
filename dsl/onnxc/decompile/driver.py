"""Readable source, and the file of weights beside it.

The text is compiled before it is given out. Should that fail, it is made again with fewer short
forms, and in the end it is left to the lossless form.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory

from onnxc.checker.model import check_model
from onnxc.decompile.file import Liberties, Readable, lift
from onnxc.decompile.reading import Unprintable
from onnxc.diagnostics import Problem, Refusal, file_warning
from onnxc.driver import compiling, printing
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.ir.graph import Model
from onnxc.ir.tensors import Tensor
from onnxc.lift.context import Lifting
from onnxc.source import Source
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.syntax.printer import print_file
from onnxc.tensors.digests import digest_of
from onnxc.tensors.elements import BY_NUMBER
from onnxc.tensors.external import SideFile
from onnxc.tensors.weight_files import safetensors_header
from onnxc.wire.encode import Piece, chunks_of

_RETREATS = (
    Liberties(),
    Liberties(functions=False),
    Liberties(blocks=False),
    Liberties(defs=False, blocks=False),
)
# The checker follows no value of a tensor that is larger.
_MOST_CHECKED_BYTES = 4096


class Printed(NamedTuple):
    """`weights` is the safetensors file; `side_file` has what a tree cannot hold."""

    text: str
    weights: Sequence[Piece]
    side_file: SideFile | None


class NotReadable(Exception):
    def warning(self, file: str) -> Problem:
        message = f"the model is printed in the lossless form, since {self}"
        return file_warning("not_readable", file, message)


def to_text(
    loaded: Loaded,
    weight_file: str | None = None,
    new_side_file: Callable[[], SideFile | None] = lambda: None,
) -> Printed:
    """With no `weight_file` the text holds every tensor. Raises `NotReadable`.

    Types are inferred without value_info, which the text will lack.
    """
    model = loaded.model
    claims = {graph: graph.value_infos for graph in model.graph.all_graphs()}
    try:
        for graph in claims:
            graph.value_infos = []
        with limits.room_to_work:
            return _first_that_compiles(loaded, weight_file, new_side_file)
    finally:
        for graph, infos in claims.items():
            graph.value_infos = infos


def self_contained(binary: Binary) -> tuple[str, list[Problem]]:
    """A text that needs no other file, and a warning if it had to be the lossless one."""
    try:
        return to_text(compiling.load(binary, Settings())).text, []
    except NotReadable as reason:
        text, warnings = printing.to_text(binary, Lifting())
        return text, [reason.warning(binary.name), *warnings]


def has_large_weights(model: Model) -> bool:
    sizes = [each.byte_count for graph in model.graph.all_graphs() for each in graph.initializers]
    constants = (node.op.get("value") for node in model.graph.all_nodes())
    sizes += [each.byte_count for each in constants if isinstance(each, Tensor)]
    return max(sizes, default=0) > limits.INLINE_TENSOR_BYTES


def _first_that_compiles(
    loaded: Loaded, weight_file: str | None, new_side_file: Callable[[], SideFile | None]
) -> Printed:
    problems = check_model(
        loaded.model,
        loaded.source,
        waives=lambda each: each.code in loaded.waived_codes,
        trusts_declarations=False,
        gives_warnings=False,
    )
    errors = [each for each in problems if each.is_error]
    if errors:
        raise NotReadable(f"it has an error: {errors[0].message}")
    for liberties in _RETREATS:
        lifting = Lifting(side_file=new_side_file())
        try:
            readable = lift(loaded.model, lifting, liberties._replace(tree=bool(weight_file)))
        except Unprintable as reason:
            raise NotReadable(reason) from None
        pieces = _weight_file(readable)
        text = print_file(readable.file(weight_file or "", digest_of(pieces)))
        trial = print_file(readable.file("trial.safetensors", None)) if pieces else text
        errors = _errors_in(trial, pieces, lifting.side_file, loaded)
        if not errors:
            return Printed(text, pieces, lifting.side_file)
    raise NotReadable(f"its readable form has an error: {errors[0].message}")


def _weight_file(readable: Readable) -> list[Piece]:
    # The widest elements go first, so that every tensor is aligned.
    tensors = sorted(readable.weights.items(), key=lambda each: -BY_NUMBER[each[1].element].bits)
    entries = [
        (key, BY_NUMBER[each.element].name, each.dims, each.byte_count) for key, each in tensors
    ]
    data = [piece for _, tensor in tensors for piece in tensor.raw or ()]
    return [safetensors_header(entries), *data] if tensors else []


def _errors_in(
    text: str, weights: Sequence[Piece], side_file: SideFile | None, loaded: Loaded
) -> list[Problem]:
    settings = Settings(allowed_codes=tuple(loaded.waived_codes))
    with TemporaryDirectory() as folder:
        if weights:
            _write_small_pieces(os.path.join(folder, "trial.safetensors"), weights)
        if side_file and side_file.pieces:
            with open(os.path.join(folder, side_file.name), "wb") as file:
                file.writelines(chunks_of(side_file.pieces))
        try:
            source = Source(text, loaded.name, folder)
            compiling.compile_model(source, settings, compiling.options_of(settings))
        except Refusal as refused:
            return [each for each in refused.problems if each.is_error]
    return []


def _write_small_pieces(path: str, pieces: Sequence[Piece]) -> None:
    """The file has holes for the large tensors."""
    with open(path, "wb") as file:
        for at, piece in enumerate(pieces):
            if at and len(piece) > _MOST_CHECKED_BYTES:
                file.seek(len(piece), os.SEEK_CUR)
            else:
                file.writelines(chunks_of([piece]))
        file.truncate()
