"""The text of `onnxc diff`: a summary, the lines that differ, and then the tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from onnxc.codec import bulky_notes
from onnxc.codec.decode import Decoder
from onnxc.codec.held import Held
from onnxc.diagnostics import Refusal, counted, listed
from onnxc.diffing import elements, lines, outline
from onnxc.diffing.aligning import Alignment
from onnxc.diffing.flow import Flow, Vertex
from onnxc.diffing.matching import Matching, best_matching
from onnxc.driver import compiling
from onnxc.driver.loaded import Loaded
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.export.summary import title_of
from onnxc.ir.editing import copied_model
from onnxc.ir.graph import Declared, Graph, Model
from onnxc.source import Source
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.syntax.strings import spell_name

_EDITS = ("changed", "rewired", "added", "removed")
_MOST_RENAMINGS = 5


class Edit(NamedTuple):
    """Of a node or an initializer. `kind` is one of `_EDITS`, and `detail` tells of elements."""

    kind: str
    old: Vertex | None
    new: Vertex | None
    detail: str = ""


def load(origin: Source | Binary, settings: Settings) -> Loaded:
    """A text that does not pass the checker is compared as it is written."""
    if isinstance(origin, Binary):
        return compiling.load(origin, settings, needs_data=False)
    loaded = None
    with suppress(Refusal):
        loaded = compiling.load(origin, settings, needs_data=False)
    loaded = loaded or compiling.load(origin, settings._replace(checks=False), needs_data=False)
    with limits.room_to_work:  # a text counts only for the bytes that it gives
        held = Held(loaded.model)
        loaded.model = Decoder(held.find).model(held.data)
    return loaded


def differences(
    first: Loaded, second: Loaded, ignores_names: bool = False, ignores_order: bool = False
) -> list[str]:
    """Empty if the two are the same. Both models are used up."""
    with limits.room_to_work:
        return _Comparison(first, second).report(ignores_names, ignores_order)


def edits(first: Loaded, second: Loaded) -> tuple[list[str], list[Edit]]:
    """The summary of `differences`, and each edit. The models lose only their exporter's notes."""
    with limits.room_to_work:
        comparison = _Comparison(first, second)
        return comparison.summary(), comparison.edits


class _Comparison:
    def __init__(self, first: Loaded, second: Loaded) -> None:
        self._old, self._new, self._names = first.model, second.model, (first.name, second.name)
        self._notes = bulky_notes.take_from_nodes(self._old) | bulky_notes.take_from_nodes(
            self._new
        )
        self._changed_notes = sum(
            ours != theirs for ours, theirs in _exporters_notes(self._old, self._new)
        )
        self._matchings = [
            best_matching(Flow(ours), Flow(theirs), names_interface=ours is first.model.graph)
            for ours, theirs in _body_pairs(self._old, self._new)
        ]
        self._nodes, self._weights = Counter[str](), Counter[str]()
        self._tensor_lines: list[str] = []
        self.edits: list[Edit] = []
        for matching in self._matchings:
            self._count(matching)

    def summary(self) -> list[str]:
        nodes = _tally(self._nodes) and f"nodes: {_tally(self._nodes, 'the same')}"
        return list(filter(None, (nodes, *self._edits())))

    def report(self, ignores_names: bool, ignores_order: bool) -> list[str]:
        alignment = Alignment()
        for matching in self._matchings:
            alignment.adopt_attribute_order(matching)
        as_named = None if ignores_names else copied_model(self._old)
        self._align(alignment, ignores_names)
        new = outline.model_lines(self._new, self._names[1])
        hunks = self._hunks(self._old, new)
        summary = list(self._edits())
        if hunks and not summary and not _tally(self._nodes):
            summary.append("other fields differ, such as declared types or metadata")
        if as_named and (renamings := list(_renamings(alignment))):
            # Where nothing else differs, names bury nothing.
            hunks = hunks or self._hunks(as_named, new)
            summary += renamings
        if alignment.reordered and not ignores_order:
            summary.append(f"in another order: {listed(alignment.reordered)}")
        if not (summary or _tally(self._nodes)):
            return []
        nodes = _tally(self._nodes, "the same") or "none"
        return [f"nodes: {nodes}", *summary, *hunks, *self._tensor_lines]

    def _align(self, alignment: Alignment, ignores_names: bool) -> None:
        main = self._old.graph
        interface = {each.name for each in (*main.inputs, *main.outputs)}
        for matching in self._matchings:
            alignment.adopt_names(matching, interface if matching is self._matchings[0] else set())
            alignment.adopt_order(matching)
        if ignores_names:
            for node in (*self._old.all_nodes(), *self._new.all_nodes()):
                node.name = None

    def _hunks(self, old: Model, new: Sequence[str]) -> list[str]:
        return list(lines.unified(outline.model_lines(old, self._names[0]), new, self._names))

    def _count(self, matching: Matching) -> None:
        for flow, edit in ((matching.first, "removed"), (matching.second, "added")):
            for vertex in flow.vertices:
                partner = matching.partners.get(vertex)
                alone = Edit(edit, None, vertex) if edit == "added" else Edit(edit, vertex, None)
                if vertex.node and not (partner and partner.node):
                    self._note(self._nodes, alone)
                elif _is_weight(vertex) and not (partner and _is_weight(partner)):
                    self._note(self._weights, alone)
        for ours, theirs in matching.pairs():
            detail = self._compare_tensors(ours, theirs)
            if ours.node and theirs.node:
                self._changed_notes += self._notes.get(ours.node) != self._notes.get(theirs.node)
                if detail or ours.form != theirs.form:
                    kind = "changed"
                else:
                    kind = "rewired" if matching.is_rewired(ours, theirs) else "the same"
                self._note(self._nodes, Edit(kind, ours, theirs, detail))
            elif _is_weight(ours) and _is_weight(theirs):
                kind = "changed" if detail else "the same"
                self._note(self._weights, Edit(kind, ours, theirs, detail))

    def _note(self, counts: Counter[str], edit: Edit) -> None:
        counts[edit.kind] += 1
        if edit.kind in _EDITS:
            self.edits.append(edit)

    def _compare_tensors(self, ours: Vertex, theirs: Vertex) -> str:
        """How they differ, or nothing."""
        before, after = ours.tensor, theirs.tensor
        if before is None or after is None:
            return ""
        if (before.element, before.dims) != (after.element, after.dims):
            # The text shows this, as it does all of a sparse tensor.
            return f"{before.type} -> {after.type}"
        if before.is_sparse or after.is_sparse or not (text := elements.difference(before, after)):
            return ""
        name = spell_name("".join(theirs.names[:1]))
        self._tensor_lines.append(f"tensor {name}: {after.type}: {text}")
        return text

    def _edits(self) -> Iterator[str]:
        old, new = self._old, self._new
        operators = Counter(title_of(node.op) for node in new.all_nodes())
        operators.subtract(title_of(node.op) for node in old.all_nodes())
        rows = {
            "operators": ", ".join(f"{name} {n:+,}" for name, n in sorted(operators.items()) if n),
            "initializers": _tally(self._weights) and _tally(self._weights, "the same"),
            "inputs": _changes(_types(old.graph.inputs), _types(new.graph.inputs)),
            "outputs": _changes(_types(old.graph.outputs), _types(new.graph.outputs)),
            "opsets": _changes(_versions(old), _versions(new)),
            "functions": _changes(_functions(old), _functions(new)),
            "exporter's notes": self._changed_notes and f"{self._changed_notes:,} changed",
        }
        return (f"{title}: {text}" for title, text in rows.items() if text)


