"""The signatures of ONNX's operators, and of those that onnxruntime adds."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

from onnxc.operators import native, table
from onnxc.operators.signature import AttributeSpec, Parameter, Signature

ONNX_DOMAINS = ("", "ai.onnx.ml", "ai.onnx.training", "ai.onnx.preview", "ai.onnx.preview.training")
RUNTIME_DOMAINS = ("com.microsoft", "com.microsoft.nchwc")
RUNTIME_DATA = os.path.join(os.path.dirname(__file__), "onnxruntime.jsonl")

_standard: dict[tuple[str, str, int], Signature] = {}


def canonical_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def find(domain: str, name: str, version: int) -> Signature | None:
    """An operator as it is at a version of its domain."""
    key = domain, name, version
    if key in _standard:
        return _standard[key]
    if signature := _from_table(*key) or from_schema(native.find_schema(*key)):
        if domain in ONNX_DOMAINS:  # a program may register and withdraw schemas of its own
            _standard[key] = signature
        return signature
    if domain == "" or domain in RUNTIME_DOMAINS:
        versions = _runtime_operators().get((domain, name), [])
        return next((_from_record(each) for each in versions if each["since"] <= version), None)
    return None


def versions_of(domain: str, name: str) -> list[int]:
    """The opsets at which ONNX's operator was added or changed."""
    return _standard_versions().get((domain, name), [])


def names_in(domain: str) -> list[str]:
    known = [*_standard_versions(), *(_runtime_operators() if domain else ())]
    return sorted({name for each, name in known if each == domain})


def domains_with(name: str) -> list[str]:
    return sorted(
        {domain for domain, each in [*_standard_versions(), *_runtime_operators()] if each == name}
    )


@cache
def _standard_versions() -> dict[tuple[str, str], list[int]]:
    versions: dict[tuple[str, str], list[int]] = {}
    for schema in sorted(native.all_schemas(), key=lambda schema: schema.since_version):
        versions.setdefault((schema.domain, schema.name), []).append(schema.since_version)
    return versions


def _from_table(domain: str, name: str, version: int) -> Signature | None:
    """To load onnx's schemas takes a quarter of a small job, so the usual ones are stored."""
    rows = () if domain or version > table.NEWEST_OPSET else table.OPERATORS.get(name, ())
    for since, inputs, outputs, attributes, *counts in rows:
        if since <= version:
            specs = {name: AttributeSpec(*spec) for name, *spec in attributes}
            parameters = [*map(_stored, inputs)], [*map(_stored, outputs)]
            return Signature("", name, *parameters, specs, counts[0], counts[1], "onnx", since)
    return None


@cache
def _stored(row: tuple[str, str, int, str]) -> Parameter:
    name, variable, types, option = row
    return Parameter(name, variable, frozenset(table.TYPES[types].split()), option)


def from_schema(schema: Any) -> Signature | None:
    if schema is None:
        return None
    # A formal parameter has its own `types`, but reading them crashes onnx 1.20.
    types = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}

    def parameter(formal: Any) -> Parameter:
        variable = formal.type_str if formal.is_homogeneous else ""
        allowed = frozenset(map(_canonical, types.get(formal.type_str, [formal.type_str])))
        return Parameter(formal.name, variable, allowed, formal.option.name.lower())

    attributes = {
        name: AttributeSpec(attribute.type.name.lower(), attribute.required)
        for name, attribute in sorted(schema.attributes.items())
    }
    return Signature(
        schema.domain,
        schema.name,
        [parameter(formal) for formal in schema.inputs],
        [parameter(formal) for formal in schema.outputs],
        attributes,
        (schema.min_input, schema.max_input),
        (schema.min_output, schema.max_output),
        "onnx",
        schema.since_version,
        schema.deprecated,
    )


def _canonical(constraint: str) -> str:
    """Schemas write `map(int64, float)` for `map(int64,tensor(float))`."""
    key, is_short, value = constraint.partition(", ")
    return f"{key},tensor({value.replace(')', '))', 1)}" if is_short else constraint


@cache
def _runtime_operators() -> dict[tuple[str, str], list[dict[str, Any]]]:
    """The records that `generate` wrote, newest version first."""
    import json

    operators: dict[tuple[str, str], list[dict[str, Any]]] = {}
    with open(RUNTIME_DATA, encoding="utf-8") as file:
        for record in map(json.loads, file):
            operators.setdefault((record["domain"], record["name"]), []).insert(0, record)
    return operators


def _from_record(record: dict[str, Any]) -> Signature:
    def parameter(name: str, variable: str, option: str, is_homogeneous: bool) -> Parameter:
        allowed = frozenset(record["types"][variable])
        return Parameter(name, variable if is_homogeneous else "", allowed, option)

    return Signature(
        record["domain"],
        record["name"],
        [parameter(*fields) for fields in record["inputs"]],
        [parameter(*fields) for fields in record["outputs"]],
        {name: AttributeSpec(*fields) for name, fields in record["attributes"].items()},
        tuple(record["input_counts"]),
        tuple(record["output_counts"]),
        "onnxruntime",
        record["since"],
        record["deprecated"],
    )
