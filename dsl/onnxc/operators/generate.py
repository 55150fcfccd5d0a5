"""Writes `onnxruntime.jsonl` and `table.py`: `python -m onnxc.operators.generate`.

They hold signatures from the installed onnxruntime and onnx, which are slow to load.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from onnxc.operators import native, shapes
from onnxc.operators.registry import RUNTIME_DATA, RUNTIME_DOMAINS, from_schema
from onnxc.operators.signature import Parameter

# The release that the stored file was written from.
WRITTEN_FROM = "1.32"
# Every onnx that pyproject.toml allows has these opsets.
_TABLED_OPSETS = range(11, 25)


def table_text() -> str:
    """Of the operators that need none of onnx's inference, each with its newest version first."""
    types: dict[str, int] = {}

    def stored(each: Parameter) -> tuple[object, ...]:
        allowed = types.setdefault(" ".join(sorted(each.allowed or ())), len(types))
        return each.name, each.variable, allowed, each.option

    lines = []
    for name in sorted({*shapes.RULES.places, "If", "Loop"}):
        found = (from_schema(native.find_schema("", name, each)) for each in _TABLED_OPSETS[::-1])
        versions = {each.since: each for each in found if each and not each.is_deprecated}
        rows = tuple(
            (since, tuple(map(stored, each.inputs)), tuple(map(stored, each.outputs)),
             tuple((key, *spec) for key, spec in each.attributes.items()),
             each.input_counts, each.output_counts)
            for since, each in versions.items()
        )  # fmt: skip
        lines += [f"    {name!r}: {rows},\n"] * bool(rows)
    return (
        '"""Generated from onnx\'s schemas by `python -m onnxc.operators.generate`."""\n\n'
        f"from typing import Any\n\nNEWEST_OPSET = {_TABLED_OPSETS[-1]}\n"
        f"OPERATORS: dict[str, tuple[Any, ...]] = {{\n{''.join(lines)}}}\n"
        + "TYPES = (\n{})\n".format("".join(f"    {each!r},\n" for each in types))
    )


def runtime_data() -> str:
    schemas = sorted(
        filter(_is_runtimes_own, get_all_operator_schema()),
        key=lambda schema: (schema.domain, schema.name, schema.since_version),
    )
    return "".join(json.dumps(_record(each), separators=(",", ":")) + "\n" for each in schemas)


def _is_runtimes_own(schema: Any) -> bool:
    if schema.domain:
        return schema.domain in RUNTIME_DOMAINS
    return native.find_schema("", schema.name, schema.since_version) is None


def _record(schema: Any) -> dict[str, Any]:
    def parameters(formals: Any) -> list[list[Any]]:
        return [[f.name, f.typeStr, f.option.name.lower(), f.isHomogeneous] for f in formals]

    return {
        "domain": schema.domain,
        "name": schema.name,
        "since": schema.since_version,
        "deprecated": schema.deprecated,
        "inputs": parameters(schema.inputs),
        "outputs": parameters(schema.outputs),
        "input_counts": [schema.min_input, schema.max_input],
        "output_counts": [schema.min_output, schema.max_output],
        "types": {f.typeStr: sorted(f.types) for f in [*schema.inputs, *schema.outputs]},
        "attributes": {
            name: [attribute.type.name.lower(), attribute.required]
            for name, attribute in sorted(schema.attributes.items())
        },
    }


if __name__ == "__main__":
    Path(RUNTIME_DATA).write_text(runtime_data(), "utf-8")
    Path(__file__).with_name("table.py").write_text(table_text(), "utf-8")
