"""Expressions that the compiler works out: consts, indices, attributes and weights' paths."""

from __future__ import annotations

from onnxc.checker.messages.attribute_errors import unknown_reference
from onnxc.diagnostics import Problem, counted, listed, quoted, shorten
from onnxc.diagnostics.spelling import misspelt
from onnxc.ir.graph import Attribute
from onnxc.lower.consteval import arithmetic
from onnxc.lower.state import callees
from onnxc.lower.state.bindings import Const, Static
from onnxc.lower.state.scope import Scope
from onnxc.source import Span
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NAME
from onnxc.tensors.literals import is_integer
from onnxc.tensors.trees import Tree

WORDS: dict[str, Static] = {"true": True, "false": False, "inf": float("inf"), "nan": float("nan")}
_BUILT_IN = ("len", "given", "range")
_LONGEST_INTEGER = 100
FLOOR_ADVICE = "`/` keeps the fraction, and `//` rounds down"


def built_in(scope: Scope, expression: object) -> str:
    """The name of the compiler's own function that is called, if one is."""
    if not isinstance(expression, ast.Call) or expression.operator.text not in _BUILT_IN:
        return ""
    name, module = expression.operator.name, scope.unit.module
    is_hidden = (
        name in module.defs or name in module.models or ("", name, "") in module.catalog.functions
    )
    return (
        "" if is_hidden or not scope.unit.infers or ("", name) in module.catalog.externs else name
    )


def is_static(scope: Scope, expression: object) -> bool:
    """Whether an operand's value is known now. A quoted name is a value's, and no string."""
    match expression:
        case ast.Number():
            return True
        case ast.Name():
            found = scope.binding(expression.value)
            return isinstance(found, Const) or (
                found is None and expression.text in WORDS and scope.unit.infers
            )
        case ast.Reference():
            given = (scope.names.attributes or {}).get(expression.name.value)
            return isinstance(given, Attribute) and _of_attribute(given) is not None
        case ast.Chain():
            return is_static(scope, expression.first) and all(
                symbol != "@"
                and (is_static(scope, operand) or _is_compared_none(scope, symbol, operand))
                for symbol, operand in expression.steps
            )
        case ast.Call():
            return built_in(scope, expression) in ("len", "given")
        case ast.Member():
            return isinstance(_of_library(scope, expression), Const)
        case ast.Index():
            return _is_static_index(scope, expression)
    parts = parts_of(expression)
    return parts is not None and all(is_static(scope, each) for each in parts)


def _is_compared_none(scope: Scope, symbol: str, operand: object) -> bool:
    return symbol in ("==", "!=") and is_none(scope, operand)


def parts_of(expression: object) -> list[ast.Expression] | None:
    match expression:
        case ast.Parenthesized():
            return [expression.inner]
        case ast.Negation() | ast.Inversion():
            return [expression.operand]
        case ast.Power():
            return [expression.base, expression.exponent]
        case ast.Array():
            return list(expression.items)
        case ast.Chain():
            return [expression.first, *(step.operand for step in expression.steps)]
    return None


def _is_static_index(scope: Scope, index: ast.Index) -> bool:
    if len(index.items.items) != 1 or not is_static(scope, index.base):
        return False
    (item,) = index.items.items
    parts = [each for each in item[2:] if each] if isinstance(item, ast.Slice) else [item]
    return all(not isinstance(each, ast.Array) and is_static(scope, each) for each in parts)


def _of_library(scope: Scope, member: ast.Member) -> object:
    base = member.base
    if not isinstance(base, ast.Name) or scope.binding(base.value) is not None:
        return None
    library = scope.unit.module.libraries.get(base.value)
    return library and library.static(member.name.value)


def _of_attribute(attribute: Attribute) -> Static | None:
    if attribute.value is None or attribute.kind.removesuffix("s") not in (
        "int",
        "float",
        "string",
    ):
        return None
    return list(attribute.value) if attribute.kind.endswith("s") else attribute.value


def evaluate(scope: Scope, expression: ast.Subscript) -> Static:
    """Raises unless it is static. Here a quoted name is a string, and a type's name a type."""
    return _Evaluation(scope).of(expression)


def const_of(scope: Scope, expression: ast.Expression) -> Const:
    return Const(evaluate(scope, expression))


def integer(scope: Scope, expression: ast.Subscript) -> int:
    value = evaluate(scope, expression)
    if type(value) is not int:
        message = f"expected an integer, found {arithmetic.shown(value)}"
        is_computed = isinstance(value, float) and not isinstance(value, arithmetic.Decimal)
        help = FLOOR_ADVICE if is_computed else None
        raise Problem("bad_literal", expression, message, help=help)
    return value


def truth(scope: Scope, expression: ast.Expression) -> bool:
    """An attribute has no kind for booleans, so an integer will do."""
    value = evaluate(scope, expression)
    if not isinstance(value, int):
        raise Problem(
            "type_mismatch", expression, f"expected true or false, found {arithmetic.shown(value)}"
        )
    return bool(value)


