"""What `onnxc info` says of a model. No tensor's elements are read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from onnxc.diagnostics import counted
from onnxc.ir.graph import Declared, Model, Op
from onnxc.ir.tensors import Tensor
from onnxc.support import limits
from onnxc.syntax.strings import spell_name
from onnxc.tensors.elements import BY_NUMBER, element_name
from onnxc.tensors.storage import element_count
from onnxc.wire.decode import decode

_WIDTH, _MARGIN = 100, 12
_MOST_VALUES, _MOST_LINES = 8, 10


def title_of(op: Op) -> str:
    domain, name, _ = op.key
    return f"{domain}.{name}" if domain else name


def summary_of(model: Model) -> dict[str, Any]:
    """As JSON has it. A function's nodes count once, however often it is called."""
    graph, header = model.graph, decode("Model", model.header.encoded)
    stored = {each.name for each in graph.initializers}
    operators = Counter(title_of(node.op) for node in model.all_nodes())
    parameters, size = Counter[str](), 0
    for tensor in _weights(model):
        parameters[element_name(tensor.element)] += _element_count(tensor)
        size += _byte_count(tensor)
    producer = (header.get(key, "") for key in ("producer_name", "producer_version"))
    return {
        "name": graph.name or "",
        "producer": " ".join(filter(None, producer)),
        "ir_version": model.ir_version,
        "opsets": model.opsets,
        "inputs": [_described(each) for each in graph.inputs if each.name not in stored],
        "outputs": list(map(_described, graph.outputs)),
        "nodes": operators.total(),
        "functions": len(model.functions),
        "operators": _commonest_first(operators),
        "parameters": parameters.total(),
        "parameters_by_type": _commonest_first(parameters),
        "bytes": size,
    }


def _described(value: Declared) -> dict[str, str]:
    return {"name": value.name, "type": str(value.type)}


def _commonest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda each: (-each[1], each[0])))


def _weights(model: Model) -> Iterator[Tensor]:
    """Some exporters keep weights in Constant nodes, where others keep only axes and the like."""
    for graph in model.all_graphs():
        yield from graph.initializers
        for node in graph.nodes:
            value = node.op.get("value") if node.op.standard_name == "Constant" else None
            if isinstance(value, Tensor) and _byte_count(value) > limits.INLINE_TENSOR_BYTES:
                yield value


def _element_count(tensor: Tensor) -> int:
    return max(element_count(tensor.dims), 0)


def _byte_count(tensor: Tensor) -> int:
    """By the type where that tells, since external data may be missing."""
    element = BY_NUMBER.get(tensor.element)
    if element and element.bits and not tensor.is_sparse:
        return element.byte_count(_element_count(tensor))
    return tensor.byte_count


def summary_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    model = [spell_name(summary["name"]), f"IR version {summary['ir_version'] or 0}"]
    if summary["producer"]:
        model.append(f"made by {summary['producer']}")
    nodes = f"{summary['nodes']:,}"
    if summary["functions"]:
        nodes += f", with those of {counted(summary['functions'], 'function')}"
    parameters = f"{summary['parameters']:,}"
    if types := summary["parameters_by_type"]:
        parameters += f" ({', '.join(_counts(types) if len(types) > 1 else types)})"
    opsets = [f"{domain or 'ai.onnx'} {version}" for domain, version in summary["opsets"].items()]
    rows = {
        "model": [", ".join(model)],
        "opsets": _filled(opsets),
        "inputs": _signature(summary["inputs"]),
        "outputs": _signature(summary["outputs"]),
        "parameters": [parameters],
        "bytes": [_size(summary["bytes"])],
        "nodes": [nodes],
        "operators": _filled(_counts(summary["operators"])),
    }
    for title, lines in rows.items():
        for index, line in enumerate(lines or ["none"]):
            yield ("" if index else title).ljust(_MARGIN) + line


def _counts(counts: Mapping[str, int]) -> list[str]:
    return [f"{name} {count:,}" for name, count in counts.items()]


def _size(count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count:,} ({count / scale:.1f} {unit})"
    return str(count)


def _signature(values: Sequence[Mapping[str, str]]) -> list[str]:
    lines = [f"{spell_name(each['name'])}: {each['type']}" for each in values]
    if len(lines) > _MOST_VALUES:
        lines[_MOST_VALUES - 1 :] = [f"and {len(lines) - _MOST_VALUES + 1:,} more"]
    return lines


def _filled(items: Sequence[str]) -> list[str]:
    """As many to a line as fit."""
    lines: list[str] = []
    for index, item in enumerate(items):
        if lines and _MARGIN + len(f"{lines[-1]}, {item},") <= _WIDTH:
            lines[-1] += f", {item}"
        elif len(lines) == _MOST_LINES:
            lines.append(f"and {len(items) - index:,} more")
            break
        else:
            lines.append(item)
    return [f"{line}," for line in lines[:-1]] + lines[-1:]
