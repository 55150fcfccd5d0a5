"""A text or a model to a file of any kind. Each way imports only what it needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from onnxc.diagnostics import Problem, refusal, refuse_errors
from onnxc.driver import ownership, writing
from onnxc.driver.reading import STANDARD_STREAM, TEXT_EXTENSIONS, Binary, extension_of
from onnxc.driver.settings import Settings, Transforms
from onnxc.source import Source
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.tensors import digests
from onnxc.tensors.external import FindData, SideFile
from onnxc.wire.encode import Piece

if TYPE_CHECKING:
    from onnxc.driver.loaded import Loaded
    from onnxc.ir.graph import Model
    from onnxc.lower.state.options import Result

TEXT, BINARY, PYTHON = TEXT_EXTENSIONS[0], ".onnx", ".py"
PAGE, SVG = ".html", ".svg"
PICTURES = (SVG, ".dot", ".mmd")
EXTENSIONS = (BINARY, *TEXT_EXTENSIONS, PYTHON, PAGE, *PICTURES)


class Request(NamedTuple):
    """`kind` is the extension of what is to be written."""

    input: str
    output: str
    kind: str
    transforms: Transforms = Transforms()
    keeps_data_apart: bool = False
    is_plain: bool = False
    shows_types: bool = False
    style: str = "helper"
    depfile: str | None = None
    is_readable: bool = False
    is_implied: bool = False  # the user has not named the output
    holds_small_weights: bool = False  # a readable text then needs no other file


class Product(NamedTuple):
    """`model` is only held on to, since freeing it takes long, and a process may end before."""

    pieces: Sequence[Piece]
    side_file: SideFile | None
    warnings: Sequence[Problem]
    files_used: Sequence[str]
    model: object = None
    weight_file: SideFile | None = None  # the safetensors file of a readable text
    remarks: Sequence[str] = ()


def kind_of(path: str) -> str:
    extension = extension_of(path)
    return TEXT if extension in TEXT_EXTENSIONS else extension


def convert(origin: Source | Binary, request: Request, settings: Settings) -> Product:
    if request.kind == PAGE and not request.transforms:
        return page([origin], settings)
    is_direct = not (request.transforms or request.shows_types or request.is_readable)
    with limits.room_to_work:
        if is_direct and request.kind == BINARY and isinstance(origin, Source):
            product = _compiled(origin, request, settings)
        elif is_direct and request.kind == TEXT and isinstance(origin, Binary):
            product = _printed_binary(origin, request, settings)
        else:
            product = _through_the_ir(origin, request, settings)
    warnings = settings.judged(product.warnings)
    refuse_errors(warnings)
    return product._replace(warnings=warnings)


def page(origins: Sequence[Source | Binary], settings: Settings) -> Product:
    """A broken model has a page too, so the product's `warnings` may be errors."""
    from onnxc.driver.compiling import settings_for_each
    from onnxc.viewing import document, opening

    models = list(map(opening.opened, origins, settings_for_each(origins, settings)))
    problems = [problem for each in models for problem in each.warnings]
    used = [path for each in models for path in (each.name, *each.files)]
    return Product([document.page_of(models)], None, problems, used)


def _side_file(request: Request, still_needed: Iterable[str]) -> SideFile:
    if request.output == STANDARD_STREAM:
        message = "a model over 2 GB needs a file for its weights"
        raise refusal("limit", request.input, message, "name an output with -o")
    name = ownership.side_file_name(request.output, _to_keep(request, still_needed))
    # Other programs read these two, so they get ONNX's own checksum.
    return SideFile(
        name, os.urandom(20).hex() if request.kind == BINARY or request.is_plain else None
    )


def _to_keep(request: Request, used: Iterable[str]) -> list[str]:
    """A binary model may be transformed in place, and its side file with it."""
    is_in_place = writing.identity_of(request.output) == writing.identity_of(request.input)
    if is_in_place and extension_of(request.input) not in TEXT_EXTENSIONS:
        return [each for each in used if not ownership.is_replaceable(each, request.output)]
    return [each for each in (request.input, *used) if each != STANDARD_STREAM]


def _compiled(source: Source, request: Request, settings: Settings) -> Product:
    from onnxc.driver import compiling

    lowered = compiling.compile_model(source, settings, compiling.options_of(settings))
    return _binary(lowered.result, request, lowered.data_files)._replace(
        warnings=lowered.problems, model=lowered.result
    )


def _binary(model: Result, request: Request, used: Sequence[str]) -> Product:
    from onnxc.codec.encode import encoded

    assert model is not None
    if not request.keeps_data_apart:
        pieces = encoded(model)
        if sum(map(len, pieces)) <= limits.MODEL_BYTES:
            return Product(pieces, None, (), used)
    from onnxc.codec.shape_inputs import encoded_apart
    from onnxc.ir.graph import Model

    if not isinstance(model, Model):
        return Product(encoded(model), None, (), used)
    side_file = _side_file(request, used)
    return Product(encoded_apart(model, side_file), side_file, (), used)


def _printed_binary(binary: Binary, request: Request, settings: Settings) -> Product:
    from onnxc.driver import printing

    is_file = request.output != STANDARD_STREAM
    data = printing.ExternalData(binary, settings, is_needed=is_file)
    printing.refuse_other_bytes(binary)
    product = _printed(binary, request, data.find, ())
    used = list(data.files.used)
    # The side file's usual name turned out to be that of the input's own data.
    if product.side_file and _side_file(request, used).name != product.side_file.name:
        product = _printed(binary, request, data.find, used)
    return product._replace(warnings=[*data.problems.values(), *product.warnings], files_used=used)


