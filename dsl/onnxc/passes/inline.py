"""Replaces each call of a model's functions by the function's nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxc.diagnostics import quoted
from onnxc.ir.graph import Function, FunctionKey, Graph, Node, canonical_domain
from onnxc.passes.conversion.converter import Converter
from onnxc.passes.declarations import has_training_graphs
from onnxc.passes.instances import instantiate
from onnxc.passes.job import Job, Pass, Untransformable
from onnxc.support import limits
from onnxc.support.records import NamedTuple


class Expansion(NamedTuple):
    """The call that a node came from, and the node of the function that it is a copy of."""

    call: Node
    written: Node | None


def _inline(job: Job) -> bool:
    if not job.model.functions:
        return False
    inline(job, limits.INLINED_NODES)
    return True


def inline(job: Job, most_nodes: int) -> dict[Node, Expansion]:
    """Tells where each new node came from, and so each call that was itself within a function."""
    model = job.model
    if has_training_graphs(model):
        raise Untransformable("its training graphs may call the functions too")
    inliner = _Inliner(job)
    if inliner.size(model.graph, ()) > most_nodes:
        raise Untransformable(f"the calls expand to more than {most_nodes:,} nodes")
    inliner.expand(model.graph)
    used = {node.op.key[0] for node in model.graph.all_nodes()}
    for domain in {each.key[0] for each in model.functions} - used - {""}:
        model.opsets.pop(domain, None)
    model.functions = []
    return inliner.expansions


INLINE = Pass("cannot inline {}", _inline)


def _twins(copy: Graph, original: Graph) -> Iterator[tuple[Node, Node]]:
    """A copy may end in Identity nodes, and have the graphs that its call gave."""
    for ours, theirs in zip(copy.nodes, original.nodes, strict=False):
        yield ours, theirs
        for pair in zip(ours.op.graphs, theirs.op.graphs, strict=False):
            yield from _twins(*pair)


class _Inliner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._functions = {each.key: each for each in job.model.functions}
        self._sizes: dict[FunctionKey, int] = {}
        self.expansions: dict[Node, Expansion] = {}

    def size(self, body: Graph, open_calls: tuple[FunctionKey, ...]) -> int:
        """How many nodes the calls in a body will add."""
        total = 0
        for node in body.all_nodes():
            key = node.op.key
            if key in open_calls or len(open_calls) > limits.CALL_DEPTH:
                raise Untransformable(
                    f"{quoted(node.op.name)} calls itself, or is nested too deeply", node
                )
            if key in self._functions and key not in self._sizes:
                inner = self._functions[key].body
                self._sizes[key] = len(inner.all_nodes()) + self.size(inner, (*open_calls, key))
            total += self._sizes.get(key, 0)
        return total

    def expand(self, graph: Graph) -> None:
        graph.nodes = list(self._expanded(graph.nodes, graph))

    def _expanded(self, nodes: Sequence[Node], graph: Graph) -> Iterator[Node]:
        for node in nodes:
            function = self._functions.get(node.op.key)
            if function is None:
                for subgraph in node.op.graphs:
                    self.expand(subgraph)
                yield node
                continue
            prefix = self._job.names.new(node.first_output or node.op.name)
            body = instantiate(function, node, prefix)
            written = dict(_twins(body, function.body))
            self._match_opsets(function, body, node)
            self.expansions |= {
                each: Expansion(node, written.get(each)) for each in body.all_nodes()
            }
            graph.value_infos += (
                each
                for each in body.value_infos
                if each.name.startswith(f"{prefix}/") and each.form != "checked"
            )
            yield from self._expanded(body.nodes, graph)

    def _match_opsets(self, function: Function, body: Graph, call: Node) -> None:
        for domain, version in function.opsets.items():
            wanted = self._job.model.opsets.setdefault(domain, version)
            if wanted != version and not domain:
                Converter.of_part(self._job, body, function.opsets).move_to(wanted)
            elif wanted != version and any(
                canonical_domain(each.op.domain) == domain for each in body.all_nodes()
            ):
                versions = f"at {version}, and the model at {wanted}"
                raise Untransformable(f"the function imports {quoted(domain)} {versions}", call)
