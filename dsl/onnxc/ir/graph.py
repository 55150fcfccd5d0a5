"""Models, graphs and nodes. Values are their names, and fields with no meaning here stay bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from onnxc.ir.origins import DeclarationOrigin, GraphText, NodeOrigin
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast

# How the name starts of a value that a pattern leaves open, with `_`. Nothing defines it.
HOLE = "_?"


class Attribute(NamedTuple):
    """`value` is a number, a string, a `Tensor`, a `Graph`, a `Type`, or a tuple of one of them.

    It is None for a reference, and for what is malformed. `encoded` is the value as it was given,
    where it is no tensor or graph: a float cannot hold every NaN, nor a `Type` a denotation.
    """

    name: str
    kind: str
    value: Any = None
    encoded: bytes | None = None
    reference: str | None = None
    extra: bytes = b""

    @property
    def graphs(self) -> tuple[Graph, ...]:
        if self.value is None or not self.kind.startswith("graph"):
            return ()
        return self.value if self.kind == "graphs" else (self.value,)


class Op:
    """An operator with its attributes. It never changes, so nodes share it unless it has graphs."""

    __slots__ = ("attributes", "domain", "encoded", "graphs", "name", "overload", "states_domain")

    def __init__(
        self,
        name: str,
        attributes: Sequence[Attribute] = (),
        domain: str = "",
        overload: str | None = None,
        states_domain: bool = False,
    ) -> None:
        """`states_domain` keeps a domain that is present although it is empty."""
        self.name, self.domain, self.overload = name, domain, overload
        self.attributes = attributes
        self.states_domain = states_domain
        self.encoded = ""  # kept here by the encoder, at the first use
        self.graphs = [graph for each in attributes for graph in each.graphs] if attributes else ()

    @property
    def standard_name(self) -> str:
        """The name, if the operator is in ONNX's default domain."""
        return self.name if self.domain in ("", "ai.onnx") else ""

    @property
    def key(self) -> FunctionKey:
        return canonical_domain(self.domain), self.name, self.overload or ""

    def attribute(self, name: str) -> Attribute | None:
        return next((each for each in self.attributes if each.name == name), None)

    def get(self, name: str, default: Any = None) -> Any:
        found = self.attribute(name)
        return default if found is None else found.value

    def with_attributes(self, attributes: Sequence[Attribute], name: str = "") -> Op:
        return Op(name or self.name, attributes, self.domain, self.overload, self.states_domain)


class Node:
    """An omitted input or output is "". `name` is the label."""

    __slots__ = ("extra", "inputs", "name", "op", "origin", "outputs")

    def __init__(
        self,
        op: Op,
        inputs: list[str],
        outputs: list[str],
        origin: NodeOrigin = None,
        name: str | None = None,
        extra: bytes = b"",
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.outputs = outputs
        self.origin = origin
        self.name = name
        self.extra = extra

    @property
    def first_output(self) -> str:
        outputs = self.outputs
        return outputs[0] if len(outputs) == 1 else next(filter(None, outputs), "")


class Declared:
    """An input, an output or a value_info. `encoded` is all but its name, or None to use `type`.

    `form` is "written"; "untyped" where a text leaves the type to be inferred; and for the type on
    an assignment, "noted" if it enters the model and "checked" if it does not.
    """

    __slots__ = ("encoded", "form", "name", "origin", "type")

    def __init__(
        self,
        name: str,
        type: Type = UNKNOWN,
        encoded: bytes | None = None,
        origin: DeclarationOrigin = None,
        form: str = "written",
    ) -> None:
        self.name = name
        self.type = type
        self.encoded = encoded
        self.origin = origin
        self.form = form

    def renamed(self, name: str) -> Declared:
        return Declared(name, self.type, self.encoded, self.origin, self.form)


class Graph:
    """`types` is what the last check found of the values that this graph itself defines."""

    __slots__ = (
        *("name", "inputs", "outputs", "value_infos", "initializers", "nodes"),
        *("extra", "origin", "types"),
    )

    def __init__(self, name: str | None = None, origin: GraphText | None = None) -> None:
        self.name = name
        self.inputs: list[Declared] = []
        self.outputs: list[Declared] = []
        self.value_infos: list[Declared] = []
        self.initializers: list[Tensor] = []
        self.nodes: list[Node] = []
        self.extra = b""
        self.origin = origin
        self.types: dict[str, Type] = {}

    @property
    def output_names(self) -> list[str]:
        return [each.name for each in self.outputs]

    def input_symbols(self) -> set[str]:
        """The symbolic sizes of the inputs."""
        shapes = ((each.type.inner or each.type).shape or () for each in self.inputs)
        return {dim for shape in shapes for dim in shape if isinstance(dim, str)}

    def loose_symbols(self) -> set[str]:
        """Those on two axes of one input. Exporters write `[dynamic, dynamic]` for any image."""
        shapes = (each.type.shape for each in self.inputs if each.type.kind == "tensor")
        return {
            dim
            for shape in shapes
            for dim in shape or ()
            if isinstance(dim, str) and (shape or ()).count(dim) > 1
        }

    def bound_names(self) -> list[str]:
        """The inputs and the initializers."""
        inputs = (each.name for each in self.inputs)
        return [*dict.fromkeys((*inputs, *(each.name or "" for each in self.initializers)))]

    def defined_names(self) -> list[str]:
        return self.bound_names() + [name for node in self.nodes for name in node.outputs if name]

    def all_graphs(self) -> Iterator[Graph]:
        """This one, and every graph within it."""
        yield self
        for node in self.nodes:
            for graph in node.op.graphs:
                yield from graph.all_graphs()

    def all_nodes(self) -> list[Node]:
        return [node for graph in self.all_graphs() for node in graph.nodes]


class Header(NamedTuple):
    """The other fields of a model or a function, and the versions that are among them."""

    encoded: bytes = b""
    ir_version: int | None = None
    opsets: Mapping[str, int] = {}
    syntax: Callable[[], ast.Header | None] = lambda: None


class Function:
    """An attribute that has no default has no kind either. A def's types are not written out."""

    def __init__(self, key: FunctionKey, body: Graph, header: Header) -> None:
        self.key, self.body, self.header = key, body, header
        self.opsets = dict(header.opsets)
        self.attributes: list[Attribute] = []
        self.is_def = False


class Model:
    def __init__(self, graph: Graph, header: Header) -> None:
        self.graph, self.header = graph, header
        self.ir_version = header.ir_version
        self.opsets = dict(header.opsets)
        self.functions: list[Function] = []

    def bodies(self) -> list[Graph]:
        return [self.graph, *(each.body for each in self.functions)]

    def all_graphs(self) -> list[Graph]:
        return [graph for body in self.bodies() for graph in body.all_graphs()]

    def all_nodes(self) -> list[Node]:
        return [node for graph in self.all_graphs() for node in graph.nodes]


# A domain, a name and an overload.
FunctionKey = tuple[str, str, str]


def canonical_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def has_default(attribute: Attribute) -> bool:
    """Of a function's attribute."""
    return attribute != Attribute(attribute.name, "")
