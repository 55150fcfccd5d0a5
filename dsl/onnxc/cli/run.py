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
from onnxc.driver import compiling, reading, writing
from onnxc.driver.loaded import Loaded
from onnxc.ir.editing import producers
from onnxc.ir.origins import site_of
from onnxc.passes.arrays import Array
from onnxc.running import arrays, input_values, runs

_TRACED_ELEMENTS = 12


def execute(arguments: Namespace) -> int:
    if arguments.output and reading.extension_of(arguments.output) != ".npz":
        arguments.usage_error("the outputs are saved as a .npz file")
    loaded = compiling.load(reading.read(arguments.file), settings_of(arguments))
    output.show([*loaded.warnings, *runs.findings(loaded)])
    read = [
        arguments.file,
        *loaded.files,
        *input_values.files_in(loaded, arguments.input),
        *arguments.custom_ops,
    ]
    writing.refuse_clashes([arguments.output] if arguments.output else [], read)
    how = runs.RunSettings(
        arguments.backend, dict(arguments.dim), arguments.seed, arguments.custom_ops
    )
    values = runs.values_of(
        loaded, input_values.read_all(loaded, arguments.input), how, arguments.trace
    )
    results = {name: values[name] for name in loaded.model.graph.output_names}
    if arguments.trace:
        output.write_text("".join(f"{line}\n" for line in _trace(loaded, values)) + "\n")
    if arguments.output:
        writing.write_files([(arguments.output, [_npz(results, arguments.output)])], read)
        return 0
    for name, value in results.items():
        text = arrays.shown(value)
        gap = "\n" if "\n" in text else " "
        output.write_text(f"{printable(name)}: {arrays.type_text(value)} ={gap}{text}\n")
    return 0


def _trace(loaded: Loaded, values: dict[str, Any]) -> Iterator[str]:
    makers, last_line = producers(loaded.model.graph), 0
    first_nan = next((name for name, value in values.items() if arrays.has_nan(value)), None)
    for name, value in values.items():
        shown = name
        if name in makers and (site := site_of(makers[name].origin)):
            source, place = site.source, site.place
            if (line := source.position(place.start)[0]) != last_line:
                yield f"{line:>5} | {_one_line(source.excerpt(source.line_span(line)))}"
            last_line = line
            if "__" in name and "/" not in name and name not in source.text:  # a generated name
                shown = shorten(source.excerpt(place))
        row = f"{_one_line(shown)}: {arrays.type_text(value)}"
        mark = "   <-- first NaN" if name == first_nan else ""
        yield f"{'':>5} |     {row} = {_one_line(arrays.shown(value, _TRACED_ELEMENTS))}{mark}"


def _one_line(text: str) -> str:
    return printable(shorten(" ".join(text.split()), 200))


def _npz(results: dict[str, Any], path: str) -> bytes:
    """A sequence's items are saved as `name.0`, `name.1`. Nothing is pickled."""
    flat: dict[str, Any] = {}
    for name, value in results.items():
        if isinstance(value, list):
            flat |= {f"{name}.{index}": each for index, each in enumerate(value)}
        else:
            flat[name] = value
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in flat.items():
            if not isinstance(value, numpy.ndarray):
                raise refusal("io", path, f"{name} is no tensor, so a .npz file cannot hold it")
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                numpy.save(member, _savable(value), allow_pickle=False)
    return buffer.getvalue()


def _savable(array: Array) -> Array:
    """NumPy's format lacks the narrow types, all of which float32 holds exactly."""
    if array.dtype == object:
        return array.astype(str)
    return array if array.dtype.isbuiltin == 1 else array.astype(numpy.float32)
