"""What the names in a body stand for, where that is not simply the value of the same name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from onnxc.diagnostics import Label, Problem, quoted
from onnxc.ir.graph import Attribute
from onnxc.source import Placed
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.columns import bare_names
from onnxc.tensors.elements import Element

if TYPE_CHECKING:
    from onnxc.lower.state.scope import Context
    from onnxc.tensors.trees import Tree

# None leaves out an attribute or an operand, and is an unknown size.
Static = bool | int | float | str | Element | list["Static"] | None


class Const(NamedTuple):
    """A value that the compiler knows."""

    value: Static


class Gone(NamedTuple):
    """A name that a block assigns, and that has no value after it."""

    place: Placed
    reason: str
    help: str

    def problem(self, name: ast.Name) -> Problem:
        message = f"{quoted(name.value)} has no value here, since {self.reason}"
        return Problem(
            "undefined_name",
            name,
            message,
            help=self.help,
            labels=[Label(self.place, "assigned here")],
        )


class GraphArgument(NamedTuple):
    """A graph that is given to a def, with the surroundings that it was written in."""

    syntax: ast.Graph
    context: Context


if TYPE_CHECKING:
    # A string is the name of a value in the IR.
    Binding = str | Const | Tree | Gone


class Names:
    """The names of one graph, function or expanded def, or of one block in it."""

    def __init__(self, syntax: ast.Graph | None, outer: Names | None = None) -> None:
        self.body = Body(syntax)
        self.bindings: dict[str, Binding] = dict(outer.bindings) if outer else {}
        self.assigned: dict[str, ast.Name] = {}
        # The fresh names of what a subgraph declares, in an expanded def.
        self.given: dict[str, str] = {}
        self.in_block = self.in_loop = False
        # Where `yield` puts this turn's values; None where there is no turn to yield in.
        self.yields: dict[str, tuple[ast.Name, Binding]] | None = None
        # In an expanded def: the call's attributes. Every value then gets a fresh name.
        self.attributes: Mapping[str, Attribute | GraphArgument] | None = (
            outer.attributes if outer else None
        )
        # The inputs whose symbolic sizes are values here, and what each is called in the IR.
        self.signatures: list[tuple[ast.Declarations | None, Mapping[str, Binding]]] = (
            list(outer.signatures) if outer else []
        )

    @property
    def renames(self) -> bool:
        return self.attributes is not None

    def block(self) -> Names:
        """For a block that becomes a subgraph."""
        from copy import copy

        inner = copy(self)
        inner.bindings, inner.assigned = dict(self.bindings), {}
        inner.in_block, inner.yields = True, None
        return inner

    def assign(self, name: ast.Name, binding: Binding) -> None:
        self.bindings[name.value] = binding
        self.assigned.setdefault(name.value, name)


class Body:
    """What can be told of a body's names from its text alone."""

    def __init__(self, syntax: ast.Graph | None) -> None:
        self._syntax = syntax
        statements = syntax.body.items if syntax else ()
        blocks = [each for each in statements if isinstance(each, (ast.If, ast.For))]
        self.varying = {name.value for name in assigned_in(blocks)} if blocks else set()

    def is_read(self, name: str, within: Placed, inside: bool) -> bool:
        """Whether a name is read inside a statement, or else anywhere outside it."""
        offsets = self._reads.get(name, [])
        if inside:
            return any(within.start <= each < within.end for each in offsets)
        return bool(offsets) and (offsets[0] < within.start or offsets[-1] >= within.end)

    @cached_property
    def _reads(self) -> dict[str, list[int]]:
        reads: dict[str, list[int]] = {}
        for name, offset in _reads_in(
            [self._syntax.outputs, self._syntax.body] if self._syntax else []
        ):
            reads.setdefault(name, []).append(offset)
        return {name: sorted(offsets) for name, offsets in reads.items()}


def assigned_in(
    statements: Sequence[ast.Statement], with_yields: bool = True
) -> Iterator[ast.Name]:
    """Through all blocks. What a nested loop yields always counts, as it is assigned after it."""
    for each in statements:
        if isinstance(each, ast.Assign):
            plain = (target for target in each.targets if isinstance(target, ast.Target))
            yield from (target.name for target in plain if target.name.value)
        elif isinstance(each, ast.Update) or (isinstance(each, ast.Yield) and with_yields):
            yield each.name
        elif isinstance(each, ast.If):
            yield from assigned_in([*each.body.items, *statements_of(each.orelse)], with_yields)
        elif isinstance(each, ast.For):
            yield from assigned_in(each.body.items)
        elif isinstance(each, ast.NodeRun):
            names = ",".join(bare_names(each.outputs)).split(",")
            yield from (ast.Name(each.start, each.start, name, name) for name in names if name)
        elif isinstance(each, ast.Broken):
            yield from (ast.Name(each.end, each.end, name, name) for name in each.names)


def statements_of(branch: ast.Items[ast.Statement] | ast.If | None) -> Sequence[ast.Statement]:
    return [branch] if isinstance(branch, ast.If) else ast.items_of(branch)


def names_read(statements: Sequence[ast.Statement]) -> list[str]:
    return [name for name, _ in _reads_in(list(statements))]


def _reads_in(root: object) -> Iterator[tuple[str, int]]:
    """Each name that may be read, with an offset inside its statement."""
    targets = set()
    for node in ast.walk(root):
        if isinstance(node, ast.Target):
            targets.add(node.name.start)
        elif isinstance(node, ast.Name) and node.start not in targets:
            yield node.value, node.start
        elif isinstance(node, (ast.NodeRun, ast.DeclarationRun)):
            column = node.inputs if isinstance(node, ast.NodeRun) else node.names
            yield from ((name, node.start) for name in ",".join(bare_names(column)).split(","))


def leaves(value: Static) -> Iterator[Static]:
    if isinstance(value, list):
        for each in value:
            yield from leaves(each)
    else:
        yield value
