"""Gives each weight a path in a tree, so that all calls of a def find theirs by the same names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from onnxc.analysis.scopes import Path
from onnxc.decompile import naming
from onnxc.decompile.flow import Body, Step, Weight, is_private
from onnxc.decompile.outline import Definition, Outline, Row, family_indices, turn_indices
from onnxc.decompile.repeats import Group, weights_of

_LAYERS = {"MatMul": "linear", "Gemm": "linear", "Gather": "embedding", "Mul": "affine"}
# A call or a loop, for the subtree that it is given; or a weight.
Holder = Group | Weight
# Whether a key is the name of some other value, in the model or in its checkpoint.
IsAnothers = Callable[[Weight, Path], bool]


class Layout:
    """The paths that one body uses, below the root of its tree.

    A loop's turn `i` has its weights under the loop's path and `indices[loop][i]`.
    """

    def __init__(self, is_anothers: IsAnothers = lambda weight, key: False) -> None:
        self._is_anothers = is_anothers
        self.paths: dict[Holder, Path] = {}
        self.indices: dict[Group, range] = {}
        self.endings: dict[Group, Path] = {}  # what follows a turn's number
        self.keys: dict[Weight, Path] = {}
        self._leaves: set[Path] = set()
        self._branches: set[Path] = set()
        self._tries: Counter[Path] = Counter()

    def place(self, wanted: Path, below: dict[Weight, Path], fallback: str) -> Path:
        """The nearest path to the wanted one that leaves room for these keys."""
        path = wanted
        while not all(self._is_free(weight, path + rest) for weight, rest in below.items()):
            self._tries[wanted] += 1
            tries = self._tries[wanted]
            if any(wanted[:length] in self._leaves for length in range(len(wanted))):
                path = (f"{naming.snake('_'.join(wanted))}_{tries}",)
            elif wanted and not wanted[-1].isdigit():
                path = (*wanted[:-1], f"{wanted[-1]}_{tries + 1}")
            else:
                path = (*wanted, fallback if tries == 1 else f"{fallback}_{tries}")
        for weight, rest in below.items():
            key = self.keys[weight] = path + rest
            self._leaves.add(key)
            self._branches.update(key[:length] for length in range(len(key)))
        return path

    def has(self, path: Path) -> bool:
        return path in self._branches or path in self._leaves

    def unused(self, word: str) -> Path:
        """A new branch at the root."""
        path = (word,)
        while self.has(path):
            self._tries[word,] += 1
            path = (f"{word}_{self._tries[word,] + 1}",)
        return path

    def _is_free(self, weight: Weight, key: Path) -> bool:
        is_under_leaf = any(key[:length] in self._leaves for length in range(len(key) + 1))
        return not (is_under_leaf or key in self._branches or self._is_anothers(weight, key))


class Layouts:
    def __init__(self, outline: Outline, main: Body, is_anothers: IsAnothers) -> None:
        self._outline = outline
        self._of_definitions: dict[Definition, Layout] = {}
        self.main = Layout(is_anothers)
        for weight in shared_weights(main):
            path = *weight.module, weight.role
            self.main.paths[weight] = self.main.place(path, {weight: ()}, "weight")
        units = [each for body in main.all_bodies() for each in outline.units_of(body)]
        self._fill(self.main, [(each,) for each in units], [()], None)

    def of(self, definition: Definition) -> Layout:
        if definition not in self._of_definitions:
            layout = self._of_definitions[definition] = Layout()
            roots = [each.weights_module() for each in definition.calls]
            self._fill(layout, self._outline.rows(definition), roots, definition.example)
        return self._of_definitions[definition]

    def _fill(
        self, layout: Layout, rows: Sequence[Row], roots: Sequence[Path], example: Group | None
    ) -> None:
        """`roots` has the module of each call of the def whose body this is."""
        rows = [row for row in rows if row[0].weights()]
        paths = _Paths(roots, [each for row in rows for each in row[0].weights()])
        users = {_user_of(each) for row in rows for each in row[0].weights()}
        branches: dict[object, Path] = {}
        for row in rows:
            unit = row[0]
            if unit.pattern in self._outline.definitions and unit is not example:
                self._place_call(layout, row, paths, is_alone=len(rows) == 1)
            elif unit.parts:
                self._place_loop(layout, row, paths, is_alone=len(rows) == 1)
            else:
                for weights in zip(*(weights_of(each.root) for each in row), strict=True):
                    _place_weight(layout, weights, paths, branches if len(users) > 1 else None)

    def _place_call(self, layout: Layout, row: Row, paths: _Paths, is_alone: bool) -> None:
        call, keys = row[0], self._keys(row[0])
        word = naming.snake(self._outline.definitions[call.pattern].name)
        wanted = paths.agreed(each.weights_module() for each in row)
        numbers = set(map(_own_number, row))
        if len(numbers) == 1 and (number := numbers.pop()):
            is_kept = all(number in each for each in keys.values())
            wanted = wanted if is_kept else (*(wanted or (f"{word}s",)), number)
        if not wanted and not is_alone:
            roles = {each.role for unit in row for each in unit.weights()}
            is_named = len(keys) == len(roles) == 1 and not roles & {"weight", "bias"}
            wanted = (roles.pop() if is_named else word,)
        layout.paths[call] = layout.place(wanted, keys, word)

    def _place_loop(self, layout: Layout, row: Row, paths: _Paths, is_alone: bool) -> None:
        loop = row[0]
        word = naming.snake(self._outline.definitions[loop.parts[0].pattern].name)
        word += "s" * (not word.endswith("s"))
        own = turn_indices(loop)
        indices = layout.indices[loop] = own or family_indices(loop) or range(len(loop.parts))
        keys = {
            weight: (str(index), *rest)
            for index, turn in zip(indices, loop.parts, strict=True)
            for weight, rest in self._keys(turn).items()
        }
        wanted = paths.agreed(each.weights_module() for each in row)
        wanted = wanted if (own and wanted) or (is_alone and not wanted) else (*wanted, word)
        layout.paths[loop] = layout.place(wanted, keys, word)

    def _keys(self, call: Group) -> dict[Weight, Path]:
        definition = self._outline.definitions[call.pattern]
        keys = self.of(definition).keys
        pairs = zip(call.weights(), definition.example.weights(), strict=True)
        return {own: keys[example] for own, example in pairs}


class OwnLayouts:
    """Every weight keeps the path that it has. The outline must have been chosen for that."""

    def __init__(self, outline: Outline, main: Body) -> None:
        self._outline = outline
        units = [each for body in main.all_bodies() for each in outline.units_of(body)]
        self.main = self._layout(units, (), None)
        for weight in shared_weights(main):
            self.main.paths[weight] = self.main.keys[weight] = *weight.module, weight.role

    def of(self, definition: Definition) -> Layout:
        example = definition.example
        return self._layout(self._outline.members(example), example.weight_paths()[0], example)

    def _layout(self, units: Sequence[Group], root: Path, example: Group | None) -> Layout:
        layout = Layout()
        for unit in (each for each in units if each.weights()):
            own = unit.weight_paths()[0]
            for weight in unit.weights():
                layout.paths[weight] = layout.keys[weight] = (
                    *weight.module[len(root) :],
                    weight.role,
                )
            if unit.parts or (unit.pattern in self._outline.definitions and unit is not example):
                layout.paths[unit] = own[len(root) :]
            if unit.pattern in self._outline.loops and (indices := turn_indices(unit)):
                layout.indices[unit] = indices
                layout.endings[unit] = unit.parts[0].weight_paths()[0][len(own) + 1 :]
        return layout


class _Paths:
    """Makes one path of those that a def's calls have for the same thing."""

    def __init__(self, roots: Sequence[Path], weights: Sequence[Weight]) -> None:
        self._roots = roots
        modules = {each.module[len(roots[0]) :] for each in weights}
        branches = {each[:length] for each in modules for length in range(1, len(each) + 1)}
        self._child_counts = Counter(each[:-1] for each in branches)

    def agreed(self, paths: Iterable[Path]) -> Path:
        """The parts that all have; and the first one's number, where it tells siblings apart."""
        rests = [path[len(root) :] for path, root in zip(paths, self._roots, strict=True)]
        return tuple(
            parts[0]
            for at, parts in enumerate(zip(*rests, strict=False))
            if len(set(parts)) == 1
            or (parts[0].isdigit() and self._child_counts[rests[0][:at]] > 1)
        )