def _body_pairs(old: Model, new: Model) -> Iterator[tuple[Graph, Graph]]:
    """A function that only one side has goes with an empty body."""
    yield old.graph, new.graph
    theirs: dict[object, list[Graph]] = {}
    for function in reversed(new.functions):
        theirs.setdefault(function.key, []).append(function.body)
    for function in old.functions:
        yield function.body, (theirs.get(function.key) or [Graph()]).pop()
    yield from ((Graph(), body) for bodies in theirs.values() for body in bodies)


def _exporters_notes(old: Model, new: Model) -> Iterator[tuple[bytes, bytes]]:
    """Takes them off the main graphs and their declarations, and pairs them by name."""
    ours, theirs = (bulky_notes.take_from_declarations(each.graph) for each in (old, new))
    for key in ours.keys() | theirs.keys():
        yield ours.get(key, b""), theirs.get(key, b"")


def _is_weight(vertex: Vertex) -> bool:
    return vertex.tensor is not None and vertex.node is None


def _tally(counts: Counter[str], *more: str) -> str:
    return ", ".join(f"{counts[each]:,} {each}" for each in (*_EDITS, *more) if counts[each])


def _types(values: Sequence[Declared]) -> dict[str, str]:
    return {spell_name(each.name): str(each.type) for each in values}


def _versions(model: Model) -> dict[str, str]:
    return {domain or "ai.onnx": str(version) for domain, version in model.opsets.items()}


def _functions(model: Model) -> dict[str, str]:
    return {".".join(filter(None, each.key)): "" for each in model.functions}


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    changes = [
        f"{name} {old[name]} -> {new[name]}"
        for name in old
        if new.get(name, old[name]) != old[name]
    ]
    changes += [f"{name} added" for name in new if name not in old]
    changes += [f"{name} removed" for name in old if name not in new]
    return listed(changes, most=6)


def _renamings(alignment: Alignment) -> Iterator[str]:
    for noun, pairs in (("value", alignment.renamed_values), ("node", alignment.renamed_nodes)):
        if pairs:
            spelled = (f"{spell_name(old)} -> {spell_name(new)}" for old, new in pairs)
            yield f"{counted(len(pairs), noun)} renamed: {listed(spelled, most=_MOST_RENAMINGS)}"
