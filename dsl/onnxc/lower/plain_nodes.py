"""Shortcut: checks and emits a run of plain nodes without making a tree for each.

It never reports anything. A node that is unusual or wrong is handed back to the general path.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from onnxc.diagnostics import NOWHERE, Problem
from onnxc.ir.types import Type, merged
from onnxc.lower import attributes, callees, nodes
from onnxc.lower.callees import Callee
from onnxc.lower.scope import Scope
from onnxc.operators.operation import Mismatch, Operation
from onnxc.syntax import ast
from onnxc.syntax.plain_nodes import bare_names
from onnxc.wire.encode import FUNCTION, GRAPH, NODE

# An operator with its attributes, and their encoding as Latin-1 text.
Prepared = tuple[Callee, Operation, str]

# Such a tensor counts anew at each use, as may one that is long enough for a side file.
_IS_STORED_OR_FILLED = re.compile(r'\.\.\.|\{[^}]*:|"\s*:').search
_SHORT_HEAD = 256
_MOST_SHARED = 4096
# Standard operators mean the same in every compilation, which pays off for many small fixtures.
_shared: dict[tuple[object, ...], Prepared] = {}


_INPUT, _OUTPUT, _LABEL = map(NODE.prefixes, ("input", "output", "name"))
_GRAPH_NODE, _FUNCTION_NODE = GRAPH.prefixes("node"), FUNCTION.prefixes("node")


def lower(scope: Scope, run: ast.PlainNodes) -> Iterator[int]:
    """Yields each row that the caller must lower, at the moment when it is due."""
    unit, labels = scope.unit, bare_names(run.labels)
    if unit.notes or _has_doubtful_labels(scope, run, labels):
        yield from range(len(run.heads))
        return
    all_outputs, all_inputs = bare_names(run.outputs), bare_names(run.inputs)
    types, declared, known, infers = scope.types, scope.declared, unit.plain_operations, unit.infers
    type_of, wrapped = types.get, _FUNCTION_NODE if scope.is_function else _GRAPH_NODE
    encoded: list[str] = []
    used: list[str] = []
    rows = zip(labels, all_outputs, run.heads, all_inputs, strict=True)
    for index, (label, output, head, joined_inputs) in enumerate(rows):
        inputs = joined_inputs.split(",") if joined_inputs else []
        used += inputs
        is_usual = "," not in output and output not in types and (inputs or not run.inputs[index])
        prepared = (known.get(head) or _prepare(scope, run, head, 1)) if is_usual else None
        if prepared and infers:
            given = tuple(map(type_of, inputs))
            results = prepared[1].results.get(given) or _results(scope, prepared, given)
            type = results and (
                merged(declared[output], results[0]) if output in declared else results[0]
            )
            if type:
                types[output] = type
            else:
                prepared = None
        if prepared:
            ending = f"{_OUTPUT[len(output)]}{output}"
        elif "," in output and (prepared := _several(scope, run, head, inputs, output.split(","))):
            ending = "".join([f"{_OUTPUT[len(name)]}{name}" for name in output.split(",")])
        else:
            _flush(scope, encoded)
            yield index
            continue
        node = ""
        for name in inputs:
            node += f"{_INPUT[len(name)]}{name}"
        if label:
            node = f"{node}{ending}{_LABEL[len(label)]}{label}{prepared[2]}"
        else:
            node = f"{node}{ending}{prepared[2]}"
        encoded.append(wrapped[len(node)] + node)
    _flush(scope, encoded)
    if infers:
        scope.labels.update(labels)
        joined = ",".join(all_outputs)
        # The strings that are at hand have been hashed already.
        scope.unused.update(all_outputs if joined.count(",") < len(labels) else joined.split(","))
        scope.unused.discard("")  # an omitted output
        scope.mark_used(used)


def _flush(scope: Scope, encoded: list[str]) -> None:
    scope.unit.node_count += len(encoded)
    scope.nodes.append("".join(encoded).encode("latin-1"))
    encoded.clear()


def _has_doubtful_labels(scope: Scope, run: ast.PlainNodes, labels: list[str]) -> bool:
    distinct = set(labels) - {""}
    repeats = len(distinct) + labels.count("") < len(labels) or not scope.labels.isdisjoint(
        distinct
    )
    return '""' in run.labels or (repeats and scope.unit.checks and not scope.unit.function)


def _prepare(scope: Scope, run: ast.PlainNodes, head: str, count: int) -> Prepared | None:
    unit, key = scope.unit, head if count == 1 else (head, count)
    if key not in unit.plain_operations:
        problems, errors = len(unit.problems), unit.error_count
        domains = unit.domains.copy()
        prepared = _from_call(scope, run.calls[head], head, count)
        if len(unit.problems) > problems or unit.error_count > errors:
            # The parsed head has no places, so the general path must find these again.
            del unit.problems[problems:]
            unit.error_count, unit.domains, prepared = errors, domains, None
            unit.missing_names.discard(run.calls[head].operator.text)
        unit.plain_operations[key] = prepared
    return unit.plain_operations[key]


def _from_call(scope: Scope, call: ast.Call, head: str, count: int) -> Prepared | None:
    unit, has_tensor = scope.unit, "{" in head or "[" in head
    if has_tensor and (
        _IS_STORED_OR_FILLED(head) or (unit.compilation.side_file and len(head) > _SHORT_HEAD)
    ):
        return None
    key = head, unit.domains.get(""), count, unit.compilation.options.is_printed
    # Once a file's first node has imported the domain, only its own names can change a meaning.
    if unit.checks and not unit.module.has_own_operators and key in _shared:
        return _shared[key]
    problems, ir_version, unit.ir_version = len(unit.problems), unit.ir_version, 3
    prepared = _resolved(scope, call, count)
    # What a head asks of the IR version, or is warned of, would be lost to the next compilation.
    is_quiet = unit.ir_version == 3 and len(unit.problems) == problems
    unit.ir_version = max(ir_version, unit.ir_version)
    if prepared and is_quiet and unit.checks and _is_standard(prepared[0], call):
        if len(_shared) >= _MOST_SHARED:
            _shared.clear()
        return _shared.setdefault((head, prepared[0].opset, *key[2:]), prepared)
    return prepared


def _is_standard(callee: Callee, call: ast.Call) -> bool:
    origin = callee.signature and callee.signature.origin
    return origin == "onnx" and not call.operator.domain


def _resolved(scope: Scope, call: ast.Call, count: int) -> Prepared | None:
    callee = callees.resolve(scope.unit, call.operator)
    signature = callee.signature
    if callee.is_broken or callee.model:
        return None
    if signature and not signature.output_counts[0] <= count <= signature.output_counts[1]:
        return None
    entries = attributes.lower_all(scope, callee, call)
    encoded = callee.encode(attributes.encode(scope, entries)).decode("latin-1")
    return callee, nodes.operation_of(callee, entries, ["_"] * count), encoded


def _results(scope: Scope, prepared: Prepared, given: tuple[Type | None, ...]) -> Sequence[Type]:
    """Empty if there is anything to say about the node."""
    callee, operation, _ = prepared
    low, high = callee.signature.input_counts if callee.signature else (0, len(given))
    if None in given or not low <= len(given) <= high:
        return ()
    try:
        return nodes.results_of(scope, callee, operation, given, NOWHERE)  # type: ignore[arg-type]
    except (Mismatch, Problem):
        return ()


def _several(
    scope: Scope, run: ast.PlainNodes, head: str, inputs: list[str], outputs: list[str]
) -> Prepared | None:
    """Defines the outputs of a node that has more than one."""
    types, declared = scope.types, scope.declared
    if not inputs or len(set(outputs)) < len(outputs) or any(name in types for name in outputs):
        return None
    prepared = _prepare(scope, run, head, len(outputs))
    if prepared and scope.unit.infers:
        results = _results(scope, prepared, tuple(map(types.get, inputs)))
        pairs = zip(outputs, results, strict=False)
        agreed = {name: merged(declared.get(name, type), type) for name, type in pairs}
        if not agreed or None in agreed.values():
            return None
        types.update(agreed)  # type: ignore[arg-type]
    return prepared
