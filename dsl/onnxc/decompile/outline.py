"""Chooses the patterns that are worth a def or a `static for`, and what their parameters are."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from onnxc.analysis.scopes import Path
from onnxc.decompile import naming
from onnxc.decompile.flow import Body, Fixed, Setting, Step, is_common
from onnxc.decompile.repeats import Group, Pattern, Repeats, weights_of
from onnxc.support.ordering import post_order
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast

# Costs are roughly in characters of text.
_DEF, _CALL, _STEP, _INPUT, _PARAMETER, _WEIGHT = 90, 10, 4, 8, 16, 24
# A module that takes more than this gets a def even if it is called in one place.
_LONG_MODULE = 400
_FEWEST_TURNS = 3
# Where the turns of a loop differ in more than this, separate calls are easier to read.
_LONGEST_LISTS = 70


_SMALLEST_MODULE = 3
T = TypeVar("T")
# One member of a def, in each of its calls. The first is the one that is written.
Row = tuple[Group, ...]


class Parameter(NamedTuple):
    """An attribute of a def. `places` are among a group's settings, and always agree."""

    name: str
    places: list[int]
    default: Setting | None
    times_given: int


class Definition:
    """Its body is written from `example`, one of its calls."""

    def __init__(self, pattern: Pattern) -> None:
        self.calls = sorted(pattern.groups, key=lambda each: each.root.position)
        self.example = self.calls[0]
        self.parameters = _parameters(self.calls)
        self.weight_count = len(self.example.weights())
        values = (each for step in self.example.steps() for each in step.values)
        self.reads_tree = self.weight_count > 0 or any(map(is_common, values))
        self.bundles = _bundles(self.calls)
        operands = (each for step in self.example.steps() for each in step.operands)
        # What only the main graph has cannot be a function's.
        self.reads_main = bool(self.bundles) or any(
            isinstance(each, Fixed) and each.has_symbols for each in operands
        )
        self.name = ""

    def arguments(self, given: Sequence[T], whole: Callable[[T], T]) -> list[T]:
        """For a call's inputs. The members of a bundle are given as one, after the others."""
        bundled = {slot for bundle in self.bundles for slot in bundle}
        plain = [each for slot, each in enumerate(given) if slot not in bundled]
        return [*plain, *(whole(given[bundle[0]]) for bundle in self.bundles)]


