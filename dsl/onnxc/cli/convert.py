"""`onnxc IN -o OUT`"""

from __future__ import annotations

import os
import re
import sys
from argparse import Namespace
from typing import Any

from onnxc import convert
from onnxc.cli import output, targets
from onnxc.cli.settings import settings_of
from onnxc.driver import reading
from onnxc.driver.settings import Cuts, Precision, Transforms
from onnxc.source import Source
from onnxc.wire.encode import chunks_of, joined


def execute(arguments: Namespace) -> int:
    targets.refuse_unknown(arguments)
    is_drawn = reading.extension_of(arguments.output or "") in (convert.PAGE, *convert.PICTURES)
    origin = (reading.read_lazily if is_drawn else reading.read)(arguments.input)
    is_implied = arguments.output is None
    kind = targets.choose(arguments, isinstance(origin, Source))
    request = convert.Request(
        arguments.input,
        arguments.output,
        kind,
        _transforms(arguments, kind),
        keeps_data_apart=arguments.external_data,
        is_plain=arguments.plain,
        shows_types=arguments.types and kind == convert.TEXT,
        style=arguments.style or "helper",
        depfile=arguments.depfile,
        is_readable=arguments.readable,
        is_implied=is_implied,
    )
    # The arguments outlive this function, so the process ends with the product not yet freed.
    with output.working(f"converting {origin.name}"):
        arguments.product = product = convert.convert(origin, request, settings_of(arguments))
    output.show(product.warnings)
    output.tell(product.remarks)
    if request.output != reading.STANDARD_STREAM:
        _tell_of_other_names(convert.write(product, request), request.output)
    elif (
        request.is_plain and sys.stdout.isatty()
    ):  # its strings hold control characters as they are
        output.write_printable(joined(product.pieces).decode())
    else:
        output.write(chunks_of(product.pieces))
    return 0


def _tell_of_other_names(paths: list[str], model: str) -> None:
    stem = re.escape(os.path.splitext(os.path.basename(model))[0])
    for path in paths:
        if found := re.search(rf"({stem}(?:\.\w+)?)\.\d+(\.\w+)$", path):
            output.tell([f"the weights are in {path}, so that {found[1]}{found[2]} stays as it is"])


def _transforms(arguments: Namespace, kind: str) -> Transforms:
    return Transforms(
        inline=arguments.inline,
        opset=arguments.opset,
        optimize=arguments.optimise,
        types=arguments.types and kind == convert.BINARY,
        rules=tuple(arguments.rewrite),
        precision=_precision(arguments),
        strip=arguments.strip,
        cuts=Cuts(
            tuple(arguments.inputs),
            tuple(arguments.outputs),
            tuple(arguments.expose),
            _mapping(arguments, "rename"),
            _mapping(arguments, "dim"),
            _mapping(arguments, "shape"),
        ),
    )


def _precision(arguments: Namespace) -> Precision | None:
    if arguments.precision:
        return Precision(arguments.precision, arguments.precision_io, tuple(arguments.keep))
    if arguments.precision_io or arguments.keep:
        arguments.usage_error("--precision-io and --keep need --precision")
    return None


def _mapping(arguments: Namespace, flag: str) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for name, value in getattr(arguments, flag):
        if mapping.setdefault(name, value) != value:
            arguments.usage_error(f"--{flag} gives {name!r} both {mapping[name]!r} and {value!r}")
    return mapping
