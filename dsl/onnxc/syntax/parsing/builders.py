"""Makes the AST node for each rule of the grammar.

A builder takes the rule's span, then its symbols without punctuation, with None for an `[option]`
that is absent.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from onnxc.diagnostics import Problem
from onnxc.source import Span
from onnxc.support import limits
from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_dotted, value_of

T = TypeVar("T")


# Rules whose symbols are a node's fields.
const = ast.Const
extern = ast.Extern
test = ast.Test
axis = ast.Axis
graph = ast.Graph
declare = ast.Declaration
target = ast.Target
family = ast.Family
attribute = ast.Attribute
reference = ast.Reference
pair = ast.Pair
field = ast.Field
tensor = ast.Tensor
number = ast.Number
call = ast.Call
parenthesize = ast.Parenthesized
named_operand = ast.NamedOperand
power = ast.Power
invert = ast.Inversion
slice = ast.Slice
ellipsis = ast.Ellipsis
yield_ = ast.Yield


def _listing(node: Any) -> Callable[[int, int, Any], Any]:
    """For a node whose only field after its span is its items."""
    return lambda start, end, items: make(node, (start, end, items or []))


bracketed: Callable[[int, int, Any], ast.Items[Any]] = _listing(ast.Items)
header = _listing(ast.Header)
message = _listing(ast.Message)
family_choices = _listing(ast.Items)
list_value = _listing(ast.ListValue)
array = _listing(ast.Array)


def first(start: int, end: int, item: T) -> list[T]:
    return [item]


def append(start: int, end: int, items: list[T], item: T) -> list[T]:
    items.append(item)
    return items


def close_slots(start: int, end: int, slots: list[T | None]) -> list[T | None]:
    return slots[:-1] if slots[-1] is None else slots


def file(start: int, end: int, items: list[ast.Item] | None) -> list[ast.Item]:
    return items or []


def import_(
    start: int,
    end: int,
    target: ast.Name,
    options: ast.Items[ast.Attribute] | None,
    alias: ast.Name | None,
) -> ast.Import:
    return ast.Import(start, end, target, alias, options)


def definition(
    start: int,
    end: int,
    keyword: str | None,
    name: ast.Name,
    attributes: ast.Items[ast.Attribute] | None,
    *parts: Any,
) -> ast.Graph:
    return ast.Graph._make((start, end, name, *parts, attributes, keyword is not None))


def rule(
    start: int,
    end: int,
    name: ast.Name,
    attributes: ast.Items[ast.Attribute] | None,
    inputs: ast.Declarations,
    outputs: ast.Declarations,
    *bodies: ast.Items[ast.Statement],
) -> ast.Rule:
    pattern = ast.Graph(start, end, name, inputs, outputs, None, None, bodies[0], attributes, True)
    return ast.Rule(start, end, pattern, bodies[1])


def declarations(start: int, end: int, items: list[Any] | None) -> ast.Items[ast.Declaration]:
    flat = []
    for item in items or ():
        flat += item if isinstance(item, list) else [item]
    return make(ast.Items, (start, end, flat))


def declare_untyped(
    start: int, end: int, name: ast.Name, annotation: ast.Message | None
) -> ast.Declaration:
    untyped = ast.TensorType(start, start + 1, ast.UNTYPED, None)
    return ast.Declaration(start, end, untyped, name, annotation=annotation)


def family_word(start: int, end: int, word: ast.Name) -> ast.Name:
    return word


def first_index(
    start: int, end: int, word: str, keys: list[str | ast.Expression] | None
) -> ast.MemberTarget:
    subscripts = [each for each in keys or () if not isinstance(each, str)]
    if not keys or len(subscripts) < len(keys):
        raise Problem("syntax", Span(start, end), "expected an index, or a name after this type")
    root = ast.Name(start, start + len(word), word, word)
    return ast.MemberTarget(
        start, end, None, root, ast.Index(start, end, root, ast.Items(root.end, end, subscripts))
    )


def first_member(start: int, end: int, word: str, name: ast.Name) -> ast.MemberTarget:
    root = ast.Name(start, start + len(word), word, word)
    return ast.MemberTarget(start, end, None, root, member(start, end, root, name))


def further_member(
    start: int, end: int, base: ast.MemberTarget, name: ast.Name
) -> ast.MemberTarget:
    return base._replace(end=end, path=member(start, end, base.path, name))


def further_index(
    start: int, end: int, base: ast.MemberTarget, items: ast.Items[ast.Subscript]
) -> ast.MemberTarget:
    return base._replace(end=end, path=index(start, end, base.path, items))


def optional_marker(start: int, end: int) -> str:
    return "?"


def variadic_marker(start: int, end: int) -> str:
    return "..."


def name(start: int, end: int, text: str) -> ast.Name:
    return make(ast.Name, (start, end, text, value_of(text, start) if text[-1] == '"' else text))


def string(start: int, end: int, text: str) -> ast.String:
    return ast.String(start, end, text, value_of(text, start))


def _omitted(offset: int) -> ast.Name:
    return ast.Name(offset, offset, '""', "")


def label(start: int, end: int, name: ast.Name | None) -> ast.Name:
    return name or _omitted(start)


def assign(
    start: int,
    end: int,
    label: ast.Name | None,
    slots: list[ast.Target | None] | None,
    value: ast.Expression,
    annotation: ast.Message | None,
) -> ast.Assign:
    targets = slots or []
    if None in targets:
        targets = [slot or ast.Target(start, start, None, _omitted(start)) for slot in targets]
    return make(ast.Assign, (start, end, label, targets, value, annotation))


def update(start: int, end: int, name: ast.Name, symbol: str, value: ast.Expression) -> ast.Update:
    return ast.Update(start, end, name, symbol[:-1], value)


def if_(
    start: int,
    end: int,
    static: str | None,
    condition: ast.Expression,
    body: ast.Items[ast.Statement],
    orelse: ast.Items[ast.Statement] | ast.If | None,
) -> ast.If:
    whole = ast.If(start, end, False, condition, body, orelse)
    return _made_static(whole) if static else whole


def _made_static(branch: ast.If) -> ast.If:
    orelse = branch.orelse
    if isinstance(orelse, ast.If) and not orelse.is_static:
        orelse = _made_static(orelse)
    return branch._replace(is_static=True, orelse=orelse)


def for_(start: int, end: int, static: str | None, *parts: Any) -> ast.For:
    return ast.For(start, end, static is not None, *parts)


def while_(
    start: int, end: int, condition: ast.Expression, body: ast.Items[ast.Statement]
) -> ast.For:
    return ast.For(start, end, False, None, None, condition, body)


def arguments(
    start: int, end: int, slots: list[ast.Argument | None] | None
) -> ast.Items[ast.Argument]:
    items: list[ast.Argument] = []
    for slot in slots or ():
        items.append(slot or _omitted(items[-1].end if items else start + 1))
    return make(ast.Items, (start, end, items))


def call_with_attributes_last(
    start: int,
    end: int,
    operator: ast.Operator,
    arguments: ast.Items[ast.Argument],
    attributes: ast.Items[ast.Attribute],
) -> ast.Call:
    return make(ast.Call, (start, end, operator, attributes, arguments))


def operator(
    start: int, end: int, parts: list[ast.Name], overload: ast.Name | None
) -> ast.Operator:
    if len(parts) == 1 and not overload:
        return make(ast.Operator, (start, end, parts[0].text, "", parts[0].value, None))
    text = ".".join([part.text for part in parts]) + (f":{overload.text}" if overload else "")
    domain = ""
    for part in parts[:-1]:
        domain = f"{domain}.{part.value}" if domain else part.value
    return ast.Operator(start, end, text, domain, parts[-1].value, overload and overload.value)


def test_with_options_last(
    start: int, end: int, title: ast.String, matrix: Any, options: Any, inputs: Any, outputs: Any
) -> ast.Test:
    return ast.Test(start, end, title, options, matrix, inputs, outputs)


def range_call(start: int, end: int, word: str, arguments: ast.Items[ast.Argument]) -> ast.Call:
    operator = ast.Operator(start, start + len(word), word, "", word)
    return ast.Call(start, end, operator, None, arguments)


def chain(
    start: int, end: int, left: ast.Expression, symbol: str, right: ast.Expression
) -> ast.Chain:
    step = make(ast.ChainLink, (symbol, right))
    if isinstance(left, ast.Chain):
        left.steps.append(step)
        return make(ast.Chain, (start, end, left.first, left.steps))
    return make(ast.Chain, (start, end, left, [step]))


def members(start: int, end: int, path: list[ast.Name]) -> ast.Expression:
    whole: ast.Expression = path[0]
    if len(path) == 1:
        return whole
    for part in path[1:]:
        whole = member(start, part.end, whole, part)
    return whole


def member(start: int, end: int, base: ast.Expression, name: ast.Name) -> ast.Member:
    _limit_selectors(base, end)
    return ast.Member(start, end, base, name)


def numbered_member(start: int, end: int, base: ast.Expression, position: str) -> ast.Member:
    digits = position[1:]
    return member(start, end, base, ast.Name(end - len(digits), end, digits, digits))


def index(start: int, end: int, base: ast.Expression, items: ast.Items[ast.Subscript]) -> ast.Index:
    _limit_selectors(base, end)
    return ast.Index(start, end, base, items)


def index_path(
    start: int, end: int, path: list[ast.Name], items: ast.Items[ast.Subscript]
) -> ast.Index:
    return index(start, end, members(start, path[-1].end, path), items)


def _limit_selectors(base: ast.Expression, end: int) -> None:
    """Each makes the tree deeper, but not the parser's stack, where other nesting is counted."""
    for _ in range(limits.SELECTORS):
        if not isinstance(base, (ast.Member, ast.Index)):
            return
        base = base.base
    message = f"this has more than {limits.SELECTORS} indices and members in a row"
    raise Problem("limit", Span(base.start, end), message, help="name some of the inner parts")


