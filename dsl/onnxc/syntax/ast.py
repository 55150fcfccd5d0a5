"""The syntax tree. It keeps sugar and the spelling of literals; `start` and `end` are offsets.

Nodes are named tuples because they are cheap to define and to make; dataclasses would add a fifth
to the time of a small compilation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from onnxc.diagnostics import Problem
from onnxc.source import Placed, Source, Span
from onnxc.support.records import NamedTuple

T_co = TypeVar("T_co", covariant=True)


class Items(NamedTuple, Generic[T_co]):
    """A list with its brackets, which tell the printer what comments lie inside."""

    start: int
    end: int
    items: Sequence[T_co]


class Name(NamedTuple):
    """A bare or quoted name. An omitted input or output has the value ""."""

    start: int
    end: int
    text: str
    value: str


class Broken(NamedTuple):
    """Text with a syntax error, and the names that it may have meant to define."""

    start: int
    end: int
    names: tuple[str, ...]


# ---- Types


class TensorType(NamedTuple):
    """A lone word is read as one of these, and has None for `dims`.

    A dimension that is a lone name, string, number or `?` is held as its spelling.
    """

    start: int
    end: int
    element: str
    dims: tuple[str | Expression, ...] | None


class ComposedType(NamedTuple):
    start: int
    end: int
    constructor: str
    arguments: Sequence[Type | None]


# ---- Values of attributes and fields


class Number(NamedTuple):
    """A number with its sign, or a word in a number's place."""

    start: int
    end: int
    text: str


class String(NamedTuple):
    start: int
    end: int
    text: str
    value: str


class Numbers(NamedTuple):
    """`{1, 2}` or `[1, 2]`, left where it is in `buffer`, since it may be most of the file."""

    start: int
    end: int
    buffer: str


class Elements(NamedTuple):
    """A tensor's elements one by one, or with `fills` the one value that all of them have."""

    start: int
    end: int
    items: Sequence[Element]
    fills: bool = False


class Reference(NamedTuple):
    start: int
    end: int
    name: Name


class Pair(NamedTuple):
    start: int
    end: int
    key: String
    value: Value


class ListValue(NamedTuple):
    start: int
    end: int
    items: Sequence[Value | Pair]


class Field(NamedTuple):
    start: int
    end: int
    name: Name
    value: Value


class Message(NamedTuple):
    start: int
    end: int
    items: Sequence[Field]


class Tensor(NamedTuple):
    start: int
    end: int
    type: Type
    name: Name | None
    data: Data
    annotation: Message | None = None


class Attribute(NamedTuple):
    start: int
    end: int
    name: Name
    marker: str | None
    kind: Name | None
    annotation: Message | None
    value: Value | None


# ---- Expressions and statements


class Operator(NamedTuple):
    start: int
    end: int
    text: str
    domain: str
    name: str
    overload: str | None = None


class Call(NamedTuple):
    start: int
    end: int
    operator: Operator
    attributes: Items[Attribute] | None
    arguments: Items[Argument]


class NamedOperand(NamedTuple):
    """`name = value` among a call's arguments."""

    start: int
    end: int
    name: Name
    value: Expression


class ChainLink(NamedTuple):
    symbol: str
    operand: Expression


class Chain(NamedTuple):
    """Binary operators, applied from the left. It is flat so that a long sum is not a deep tree."""

    start: int
    end: int
    first: Expression
    steps: list[ChainLink]


class Negation(NamedTuple):
    start: int
    end: int
    operand: Expression


class Inversion(NamedTuple):
    start: int
    end: int
    operand: Expression


class Power(NamedTuple):
    start: int
    end: int
    base: Expression
    exponent: Expression


class Member(NamedTuple):
    """`base.name`; the name may be all digits, as in `w.layers.0`."""

    start: int
    end: int
    base: Expression
    name: Name


class Slice(NamedTuple):
    start: int
    end: int
    lower: Expression | None
    upper: Expression | None
    step: Expression | None


class Ellipsis(NamedTuple):
    start: int
    end: int


class Index(NamedTuple):
    """A lone name in the brackets, at the end of a statement, may be the next node's label."""

    start: int
    end: int
    base: Expression
    items: Items[Subscript]


class Parenthesized(NamedTuple):
    start: int
    end: int
    inner: Expression


class Array(NamedTuple):
    start: int
    end: int
    items: Sequence[Expression]


class Target(NamedTuple):
    start: int
    end: int
    type: Type | None
    name: Name


class MemberTarget(NamedTuple):
    """`present[i].key` on the left of `=`. It has a target's fields: `name` is the family's."""

    start: int
    end: int
    type: None
    name: Name
    path: Expression


class Assign(NamedTuple):
    start: int
    end: int
    label: Name | None
    targets: Sequence[Target | MemberTarget]
    value: Expression
    annotation: Message | None = None


class Update(NamedTuple):
    """`name += value` and its kin; `symbol` lacks the `=`."""

    start: int
    end: int
    name: Name
    symbol: str
    value: Expression


class Yield(NamedTuple):
    start: int
    end: int
    name: Name
    value: Expression


class If(NamedTuple):
    """`orelse` is an `If` for `else if`, which is static if this one is."""

    start: int
    end: int
    is_static: bool
    condition: Expression
    body: Items[Statement]
    orelse: Items[Statement] | If | None


class For(NamedTuple):
    """`for target in iterable`, `while condition`, or both in one."""

    start: int
    end: int
    is_static: bool
    target: Name | None
    iterable: Expression | None
    condition: Expression | None
    body: Items[Statement]


