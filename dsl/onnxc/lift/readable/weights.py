"""Gives each weight a path in a tree, so that all calls of a def find theirs by the same names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from onnxc.lift.readable import hints
from onnxc.lift.readable.flow import Body, Path, Weight, common_path, is_private
from onnxc.lift.readable.outline import Definition, Outline
from onnxc.lift.readable.repeats import Group, weights_of

# A call or a loop, for the subtree that it is given; or a weight.
Holder = Group | Weight


class Layout:
    """The paths that one body uses, below the root of its tree.

    A loop's turn `i` has its weights under the loop's path and `indices[loop][i]`.
    """

    def __init__(self) -> None:
        self.paths: dict[Holder, Path] = {}
        self.indices: dict[Group, range] = {}
        self.keys: dict[Weight, Path] = {}
        self._leaves: set[Path] = set()
        self._branches: set[Path] = set()
        self._tries: Counter[Path] = Counter()

    def place(self, wanted: Path, below: dict[Weight, Path], fallback: str) -> Path:
        """The nearest path to the wanted one that leaves room for these keys."""
        path = wanted
        while not all(self._is_free(path + each) for each in below.values()):
            self._tries[wanted] += 1
            tries = self._tries[wanted]
            if any(wanted[:length] in self._leaves for length in range(len(wanted))):
                path = (f"{hints.snake('_'.join(wanted))}_{tries}",)
            elif wanted and not wanted[-1].isdigit():
                path = (*wanted[:-1], f"{wanted[-1]}_{tries + 1}")
            else:
                path = (*wanted, fallback if tries == 1 else f"{fallback}_{tries}")
        for weight, rest in below.items():
            key = self.keys[weight] = path + rest
            self._leaves.add(key)
            self._branches.update(key[:length] for length in range(len(key)))
        return path

    def unused(self, word: str) -> Path:
        """A new branch at the root."""
        path = (word,)
        while path in self._branches or path in self._leaves:
            self._tries[word,] += 1
            path = (f"{word}_{self._tries[word,] + 1}",)
        return path

    def _is_free(self, key: Path) -> bool:
        is_under_leaf = any(key[:length] in self._leaves for length in range(len(key) + 1))
        return not is_under_leaf and key not in self._branches


class Layouts:
    def __init__(self, outline: Outline, main: Body) -> None:
        self._outline = outline
        self._of_definitions: dict[Definition, Layout] = {}
        self.main = Layout()
        for weight in shared_weights(main):
            self._place_weight(self.main, weight, (*weight.module, weight.role))
        for body in main.all_bodies():
            for unit in outline.units_of(body):
                self._place(self.main, [unit], [()], unit.pattern in outline.definitions)

    def of(self, definition: Definition) -> Layout:
        if definition not in self._of_definitions:
            layout = self._of_definitions[definition] = Layout()
            if definition.weight_count:
                self._fill(layout, definition)
        return self._of_definitions[definition]

    def _fill(self, layout: Layout, definition: Definition) -> None:
        example = definition.example
        calls = [example, *(each for each in definition.calls if each is not example)]
        roots = list(map(_module_of, calls))
        rows = list(zip(*map(self._outline.members, calls), strict=True))
        rows.sort(key=lambda row: row[0].root.position)
        holders = [row for row in rows if row[0].weights()]
        for row in holders:
            is_call = row[0] is not example and row[0].pattern in self._outline.definitions
            self._place(layout, row, roots, is_call, is_alone=len(holders) == 1)

    def _place(
        self,
        layout: Layout,
        units: Sequence[Group],
        roots: Sequence[Path],
        is_call: bool,
        is_alone: bool = False,
    ) -> None:
        """`units` is one member of a def, in each of its calls; the first is the one written."""
        unit = units[0]
        if not unit.weights():
            return
        if not unit.parts:
            return self._place_step(layout, units, roots, is_alone)
        wanted = _agreed(map(_module_of, units), roots)
        definition = self._outline.definitions[(unit if is_call else unit.parts[0]).pattern]
        word = hints.snake(definition.name)
        if is_call:
            below = self._keys(unit)
        else:
            indices = layout.indices[unit] = _indices(unit)
            turns = zip(indices, unit.parts, strict=True)
            below = {
                weight: (str(index), *rest)
                for index, turn in turns
                for weight, rest in self._keys(turn).items()
            }
            word += "s" * (not word.endswith("s"))
            is_listed = all(_module_of(each)[-1:] != _module_of(unit)[-1:] for each in unit.parts)
            wanted = wanted if is_listed or not wanted else (*wanted, word)
        layout.paths[unit] = layout.place(wanted or (() if is_alone else (word,)), below, word)

    def _keys(self, call: Group) -> dict[Weight, Path]:
        definition = self._outline.definitions[call.pattern]
        keys = self.of(definition).keys
        pairs = zip(call.weights(), definition.example.weights(), strict=True)
        return {own: keys[example] for own, example in pairs}

    def _place_step(
        self, layout: Layout, units: Sequence[Group], roots: Sequence[Path], is_alone: bool
    ) -> None:
        step = units[0].root
        columns = list(zip(*(weights_of(each.root) for each in units), strict=True))
        word = hints.snake(step.op.name.replace("Normalization", "Norm"))
        branch: Path = ()
        for weights in columns:
            weight = weights[0]
            module = _agreed((each.module for each in weights), roots)
            role = weight.role
            if any(each.role != role for each in weights):
                role = hints.role_of(step, step.operands.index(weight))
            is_nameless = not module and role == hints.role_of(step, step.operands.index(weight))
            if is_nameless and not is_alone and step.form == "call":
                module = branch = branch or layout.unused(word)
            self._place_weight(layout, weight, (*module, role))

    @staticmethod
    def _place_weight(layout: Layout, weight: Weight, wanted: Path) -> None:
        layout.paths[weight] = layout.place(wanted, {weight: ()}, "weight")


def shared_weights(main: Body) -> list[Weight]:
    def values() -> Iterator[object]:
        for body in main.all_bodies():
            yield from (each for step in body.steps for each in step.operands)
            yield from body.results

    found = [*dict.fromkeys(each for each in values() if isinstance(each, Weight))]
    for weight in found:
        weight.role = weight.role or hints.snake(weight.name)
    return [each for each in found if not is_private(each)]


def _module_of(group: Group) -> Path:
    return common_path([each.module for each in group.weights()])


def _agreed(paths: Iterable[Path], roots: Sequence[Path]) -> Path:
    """The parts of these paths, below their roots, that all of them have."""
    rests = [path[len(root) :] for path, root in zip(paths, roots, strict=True)]
    columns = zip(*rests, strict=False)
    return tuple(parts[0] for parts in columns if len(set(parts)) == 1)


def _indices(loop: Group) -> range:
    """The exporter's numbers for the turns, if they count evenly."""
    depth, turns = len(_module_of(loop)), len(loop.parts)
    parts = [_module_of(each)[depth : depth + 1] for each in loop.parts]
    if all(each and each[0].isdigit() for each in parts):
        numbers = [int(each[0]) for each in parts]
        stride = numbers[1] - numbers[0]
        own = range(numbers[0], numbers[-1] + (1 if stride > 0 else -1), stride or 1)
        if len(own) == turns and list(own) == numbers:
            return own
    return range(turns)