def scalar_operand(start: int, end: int, path: list[ast.Name], data: ast.Data) -> ast.Tensor:
    element = ".".join([part.text for part in path])
    return ast.Tensor(start, end, scalar_type(start, path[-1].end, element), None, data)


def tensor_operand(
    start: int, end: int, path: list[ast.Name], sizes: ast.Items[ast.Subscript], data: ast.Data
) -> ast.Tensor:
    dims: list[str | ast.Expression] = []
    for size in sizes.items:
        if isinstance(size, (ast.Slice, ast.Ellipsis)):
            raise Problem("bad_type", Span(size.start, size.end), "expected a size")
        dims.append(size)
    element = ".".join([part.text for part in path])
    return ast.Tensor(start, end, tensor_type(start, sizes.end, element, dims), None, data)


def negate(start: int, end: int, operand: ast.Expression) -> ast.Expression:
    if isinstance(operand, ast.Number) and not operand.text.startswith("-"):
        return negative_number(start, end, operand.text)
    return ast.Negation(start, end, operand)


def negative_number(start: int, end: int, text: str) -> ast.Number:
    return ast.Number(start, end, f"-{text}")


def elements(start: int, end: int, items: list[ast.Element] | None) -> ast.Elements:
    return ast.Elements(start, end, items or [])


