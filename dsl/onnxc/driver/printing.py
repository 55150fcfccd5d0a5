"""An encoded model to text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from onnxc.diagnostics import NOWHERE, Problem, Refusal, file_warning, listed, refusal
from onnxc.driver.reading import Binary, undecodable
from onnxc.driver.settings import Settings
from onnxc.ir.notes import has_bulky_notes
from onnxc.lift import graphs, tensors
from onnxc.lift.context import Lifting
from onnxc.source import Source
from onnxc.support import limits
from onnxc.syntax.printer import print_file
from onnxc.tensors import digests
from onnxc.tensors.external import DataFiles
from onnxc.wire.decode import Buffer, DecodeError, TooDeep, decode
from onnxc.wire.encode import Piece

if TYPE_CHECKING:
    from onnxc.ir.graph import Model


class ExternalData:
    """Finds a binary model's external data. What is missing is an error only if it is needed."""

    def __init__(self, binary: Binary, settings: Settings, is_needed: bool) -> None:
        self._binary = binary
        self._is_needed = is_needed
        self._verifies = "external_data" not in settings.allowed_codes
        self.files = DataFiles(settings.allowed_folders)
        self.problems: dict[str, Problem] = {}

    def find(self, entries: dict[str, str], size: int) -> Piece | None:
        found = None
        try:
            found = self.files.slice(self._binary, entries, size, NOWHERE)
            if self._verifies and digests.stale_key(found, entries):
                raise digests.stale(found.path, NOWHERE, "pass `--allow external_data`")
        except Problem as problem:
            problem.found_in(Source("", self._binary.name))
            if self._is_needed:
                raise Refusal([problem]) from None
            problem.severity = "warning"
            self.problems.setdefault(entries.get("location", ""), problem)
        return found


@contextmanager
def decoding(binary: Binary) -> Iterator[None]:
    """Turns the faults of damaged bytes into refusals."""
    try:
        with limits.room_to_work:
            yield
    except DecodeError as error:
        raise undecodable(binary, error.is_truncated) from None
    except (TooDeep, RecursionError):
        message = (
            f"the model nests more than the {limits.MESSAGE_DEPTH} messages that protobuf can load"
        )
        raise refusal("limit", binary.name, message) from None


def refuse_other_bytes(binary: Binary) -> None:
    """Protobuf reads nearly anything, as fields that it does not know."""
    if not binary.data:
        raise refusal("wrong_format", binary.name, "the file is empty")
    with decoding(binary):
        if not decode("Model", binary.data).keys() & {"graph", "opset_import", "ir_version"}:
            raise DecodeError


def to_text(
    binary: Binary, lifting: Lifting, message: str = "Model", typed: Model | None = None
) -> tuple[str, list[Problem]]:
    """The text, and warnings of what it lacks. `typed` is the same model, to show its types."""
    with decoding(binary):
        data = _without_bulky_notes(binary.data, lifting) if message == "Model" else binary.data
        file = graphs.file_of(lifting, message, data)
        if typed:
            from onnxc.lift.typed import with_types

            file = with_types(file, typed)
        text = print_file(file)
    if lifting.essentials:
        message = f"--plain would drop {listed(lifting.essentials)}, and so change the results"
        raise refusal("not_plain", binary.name, message, "onnx.parser has no syntax for that")
    if lifting.has_doubtful_bits:
        text = f"# onnxc: allow bit_patterns\n{text}"
    notices = [("not_plain", f"--plain drops {what}") for what in lifting.dropped]
    notices += [("not_plain", f"onnx.parser cannot read {what}") for what in lifting.unreadable]
    if lifting.unknown_fields:
        fields = listed(lifting.unknown_fields, most=5)
        notices.append(
            ("unknown_field", f"the text lacks {fields}, which the installed onnx does not know")
        )
    return text, [file_warning(code, binary.name, notice) for code, notice in notices]


def _without_bulky_notes(data: Buffer, lifting: Lifting) -> Buffer:
    """They go where large tensors do."""
    if (
        lifting.is_plain
        or not (lifting.side_file or lifting.summarises)
        or not has_bulky_notes(data)
    ):
        return data
    from onnxc.codec import bulky_notes
    from onnxc.codec.decode import Decoder
    from onnxc.codec.held import Held

    model, find = Decoder().model(data), lifting.find_data
    if not (notes := bulky_notes.set_aside(model)):
        return data
    held, lifting.notes = Held(model), tensors.kept_elsewhere(lifting, notes)
    lifting.find_data = lambda entries, size: (
        held.find(entries, size) or (find(entries, size) if find else None)
    )
    return held.data
