"""Where a model holds a pattern, by the matcher of the rewrite rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxc.diagnostics import listed, refuse_errors
from onnxc.diffing import outline
from onnxc.driver import compiling, patterns
from onnxc.driver.loaded import Loaded, describe
from onnxc.driver.settings import Settings
from onnxc.export.summary import title_of
from onnxc.ir.graph import Graph, Model, Node, Op
from onnxc.operators.defaults import Defaults
from onnxc.passes.job import Untransformable
from onnxc.passes.rewriting.index import Index
from onnxc.passes.rewriting.matching import Matcher
from onnxc.passes.rewriting.patterns import Pattern
from onnxc.source import Source
from onnxc.support import limits


def places_of(pattern: Source, loaded: Loaded) -> tuple[list[Node], list[str]]:
    """The last node of each match, and lines that tell of the nearest miss. Raises `Refusal`."""
    model = loaded.model
    loaded.infer_types()
    try:
        with limits.room_to_work:
            if patterns.is_operator(pattern.text):
                return _nodes_of(pattern, model)
            prepared = Pattern("the pattern", _lowered(pattern, model))
            matcher = Matcher(prepared, Defaults(model.opsets, model.functions), is_loose=True)
            found = [node for body in model.bodies() for node in _matches(matcher, Index(body))]
    except Untransformable as obstacle:
        raise loaded.refusal("bad_rule", obstacle.reason) from None
    return found, _nearest_miss(matcher, model)


def _nodes_of(operator: Source, model: Model) -> tuple[list[Node], list[str]]:
    call = Source(f"{operator.text.strip()}()", operator.name, operator.folder)
    op = _lowered(call, model, ["input_count"]).nodes[-1].op
    return [each for each in model.all_nodes() if each.op.key == op.key], _lack_of(op, model)


def _lowered(pattern: Source, model: Model, allowed: Sequence[str] = ()) -> Graph:
    source, start = patterns.as_graph(pattern)
    settings = Settings(opset=model.opsets.get(""), allowed_codes=allowed)
    options = patterns.options_with_holes(settings, is_pattern=True)
    lowered = compiling.lower(source, options)
    refuse_errors(patterns.in_pattern(lowered.problems, pattern, start))
    assert isinstance(lowered.result, Model)
    if any(node.op.graphs for node in lowered.result.graph.nodes):
        raise Untransformable("a pattern cannot hold a block or a subgraph")
    return lowered.result.graph


def _matches(matcher: Matcher, index: Index) -> Iterator[Node]:
    roots = [each for each in index.graph.nodes if each.op.key == matcher.key]
    # Of equal misses the first is kept, so those that look right go first.
    roots.sort(key=lambda each: not matcher.pattern.may_end_at(each, index.producers))
    yield from (each for each in roots if matcher.match(index, each, lambda _: ""))
    for node in index.graph.nodes:
        for graph in node.op.graphs:
            yield from _matches(matcher, Index(graph, index))


def _nearest_miss(matcher: Matcher, model: Model) -> list[str]:
    if miss := matcher.nearest:
        return [
            f"the nearest miss stops at {describe(miss.found)}: {miss.reason}",
            *shown(miss.found),
        ]
    return _lack_of(matcher.pattern.steps[0].node.op, model)


def _lack_of(op: Op, model: Model) -> list[str]:
    operators = listed(sorted({title_of(each.op) for each in model.all_nodes()}), most=20)
    return [f"it has no {title_of(op)}, only {operators or 'inputs and weights'}"]


def shown(node: Node) -> list[str]:
    return [f"  {line}" for line in outline.node_lines(node)[:12]]
