"""Modules for a model that names none: each call of a def that its readable text would have."""

from __future__ import annotations

from collections import Counter

from onnxc.analysis.checkpoint import Provenance
from onnxc.analysis.modules import ModuleTree
from onnxc.analysis.scopes import Path
from onnxc.decompile import naming
from onnxc.decompile.file import Decompiler, Liberties
from onnxc.decompile.outline import Outline, in_order
from onnxc.decompile.reading import Unprintable
from onnxc.decompile.repeats import Group
from onnxc.ir.graph import Model, Node
from onnxc.lift.context import Lifting


def from_repeats(model: Model) -> ModuleTree | None:
    """The calls of `Layer` are `layer.0`, `layer.1` and so on. None if the model is not valid."""
    try:
        found = Decompiler(model, Provenance(model), Lifting(), Liberties())
    except (Unprintable, LookupError):
        return None
    paths, classes = dict[Node, Path](), dict[Path, str]()
    units = [unit for body in found.main.all_bodies() for unit in found.outline.units_of(body)]
    _place(found.outline, units, (), paths, classes)
    return ModuleTree.around(model, paths, classes)


def _place(
    outline: Outline,
    units: list[Group],
    outer: Path,
    paths: dict[Node, Path],
    classes: dict[Path, str],
) -> None:
    counts = Counter[str]()
    for unit in (
        turn for each in units for turn in (each.parts if each.pattern in outline.loops else [each])
    ):
        definition = outline.definitions.get(unit.pattern)
        if definition and unit.parts:
            word = naming.snake(definition.name)
            path = *outer, word, str(counts[word])
            counts[word] += 1
            classes[path] = definition.name
            _place(outline, in_order(outline.members(unit)), path, paths, classes)
        else:
            paths |= {step.node: outer for step in unit.steps() if step.node}
