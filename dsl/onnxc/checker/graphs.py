"""A graph's inputs, initializers and outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxc.checker import declared_types, nodes, places, tensors
from onnxc.checker.messages import name_errors
from onnxc.checker.scope import Named, Passed, Scope
from onnxc.diagnostics import NOWHERE, Problem, counted, quoted
from onnxc.ir.graph import Declared
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import ABSENT, POISONED, UNKNOWN, Type, merged
from onnxc.operators.versions import IR_VERSIONS
from onnxc.tensors.elements import DOUBLE

_BODY_INPUTS = {
    "If": "a branch takes none: it uses the outer graph's values by name",
    "Loop": "a Loop's body takes the iteration number, the condition, then each carried value",
    "Scan": "a Scan's body takes each state, then one slice of each scanned input",
}


def check_graph(scope: Scope, passed: Passed | None = None) -> Named:
    is_counted = open_graph(scope, passed)
    check_nodes(scope)
    outputs = close_graph(scope)
    return outputs if is_counted else [("", POISONED)]


def check_nodes(scope: Scope) -> None:
    unit = scope.unit
    for node in scope.graph.nodes:
        count = len(unit.findings.problems)
        nodes.check_node(scope, node)
        if len(unit.findings.problems) > count:
            for problem in unit.findings.problems[count:]:
                if problem.subject is None:
                    site, problem.subject = places.site(node), node
                    problem.source = site.source if node.origin else problem.source
                    problem.labels += [each for each in site.trail if each not in problem.labels]


def open_graph(scope: Scope, passed: Passed | None = None) -> bool:
    """Defines the inputs and initializers. False if the node passes another number of inputs."""
    graph, is_counted = scope.graph, True
    if scope.parent is None:
        scope.unit.session.open_sizes = graph.input_symbols()
    for each in (*graph.outputs, *graph.value_infos):
        declared_types.declare(scope, each)
    if passed and len(passed.types) != len(graph.inputs):
        is_counted = scope.unit.report(_miscounted(scope, passed)) is not POISONED
        passed = None
    inputs = _inputs(scope, passed)
    stored: dict[str, Tensor] = {}
    for tensor in graph.initializers:
        if tensor.form == "decoded":
            tensors.check(scope.unit, tensor, lambda: places.declaration(tensor))  # noqa: B023
        if stored.setdefault(tensor.name or "", tensor) is not tensor:
            scope.unit.report(name_errors.redefined(scope, places.declared_name(tensor)))
    if stored and not scope.parent:
        _warn_of_old_initializers(scope, [stored[name] for name in stored if name not in inputs])
    if scope.parent or not (
        stored.keys().isdisjoint(inputs) and scope.declared.keys().isdisjoint(inputs)
    ):
        for each in graph.inputs:
            type = inputs[each.name]
            if (default := stored.pop(each.name, None)) is not None:
                type = _with_default(scope, type, default)
            _bind(scope, each, type)
    else:
        scope.types |= inputs | {"": ABSENT}
    for tensor in stored.values():
        _bind(scope, tensor, _stored_type(scope, tensor))
    return is_counted


def _warn_of_old_initializers(scope: Scope, unlisted: Sequence[Tensor]) -> None:
    version, needed = scope.unit.session.ir_version, IR_VERSIONS["initializer"]
    if unlisted and version and version < needed and scope.unit.session.gives_warnings:
        name = places.declared_name(unlisted[0])
        message = f"at ir_version {version}, an initializer must also be an input"
        help = f"raise ir_version to {needed}; onnx's checker refuses the model as it is"
        scope.unit.report(Problem("bad_version", name, message, help=help, severity="warning"))


def open_function(scope: Scope, given: Sequence[Type] | None) -> None:
    """`given` is a call's inputs. Only in a def do the declared types then count."""
    graph, function = scope.graph, scope.unit.function
    if given is None or (function and function.function.is_def):
        for each in graph.value_infos:
            declared_types.declare(scope, each)
    for index, each in enumerate(graph.inputs):
        if each.name in scope.types and each.name:
            scope.unit.report(name_errors.redefined(scope, places.declared_name(each)))
        type = UNKNOWN if given is None else given[index] if index < len(given) else ABSENT
        if type is ABSENT:
            scope.declared.pop(each.name, None)
        _bind(scope, each, type)


def _bind(scope: Scope, owner: Declared | Tensor, type: Type) -> None:
    name = owner.name or ""
    if name in scope.declared:
        type = declared_types.held(scope, name, type, lambda: places.declared_name(owner))
    scope.bind(name, type)


def _miscounted(scope: Scope, passed: Passed) -> Problem:
    syntax = scope.text.graph
    message = (
        f"{passed.operator} passes {counted(len(passed.types), 'input')} "
        f"to {quoted(scope.graph.name or '')}, which takes {len(scope.graph.inputs)}"
    )
    place = (syntax.inputs or syntax.name) if syntax else NOWHERE
    return Problem("body_signature", place, message, help=_BODY_INPUTS.get(passed.operator))