def range_of(scope: Scope, call: ast.Call) -> range:
    bounds = [integer(scope, each) for each in arguments_of(call, 3)]
    if bounds[2:] == [0]:
        raise Problem("bad_index", call, "a range cannot step by 0")
    found = range(*bounds)
    if found[limits.REPEATED_STATEMENTS :]:
        message = f"this range has more than {limits.REPEATED_STATEMENTS:,} items"
        raise Problem("limit", call, message, help="without `static`, a loop is not unrolled")
    return found


def arguments_of(call: ast.Call, most: int) -> list[ast.Expression]:
    given = [each for each in call.arguments.items if not isinstance(each, ast.NamedOperand)]
    if not 1 <= len(given) == len(call.arguments.items) <= most or call.attributes:
        wanted = "1 operand" if most == 1 else f"1 to {most} operands"
        raise Problem("input_count", call, f"{call.operator.name} takes {wanted}, with no names")
    return given


def not_static(scope: Scope, expression: ast.Subscript) -> Problem:
    """In a def it may be known at each call, so this raises `NeedsCall` there."""
    text = quoted(scope.unit.source.one_line(expression))
    help = "only literals, consts, attributes, `static for` indices and `len` are known that early"
    problem = Problem(
        "not_static", expression, f"{text} is not known until the model runs", help=help
    )
    scope.unit.needs_call()
    return problem


class _Evaluation:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def of(self, expression: ast.Subscript) -> Static:
        try:
            return self._of(expression)
        except arithmetic.Undefined as error:
            raise Problem(error.code, expression, error.reason) from None

    def _of(self, expression: ast.Subscript) -> Static:
        match expression:
            case ast.Number():
                return _number(expression)
            case ast.Name():
                return self._name(expression)
            case ast.Reference():
                return self._reference(expression)
            case ast.Parenthesized():
                return self.of(expression.inner)
            case ast.Array():
                return arithmetic.limited(list(map(self.of, expression.items)))
            case ast.Negation():
                return arithmetic.unary("-", self.of(expression.operand))
            case ast.Inversion():
                return arithmetic.unary("~", self.of(expression.operand))
            case ast.Power():
                return arithmetic.binary(
                    "**", self.of(expression.base), self.of(expression.exponent)
                )
            case ast.Chain():
                return self._chain(expression)
            case ast.Member() if isinstance(found := _of_library(self._scope, expression), Const):
                return found.value
            case ast.Member() if operator := _operator_name(self._scope, expression):
                return operator
            case ast.Index() if tree_of(self._scope, expression) is None:
                return self._index(expression)
            case ast.Call() if name := built_in(self._scope, expression):
                return self._call(name, expression)
        raise not_static(self._scope, expression)

    def _chain(self, chain: ast.Chain) -> Static:
        unit, value, end = self._scope.unit, self.of(chain.first), chain.first.end
        for symbol, operand in chain.steps:
            value = arithmetic.binary(symbol, value, self.of(operand))
            if symbol == "/" and (symbol_table := unit.compilation.options.symbol_table):
                symbol_table.quotient(unit.source, Span(chain.start, end), operand, value)
            end = operand.end
        return value

    def _name(self, name: ast.Name) -> Static:
        scope = self._scope
        if name.text.endswith('"'):
            return name.value
        scope.mention(name)
        found = scope.binding(name.value)
        if isinstance(found, Const):
            return found.value
        if found is not None or scope.size_source(name.value):
            raise not_static(scope, name)
        if name.value in WORDS:
            return WORDS[name.value]
        if name.value in BY_NAME:
            return BY_NAME[name.value]
        if name.value == "None":
            return None
        if callees.is_known(scope.unit, "", name.value):
            return arithmetic.OperatorName(name.value)
        raise scope.undefined(name)

    def _reference(self, reference: ast.Reference) -> Static:
        scope, name = self._scope, reference.name.value
        if scope.frame:
            scope.frame.refer(reference)
        given = (scope.names.attributes or {}).get(name)
        if isinstance(given, Attribute) and (value := _of_attribute(given)) is not None:
            return value
        function = scope.unit.function
        if scope.names.renames and given is None:
            raise Problem(
                "missing_attribute",
                reference,
                f"`@{shorten(name)}` is needed, so the call must give it",
            )
        if given is None and (function is None or name not in function.attribute_kinds):
            raise unknown_reference(
                reference, function.attribute_kinds if function else {}, bool(function)
            )
        raise not_static(scope, reference)

    def _index(self, index: ast.Index) -> Static:
        scope, base, item = self._scope, self.of(index.base), index.items.items[0]
        if not isinstance(base, list) or len(index.items.items) != 1:
            raise Problem(
                "bad_index", index, f"{arithmetic.shown(base)} cannot be indexed in this way"
            )
        if isinstance(item, ast.Slice):
            start, stop, step = (
                each and integer(scope, each) for each in (item.lower, item.upper, item.step)
            )
            if step == 0:
                raise Problem("bad_index", item, "a slice cannot step by 0")
            return base[start:stop:step]
        position = integer(scope, item)
        if not -len(base) <= position < len(base):
            raise Problem(
                "bad_index",
                item,
                f"there is no index {position} in a list of {counted(len(base), 'item')}",
            )
        return base[position]

    def _call(self, name: str, call: ast.Call) -> Static:
        scope = self._scope
        if name == "range":
            return list(range_of(scope, call))
        (argument,) = arguments_of(call, 1)
        if name == "given":
            return _is_given(scope, argument)
        tree = tree_of(scope, argument)
        if tree and not (tree.is_tensor and not tree.children):
            return len(tree.children)
        if tree or not (is_static(scope, argument) or isinstance(argument, ast.Reference)):
            problem = not_static(scope, call)
            text = shorten(scope.unit.source.excerpt(argument))
            problem.help = f"for a tensor's length, write Shape({text})[0]"
            raise problem
        value = evaluate(scope, argument)
        if not isinstance(value, (list, str)):
            raise Problem("type_mismatch", argument, f"{arithmetic.shown(value)} has no length")
        return len(value)


