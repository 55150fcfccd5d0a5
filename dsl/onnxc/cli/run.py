"""`onnxc run`"""

from __future__ import annotations

import io
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy

from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.diagnostics import refusal, shorten
from onnxc.diagnostics.render import printable
from onnxc.jobs import reading, writing
from onnxc.tools import arrays, input_values, loading, running
from onnxc.tools.loading import Loaded
from onnxc.transforms import graphs

_TRACED_ELEMENTS = 12


def execute(arguments: Namespace) -> int:
    if arguments.output and reading.extension_of(arguments.output) != ".npz":
        arguments.usage_error("the outputs are saved as a .npz file")
    loaded = loading.load(reading.read(arguments.file), settings_of(arguments))
    output.show(loaded.warnings)
    how = running.RunSettings(
        arguments.backend, dict(arguments.dim), arguments.seed, arguments.custom_ops
    )
    values = running.values_of(
        loaded, input_values.read_all(loaded, arguments.input), how, arguments.trace
    )
    results = {name: values[name] for name in graphs.output_names(loaded.model.graph)}
    if arguments.trace:
        output.write_text("".join(f"{line}\n" for line in _trace(loaded, values)) + "\n")
    if arguments.output:
        writing.write_files({arguments.output: [_npz(results, arguments.output)]})
        return 0
    for name, value in results.items():
        text = arrays.shown(value)
        gap = "\n" if "\n" in text else " "
        output.write_text(f"{printable(name)}: {arrays.type_text(value)} ={gap}{text}\n")
    return 0


def _trace(loaded: Loaded, values: dict[str, Any]) -> Iterator[str]:
    computed, last_line = set(running.intermediates(loaded)), 0
    first_nan = next((name for name, value in values.items() if arrays.has_nan(value)), None)
    for name, value in values.items():
        source, place = loaded.place_of(name)
        shown = name
        if place and name in computed:
            line = source.position(place.start)[0]
            if line != last_line:
                yield f"{line:>5} | {printable(shorten(source.excerpt(source.line_span(line)).strip(), 200))}"
            last_line = line
            if name not in source.text:  # a generated name
                shown = (
                    shorten(" ".join(source.excerpt(place).split())) if "/" not in name else name
                )
        text = " ".join(arrays.shown(value, _TRACED_ELEMENTS).split())
        mark = "   <-- first NaN" if name == first_nan else ""
        yield f"{'':>5} |     {printable(shown)}: {arrays.type_text(value)} = {shorten(text, 200)}{mark}"


def _npz(results: dict[str, Any], path: str) -> bytes:
    """A sequence's items are saved as `name.0`, `name.1`. Nothing is pickled."""
    flat = {}
    for name, value in results.items():
        flat |= (
            {f"{name}.{index}": each for index, each in enumerate(value)}
            if isinstance(value, list)
            else {name: value}
        )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in flat.items():
            if not isinstance(value, numpy.ndarray):
                raise refusal("io", path, f"{name} is no tensor, so a .npz file cannot hold it")
            savable = value.astype(
                str
                if value.dtype == object
                else value.dtype
                if value.dtype.isbuiltin == 1
                else numpy.float32
            )
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                numpy.save(member, savable, allow_pickle=False)
    return buffer.getvalue()
