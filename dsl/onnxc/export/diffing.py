"""What differs between two models: their text, and then their tensors."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy

from onnxc.codec.held import Held
from onnxc.diagnostics import Refusal, counted
from onnxc.driver import compiling, printing
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.ir.editing import replace_uses
from onnxc.ir.graph import Model
from onnxc.ir.tensors import Tensor
from onnxc.lift.context import Lifting
from onnxc.lift.graphs import file_of
from onnxc.passes.arrays import Array, array_of, widened
from onnxc.passes.facts import constant_of
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.printer import print_file
from onnxc.syntax.strings import spell_name
from onnxc.wire.encode import joined

_CONTEXT_LINES = 2


def load(origin: Source | Binary, settings: Settings) -> Loaded:
    """A text that does not pass the checker is compared as it is written."""
    with suppress(Refusal):
        return compiling.load(origin, settings, needs_data=False)
    return compiling.load(origin, settings._replace(checks=False), needs_data=False)


def differences(first: Loaded, second: Loaded, ignores_names: bool = False) -> list[str]:
    if ignores_names:
        _anonymise(first.model)
        _anonymise(second.model)
    old, new = _outline(first), _outline(second)
    lines = difflib.unified_diff(old, new, first.name, second.name, n=_CONTEXT_LINES, lineterm="")
    return [*lines, *_tensor_differences(first, second)]


def _anonymise(model: Model) -> None:
    """Names each intermediate value by its operator and its turn, and drops the labels."""
    for body in model.bodies():
        turns, fixed = Counter[str](), {*body.output_names, *body.bound_names()}
        for graph in body.all_graphs():
            names = {}
            for node in graph.nodes:
                node.name = None
                for name in filter(None, node.outputs):
                    turns[node.op.name] += 1
                    if not (graph is body and name in fixed):
                        names[name] = f"%{node.op.name}{turns[node.op.name]}"
                node.outputs = [names.get(name, name) for name in node.outputs]
            replace_uses(graph, names)
            for each in (*graph.outputs, *graph.value_infos):
                each.name = names.get(each.name, each.name)


def _outline(loaded: Loaded) -> list[str]:
    """The model's text. The main graph's weights are left out, since they are compared apart."""

    def elided(declaration: ast.Declaration) -> ast.Declaration:
        data = declaration.data
        is_summary = isinstance(data, ast.Message) and data.items[0].name.value == "summary"
        has_elements = is_summary or isinstance(data, (ast.Numbers, ast.Elements))
        return (
            declaration._replace(data=ast.Elements(0, 0, (), fills=True))
            if has_elements
            else declaration
        )

    held = Held(loaded.model)
    binary = Binary(held.data, loaded.name)
    with printing.decoding(binary):
        file = file_of(Lifting(summarises=True, find_data=held.find), "Model", binary.data)
        items = list(file.items)
        if len(items) > 1 and isinstance(main := items[1], ast.Graph) and main.locals:
            items[1] = main._replace(
                locals=main.locals._replace(
                    items=list(map(elided, ast.declarations_of(main.locals)))
                )
            )
        return print_file(file._replace(items=items)).split("\n")[:-1]


def _tensors(model: Model) -> dict[tuple[str, int], Tensor]:
    """By name, and by turn among those of that name."""
    found, turns = {}, Counter[str]()
    for graph in model.graph.all_graphs():
        constants = [
            (node.first_output, value)
            for node in graph.nodes
            if (value := constant_of(node)) is not None
        ]
        for name, value in [
            (each.name or "", each) for each in graph.initializers if not each.is_sparse
        ] + constants:
            turns[name] += 1
            found[name, turns[name]] = value
    return found


def _tensor_differences(first: Loaded, second: Loaded) -> Iterator[str]:
    others = _tensors(second.model)
    for key, ours in _tensors(first.model).items():
        theirs = others.get(key)
        if theirs is None or (ours.element, ours.dims) != (theirs.element, theirs.dims):
            continue  # which the text shows
        before, after = array_of(ours), array_of(theirs)
        if before is not None and after is not None:
            text = _exact_difference(before, after)
        else:
            is_same = joined(ours.storage or ()) == joined(theirs.storage or ())
            text = None if is_same else "the stored data differs"
        if text:
            yield f"tensor {spell_name(key[0])}: {ours.type}: {text}"


def _exact_difference(first: Array, second: Array) -> str | None:
    """For two tensors of one type: how many elements differ in any bit, and by how much."""
    if first.dtype == object:
        changed = (first != second).ravel()
    else:
        bits = [
            numpy.ascontiguousarray(each).reshape(-1, 1).view(numpy.uint8)
            for each in (first, second)
        ]
        changed = (bits[0] != bits[1]).any(axis=1)
    if not (count := int(changed.sum())):
        return None
    text = f"{count:,} of {counted(first.size, 'element')} differ{'s' if count == 1 else ''}"
    if first.dtype == object:
        return text
    with numpy.errstate(all="ignore"):
        largest = numpy.abs(
            widened(first.ravel()[changed]) - widened(second.ravel()[changed])
        ).max()
    return f"{text}, by at most {largest:.6g}"