class NodeRun(NamedTuple):
    """A run of nodes like `[label] a, b = Op <k = 1> (c, d)`, as columns of their text.

    A head is an operator with its attributes. See `fast_nodes` for what counts as plain.
    """

    start: int
    end: int
    labels: Sequence[str]
    outputs: Sequence[str]
    heads: Sequence[str]
    inputs: Sequence[str]
    calls: dict[str, Call]  # each head, parsed as a call with no arguments
    # Only in the language server's runs, which have expressions and no heads: where each row
    # begins and the last ends, counted from `start`.
    bounds: Sequence[int] = ()


# ---- Graphs and files


class Declaration(NamedTuple):
    start: int
    end: int
    type: Type | None
    name: Name
    marker: str | None = None
    data: Data | None = None
    annotation: Message | None = None


class Family(NamedTuple):
    """Many declarations of one type. Each level is a word, or the choices in braces."""

    start: int
    end: int
    type: Type | None
    name: Name
    levels: Sequence[Name | Items[Expression]]


class DeclarationRun(NamedTuple):
    """A run of declarations like `float[N, 3] x`, as columns of their text."""

    start: int
    end: int
    types: Sequence[str]
    names: Sequence[str]
    expand: Callable[[], list[Declaration]]


class Graph(NamedTuple):
    """A graph or a function; only its place in the file tells which."""

    start: int
    end: int
    name: Name
    inputs: Declarations | None
    outputs: Declarations
    annotation: Message | None
    locals: Declarations | None
    body: Items[Statement]
    attributes: Items[Attribute] | None = None
    is_def: bool = False


class Header(NamedTuple):
    start: int
    end: int
    items: Sequence[Field]


class Import(NamedTuple):
    """A bare target is a module of the standard library, and a quoted one is a file."""

    start: int
    end: int
    target: Name
    alias: Name | None
    attributes: Items[Attribute] | None = None


class Const(NamedTuple):
    start: int
    end: int
    name: Name
    value: Expression


class Extern(NamedTuple):
    start: int
    end: int
    operator: Operator
    attributes: Items[Attribute] | None
    inputs: Declarations
    outputs: Declarations
    annotation: Message | None


class Axis(NamedTuple):
    """`name in values`, in a test's matrix."""

    start: int
    end: int
    name: Name
    values: Expression


class Test(NamedTuple):
    """In place of outputs, it may have the word `reference` or `error`."""

    start: int
    end: int
    title: String
    options: Items[Attribute] | None
    matrix: Items[Axis] | None
    inputs: Items[Attribute]
    outputs: Items[Attribute] | Name


class Rule(NamedTuple):
    """The pattern is a def, whose signature the replacement shares."""

    start: int
    end: int
    pattern: Graph
    replacement: Items[Statement]


class File(NamedTuple):
    source: Source
    items: Sequence[Item]
    comments: Sequence[Span] = ()
    problems: Sequence[Problem] = ()


Type = TensorType | ComposedType
Data = Numbers | Elements | ListValue | Message
Element = Number | String | Reference | Parenthesized
Value = Element | Type | Tensor | Graph | ListValue | Numbers | Message
Operation = Call | Chain | Negation | Inversion | Power | Member | Index
Expression = Name | Number | Reference | Parenthesized | Array | Tensor | Operation
Argument = Expression | NamedOperand
Subscript = Expression | Slice | Ellipsis
Declarations = Items[Declaration | DeclarationRun | Family | Broken]
Statement = Assign | Update | Yield | If | For | NodeRun | Broken
Item = Header | Import | Const | Extern | Graph | Rule | Test | Broken

# The element of the type `?`, which says that a value has no type.
UNTYPED = "?"

_LEAVES = NodeRun, DeclarationRun, Name


def items_of(bracketed: Items[T_co] | None) -> Sequence[T_co]:
    return bracketed.items if bracketed else ()


def declarations_of(bracketed: Declarations | None) -> list[Declaration]:
    found = []
    for item in items_of(bracketed):
        if isinstance(item, Declaration):
            found.append(item)
        elif isinstance(item, DeclarationRun):
            found += item.expand()
    return found


def initializers_of(bracketed: Declarations | None) -> list[Declaration]:
    return [item for item in items_of(bracketed) if isinstance(item, Declaration) and item.data]


def count_of(bracketed: Declarations | None) -> int:
    """Broken declarations count too."""
    items = items_of(bracketed)
    return sum([len(each.names) if isinstance(each, DeclarationRun) else 1 for each in items])


def word_of(value: object) -> str | None:
    """The word, if a value is nothing more than one."""
    return value.element if isinstance(value, TensorType) and value.dims is None else None


def walk(root: object, within: Placed | None = None) -> Iterator[Any]:
    """Every node under a node or a list of nodes, in source order. Runs are leaves.

    Those that do not touch `within` are left out.
    """
    pending = [root]
    while pending:
        node: Any = pending.pop()
        if hasattr(node, "_make"):
            if (
                within
                and hasattr(node, "start")
                and (node.end < within.start or within.end < node.start)
            ):
                continue
            yield node
        if isinstance(node, (list, tuple)) and not isinstance(node, _LEAVES):
            pending += reversed(node)


def path_to(root: object, offset: int) -> list[Any]:
    """The nodes that cover or touch an offset, outermost first."""
    path, pending = [], [root]
    while pending:
        node: Any = pending.pop()
        if hasattr(node, "start"):
            if not node.start <= offset <= node.end:
                continue
            path.append(node)
            pending.clear()
        if isinstance(node, (list, tuple)) and not isinstance(node, _LEAVES):
            pending += node
    return path


def code_of(file: File) -> Iterator[Span]:
    """The text between the comments."""
    bounds = [
        0,
        *(offset for comment in file.comments for offset in comment),
        len(file.source.text),
    ]
    return map(Span, bounds[::2], bounds[1::2])
