"""Finds what recurs in a dataflow, as byte-pair encoding does in a text.

Each step starts as a group. A group whose results go to one other group alone can join it, and
the kind of join that is most frequent is made everywhere, until none occurs twice. So a group has
one exit, and can always become a call. Joins are made within the innermost modules first. What is
left of a module is then closed into one group, which may have several exits, and alike modules in a
row become a run.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count

from onnxc.analysis.scopes import Path, common_path
from onnxc.decompile.flow import (
    Body,
    Fixed,
    Operand,
    Setting,
    Step,
    Value,
    Weight,
    is_common,
    is_private,
)
from onnxc.syntax import ast
from onnxc.syntax.printer import print_value

# No def that a person would write has more; and the bound keeps each join's cost constant.
MOST_INPUTS = 24
_SMALLEST_TURN = 3
_CHAIN = "chain"


class Pattern:
    """What its groups have in common: all but their inputs, weights and settings.

    For a run, `carried` is the input through which each part takes the result of the one before.
    """

    def __init__(self, number: int, size: int, carried: int | None = None) -> None:
        self.number, self.size, self.carried = number, size, carried
        self.groups: list[Group] = []


class Group:
    """One step, or parts of which each feeds the next. `root` is the last step."""

    def __init__(
        self, pattern: Pattern, root: Step, inputs: list[Value], parts: Sequence[Group] = ()
    ) -> None:
        self.pattern, self.root, self.inputs, self.parts = pattern, root, inputs, parts
        self.module: Path = common_path([each.module for each in parts]) if parts else root.module
        self.outputs: list[Value | None] = parts[-1].outputs if parts else root.outputs
        self.closes: Path | None = None  # the module that it is all of
        self.parent: Group | None = None
        # None stands for a graph's outputs.
        self.users: dict[Group | None, None] = {}
        self.join: Hashable = None
        pattern.groups.append(self)

    def steps(self) -> Iterator[Step]:
        """In an order that is the same for all groups of a pattern."""
        pending = [self]
        while pending:
            group = pending.pop()
            pending += reversed(group.parts)
            if not group.parts:
                yield group.root

    def settings(self) -> list[Setting]:
        return [each for step in self.steps() for each in step.settings]

    def weights(self) -> list[Weight]:
        return [each for step in self.steps() for each in weights_of(step)]

    def weights_module(self) -> Path:
        """The module that all of its weights are in, of those that are in any."""
        return common_path([each.module for each in self.weights() if each.module] or [()])

    def weight_paths(self) -> tuple[Path, tuple[Path, ...]]:
        """The path that all of its weights are under, and each one's from there."""
        weights = self.weights()
        root = common_path([each.module for each in weights] or [()])
        return root, tuple((*each.module[len(root) :], each.role) for each in weights)


def weights_of(step: Step) -> list[Weight]:
    return [each for each in step.operands if isinstance(each, Weight) and is_private(each)]


