"""Finds the inputs and the outputs that can be declared as a family."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, product

from onnxc.analysis.scopes import Path
from onnxc.decompile import expressions, naming
from onnxc.decompile.flow import Body, Value
from onnxc.ir.graph import Declared
from onnxc.lift.context import bare, items, number
from onnxc.syntax import ast

_FEWEST_MEMBERS = 3


def mark(main: Body, taken: Collection[str]) -> set[str]:
    """Gives each member its path, and returns the families' names. The model has `taken`."""
    inputs = {each.name: each for each in main.inputs}
    # A member is assigned in the main graph itself, and once.
    outputs = {
        name: value
        for name, value in zip(main.graph.output_names, main.results, strict=True)
        if value.step and not value.step.blocks and main.results.count(value) == 1
    }
    roots: set[str] = set()
    for group, values in ((main.graph.inputs, inputs), (main.graph.outputs, outputs)):
        for root, run in groupby(group, lambda each: each.name.partition(".")[0]):
            members = list(run)
            if root not in roots and root not in taken and _is_family(members, values):
                roots.add(root)
                for each in members:
                    values[each.name].member = tuple(each.name.split("."))
    return roots


def _is_family(members: Sequence[Declared], values: dict[str, Value]) -> bool:
    paths = [tuple(each.name.split(".")) for each in members]
    if len(members) < _FEWEST_MEMBERS or len({each.encoded for each in members}) > 1:
        return False
    if len(set(map(len, paths))) > 1 or not all(each.name in values for each in members):
        return False
    levels = _levels(paths)
    words = [word for level in levels[:1] + levels[2:] for word in level]
    is_counted = len(levels) > 1 and levels[1] == [str(each) for each in range(len(levels[1]))]
    return is_counted and all(map(naming.is_plain_word, words)) and list(product(*levels)) == paths


def _levels(paths: Sequence[Path]) -> list[list[str]]:
    return [list(dict.fromkeys(level)) for level in zip(*paths, strict=True)]


def folded(group: ast.Declarations, members: Collection[str]) -> ast.Declarations:
    def root_of(each: ast.Declaration) -> str:
        return each.name.value.partition(".")[0] if each.name.value in members else ""

    def declared() -> Iterator[ast.Declaration | ast.Family]:
        for root, run in groupby(ast.declarations_of(group), root_of):
            each = list(run)
            yield from [_family(each)] if root else each

    return group._replace(items=list(declared()))


def _family(members: list[ast.Declaration]) -> ast.Family:
    (root,), numbers, *words = _levels([tuple(each.name.value.split(".")) for each in members])
    count = items([expressions.call("range", [number(len(numbers))])])
    rest = [bare(each[0]) if len(each) == 1 else items(list(map(bare, each))) for each in words]
    return ast.Family(0, 0, members[0].type, bare(root), [count, *rest])


def written(member: Path, index: ast.Expression | None = None) -> ast.Expression:
    """With an `index` in the place of its own number."""
    numbered = expressions.subscripted(bare(member[0]), [index or number(member[1])])
    return expressions.member(numbered, member[2:])
