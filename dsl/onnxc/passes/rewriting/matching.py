"""Finds a pattern that ends at a given node, or says how far it got."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations, zip_longest
from typing import Any

from onnxc.analysis.arrays import Array, array_of
from onnxc.diagnostics import counted, quoted, shorten
from onnxc.ir.graph import Attribute, Node
from onnxc.operators import traits
from onnxc.operators.defaults import Defaults, is_implied
from onnxc.passes.job import Untransformable
from onnxc.passes.rewriting import comparing
from onnxc.passes.rewriting.index import Index
from onnxc.passes.rewriting.literals import constant_in, literal_array
from onnxc.passes.rewriting.patterns import Pattern, PatternNode
from onnxc.support import limits
from onnxc.support.records import NamedTuple

_MOST_PERMUTED = 4
# With more outputs, the first ones are others too.
_COUNTING_OUTPUTS = ("Split", "BatchNormalization")
# Their axes are not counted in the rank of their first input.
_ADDING_AXES = ("Unsqueeze", "OneHot", "ConcatFromSequence", "")


class Match(NamedTuple):
    """By the pattern's names. An attribute is None where the node has none."""

    values: dict[str, str]
    attributes: dict[str, Attribute | None]
    variables: dict[tuple[str, str], Any]
    nodes: tuple[Node, ...]


class Miss(NamedTuple):
    """`wanted` is the pattern's node at which it stopped, and `found` the model's nearest one."""

    progress: tuple[int, int]
    wanted: Node
    found: Node
    reason: str


class _Misfit(Exception):
    """`stage` tells which of two misfits at one node is the nearer."""

    def __init__(self, stage: int, reason: str) -> None:
        self.stage, self.reason = stage, reason