def _user_of(weight: Weight) -> Step | None:
    """A bias belongs with the weight of the product that it is added to."""
    step = weight.use[0] if weight.use else None
    if step is None or step.op.name != "Add":
        return step
    products = (each.step for each in step.values if each.step and weights_of(each.step))
    return next(products, step)


def _place_weight(
    layout: Layout, weights: Sequence[Weight], paths: _Paths, branches: dict[object, Path] | None
) -> None:
    """With `branches`, the weights that have no names are grouped by their steps."""
    weight = weights[0]
    assert weight.use is not None
    step, usual = _user_of(weight), naming.role_of(*weight.use)
    role = weight.role if all(each.role == weight.role for each in weights) else usual
    module = paths.agreed(each.module for each in weights)
    is_nameless = not weight.module or layout.has((role,))
    if is_nameless and not module and role == usual and branches is not None and step:
        word = _LAYERS.get(step.op.name) or naming.snake(
            step.op.name.replace("Normalization", "Norm")
        )
        module = branches[step] = branches.get(step) or layout.unused(word)
    layout.paths[weight] = layout.place((*module, role), {weight: ()}, "weight")


def shared_weights(main: Body) -> list[Weight]:
    def values() -> Iterator[object]:
        for body in main.all_bodies():
            yield from (each for step in body.steps for each in step.operands)
            yield from body.results

    found = [*dict.fromkeys(each for each in values() if isinstance(each, Weight))]
    for weight in found:
        weight.role = weight.role or naming.snake(weight.name)
    return [each for each in found if not is_private(each)]


def _own_number(call: Group) -> str:
    """The 2 of a call that has `convs.2.weight` and `norms.2.weight`."""
    depth = len(call.weights_module())
    numbers = {next(filter(str.isdigit, each.module[depth:]), "") for each in call.weights()}
    return numbers.pop() if len(numbers) == 1 else ""
