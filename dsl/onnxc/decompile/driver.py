"""Readable source, and the file of weights beside it.

The text is compiled before it is given out. Should that fail, it is made again with fewer short
forms, and in the end it is left to the lossless form.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from tempfile import TemporaryDirectory

from onnxc.analysis.checkpoint import Provenance
from onnxc.checker.model import check_model, infer_types
from onnxc.decompile import headings, source_map
from onnxc.decompile.file import Decompiler, Liberties, Misnamed, Readable
from onnxc.decompile.reading import Unprintable
from onnxc.diagnostics import Problem, Refusal, file_warning
from onnxc.driver import compiling, printing
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.ir.editing import copied_model
from onnxc.ir.graph import Model, Node
from onnxc.ir.tensors import Tensor
from onnxc.lift.context import Lifting
from onnxc.passes import declarations
from onnxc.source import Nest, Source
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.syntax.printer import print_file
from onnxc.tensors.elements import BY_NUMBER
from onnxc.tensors.external import SideFile
from onnxc.tensors.weight_files import safetensors_header
from onnxc.wire.encode import Piece, chunks_of

_RETREATS = (
    Liberties(),
    Liberties(renames_weights=False),
    Liberties(functions=False),
    Liberties(blocks=False),
    Liberties(modules=False),
    Liberties(defs=False, blocks=False, modules=False),
    Liberties(defs=False, blocks=False, modules=False, renames_weights=False),
)
# The checker follows no value of a tensor that is larger.
_MOST_CHECKED_BYTES = 4096


class Printed(NamedTuple):
    """`weights` is the safetensors file; `side_file` has what a tree cannot hold.

    The text has `stand_in` for the file's digest, which is worked out as that is written.
    `places` finds each node of the main graph in the text.
    """

    text: str
    weights: Sequence[Piece]
    side_file: SideFile | None
    stand_in: str
    places: Callable[[], dict[Node, Nest]]


class NotReadable(Exception):
    def warning(self, file: str) -> Problem:
        message = f"the model is printed in the lossless form, since {self}"
        return file_warning("not_readable", file, message)


def to_text(
    loaded: Loaded,
    weight_file: str | None = None,
    new_side_file: Callable[[], SideFile | None] = lambda: None,
    has_digest: bool = True,
    is_tried: bool = True,
) -> Printed:
    """With no `weight_file` the text holds every tensor. Raises `NotReadable`.

    A text that is only to be looked at need not be `is_tried` on the compiler.
    """
    with limits.room_to_work:
        provenance, model = Provenance(loaded.model), prepared(loaded)
        reason = ""
        for liberties in _RETREATS:
            lifting = Lifting(side_file=new_side_file())
            try:
                liberties = liberties._replace(tree=bool(weight_file))
                readable = Decompiler(model, provenance, lifting, liberties).lift()
            except Unprintable as obstacle:
                raise NotReadable(obstacle) from None
            except Misnamed:
                reason = "two of its weights would have one name"
                continue
            pieces, stand_in = _weight_file(readable), f"sha256:{os.urandom(8).hex()}"
            text = print_file(readable.file(weight_file or "", stand_in if has_digest else None))
            errors = _errors_in(readable, pieces, lifting.side_file, loaded) if is_tried else []
            if not errors:
                places = partial(_places, text, readable, model, loaded.model)
                return Printed(text, pieces, lifting.side_file, stand_in, places)
            reason = f"its readable form has an error: {errors[0].message}"
    raise NotReadable(reason)


def _places(text: str, readable: Readable, copy: Model, model: Model) -> dict[Node, Nest]:
    found = source_map.places_in(text, readable.items, readable.bodies)
    twins = zip(model.graph.all_nodes(), copy.graph.all_nodes(), strict=True)
    return {node: found[twin] for node, twin in twins if twin in found}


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


def prepared(loaded: Loaded) -> Model:
    """A checked copy with no value_info, which the text will lack, and with true declarations."""
    model = copied_model(loaded.model)
    for graph in model.graph.all_graphs():
        graph.value_infos = []
    declarations.import_missing(model)
    problems = _problems_of(model, loaded)
    if problems:
        infer_types(model, loaded.source, trusts_declarations=False)
    declarations.correct_stale(model)
    if problems and (problems := _problems_of(model, loaded)):
        raise NotReadable(f"it has an error: {problems[0].message}")
    headings.drop_exporters_notes(model)
    headings.unify_numbered_outputs(model.graph)
    return model


def _problems_of(model: Model, loaded: Loaded) -> list[Problem]:
    problems = check_model(
        model,
        loaded.source,
        waives=lambda each: each.code in loaded.waived_codes,
        trusts_declarations=False,
        gives_warnings=False,
    )
    return [each for each in problems if each.is_error]


def _weight_file(readable: Readable) -> list[Piece]:
    # The widest elements go first, so that every tensor is aligned.
    tensors = sorted(readable.weights.items(), key=lambda each: -BY_NUMBER[each[1].element].bits)
    entries = [
        (key, BY_NUMBER[each.element].name, each.dims, each.byte_count) for key, each in tensors
    ]
    data = [piece for _, tensor in tensors for piece in tensor.raw or ()]
    return [safetensors_header(entries), *data] if tensors else []


def _errors_in(
    readable: Readable, weights: Sequence[Piece], side_file: SideFile | None, loaded: Loaded
) -> list[Problem]:
    text = print_file(readable.file("trial.safetensors", None))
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