class Matcher:
    """For one pattern. `nearest` is the miss that got furthest.

    If it `is_loose`, the attributes and outputs that the pattern leaves out may be anything.
    """

    def __init__(self, pattern: Pattern, defaults: Defaults, is_loose: bool = False) -> None:
        self.pattern, self._defaults, self._is_loose = pattern, defaults, is_loose
        self.key = pattern.steps[0].node.op.key
        self.nearest: Miss | None = None
        self._literals = {name: literal_array(each) for name, each in pattern.literals.items()}

    def match(self, index: Index, root: Node, objection: Callable[[Match], str]) -> Match | None:
        self._index, self._tries = index, 0
        for match in self._extended(Match({}, {}, {}, ()), [root]):
            if not (reason := objection(match)):
                return match
            self._note((len(match.nodes), 0), self.pattern.steps[0].node, root, reason)
        return None

    def _note(self, progress: tuple[int, int], wanted: Node, found: Node, reason: str) -> None:
        if self.nearest is None or progress > self.nearest.progress:
            self.nearest = Miss(progress, wanted, found, reason)

    def _extended(self, match: Match, candidates: Sequence[Node]) -> Iterator[Match]:
        steps, depth = self.pattern.steps, len(match.nodes)
        wanted = steps[depth].node
        for node in candidates:
            for inputs in _orders(node):
                self._tries += 1
                if self._tries > limits.MATCH_TRIES:
                    tries = f"{limits.MATCH_TRIES:,} ways"
                    raise Untransformable(f"{self.pattern.name} fits in over {tries}", node)
                try:
                    longer = self._with_node(match, wanted, node, inputs)
                except _Misfit as misfit:
                    self._note((depth, misfit.stage), wanted, node, misfit.reason)
                    continue
                if depth + 1 == len(steps):
                    yield longer
                elif following := self._candidates(longer, steps[depth + 1]):
                    yield from self._extended(longer, following)

    def _candidates(self, match: Match, step: PatternNode) -> list[Node]:
        value, wanted = match.values[step.value], step.node
        maker = self._index.producers.get(value)
        near = list(self._index.users.get(value, ())) if step.is_user else [maker] if maker else []
        found = [node for node in near if node.op.key == wanted.op.key]
        if not found:
            if step.is_user:
                reason = f"no {wanted.op.name} uses {quoted(value)}"
            else:
                source = maker.op.name if maker else "no node of this graph"
                reason = f"{quoted(value)} comes from {source}, not from {wanted.op.name}"
                if self._is_constant(value):  # an operand that is computed tells more
                    self._note((len(match.nodes), -1), wanted, match.nodes[-1], reason)
                    return []
            readers = (node for node in reversed(match.nodes) if value in node.inputs)
            place = next(readers, match.nodes[-1])
            self._note((len(match.nodes), 0), wanted, place, reason)
        return found

    def _with_node(self, match: Match, wanted: Node, node: Node, inputs: list[str]) -> Match:
        match = Match(*map(dict, match[:3]), (*match.nodes, node))  # type: ignore[arg-type, call-arg]
        for stage, (own, value) in enumerate(zip_longest(wanted.inputs, inputs, fillvalue=""), 1):
            if reason := self._bind_input(match, own, value, node, stage - 1):
                raise _Misfit(stage + (own in self._literals and self._is_constant(value)), reason)
        stage = len(inputs) + 2
        is_counted = node.op.name in _COUNTING_OUTPUTS or not node.op.standard_name
        if is_counted and not self._is_loose and len(wanted.outputs) != len(node.outputs):
            raise _Misfit(stage, f"it has {counted(len(node.outputs), 'output')}")
        for own, value in zip_longest(wanted.outputs, node.outputs, fillvalue=""):
            if own and (reason := self._bind(match, own, value)):
                raise _Misfit(stage, reason)
        if reason := self._bind_attributes(match, wanted, node):
            raise _Misfit(stage + 1, reason)
        return match

    def _is_constant(self, value: str) -> bool:
        return self._index.constants.get(value) is not None

    def _bind_input(self, match: Match, own: str, value: str, node: Node, position: int) -> str:
        """This and the methods below give the reason why not, or else nothing."""
        if not own:
            return f"it has the further input {quoted(value)}" if value else ""
        if own in self._literals and value:
            return self._bind_literal(match, own, value, node, position)
        return self._bind(match, own, value)

    def _bind(self, match: Match, own: str, value: str) -> str:
        parameter = self.pattern.typed.get(own)
        if not value and not (parameter and parameter.option == "optional"):
            return "it leaves out a value that the pattern has"
        if own in match.values:
            first = match.values[own]
            return (
                "" if first == value else f"it has {quoted(value)} where {quoted(first)} is wanted"
            )
        match.values[own], type = value, self._index.type(value)
        if own in self.pattern.inner:
            parameter, type = self.pattern.inner[own], comparing.when_not_empty(type)
        if parameter and value and not comparing.fits(parameter, type, match.variables):
            wanted = str(parameter.pattern)
            wanted = wanted.replace("tensor", parameter.variable, bool(parameter.variable))
            return f"{quoted(value)} is {type}, but {quoted(own)} is {wanted}"
        return ""

    def _bind_literal(self, match: Match, own: str, value: str, node: Node, position: int) -> str:
        attribute, wanted = self.pattern.literals[own], self._literals[own]
        tensor = constant_in(self._index, value)
        if tensor is None:
            return f"{quoted(value)} is not a constant"
        is_scalar = attribute.kind in ("int", "float") if wanted is None else not wanted.ndim
        if is_scalar and set(tensor.dims) == {1} and self._has_rank(node, value, len(tensor.dims)):
            tensor = tensor._replace(dims=())
        found = array_of(tensor) if wanted is None or tensor.dims == wanted.shape else None
        if found is None:
            return f"{quoted(value)} is {tensor.type}, which the pattern's constant is not"
        if attribute.reference is not None:
            bound = comparing.as_attribute(found, attribute.kind)
            if bound is None:
                return f"{quoted(value)} is {_shown(found)}, which is no {attribute.kind}"
            return _bind_reference(match, attribute.reference, bound)
        if wanted is not None and position == 1 and node.op.name.startswith(("Reduce", "Squeeze")):
            wanted, found = (each % (self._rank(node) or 1 << 62) for each in (wanted, found))
        if wanted is None or not comparing.are_equal(wanted, found):
            return f"{quoted(value)} is {_shown(found)}, not {_shown(wanted)}"
        return ""

    def _has_rank(self, node: Node, constant: str, rank: int) -> bool:
        """Whether a constant of this rank, with one element, broadcasts as a scalar would."""
        others = (self._index.type(name).shape for name in node.inputs if name != constant)
        return node.op.standard_name in traits.BROADCASTING and any(
            len(shape or ()) >= rank for shape in others
        )

    def _rank(self, node: Node) -> int:
        is_counted = node.inputs and node.op.standard_name not in _ADDING_AXES
        return len(self._index.type(node.inputs[0]).shape or ()) if is_counted else 0

    def _bind_attributes(self, match: Match, wanted: Node, node: Node) -> str:
        ours, theirs = ({each.name: each for each in one.op.attributes} for one in (wanted, node))
        for name in ours if self._is_loose else ours | theirs:
            own, found = ours.get(name), theirs.get(name)
            if not (own and found):
                default = self._defaults.of(node.op).get(name)
                own, found = own or default, found or default
            if own and own.reference is not None:
                reason = _bind_reference(match, own.reference, found)
            else:
                reason = "" if self._agree(own, found, node) else _differs(name, found, own)
            if reason:
                return reason
        return ""

    def _agree(self, own: Attribute | None, found: Attribute | None, node: Node) -> bool:
        if own and found:
            if own.name in ("axis", "axes") and (rank := self._rank(node)):
                own, found = _from_the_front(own, rank), _from_the_front(found, rank)
            return comparing.are_same_attribute(own, found)
        given = own or found
        weights = self._index.type(node.inputs[1]).shape if len(node.inputs) > 1 else None
        if own and node.op.name == "Transpose" and len(own.value) != self._rank(node):
            return False
        return given is None or is_implied(given, node.op, weights or ())


