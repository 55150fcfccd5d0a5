"""Text or a binary file as a ModelProto without its weights, and the way back to its lines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from google.protobuf.message import DecodeError as ProtobufError
from onnx import ModelProto, NodeProto

from onnxc.diagnostics import Problem, Refusal, quoted, refusal
from onnxc.jobs import checking, compiling, printing
from onnxc.jobs.compiling import Settings
from onnxc.jobs.reading import Binary
from onnxc.lift.context import Lifting
from onnxc.lower.options import Notes, Options, TestCase
from onnxc.source import Source, Span
from onnxc.transforms.weights import HELD, Weights
from onnxc.wire.decode import DecodeError
from onnxc.wire.encode import joined


class Loaded:
    def __init__(
        self, origin: Source | Binary, settings: Settings, encoded: bytes, weights: Weights
    ) -> None:
        self.origin, self.name, self.weights = origin, origin.name, weights
        self._settings = settings
        self.warnings: list[Problem] = []
        self.files: list[str] = []
        self.tests: Sequence[TestCase] = ()
        self.had_external_data = False
        self.is_checked = isinstance(origin, Source) and settings.checks
        with printing.decoding(Binary(encoded, origin.name)):
            try:
                self.model = ModelProto.FromString(encoded)
            except ProtobufError:
                raise DecodeError from None

    @cached_property
    def _lines(self) -> tuple[Source, dict[str, Span]]:
        """Only a failure or a trace needs these, so the text is lowered again for them."""
        notes, source = Notes(), self.origin
        options = self._settings.options()._replace(keeps_references=True, checks=True)
        if isinstance(source, Binary):
            data = printing.ExternalData(source, self._settings.allowed_folders, is_needed=False)
            lifting = Lifting(summarises=True, find_data=data.find)
            source, options = checking.printed_source(source, lifting)[0], checking.PRINTED
        compiling.lower(source, options._replace(notes=notes))
        return source, notes.places

    def place_of(self, value: str) -> tuple[Source, Span | None]:
        """The node that computes a value, or that the value's node was made from."""
        source, places = self._lines
        while value and value not in places:
            value = value.rpartition("/" if "/" in value.rpartition("__")[2] else "__")[0]
        return source, places.get(value)

    def refusal(
        self, code: str, message: str, node: NodeProto | None = None, help: str | None = None
    ) -> Refusal:
        source, place = self.place_of(first_output(node)) if node else (None, None)
        if place is None:
            return refusal(code, self.name, message, help)
        return Refusal([Problem(code, place, message, help=help, source=source)])


def first_output(node: NodeProto) -> str:
    return str(next(filter(None, node.output), ""))


def describe(node: NodeProto | None) -> str:
    if node is None:
        return "the model"
    if node.name:
        return f"the {node.op_type} node {quoted(str(node.name))}"
    return f"the {node.op_type} that gives {quoted(first_output(node))}"


def load(
    origin: Source | Binary,
    settings: Settings,
    options: Options | None = None,
    needs_data: bool = True,
) -> Loaded:
    if isinstance(origin, Binary):
        return _load_binary(origin, settings, needs_data)
    options = (options or settings.options())._replace(side_file_name=HELD)
    lowered = compiling.compile_model(origin, settings, options)
    loaded = Loaded(origin, settings, joined(lowered.pieces or ()), Weights(lowered.side_file))
    loaded.warnings, loaded.tests = lowered.problems, lowered.tests
    loaded.files = compiling.files_used(lowered, options)
    return loaded


def _load_binary(binary: Binary, settings: Settings, needs_data: bool) -> Loaded:
    weights, data = Weights(), printing.ExternalData(binary, settings.allowed_folders, needs_data)
    printing.refuse_other_bytes(binary)
    with printing.decoding(binary):
        loaded = Loaded(binary, settings, weights.detach(binary.data, data.find), weights)
    loaded.warnings, loaded.files = list(data.problems.values()), list(data.files.used)
    loaded.had_external_data = bool(loaded.files)
    return loaded