def filled(start: int, end: int, items: list[ast.Element]) -> ast.Elements:
    return ast.Elements(start, end, items, fills=True)


def unnamed_tensor(
    start: int, end: int, type: ast.Type, data: ast.Data, annotation: ast.Message | None
) -> ast.Tensor:
    return ast.Tensor(start, end, type, None, data, annotation)


def scalar_type(start: int, end: int, element: str) -> ast.TensorType:
    return ast.TensorType(start, end, element, None)


def tensor_type(
    start: int, end: int, element: str, dims: list[str | ast.Expression] | None
) -> ast.TensorType:
    spelled = [dim.text if isinstance(dim, (ast.Name, ast.Number)) else dim for dim in dims or ()]
    return ast.TensorType(start, end, element, tuple(spelled))


def composed_type(
    start: int, end: int, constructor: str, slots: list[ast.Type | None] | None
) -> ast.ComposedType:
    arguments: Sequence[ast.Type | None] = slots or []
    # In `map(int64,)` and `opaque(domain,)` the comma says which of the two parts is given.
    slot_count = 2 if constructor in ("map", "opaque") else 1
    while len(arguments) > slot_count and arguments[-1] is None:
        arguments = arguments[:-1]
    return ast.ComposedType(start, end, constructor, arguments)


def quoted_type_argument(start: int, end: int, string: ast.String) -> ast.TensorType:
    return ast.TensorType(start, end, string.text, None)


def dotted_type_argument(start: int, end: int, word: str, rest: list[ast.Name]) -> ast.TensorType:
    whole = ".".join([word, *(part.value for part in rest)])
    return ast.TensorType(start, end, spell_dotted(whole), None)


def numbered_pair(start: int, end: int, key: ast.Number, value: ast.Value) -> ast.Pair:
    """A key of a test's map. It is spelt as it was written."""
    return ast.Pair(start, end, ast.String(key.start, key.end, key.text, key.text), value)