def _operator_name(scope: Scope, member: ast.Member) -> arithmetic.OperatorName | None:
    """Such as `com.microsoft.Gelu` or `nn.SiLU`."""
    text = scope.unit.source.excerpt(member)
    domain, _, name = text.rpartition(".")
    is_known = scope.binding(text.partition(".")[0]) is None and callees.is_known(
        scope.unit, domain, name
    )
    return arithmetic.OperatorName(text) if is_known else None


def is_none(scope: Scope, expression: object) -> bool:
    """Whether it is `None`, or a const that is."""
    if not isinstance(expression, ast.Name) or not scope.unit.infers:
        return False
    found = scope.binding(expression.value)
    return (
        found.value is None
        if isinstance(found, Const)
        else found is None and expression.text == "None"
    )


def _number(number: ast.Number) -> Static:
    if not is_integer(number.text):
        return arithmetic.Decimal(number.text.partition(":")[0])
    if len(number.text) > _LONGEST_INTEGER:
        raise Problem(
            "out_of_range", number, f"{shorten(number.text)} is out of range for any type"
        )
    return int(number.text)


def _is_given(scope: Scope, argument: ast.Expression) -> bool:
    """Of an optional parameter or attribute, or of a tensor that a tree may have."""
    if isinstance(argument, ast.Member) and (tree := tree_of(scope, argument.base)):
        return tree.find(argument.name.value) is not None
    if scope.frame:
        scope.frame.mention_all(argument)
    if isinstance(argument, ast.Name) and isinstance(found := scope.binding(argument.value), Const):
        return found.value is not None
    attributes = scope.names.attributes
    if isinstance(argument, ast.Reference) and attributes is not None:
        return argument.name.value in attributes
    if isinstance(argument, ast.Name) and attributes is not None:
        if argument.value not in scope.names.bindings:
            raise scope.undefined(argument)
        return scope.names.bindings[argument.value] != ""
    problem = Problem(
        "not_static", argument, "`given` asks about a def's parameter or attribute, or a weight"
    )
    scope.unit.needs_call()
    raise problem


def tree_of(scope: Scope, expression: object) -> Tree | None:
    """The weights that a path leads to; None if it is no path into a weight file."""
    found: object = None
    if isinstance(expression, ast.Name):
        if isinstance(found := scope.binding(expression.value), Tree):
            scope.mention(expression)
    elif isinstance(expression, ast.Parenthesized):
        found = tree_of(scope, expression.inner)
    elif isinstance(expression, ast.Member):
        base = tree_of(scope, expression.base)
        found = (
            _child(base, expression.name.value, expression.name) if base and base.children else None
        )
        found = found or _of_library(scope, expression)
    elif (
        isinstance(expression, ast.Index)
        and (base := tree_of(scope, expression.base))
        and base.children
    ):
        found = _item(scope, base, expression)
    if not isinstance(found, Tree):
        return None
    if symbol_table := scope.unit.compilation.options.symbol_table:
        symbol_table.weight(scope.unit.source, expression, found)  # type: ignore[arg-type]
    return found


def _item(scope: Scope, tree: Tree, index: ast.Index) -> Tree:
    item = index.items.items[0]
    key = (
        evaluate(scope, item)
        if len(index.items.items) == 1 and not isinstance(item, ast.Slice)
        else None
    )
    if type(key) is int and -len(tree.children) <= key < 0:
        return tree.in_order()[key]
    if type(key) not in (int, str):
        raise Problem(
            "bad_index", index.items, f"{quoted(tree.title)} takes one number or one string"
        )
    return _child(tree, str(key), item)


def _child(tree: Tree, path: str, place: ast.Subscript) -> Tree:
    if found := tree.find(path):
        return found
    names = [each.key.rpartition(".")[2] for each in tree.in_order()]
    problem = misspelt(
        "weight_file",
        place,
        f"{quoted(tree.title)} has no {quoted(path)}",
        path,
        [] if path.isdecimal() else names,
    )
    if path.lstrip("-").isdecimal() and names:
        is_counted = len(names) > 1 and names == [*map(str, range(len(names)))]
        span = f"{names[0]} to {names[-1]}" if is_counted else listed([*map(quoted, names)])
        problem.help = f"it has {span}"
    problem.fix = problem.fix if isinstance(place, ast.Name) and place.text == path else None
    raise problem
