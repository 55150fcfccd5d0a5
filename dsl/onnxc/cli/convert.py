"""`onnxc IN -o OUT`. Plain compiling and plain printing never import onnx."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from onnxc import limits
from onnxc.cli import output, targets
from onnxc.diagnostics import Problem, refusal, refuse_errors
from onnxc.jobs import reading, writing
from onnxc.jobs.reading import STANDARD_STREAM, Binary
from onnxc.records import NamedTuple
from onnxc.source import Source
from onnxc.tensors.external import SideFile
from onnxc.wire.encode import Piece, chunks_of

if TYPE_CHECKING:
    from onnxc.lift.context import FindData


class Product(NamedTuple):
    pieces: Sequence[Piece]
    side_file: SideFile | None
    warnings: Sequence[Problem]
    files_used: Sequence[str]


def execute(arguments: Namespace) -> int:
    targets.refuse_unknown(arguments)
    origin = reading.read(arguments.input)
    kind = targets.choose(arguments, isinstance(origin, Source))
    has_transforms = arguments.opset is not None or arguments.inline or arguments.optimise
    if kind == targets.BINARY and isinstance(origin, Source) and not has_transforms:
        product = _compiled(arguments, origin)
    elif kind == targets.TEXT and isinstance(origin, Binary) and not has_transforms:
        product = _printed_binary(arguments, origin)
    else:
        product = _through_a_model(arguments, origin, kind)
    warnings = [each for each in product.warnings if each.code not in arguments.allow]
    for each in warnings if arguments.strict else ():
        each.severity = "error"
    refuse_errors(warnings)
    output.show(warnings)
    _write(arguments, product)
    return 0


def _side_file(arguments: Namespace, still_needed: Iterable[str]) -> SideFile:
    if arguments.output == STANDARD_STREAM:
        message = "a model over 2 GB needs a file for its weights"
        raise refusal("limit", arguments.input, message, "name an output with -o")
    return SideFile(writing.side_file_name(arguments.output, [arguments.input, *still_needed]))


def _compiled(arguments: Namespace, source: Source) -> Product:
    from onnxc.cli.settings import settings_of
    from onnxc.jobs import compiling

    settings = settings_of(arguments)
    options = settings.options()
    lowered = compiling.compile_model(source, settings, options)
    used = compiling.files_used(lowered, options)
    # The side file's name depends on what the text turned out to read, so this takes two rounds.
    if arguments.external_data or sum(map(len, lowered.pieces or ())) > limits.MODEL_BYTES:
        options = options._replace(side_file_name=_side_file(arguments, used).name)
        lowered = compiling.compile_model(source, settings, options)
    return Product(lowered.pieces or (), lowered.side_file, lowered.problems, used)


def _printed_binary(arguments: Namespace, binary: Binary) -> Product:
    from onnxc.jobs import printing

    is_file = arguments.output != STANDARD_STREAM
    data = printing.ExternalData(binary, arguments.allow_dir, is_needed=is_file)
    printing.refuse_other_bytes(binary)
    product = _printed(arguments, binary, data.find, ())
    used = list(data.files.used)
    # The side file's usual name turned out to be that of the input's own data.
    if product.side_file and _side_file(arguments, used).name != product.side_file.name:
        product = _printed(arguments, binary, data.find, used)
    return product._replace(warnings=[*data.problems.values(), *product.warnings], files_used=used)


def _printed(arguments: Namespace, binary: Binary, find: FindData, used: Sequence[str]) -> Product:
    from onnxc.jobs import printing
    from onnxc.lift.context import Lifting

    is_stream = arguments.output == STANDARD_STREAM
    side_file = None if is_stream else _side_file(arguments, used)
    text, warnings = printing.to_text(
        binary, Lifting(arguments.plain, is_stream and not arguments.plain, side_file, find)
    )
    if arguments.types:
        from onnxc.jobs.checking import with_types

        text = with_types(Source(text, binary.name))
    return Product([text.encode()], side_file, warnings, used)


def _through_a_model(arguments: Namespace, origin: Source | Binary, kind: str) -> Product:
    from onnxc.cli.settings import settings_of
    from onnxc.tools import loading, transforming

    loaded = loading.load(origin, settings_of(arguments), needs_data=kind not in targets.PICTURES)
    transforming.transform(loaded, arguments.opset, arguments.inline, arguments.optimise)
    model, weights, side_file = loaded.model, loaded.weights, None
    if kind == targets.TEXT:
        printed = _printed(
            arguments, Binary(model.SerializeToString(), origin.name), weights.find, loaded.files
        )
        return printed._replace(warnings=[*loaded.warnings, *printed.warnings])
    if kind in targets.PICTURES:
        from onnxc.tools.drawing import draw

        return Product([draw(model, kind, arguments.output)], None, loaded.warnings, loaded.files)
    if kind == targets.PYTHON:
        from onnxc.tools.python import program

        if arguments.external_data or weights.size > program.INLINE_WEIGHT_BYTES:
            side_file = _side_file(arguments, loaded.files)
        text = program.program(loaded, arguments.style or "helper", side_file)
        return Product([text.encode()], side_file, loaded.warnings, loaded.files)
    keeps_apart = arguments.external_data or (
        loaded.had_external_data and arguments.output != STANDARD_STREAM
    )
    if keeps_apart or weights.size + model.ByteSize() > limits.MODEL_BYTES:
        side_file = _side_file(arguments, loaded.files)
    return Product(weights.attach(model, side_file), side_file, loaded.warnings, loaded.files)


def _write(arguments: Namespace, product: Product) -> None:
    path, side_file = arguments.output, product.side_file
    if path == STANDARD_STREAM:
        output.write(chunks_of(product.pieces))
        return
    if sum(map(len, product.pieces)) > limits.MODEL_BYTES:
        raise refusal("limit", path, "the model is over 2 GB even without its large tensors")
    files: list[tuple[str, Sequence[Piece]]] = []
    if side_file and side_file.pieces:
        files.append((writing.side_file_path(path, side_file.name), side_file.pieces))
    files.append((path, product.pieces))
    sources = [each for each in (arguments.input, *product.files_used) if each != STANDARD_STREAM]
    if arguments.depfile:
        from onnxc.jobs.depfiles import rules

        files.append((arguments.depfile, [rules(path, sources)]))
    # A binary model may be transformed in place.
    is_in_place = writing.identity_of(path) == writing.identity_of(arguments.input)
    writing.write_files(files, product.files_used if is_in_place else sources)
