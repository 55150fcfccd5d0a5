"""What a conversion is to write, and whether its flags go with that."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator

from onnxc.convert import BINARY, EXTENSIONS, PYTHON, TEXT, kind_of
from onnxc.driver.reading import STANDARD_STREAM, extension_of
from onnxc.driver.writing import identity_of


def refuse_unknown(arguments: Namespace) -> None:
    known, output = EXTENSIONS, arguments.output
    if output not in (None, STANDARD_STREAM) and extension_of(output) not in known:
        arguments.usage_error(f"the output's extension must be one of {' '.join(known)}")


def choose(arguments: Namespace, from_text: bool) -> str:
    """Fills in the output if it is left out, and gives the extension of its kind."""
    asks_for_text = arguments.plain or arguments.types or arguments.readable
    usual = BINARY if from_text and not asks_for_text else TEXT
    if arguments.output is None and usual == BINARY and arguments.input != STANDARD_STREAM:
        arguments.output = os.path.splitext(arguments.input)[0] + BINARY
    arguments.output = arguments.output or STANDARD_STREAM
    kind = usual if arguments.output == STANDARD_STREAM else kind_of(arguments.output)
    for mistake in _mistakes(arguments, kind, from_text):
        arguments.usage_error(mistake)
    return kind


def _mistakes(arguments: Namespace, kind: str, from_text: bool) -> Iterator[str]:
    if kind != TEXT and arguments.plain:
        yield "--plain is for text output"
    if kind not in (TEXT, BINARY) and arguments.types:
        yield "--types is for text or binary output"
    if arguments.plain and arguments.types:
        yield "onnx.parser cannot read --types, so it does not go with --plain"
    if arguments.readable and kind != TEXT:
        yield "--readable is for text output"
    if arguments.readable and (arguments.plain or arguments.types):
        yield "--readable does not go with --plain or --types"
    if arguments.style and kind != PYTHON:
        yield "--style is for .py output"
    if arguments.output == STANDARD_STREAM:
        if arguments.external_data or arguments.depfile:
            yield "--external-data and --depfile need an output file"
        if kind == BINARY and sys.stdout.isatty():
            yield "a binary model is not for a terminal; name a file with -o"
    elif from_text and identity_of(arguments.input) == identity_of(arguments.output):
        yield "the output is the source itself, whose comments would be lost"