def _printed(
    binary: Binary,
    request: Request,
    find: FindData,
    used: Sequence[str],
    typed: Model | None = None,
) -> Product:
    from onnxc.driver import printing
    from onnxc.lift.context import Lifting

    is_stream = request.output == STANDARD_STREAM
    side_file = None if is_stream else _side_file(request, used)
    summarises = is_stream and not request.is_plain
    lifting = Lifting(request.is_plain, summarises, side_file, find, takes_fast_paths=not typed)
    text, warnings = printing.to_text(binary, lifting, typed=typed)
    return Product([text.encode()], side_file, warnings, used)


def _through_the_ir(origin: Source | Binary, request: Request, settings: Settings) -> Product:
    from onnxc.driver import compiling

    is_shown = request.kind == TEXT and request.output == STANDARD_STREAM and not request.transforms
    needs_data = request.is_readable or not (is_shown or request.kind in PICTURES)
    loaded = compiling.load(origin, settings, needs_data=needs_data)
    transform(loaded, request.transforms, settings)
    product = _readable(loaded, request) if request.is_readable else _written(loaded, request)
    return product._replace(
        warnings=[*loaded.warnings, *product.warnings],
        files_used=loaded.files,
        remarks=loaded.all_remarks,
    )


def transform(loaded: Loaded, wanted: Transforms, settings: Settings) -> None:
    if wanted:
        from onnxc import modules
        from onnxc.driver import transforming

        transforming.transform(loaded, wanted, settings, modules.find)


def _readable(loaded: Loaded, request: Request) -> Product:
    from onnxc.decompile import driver

    is_stream = request.output == STANDARD_STREAM
    # What is only shown names a file that is not written, unless its tensors are all short.
    shown = os.path.splitext(os.path.basename(request.input))[0] + ownership.WEIGHTS
    is_alone = (is_stream or request.holds_small_weights) and not driver.has_large_weights(
        loaded.model
    )
    name = (
        shown if is_stream or is_alone else ownership.weight_file_name(request.output, loaded.files)
    )
    try:
        printed = driver.to_text(
            loaded,
            None if is_alone else name,
            lambda: None if is_stream else _side_file(request, loaded.files),
            has_digest=not is_stream,
        )
    except driver.NotReadable as reason:
        product = _written(loaded, request)
        return product._replace(warnings=[reason.warning(loaded.name), *product.warnings])
    weight_file = SideFile(name, printed.stand_in)
    weight_file.pieces += printed.weights
    return Product([printed.text.encode()], printed.side_file, (), (), weight_file=weight_file)


def _written(loaded: Loaded, request: Request) -> Product:
    from onnxc.codec.held import Held

    model = loaded.model
    if request.kind == BINARY:
        was_apart = loaded.had_external_data and request.output != STANDARD_STREAM
        return _binary(
            model,
            request._replace(keeps_data_apart=request.keeps_data_apart or was_apart),
            loaded.files,
        )
    if request.shows_types or request.kind in (PAGE, *PICTURES):
        loaded.infer_types()
    if request.kind in (PAGE, SVG):
        from onnxc.viewing.document import page_of, picture_of

        data = page_of([loaded]) if request.kind == PAGE else picture_of(loaded).encode()
        return Product([data], None, (), ())
    if request.shows_types:
        from onnxc.passes.annotate import complete_declarations

        complete_declarations(model.graph)
    if request.kind in PICTURES:
        from onnxc.export.drawing import draw

        return Product([draw(model, request.kind)], None, (), ())
    held = Held(model)
    if request.kind == TEXT:
        typed = model if request.shows_types else None
        return _printed(Binary(held.data, loaded.name), request, held.find, loaded.files, typed)
    from onnxc.export.python import program

    is_apart = request.keeps_data_apart or held.size > program.INLINE_WEIGHT_BYTES
    side_file = _side_file(request, loaded.files) if is_apart else None
    return Product(
        [program.program(loaded, held, request.style, side_file).encode()], side_file, (), ()
    )


def write(product: Product, request: Request) -> list[str]:
    """Gives the paths of the files beside the output."""
    path, files = request.output, list[tuple[str, Sequence[Piece]]]()
    if sum(map(len, product.pieces)) > limits.MODEL_BYTES:
        raise refusal("limit", path, "the model is over 2 GB even without its large tensors")
    pieces = product.pieces
    for each in (product.side_file, product.weight_file):
        if each and each.pieces:
            data = each.pieces
            if each.stand_in:
                data, pieces = digests.with_checksum(data, pieces, each.stand_in)
            files.append((ownership.beside(path, each.name), data))
    others = [name for name, _ in files]

    def guard() -> None:
        ownership.refuse_unowned(others, path)
        if request.is_implied:
            ownership.refuse_foreign(path, "name an output with -o")

    files.append((path, pieces))
    if request.depfile:
        from onnxc.driver.depfiles import rules

        read = [each for each in (request.input, *product.files_used) if each != STANDARD_STREAM]
        files.append((request.depfile, [rules(path, read)]))
    writing.write_files(files, _to_keep(request, product.files_used), guard)
    return others
