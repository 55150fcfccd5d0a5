"""The dataflow that is printed. A step holds all that its text needs, so it can move into a def."""

from __future__ import annotations

from collections.abc import Iterator

from onnxc.analysis.scopes import Path
from onnxc.ir.graph import Graph, Node, Op
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.operators.signature import Signature
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast


class Value:
    """`name` is the model's own. An input has no `step`. One in a family has its `member` path."""

    __slots__ = ("member", "name", "step", "type", "uses")

    def __init__(self, name: str, type: Type = UNKNOWN, step: Step | None = None) -> None:
        self.name, self.type, self.step = name, type, step
        self.uses = 0
        self.member: Path = ()


class Literal(Value):
    """A constant that is small enough to be written wherever it is used."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor) -> None:
        super().__init__("", tensor.type)
        self.tensor = tensor


class Buffer(Value):
    """A constant that no checkpoint has, and that the text therefore holds itself."""

    __slots__ = ("tensor",)

    def __init__(self, name: str, tensor: Tensor) -> None:
        super().__init__(name, tensor.type)
        self.tensor = tensor


class Sizes(Value):
    """A size or a shape that is written by the inputs' symbols. Its type's `data` has them."""

    __slots__ = ()


class Weight(Value):
    """`module` and `role` are the path that it would like to have in the tree.

    `use` is the step that it is a parameter of, and its place among the operands. One that
    `is_common` is shared by so many steps that a def names it in full, and is not given it.
    One that `is_transposed` is stored as the checkpoint has it, and read with `.T`.
    """

    __slots__ = ("is_common", "is_transposed", "module", "role", "tensor", "use")

    def __init__(self, name: str, tensor: Tensor) -> None:
        super().__init__(name, tensor.type)
        self.tensor = tensor
        self.module: Path = ()
        self.role = ""
        self.is_common = self.is_transposed = False
        self.use: tuple[Step, int] | None = None


class Setting:
    """Numbers, as an operand or an attribute, in which the calls of one def may differ.

    `kind` is an attribute's. With `has_peer`, 2.0 may be written as 2.
    """

    __slots__ = ("has_peer", "is_default", "kind", "name", "numbers")

    def __init__(self, name: str, kind: str, numbers: tuple[str, ...]) -> None:
        self.name, self.kind, self.numbers = name, kind, numbers
        self.is_default = self.has_peer = False


class Fixed(NamedTuple):
    """A literal that no attribute of a def could stand for."""

    text: str
    syntax: ast.Expression
    has_symbols: bool = False


Operand = Value | Setting | Fixed | None


class Step:
    """`form` is "call", "list", "index", "if", "loop", or an operator's symbol.

    An index has a word in `layout` for each subscript: `:`, `...`, `None`, `::-1`, `i` for an
    operand, or a slice with `i` for each bound that is one.
    """

    def __init__(self, op: Op, body: Body, module: Path, position: int) -> None:
        self.op, self.body, self.module, self.position = op, body, module, position
        self.index = position  # in the model, while `position` is in the text
        self.node: Node | None = None
        self.signature: Signature | None = None
        self.form = "call"
        self.hint = ""  # what its result is to the steps that read it
        self.layout: tuple[str, ...] = ()
        self.operands: list[Operand] = []
        self.outputs: list[Value | None] = []
        self.attributes: list[Setting | ast.Attribute] = []
        self.blocks: dict[str, Body] = {}
        # Another step's short form does its work, so it goes unless something else needs it.
        self.is_absorbed = False

    @property
    def values(self) -> list[Value]:
        return [each for each in self.operands if isinstance(each, Value)]

    @property
    def settings(self) -> list[Setting]:
        return [each for each in (*self.attributes, *self.operands) if isinstance(each, Setting)]


class Body:
    """`declared` is the initializers that stay in the graph's heading."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.inputs: list[Value] = []
        self.declared: dict[Value, Tensor] = {}
        self.steps: list[Step] = []
        self.results: list[Value] = []

    def all_bodies(self) -> Iterator[Body]:
        yield self
        for step in self.steps:
            for block in step.blocks.values():
                yield from block.all_bodies()

    def all_steps(self) -> list[Step]:
        return [step for body in self.all_bodies() for step in body.steps]


def is_private(value: object) -> bool:
    """Whether it is a weight of one step alone, which a def can then find in its tree."""
    return isinstance(value, Weight) and value.uses == 1


def is_common(value: object) -> bool:
    return isinstance(value, Weight) and value.is_common