def _inputs(scope: Scope, passed: Passed | None) -> dict[str, Type]:
    inputs: dict[str, Type] = {}
    for index, each in enumerate(scope.graph.inputs):
        type = each.type
        if scope.parent:
            type = _passed_type(scope, each, passed, index)
        elif type.shape is None or not type.element:
            type = _check_interface(scope, each, "input", type)
        if each.name in inputs:
            scope.unit.report(name_errors.redefined(scope, places.declared_name(each)))
        inputs[each.name] = type
    if not (scope.parent or scope.trusts_declarations) and (loose := scope.graph.loose_symbols()):
        return {name: _without(type, loose) for name, type in inputs.items()}
    return inputs


def _without(type: Type, symbols: set[str]) -> Type:
    if type.kind != "tensor" or not type.shape:
        return type
    return type._replace(shape=tuple(None if dim in symbols else dim for dim in type.shape))


def _passed_type(scope: Scope, input: Declared, passed: Passed | None, index: int) -> Type:
    given = UNKNOWN if passed is None or passed.types[index] is ABSENT else passed.types[index]
    claim = declared_types.believed(scope, input.type, given)
    agreed = merged(claim, given)
    if passed and agreed is None:
        name = quoted(input.name)
        message = f"{passed.operator} passes {given} to {name}, which is declared as {claim}"
        return scope.unit.report(Problem("body_signature", places.declaration(input), message))
    if passed and agreed and passed.operator == "Loop" and index < 2 and input.form == "untyped":
        return agreed._replace(shape=())  # a counter and a condition are scalars
    return agreed or POISONED


def _stored_type(scope: Scope, tensor: Tensor) -> Type:
    if tensor.form == "broken":
        return POISONED
    if tensor.is_sparse:  # runtimes make it dense, unless it is declared sparse
        declared = scope.declared.get(tensor.name or "")
        return tensor.type._replace(kind=declared.kind if declared else "tensor")
    return tensor.type


def _with_default(scope: Scope, declared: Type, tensor: Tensor) -> Type:
    """The type of an input that an initializer gives a default."""
    default, name = _stored_type(scope, tensor), tensor.name or ""
    agreed = merged(declared, default)
    if agreed is None:
        place = scope.text.find(name)
        written = places.declared_name(tensor)
        return scope.unit.report(
            name_errors.contradiction(
                name, default, declared, written, place[1] if place else NOWHERE
            )
        )
    is_constant = (scope.unit.session.ir_version or 99) < IR_VERSIONS["initializer"]
    return agreed if is_constant or not declared.is_known else declared


def _check_interface(scope: Scope, declared: Declared, role: str, type: Type) -> Type:
    """Holds an input or output of the main graph to what others ask of it."""
    if type is POISONED or (type.is_known and (type.kind != "tensor" or type.shape is not None)):
        return type
    is_stored = any(each.name == declared.name for each in scope.graph.initializers)
    is_error = role == "input" and not (type.is_known or is_stored)
    if is_error or scope.unit.session.gives_warnings:
        problem = name_errors.vague_interface(
            places.declaration(declared), places.declared_name(declared), role, type
        )
        problem.severity = "error" if is_error else "warning"
        return POISONED if scope.unit.report(problem) is POISONED else type
    return type


def close_graph(scope: Scope) -> Named:
    """The outputs of a graph or a function whose nodes are checked."""
    unit, graph, own = scope.unit, scope.graph, scope.own_types()
    scope.used += graph.output_names
    results = []
    for each in graph.outputs:
        type = own.get(each.name) if each.name else None
        if type is None and each.name not in unit.findings.undefined_names:
            type = unit.report(name_errors.never_assigned(scope, places.declared_name(each)))
        results.append((each.name, type or POISONED))
    if not (scope.parent or scope.is_function):
        for each, (_, type) in zip(graph.outputs, results, strict=True):
            _check_interface(scope, each, "output", type if each.form == "untyped" else each.type)
    if unit.arguments is None:
        graph.types = own
        if unit.session.gives_warnings and scope.trusts_declarations:
            _warn_of_unused(scope, own)
    else:
        unit.needs.doubles_cast_to.update(_cast_from_double(scope))
    scope.close(own)
    return results


def _cast_from_double(scope: Scope) -> Iterator[int]:
    for node in scope.graph.nodes:
        if node.op.name == "CastLike" and len(node.inputs) == 2:
            source, like = (scope.types.get(name, UNKNOWN) for name in node.inputs)
            if source.element == DOUBLE:
                yield like.element


def _warn_of_unused(scope: Scope, own: dict[str, Type]) -> None:
    names = sorted(name for name in own.keys() - scope.used if name and not name.startswith("_"))
    if not names:
        return
    from onnxc.ir.editing import producers

    makers = producers(scope.graph)
    for name in names:
        found = scope.text.find(name)
        if name in makers and makers[name].origin is None:  # decoded, with no text to point into
            found = "value", places.name_at(NOWHERE, name)
        # A body must take all that its operator passes.
        if found and not (scope.parent and found[0] == "input"):
            problem = name_errors.unused(*found)
            problem.subject = makers.get(name)
            scope.unit.report(problem)
