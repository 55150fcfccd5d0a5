"""The main graph and subgraphs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxc import limits
from onnxc.diagnostics import NOWHERE, Problem, counted, quoted
from onnxc.ir.types import POISONED, UNKNOWN, Type, merged
from onnxc.lower import declarations, fields, name_errors, plain_declarations, statements, tensors
from onnxc.lower.context import Unit
from onnxc.lower.scope import Scope
from onnxc.lower.written_types import ir_version_of
from onnxc.records import NamedTuple
from onnxc.syntax import ast
from onnxc.wire.encode import GRAPH, Piece, joined

Named = list[tuple[str, Type]]

# A subgraph lies in an attribute, in a node, in a graph.
_SUBGRAPH_DEPTH = 3


class Passed(NamedTuple):
    """What an operator such as Loop gives to one of its bodies."""

    operator: str
    types: Sequence[Type]
    is_dead: bool


class LoweredGraph(NamedTuple):
    pieces: list[Piece]
    inputs: Named
    outputs: Named


def lower_main(unit: Unit, graph: ast.Graph) -> LoweredGraph:
    if graph.attributes:
        help = (
            "the first definition is the main graph; a function goes after it, or starts with `def`"
        )
        unit.fail(Problem("syntax", graph.attributes, "a graph takes no attributes", help=help))
    lowered = _lower(Scope(unit, graph), graph, None, unit.compilation.options.tensors)
    return lowered._replace(pieces=lowered.pieces + unit.hoisted)


def lower_subgraph(
    parent: Scope, graph: ast.Graph, passed: Passed | None = None
) -> tuple[bytes, Named]:
    if parent.depth >= limits.GRAPH_DEPTH * _SUBGRAPH_DEPTH:
        message = (
            f"graphs are nested more than {limits.GRAPH_DEPTH} deep, which protobuf cannot load"
        )
        parent.unit.fail(Problem("limit", graph.name, message))
        return b"", [("", POISONED)]
    scope = Scope(parent.unit, graph, parent, parent.depth + _SUBGRAPH_DEPTH)
    scope.is_dead = scope.is_dead or bool(passed and passed.is_dead)
    count = ast.count_of(graph.inputs)
    is_miscounted = passed is not None and len(passed.types) != count
    if passed and is_miscounted:
        parent.unit.report(_miscounted(graph, passed, count))
    lowered = _lower(scope, graph, None if is_miscounted else passed, {})
    scope.close()
    return joined(lowered.pieces), [("", POISONED)] if is_miscounted else lowered.outputs


def lower_as_written(outer: Scope, graph: ast.Graph, depth: int) -> bytes:
    """A graph in the general form, such as a training algorithm, whose scope is not ours."""
    unit = outer.unit
    saved = unit.infers, unit.checks, unit.plain_operations
    unit.infers, unit.checks, unit.plain_operations = False, False, {}
    try:
        return joined(_lower(Scope(unit, graph, depth=depth), graph, None, {}).pieces)
    finally:
        unit.infers, unit.checks, unit.plain_operations = saved


def _miscounted(graph: ast.Graph, passed: Passed, count: int) -> Problem:
    message = (
        f"{passed.operator} passes {counted(len(passed.types), 'input')} "
        f"to {quoted(graph.name.value)}, which takes {count}"
    )
    helps = {
        "If": "a branch takes none: it uses the outer graph's values by name",
        "Loop": "a Loop's body takes the iteration number, the condition, then each carried value",
        "Scan": "a Scan's body takes each state, then one slice of each scanned input",
    }
    return Problem(
        "body_signature", graph.inputs or graph.name, message, help=helps.get(passed.operator)
    )


def _lower(
    scope: Scope, graph: ast.Graph, passed: Passed | None, bound: Mapping[str, bytes]
) -> LoweredGraph:
    outputs = ast.declarations_of(graph.outputs)
    output_infos = [declarations.value_info(scope, each) for each in outputs]
    for declaration, (_, type) in zip(outputs, output_infos, strict=True):
        declarations.declare(scope, declaration, type)
    _declare_locals(scope, graph, bound)
    inputs = _inputs(scope, graph, passed)
    _initializers(scope, graph, inputs, bound)
    statements.lower_all(scope, graph.body.items)
    results = finish(scope, graph)
    for declaration, (encoded, declared), (_, type) in zip(
        outputs, output_infos, results, strict=False
    ):
        scope.other_fields.append(
            GRAPH.block("output", encoded + _inferred(scope, declaration, type))
        )
        _check_interface(scope, declaration, "output", declared if declaration.type else type)
    name = GRAPH.text("name", graph.name.value)
    annotation = fields.annotation(scope, "Graph", graph.annotation)
    return LoweredGraph(
        [*scope.nodes, name, *scope.other_fields, annotation], [*inputs.items()], results
    )


def _inferred(scope: Scope, declaration: ast.Declaration, type: Type) -> bytes:
    """The type field for a declaration that leaves it out. In a function it may vary by call."""
    unit = scope.unit
    if declaration.type or not unit.infers or unit.function or not type.is_known:
        return b""
    unit.ir_version = max(unit.ir_version, ir_version_of(type))
    if notes := unit.notes:
        notes.types[declaration.name.start] = type
    return declarations.type_field(type)


def _declare_locals(scope: Scope, graph: ast.Graph, bound: Mapping[str, bytes]) -> None:
    for declaration in plain_declarations.lower(scope, graph.locals, "value_info", scope.declared):
        if declaration.data is None:
            encoded, type = declarations.value_info(scope, declaration)
            declarations.declare(scope, declaration, type)
            if declaration.name.value not in bound:
                scope.other_fields.append(GRAPH.block("value_info", encoded))


def _inputs(scope: Scope, graph: ast.Graph, passed: Passed | None) -> dict[str, Type]:
    inputs: dict[str, Type] = {}
    # A broken input hides the positions of those after it.
    is_whole = not any(isinstance(each, ast.Broken) for each in ast.items_of(graph.inputs))
    for index, item in enumerate(plain_declarations.lower(scope, graph.inputs, "input", inputs)):
        encoded, type = declarations.value_info(scope, item)
        if passed and is_whole:
            type = _passed_type(scope, item, type, passed, index)
            is_counter = passed.operator == "Loop" and index < 2 and item.type is None
            # onnxruntime needs the ranks of a Loop's counter and condition.
            type = type._replace(shape=()) if is_counter else type
            encoded += declarations.type_field(type) if is_counter else _inferred(scope, item, type)
        scope.other_fields.append(GRAPH.block("input", encoded))
        if _check_interface(scope, item, "input", type):
            type = POISONED
        if item.name.value in inputs:
            scope.unit.report(name_errors.redefined(scope, item.name))
        inputs[item.name.value] = type
    return inputs


def _passed_type(
    scope: Scope, input: ast.Declaration, type: Type, passed: Passed, index: int
) -> Type:
    given = passed.types[index]
    agreed = merged(type, UNKNOWN if given.kind == "absent" else given)
    if agreed is None:
        name = quoted(input.name.value)
        message = f"{passed.operator} passes {given} to {name}, which is declared as {type}"
        scope.unit.report(Problem("body_signature", input, message))
    return agreed or POISONED


def _initializers(
    scope: Scope, graph: ast.Graph, inputs: dict[str, Type], bound: Mapping[str, bytes]
) -> None:
    """Emits them, and then defines them and the inputs, since one may be another's default."""
    given: dict[str, tuple[ast.Name, Type]] = {}
    for name, encoded in bound.items():
        scope.other_fields += GRAPH.pieces("initializer", [encoded])
        scope.unit.use_feature("initializer")
        type = tensors.type_of_encoded(encoded)
        scope.unit.ir_version = max(scope.unit.ir_version, ir_version_of(type))
        declared = scope.definitions.declaration_of(name)
        given[name] = declared.name if declared else ast.Name(*NOWHERE, name, name), type
    defaults = [each._replace(annotation=None) for each in ast.initializers_of(graph.inputs)]
    for each in defaults + ast.initializers_of(graph.locals):
        if each.name.value in given:
            scope.unit.report(name_errors.redefined(scope, each.name))
        given[each.name.value] = each.name, declarations.initializer(scope, each, inputs)
    for each in (
        plain_declarations.bind(scope, graph.inputs, inputs, given) if scope.unit.infers else ()
    ):
        type = inputs[each.name.value]
        if default := given.pop(each.name.value, None):
            type = declarations.with_default(scope, default[0], type, default[1])
        scope.bind(each.name, type)
    for place, type in given.values() if scope.unit.infers else ():
        scope.bind(place, type)
    poison_broken(scope, graph)