def _orders(node: Node) -> list[list[str]]:
    if node.op.standard_name not in traits.COMMUTATIVE or len(node.inputs) > _MOST_PERMUTED:
        return [node.inputs]
    return list(map(list, dict.fromkeys(permutations(node.inputs))))


def _from_the_front(attribute: Attribute, rank: int) -> Attribute:
    value = attribute.value
    if isinstance(value, tuple):
        return attribute._replace(value=tuple(axis + rank * (axis < 0) for axis in value))
    return attribute._replace(value=value + rank * (value < 0)) if value else attribute


def _bind_reference(match: Match, name: str, found: Attribute | None) -> str:
    first = match.attributes.setdefault(name, found)
    return "" if comparing.are_same_attribute(first, found) else _differs(f"@{name}", found, first)


def _differs(name: str, found: Attribute | None, wanted: Attribute | None) -> str:
    def shown(attribute: Attribute | None) -> str:
        if attribute is None or attribute.reference is not None:
            return f"@{attribute.reference}" if attribute else "left out"
        value = attribute.value
        if attribute.kind in ("int", "ints", "string", "strings", "floats"):
            return shorten(repr(list(value) if isinstance(value, tuple) else value))
        return f"{value:.7g}" if attribute.kind == "float" else f"one {attribute.kind}"

    return f"{quoted(name)} is {shown(found)}, not {shown(wanted)}"


def _shown(array: Array | None) -> str:
    if array is None:
        return "a sparse tensor"
    items = [
        f"{each:.7g}" if isinstance(each, float) else repr(each) for each in array.flat[:9].tolist()
    ]
    return shorten(f"[{', '.join(items)}]" if array.ndim else items[0])
