"""What differs between two models: their text, and then their tensors."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from onnx import ModelProto, TensorProto

from onnxc.diagnostics import Refusal
from onnxc.ir.types import tensor
from onnxc.jobs import printing
from onnxc.jobs.compiling import Settings
from onnxc.jobs.reading import Binary
from onnxc.lift.context import Lifting
from onnxc.lift.graphs import file_of
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.printer import print_file
from onnxc.syntax.strings import spell_name
from onnxc.tools import arrays, loading
from onnxc.tools.loading import Loaded
from onnxc.transforms import graphs
from onnxc.transforms.facts import constant_of

_CONTEXT_LINES = 2


def load(origin: Source | Binary, settings: Settings) -> Loaded:
    """A text that does not pass the checker is compared as it is written."""
    with suppress(Refusal):
        return loading.load(origin, settings, needs_data=False)
    return loading.load(origin, settings._replace(checks=False), needs_data=False)


def differences(first: Loaded, second: Loaded, ignores_names: bool = False) -> list[str]:
    if ignores_names:
        _anonymise(first.model)
        _anonymise(second.model)
    old, new = _outline(first), _outline(second)
    lines = difflib.unified_diff(old, new, first.name, second.name, n=_CONTEXT_LINES, lineterm="")
    return [*lines, *_tensor_differences(first, second)]


def _anonymise(model: ModelProto) -> None:
    """Names each intermediate value by its operator and its turn, and drops the labels."""
    for body in graphs.bodies_of(model):
        turns, fixed = Counter[str](), {*graphs.output_names(body), *graphs.bound_names(body)}
        for graph in graphs.all_graphs(body):
            names = {}
            for node in graph.node:
                node.ClearField("name")
                for name in filter(None, node.output):
                    turns[node.op_type] += 1
                    names[name] = (
                        name
                        if graph is body and name in fixed
                        else f"%{node.op_type}{turns[node.op_type]}"
                    )
            graphs.rename(graph, names, lambda name: name)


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

    binary = Binary(loaded.model.SerializeToString(), loaded.name)
    with printing.decoding(binary):
        file = file_of(
            Lifting(summarises=True, find_data=loaded.weights.find), "Model", binary.data
        )
        items = list(file.items)
        if len(items) > 1 and isinstance(main := items[1], ast.Graph) and main.locals:
            items[1] = main._replace(
                locals=main.locals._replace(
                    items=list(map(elided, ast.declarations_of(main.locals)))
                )
            )
        return print_file(file._replace(items=items)).split("\n")[:-1]


def _tensors(model: ModelProto) -> dict[tuple[str, int], TensorProto]:
    """By name, and by turn among those of that name."""
    found, turns = {}, Counter[str]()
    for graph in graphs.all_graphs(model.graph):
        constants = [
            (node.output[0], value)
            for node in graph.node
            if node.output and (value := constant_of(node)) is not None
        ]
        for name, value in [(each.name, each) for each in graph.initializer] + constants:
            turns[name] += 1
            found[name, turns[name]] = value
    return found


def _tensor_differences(first: Loaded, second: Loaded) -> Iterator[str]:
    others = _tensors(second.model)
    for key, ours in _tensors(first.model).items():
        theirs = others.get(key)
        if theirs is None or (ours.data_type, ours.dims) != (theirs.data_type, theirs.dims):
            continue  # which the text shows
        before, after = first.weights.array(ours), second.weights.array(theirs)
        if before is not None and after is not None:
            text = arrays.exact_difference(before, after)
        else:
            text = (
                "the stored data differs"
                if first.weights.loaded(ours) != second.weights.loaded(theirs)
                else None
            )
        if text:
            type = tensor(ours.data_type, tuple(ours.dims))
            yield f"tensor {spell_name(str(key[0]))}: {type}: {text}"