def poison_broken(scope: Scope, graph: ast.Graph) -> None:
    for item in (*ast.items_of(graph.inputs), *ast.items_of(graph.locals)):
        if isinstance(item, ast.Broken):
            scope.unit.missing_names.update(item.names)


def _check_interface(scope: Scope, declaration: ast.Declaration, role: str, type: Type) -> bool:
    """Holds an input or output of the main graph to what others ask of it; True if it fails."""
    name = quoted(declaration.name.value)
    if role == "output" and declaration.data:
        scope.unit.fail(Problem("syntax", declaration.data, "an output takes no data"))
    if scope.parent or not scope.unit.checks or type is POISONED:
        return False
    if not type.is_known:
        is_error = role == "input" and not _is_initializer(scope, declaration.name.value)
        message = (
            f"the input {name} has no type"
            if role == "input"
            else f"the type of the output {name} cannot be inferred"
        )
        help = f"write one before it, as in `float[N] {declaration.name.text}`"
        severity = "error" if is_error else "warning"
        scope.unit.report(
            Problem("missing_type", declaration, message, help=help, severity=severity)
        )
        return is_error
    if type.kind == "tensor" and type.shape is None:
        message = f"the {role} {name} has no known rank, which onnx's checker refuses"
        help = "give it a shape, with `?` for each size that is not known; a scalar has no brackets"
        scope.unit.report(
            Problem("unknown_rank", declaration, message, help=help, severity="warning")
        )
    return False


def _is_initializer(scope: Scope, name: str) -> bool:
    locals = ast.initializers_of(scope.graph.locals) if scope.graph else ()
    return any(each.name.value == name for each in locals)


def finish(scope: Scope, graph: ast.Graph) -> Named:
    """The outputs of a graph or a function whose statements are lowered."""
    unit, outputs = scope.unit, ast.declarations_of(graph.outputs)
    if not unit.infers:
        return [(each.name.value, UNKNOWN) for each in outputs]
    own = scope.own_names() if scope.parent else scope.types
    scope.unused.difference_update([each.name.value for each in outputs])
    results = []
    for name in (each.name for each in outputs):
        is_defined = name.value in own and name.value != ""
        if not is_defined and name.value not in unit.missing_names:
            unit.report(name_errors.never_assigned(scope, name))
        results.append((name.value, scope.types[name.value] if is_defined else POISONED))
    if unit.checks and unit.arguments is None:
        _warn_of_unused(scope)
    return results + [("", POISONED)] * (ast.count_of(graph.outputs) - len(outputs))


def _warn_of_unused(scope: Scope) -> None:
    for name in scope.unused:
        found = name and not name.startswith("_") and scope.definitions.find(name)
        # A body must take all that its operator passes.
        if found and not (scope.parent and found[0] == "input"):
            scope.unit.report(name_errors.unused(*found))
