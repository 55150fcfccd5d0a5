"""Writes `onnxruntime.jsonl` from the installed runtime: `python -m onnxc.operators.generate`.

The checker needs these signatures, and importing onnxruntime would triple its start-up.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from onnxc.operators import native
from onnxc.operators.registry import RUNTIME_DATA, RUNTIME_DOMAINS

# The release that the stored file was written from.
WRITTEN_FROM = "1.32"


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