class Outline:
    """A unit is a group that is written as one thing: a step, a call or a loop."""

    def __init__(
        self,
        repeats: Repeats,
        classes: Mapping[Path, str],
        *,
        has_tree: bool,
        has_functions: bool,
        keeps_paths: bool,
    ) -> None:
        """A def that takes no tree stays a function in the model, which needs `has_functions`.

        If it `keeps_paths`, all calls of a def must have their weights under the same names.
        """
        self._repeats, self._has_tree, self._has_functions = repeats, has_tree, has_functions
        self._classes, self._keeps_paths = classes, keeps_paths
        self.definitions: dict[Pattern, Definition] = {}
        self.loops: set[Pattern] = set()
        self._costs: dict[Pattern, int] = {}
        self._outermost = {
            each
            for pattern in repeats.patterns.values()
            for each in pattern.groups
            if not each.parent
        }
        self._choose(list(repeats.patterns.values()))

    def _choose(self, patterns: list[Pattern]) -> None:
        mentions = Counter(each.pattern for each in self._outermost)
        mentions.update(part.pattern for each in patterns for part in each.groups[0].parts)
        for pattern in reversed(patterns):
            if inner := _after_a_junction(pattern.groups[0]):
                mentions[inner.pattern] += mentions[pattern] - 1
        for pattern in patterns:
            group = pattern.groups[0]
            parts = sum(self._costs[each.pattern] for each in group.parts)
            self._costs[pattern] = parts or _cost_of(group.root)
            if not group.parts and not (self._has_tree and len(weights_of(group.root)) > 1):
                continue  # a def of one step can only save naming its weights
            if pattern.carried is not None:
                self._consider_loop(pattern)
            if self._is_class(pattern):
                self._define(Definition(pattern))
            elif mentions[pattern] > 1 or (not self._classes and self._is_long_module(group)):
                self._consider_def(pattern, mentions[pattern])

    def _class_of(self, pattern: Pattern) -> str:
        kinds = Counter(
            self._classes.get(each.closes, "") for each in pattern.groups if each.closes
        )
        return next(
            (
                kind
                for kind, _ in kinds.most_common()
                if kind not in ("", "Sequential", "ModuleList")
            ),
            "",
        )

    def _is_class(self, pattern: Pattern) -> bool:
        """A module gets a def unless it is a line long, or only wraps a few others once."""
        if not self._class_of(pattern) or pattern.carried is not None:
            return False
        units = self._units(pattern.groups[0].parts)
        if len(pattern.groups) > 1:
            return len(units) >= _SMALLEST_MODULE or (
                len(units) > 1 and self._costs[pattern] > _DEF
            )
        return len(units) > 2 * _SMALLEST_MODULE and not any(each.parts for each in units)

    def _define(self, definition: Definition) -> None:
        if self._is_allowed(definition):
            pattern = definition.example.pattern
            self.definitions[pattern], self._costs[pattern] = (
                definition,
                self._call_cost(definition),
            )

    def _is_long_module(self, group: Group) -> bool:
        is_whole = bool(group.parent and group.parent.module != group.module)
        return is_whole and self._costs[group.pattern] > _LONG_MODULE

    def _is_allowed(self, definition: Definition) -> bool:
        outputs = definition.example.outputs
        is_expanded = (self._has_tree and definition.reads_tree) or definition.reads_main
        if self._keeps_paths and len({each.weight_paths()[1] for each in definition.calls}) > 1:
            return False
        if definition.example.pattern.carried is not None and len(outputs) > 1:
            return False  # a loop assigns a family's members in the main graph alone
        return bool(outputs) and all(outputs) and (is_expanded or self._has_functions)

    def _call_cost(self, definition: Definition) -> int:
        weights = min(definition.weight_count, 1) if self._has_tree else definition.weight_count
        given = sum(each.times_given for each in definition.parameters) / len(definition.calls)
        inputs = len(definition.example.inputs)
        return _CALL + _INPUT * inputs + round(_PARAMETER * given) + _WEIGHT * weights

    def _consider_def(self, pattern: Pattern, mentions: int) -> None:
        definition, cost = Definition(pattern), self._costs[pattern]
        call = self._call_cost(definition)
        saving = (
            (mentions - 1) * cost
            - mentions * call
            - _DEF
            - 2 * _PARAMETER * len(definition.parameters)
        )
        is_worthwhile = saving > 0 or (cost > max(_LONG_MODULE, 4 * call))
        if is_worthwhile:
            self._define(definition)

    def _consider_loop(self, run: Pattern) -> None:
        turns = run.groups[0].parts
        if len(turns) < _FEWEST_TURNS:
            return
        turn = self.definitions.get(turns[0].pattern) or Definition(turns[0].pattern)
        can_index = self._has_tree or not turn.weight_count
        if self._keeps_paths and turn.weight_count:
            can_index = all(map(turn_indices, run.groups))
        if any(each.member for each in (*turns[1].inputs, *turns[1].outputs) if each):
            can_index &= not turn.weight_count or turn_indices(run.groups[0]) == family_indices(
                run.groups[0]
            )
        is_short = all(_listed_length(each.parts) <= _LONGEST_LISTS for each in run.groups)
        if can_index and is_short and self._is_allowed(turn):
            self.definitions[turns[0].pattern] = turn
            self._costs[turns[0].pattern] = self._call_cost(turn)
            self._costs[run] = self._call_cost(turn) + _DEF
            self.loops.add(run)

    def units_of(self, body: Body) -> list[Group]:
        return in_order(self._units(self._repeats.groups_of(body)))

    def members(self, group: Group) -> list[Group]:
        """The units in a def's body, in an order that is the same for all of its calls."""
        is_whole = group.pattern in self.loops or not group.parts
        return [group] if is_whole else self._units(group.parts)

    def rows(self, definition: Definition) -> list[Row]:
        rows = {row[0]: row for row in zip(*map(self.members, definition.calls), strict=True)}
        return [rows[each] for each in in_order(list(rows))]

    def _units(self, groups: Sequence[Group]) -> list[Group]:
        units, pending = [], list(reversed(groups))
        while pending:
            group = pending.pop()
            if group.pattern in self.definitions or group.pattern in self.loops or not group.parts:
                units.append(group)
            else:
                pending += reversed(group.parts)
        return units

    def name_definitions(self, main: Body, reserved: set[str]) -> list[Definition]:
        """In the order in which a reader comes upon them."""
        found: dict[Definition, None] = {}
        units = [each for body in main.all_bodies() for each in self.units_of(body)]
        pending = in_order(units)[::-1]
        while pending:
            unit = pending.pop()
            definition = self.definitions.get(unit.pattern)
            if definition is None:
                pending += unit.parts[:1]
            elif definition not in found:
                found[definition] = None
                members = in_order(self.members(unit))
                pending += unit.parts[:1] if members == [unit] else members[::-1]
        paths = [each.module for each in main.all_steps()]
        sizes = Counter(each[:length] for each in paths for length in range(len(each) + 1))
        namer = naming.Namer(reserved, "")
        for each in found:
            operators = [step.op.name for step in each.example.steps()]
            modules = [_whole_module(call, sizes) for call in each.calls]
            owners = [call.weights_module() for call in each.calls]
            name = re.sub("[^A-Za-z0-9_]|^[0-9]+", "", self._class_of(each.example.pattern))
            name = name or naming.def_name(modules, owners, operators)
            each.name = namer.new(f"{name}Block" if name in reserved else name)
        return list(found)


