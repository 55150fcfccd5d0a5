"""`onnxc check --upgrade`"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from onnxc.cli import output
from onnxc.diagnostics import Refusal
from onnxc.driver import reading, upgrading, writing
from onnxc.driver.settings import Settings
from onnxc.fixtures import jobs


def upgrade_files(paths: Sequence[str], settings: Settings) -> None:
    """A file that cannot be read is left to the check that follows."""
    stored, changed = [], dict[str, bytes]()
    for path in paths:
        with suppress(Refusal):
            if reading.extension_of(path) == ".py":
                changed |= _upgraded_python(path, settings)
            elif reading.extension_of(path) not in reading.MODEL_EXTENSIONS:
                stored.append(reading.decode_source(reading.read_bytes(path), path))
    upgraded = upgrading.upgraded([source for source, _ in stored], settings)
    for (before, saved), after in zip(stored, upgraded, strict=True):
        if after.text != before.text:
            changed[before.name] = saved.encode(after.text)
    for path, data in changed.items():
        writing.write_files([(path, [data])], inputs=())
        output.tell([f"{path}: upgraded"])


def _upgraded_python(path: str, settings: Settings) -> dict[str, bytes]:
    data = reading.read_bytes(path)
    if b"onnx" not in data:
        return {}
    after = jobs.edited(data, path, lambda python: jobs.upgrade_python(python, settings))
    return {path: after} if after != data else {}