class Repeats:
    """`patterns` has each pattern after those of its parts."""

    def __init__(self, main: Body) -> None:
        self.patterns: dict[Hashable, Pattern] = {}
        self._makers: dict[Value, Group] = {}
        self._groups: dict[Step, Group] = {}
        self._joins: dict[Hashable, dict[Group, None]] = {}
        self._queue: list[tuple[tuple[float, ...], int, Hashable]] = []
        self._changed: dict[Hashable, None] = {}
        self._ticks = count()
        steps = main.all_steps()
        for step in steps:
            self._add(self._group_of(step))
        for group in self._groups.values():
            self._use(group.inputs, group)
        for body in main.all_bodies():
            self._use(body.results, None)
        self._heights = _heights({each.module for each in steps})
        self._height = 0.0

    def groups_of(self, body: Body) -> list[Group]:
        return [self._groups[each] for each in body.steps if each in self._groups]

    def search(self, close: Callable[[Repeats, set[Path]], None] | None = None) -> None:
        """Joins within the innermost modules first, then within those around them.

        A step with several outputs mostly starts something, so only the last round ends on one.
        """
        for height in (*sorted(set(self._heights.values())), math.inf):
            self._height = height
            for group in self._groups.values():
                self._offer(group)
            while (join := self._most_frequent()) is not None:
                for group in list(self._joins[join]):
                    if group.join == join:
                        self._join(group)
            if close:
                close(self, {each for each, own in self._heights.items() if each and own == height})

    def all_groups(self) -> list[Group]:
        return list(self._groups.values())

    def maker(self, value: Value) -> Group | None:
        return self._makers.get(value)

    def _group_of(self, step: Step) -> Group:
        given = (each for each in step.values if not (is_private(each) or is_common(each)))
        inputs = [*dict.fromkeys(given)]
        key = step if step.blocks or len(inputs) > MOST_INPUTS else _head(step, inputs)
        return Group(self.patterns.setdefault(key, Pattern(len(self.patterns), 1)), step, inputs)

    def _add(self, group: Group) -> None:
        self._groups[group.root] = group
        self._makers.update((each, group) for each in group.outputs if each)

    def _use(self, values: Sequence[Value], user: Group | None) -> None:
        for value in values:
            if maker := self._makers.get(value):
                maker.users[user] = None

    def _sole_user(self, group: Group) -> Group | None:
        user = next(iter(group.users)) if len(group.users) == 1 else None
        if user is None or user.root.body is not group.root.body:
            return None
        if group.root.blocks or user.root.blocks or len(user.inputs) > MOST_INPUTS:
            return None
        if len(user.outputs) > 1 and self._height < math.inf:
            return None
        height = self._heights[common_path([group.module, user.module])]
        return user if height <= self._height else None

    def _offer(self, group: Group) -> None:
        """Files the group under the kind of join that it could now make."""
        user = self._sole_user(group)
        join = user and _join_of(group, user)
        if join != group.join:
            self._withdraw(group)
            if join is not None:
                group.join = join
                self._joins.setdefault(join, {})[group] = None
                self._changed[join] = None

    def _withdraw(self, group: Group) -> None:
        if group.join is not None:
            del self._joins[group.join][group]
            self._changed[group.join], group.join = None, None

    def _most_frequent(self) -> Hashable:
        for join in self._changed:
            groups, known = self._joins[join], self.patterns.get(join)
            if len(groups) > (0 if known else 1):
                first = next(iter(groups))
                # A value that is read in many places is where a person would end a def.
                readers = sum(each.uses for each in first.outputs if each)
                # Joins that were made before come first, so that equal parts are cut alike.
                age = known.number if known else math.inf
                rank = age, -len(groups), readers, len(first.inputs), first.pattern.size
                heapq.heappush(self._queue, (rank, next(self._ticks), join))
        self._changed.clear()
        while self._queue:
            (_, times, *_), _, join = heapq.heappop(self._queue)
            if -times == len(self._joins[join]):
                return join
        return None

    def _join(self, group: Group) -> None:
        join, user = group.join, self._sole_user(group)
        assert user is not None and isinstance(join, tuple)
        if join[0] == _CHAIN:
            parts = self._chain(group, join[2])
            key, carried, inputs = (*join, len(parts)), join[2], parts[0].inputs
        else:
            parts, key, carried, inputs = [group, user], join, None, _inputs_of(group, user)
        whole = self.merge(parts, key, inputs, parts[-1].outputs, carried)
        for each in (whole, *filter(None, map(self._makers.get, inputs))):
            self._offer(each)

    def merge(
        self,
        parts: list[Group],
        key: Hashable,
        inputs: list[Value],
        outputs: list[Value | None],
        carried: int | None = None,
    ) -> Group:
        """Groups with the same `key` are to be written alike."""
        size = sum(each.pattern.size for each in parts)
        pattern = self.patterns.setdefault(key, Pattern(len(self.patterns), size, carried))
        whole = Group(pattern, parts[-1].root, inputs, parts)
        whole.outputs, inner = outputs, set(parts)
        whole.users = {user: None for part in parts for user in part.users if user not in inner}
        for part in parts:
            self._withdraw(part)
            part.parent = whole
            del self._groups[part.root]
        self._add(whole)
        for maker in filter(None, map(self._makers.get, inputs)):
            self._withdraw(maker)
            for part in parts:
                maker.users.pop(part, None)
            maker.users[whole] = None
        return whole

    def _chain(self, group: Group, carried: int) -> list[Group]:
        join = group.join
        while (before := self._makers.get(group.inputs[carried])) and before.join == join:
            group = before
        parts = [group]
        while parts[-1].join == join and (following := self._sole_user(parts[-1])):
            parts.append(following)
        return parts


def _inputs_of(group: Group, user: Group) -> list[Value]:
    inner = group.outputs
    return [*dict.fromkeys(each for each in (*group.inputs, *user.inputs) if each not in inner)]


def _join_of(group: Group, user: Group) -> Hashable:
    outputs = group.outputs
    if group.pattern is user.pattern and len(outputs) == 1 and group.pattern.size >= _SMALLEST_TURN:
        pairs = enumerate(zip(group.inputs, user.inputs, strict=True))
        changed = [slot for slot, (first, second) in pairs if first is not second]
        if len(changed) == 1:
            return _CHAIN, group.pattern, changed[0]
    inputs = _inputs_of(group, user)
    if len(inputs) > MOST_INPUTS:
        return None
    return group.pattern, user.pattern, tuple(map([*outputs, *inputs].index, user.inputs))


def _head(step: Step, inputs: list[Value]) -> Hashable:
    def of_operand(operand: Operand) -> Hashable:
        if is_common(operand):
            return operand
        if isinstance(operand, Value):
            if isinstance(operand, Weight) and is_private(operand):
                return operand.is_transposed, operand.type.element
            slot = inputs.index(operand)
            return slot, operand.type.kind, operand.type.element
        return operand.text if isinstance(operand, Fixed) else operand and operand.kind

    def of_attribute(each: Setting | ast.Attribute) -> Hashable:
        if isinstance(each, Setting):
            return each.name, each.kind
        return each.name.value, each.kind, each.value and print_value(each.value)

    operator = step.op.key if step.form == "call" else step.form
    operands, attributes = map(of_operand, step.operands), map(of_attribute, step.attributes)
    return operator, step.layout, (*operands,), (*attributes,), (*map(bool, step.outputs),)


def _heights(modules: set[Path]) -> dict[Path, int]:
    """How many levels of modules each one has within it."""
    heights: dict[Path, int] = {(): 0}
    for module in modules:
        for length in range(len(module) + 1):
            outer = module[:length]
            heights[outer] = max(heights.get(outer, 0), len(module) - length)
    return heights