def _whole_module(group: Group, sizes: Counter[Path]) -> Path:
    return group.module if 3 * group.pattern.size > 2 * sizes[group.module] else ()


def _after_a_junction(group: Group) -> Group | None:
    """`Norm(a + b)` reads better than `AddNorm(a, b)`, so the norm may be a def first."""
    if len(group.parts) != 2 or group.parts[0].parts:
        return None
    return group.parts[1] if len(group.inputs) > len(group.parts[1].inputs) else None


def in_order(units: list[Group]) -> list[Group]:
    """By their last steps, but one with several results goes before the first use of any."""
    makers = {value: unit for unit in units for value in unit.outputs}
    by_end = sorted(units, key=lambda each: each.root.position)
    return post_order(by_end, lambda unit: [makers[each] for each in unit.inputs if each in makers])


def turn_indices(loop: Group) -> range | None:
    """The numbers under which the turns have their weights, if they count evenly."""
    depth = len(loop.weights_module())
    roots = [each.weights_module()[depth:] for each in loop.parts]
    if not all(each and each[0].isdecimal() for each in roots):
        return None
    numbers = [int(each[0]) for each in roots]
    stride = numbers[1] - numbers[0]
    own = range(numbers[0], numbers[-1] + (1 if stride > 0 else -1), stride or 1)
    is_even = len(own) == len(numbers) and list(own) == numbers
    return own if is_even and len({each[1:] for each in roots}) == 1 else None


def family_indices(loop: Group) -> range | None:
    """The turns' numbers in the families that they read or assign."""
    first, second = ([*turn.inputs, *turn.outputs[1:]] for turn in loop.parts[:2])
    for a, b in zip(first, second, strict=True):
        if a and b and a is not b and a.member and b.member:
            return range(int(a.member[1]), int(a.member[1]) + len(loop.parts))
    return None


def _bundles(calls: Sequence[Group]) -> list[list[int]]:
    """The inputs that, in every call, make up one item of a family: a key and its value."""
    bundles: dict[tuple[Path, ...], list[int]] = {}
    for slot, given in enumerate(zip(*(each.inputs for each in calls), strict=True)):
        if all(len(each.member) > 2 and each.member[-1] == given[0].member[-1] for each in given):
            bundles.setdefault(tuple(each.member[:-1] for each in given), []).append(slot)
    return [each for each in bundles.values() if len(each) > 1]


def _cost_of(step: Step) -> int:
    cost = len(step.op.name) + 2 if step.form == "call" else 3 + 3 * len(step.layout)
    for each in step.settings:
        cost += 0 if each.is_default else 2 + sum(len(number) + 2 for number in each.numbers)
    for attribute in step.attributes:
        is_written = isinstance(attribute, ast.Attribute) or not attribute.is_default
        cost += _PARAMETER // 2 * is_written
    return _STEP + cost + _WEIGHT * len(weights_of(step)) + 3 * len(step.operands)


def _listed_length(turns: Sequence[Group]) -> int:
    """Of the lists that a loop needs, for what differs from turn to turn."""
    places = [each.places[0] for each in _parameters(turns)]
    settings = [turn[place] for turn in map(Group.settings, turns) for place in places]
    return sum(len(number) + 2 for each in settings for number in each.numbers)


def _parameters(calls: Sequence[Group]) -> list[Parameter]:
    """One for each way in which the calls differ."""
    columns: dict[object, tuple[tuple[Setting, ...], list[int]]] = {}
    for place, column in enumerate(zip(*(each.settings() for each in calls), strict=True)):
        numbers = tuple(each.numbers for each in column)
        if len(set(numbers)) > 1:
            columns.setdefault((column[0].kind, numbers), (column, []))[1].append(place)
    namer, parameters = naming.Namer(), []
    for column, places in columns.values():
        usual, times = Counter(each.numbers for each in column).most_common(1)[0]
        default = next((each for each in column if each.is_default), None)
        if default is None and 2 * times > len(column):
            default = next(each for each in column if each.numbers == usual)
        given = sum(default is None or each.numbers != default.numbers for each in column)
        parameters.append(Parameter(namer.new(column[0].name), places, default, given))
    return parameters
