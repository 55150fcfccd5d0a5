"""All that the page shows of one model, as JSON. `page/contents.d.ts` describes each field."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from onnxc.analysis.costs import Cost
from onnxc.diagnostics import Problem, refusal
from onnxc.driver.loaded import Loaded
from onnxc.driver.reference import operator_manual
from onnxc.export.attribute_text import attribute_text, elements_text
from onnxc.export.summary import summary_of, title_of
from onnxc.ir.graph import Model, Node, Op
from onnxc.ir.tensors import Tensor
from onnxc.operators import registry
from onnxc.source import Nest
from onnxc.support import limits
from onnxc.viewing import levels, svg
from onnxc.viewing.captions import Captions
from onnxc.viewing.changes import Change
from onnxc.viewing.dataflow import Value
from onnxc.viewing.groups import Group, Item, cost_of
from onnxc.viewing.listing import Listing, listing_of, pieces_of
from onnxc.viewing.study import Study
from onnxc.viewing.weights import statistics_of

Json = dict[str, Any]
T = TypeVar("T", bound=Hashable)

# To colour by MACs, each open size is taken to be this, but for a batch, which is 1.
_ASSUMED_SIZE = 128
_MOST_PROBLEMS = 1000
# A page is passed on, so it names files without their folders.
_ABOUT_FILES = ("external_data", "path_outside", "weight_file", "import", "io")
_FOLDERS = r"(?<![\w.])(?:[A-Z]:)?[\\/](?:[^\\/`\s]+[\\/])+"


class _Table(Generic[T]):
    """Numbers things as they come, so that the page holds each once."""

    def __init__(self, first: Iterable[T] = ()) -> None:
        self.items = list(first)
        self.numbers = {each: at for at, each in enumerate(self.items)}

    def add(self, item: T) -> int:
        if item not in self.numbers:
            self.numbers[item] = len(self.items)
            self.items.append(item)
        return self.numbers[item]


def contents_of(loaded: Loaded, changes: Sequence[Change]) -> Json:
    """The model's types must be up to date. It is used up."""
    summary, problems = summary_of(loaded.model), loaded.warnings
    if summary["nodes"] > limits.PAGE_NODES:
        message = f"a page shows at most {limits.PAGE_NODES:,} nodes"
        raise refusal("limit", loaded.name, message, "cut the model with --from and --to")
    # Reading the weights leaves Python free for the rest.
    with ThreadPoolExecutor(1) as pool:
        statistics = pool.submit(_statistics, _weights(loaded.model))
        listing = listing_of(loaded, not any(each.is_error for each in problems))
        noted = {each.subject for each in problems} | {each.node for each in changes}
        study = Study(loaded, {each for each in noted if isinstance(each, Node)})
        contents = _Contents(study, listing)
        described = contents.described()
        described["values"] = contents.values(statistics.result())
    errors_first = sorted(problems, key=lambda each: not each.is_error)[:_MOST_PROBLEMS]
    return described | {
        "file": os.path.basename(loaded.name),
        "summary": {
            key: summary[key] for key in ("name", "producer", "opsets", "ir_version", "bytes")
        },
        "problems": [contents.problem(each, loaded) for each in errors_first],
        "changes": list(map(contents.change, changes)),
    }


def _weights(model: Model) -> list[Tensor]:
    stored = [each for graph in model.all_graphs() for each in graph.initializers]
    held = [each.value for node in model.all_nodes() for each in node.op.attributes]
    tensors = [*stored, *(each for each in held if isinstance(each, Tensor))]
    return [each for each in tensors if not elements_text(each.type, each)]


def _statistics(weights: list[Tensor]) -> dict[int, Json | None]:
    return {id(each): statistics_of(each) for each in weights}


def _present(fields: Json) -> Json:
    return {key: each for key, each in fields.items() if each or type(each) is int}


class _Contents:
    def __init__(self, study: Study, listing: Listing) -> None:
        self._study, self._flow, self._listing = study, study.flow, listing
        self._captions, self._sizes = Captions(study), _assumed_sizes(study.model)
        self._values = _Table(study.flow.values)
        self._items, self._parents = _Table[Item]([study.root]), dict[Item, Group]()
        self._operators, self._nests, self._texts = (
            _Table[tuple[object, ...]](),
            _Table[Nest](),
            _Table[str](),
        )
        self._operator_numbers: dict[Op, int] = {}
        self._drawings = _Table[svg.Drawing]()
        # The item of each node of the model, and those of each node that was written.
        self._item_of: dict[Node, int] = {}
        self._copies: dict[Node, list[int]] = {}
        for group in study.root.walk():
            for item in (*group.items, *group.constants):
                self._parents[item] = group
                self._add(item)

    def _add(self, item: Item) -> None:
        number = self._items.add(item)
        if node := _node_of(item):
            self._item_of[node] = number
            self._copies.setdefault(self._written(node), []).append(number)

    def _written(self, node: Node) -> Node:
        expansion = self._study.expansions.get(node)
        return (expansion and expansion.written) or node

    def described(self) -> Json:
        all_levels = list(levels.all_levels(self._study.root, self._flow))
        gives = {item: values for level in all_levels for item, values in level.gives.items()}
        places = self._places()
        items = [self._item(each, gives.get(each, []), places) for each in self._items.items]
        for level in (each for each in all_levels if each.group.has_level):
            items[self._items.numbers[level.group]]["level"] = self._level(level)
        nests = [  # the table grows as outer ones are met
            [*each.span, self._nests.add(each.outer) if each.outer else -1]
            for each in self._nests.items
        ]
        return {
            "items": items,
            "drawings": self._drawings.items,
            "texts": self._texts.items,
            "assumedSizes": self._sizes,
            "uncounted": sum(self._study.costs.uncounted.values()),
            "source": {"pieces": pieces_of(self._listing.source), "nests": nests},
            "operators": self._operators.items,
            "manuals": self._manuals(),
        }

    def _numbers(self, values: Iterable[Value | None]) -> list[int]:
        return [self._values.numbers[each] if each else -1 for each in values]

    def _places(self) -> dict[Node, Nest]:
        """A node that the text does not spell is found where its result is read."""
        written, places = self._listing.places, dict[Node, Nest]()
        for node in sorted(
            self._item_of, key=lambda each: len(list(self._flow.calls_around(each)))
        ):
            outer = next((places[c] for c in self._flow.calls_around(node) if c in places), None)
            nest = written.get(self._written(node))
            if nest or outer:
                places[node] = Nest(nest.span, outer) if nest and outer else nest or outer  # type: ignore[assignment]
        for node in reversed(self._study.model.graph.all_nodes()):
            readers = (each for value in self._flow.given_by(node) for each in value.readers)
            if node not in places and (reader := next(filter(places.__contains__, readers), None)):
                places[node] = places[reader]
        return places

    def _item(self, item: Item, gives: list[Value], places: dict[Node, Nest]) -> Json:
        parent = self._parents.get(item)
        fields = self._cost(cost_of(item, self._study.costs))
        fields["parent"] = self._items.numbers[parent] if parent else -1
        if node := _node_of(item):
            fields |= {
                "operator": self._operator(node.op),
                "label": node.name,
                "module": self._texts.add(path) if (path := self._study.module_of(node)) else None,
                "inputs": self._numbers(self._flow.inputs[node]),
                "outputs": self._numbers(self._flow.outputs[node]),
                "nest": self._nests.add(places[node]) if node in places else None,
                "isUnspelt": node in places and self._written(node) not in self._listing.places,
            }
        if isinstance(item, Group):
            names = {"title": self._captions.title(item), "name": item.name, "path": item.path}
            fields |= names | {"kind": item.kind}
            if item.graph:
                fields["inputs"] = self._numbers(self._flow.inputs[item.graph])
                fields["outputs"] = self._numbers(self._flow.outputs[item.graph])
            elif not node:
                fields["outputs"] = self._numbers(each for each in gives if not each.is_inline)
        else:
            fields |= {"nodes": None, "isConstant": item in self._flow.constants}
        return _present(fields)

    def _operator(self, op: Op) -> int:
        if op not in self._operator_numbers:
            attributes = ((a.name, attribute_text(a)) for a in op.attributes if not a.graphs)
            self._operator_numbers[op] = self._operators.add((title_of(op), *attributes))
        return self._operator_numbers[op]

    def _cost(self, cost: Cost) -> Json:
        macs = cost.macs.value()
        return {
            "nodes": cost.nodes,
            "parameters": _number(cost.parameters),
            "macs": _number(cost.macs.at(self._sizes)),
            "formula": self._texts.add(macs) if isinstance(macs, str) else None,
        }

    def _level(self, level: levels.Level) -> Json:
        return {
            "drawing": self._drawings.add(svg.drawn(level, self._captions)),
            "boxes": [
                self._numbers(each.values)
                if isinstance(each, levels.Port)
                else self._items.numbers[each]
                for each in level.boxes
            ],
            "arrows": [[a, b, *self._numbers(values)] for a, b, values in level.arrows],
        }

    def _manuals(self) -> Json:
        manuals: Json = {}
        for domain, name, _ in sorted({each.key for each in self._operator_numbers}):
            opset = self._study.model.opsets.get(domain, 1)
            if signature := registry.find(domain, name, opset):
                slots = {
                    "inputs": [each.name for each in signature.inputs],
                    "outputs": [each.name for each in signature.outputs],
                }
                manuals[signature.title] = operator_manual(signature, opset)._asdict() | slots
        return manuals

    def values(self, statistics: dict[int, Json | None]) -> list[Json]:
        return [self._value(each, statistics) for each in self._values.items]

    def _value(self, value: Value, statistics: dict[int, Json | None]) -> Json:
        calls = list(self._flow.calls_around(value.maker)) if value.maker else []
        is_main = value.graph is self._study.model.graph and value.role != "undefined"
        return _present(
            {
                "name": value.name,
                "role": None if value.role == "value" else value.role,
                "type": self._texts.add(str(value.type)),
                "elements": elements_text(value.type, value.tensor),
                "statistics": statistics.get(id(value.tensor)),
                "isInner": not is_main or bool(calls and value.name not in calls[-1].outputs),
            }
        )

    def problem(self, problem: Problem, loaded: Loaded) -> Json:
        is_here = self._listing.is_own and problem.source is loaded.source and problem.place.end > 0
        node = problem.subject if isinstance(problem.subject, Node) else None
        folders = _FOLDERS if problem.code in _ABOUT_FILES else "(?!)"
        return _present(
            {
                "severity": problem.severity,
                "code": problem.code,
                "message": re.sub(folders, "", problem.message),
                "help": problem.help and re.sub(folders, "", problem.help),
                "span": list(problem.place) if is_here else None,
                "items": self._copies.get(node) if node else None,
            }
        )

    def change(self, change: Change) -> Json:
        fields = {"number": change.number, "kind": change.kind, "details": change.details}
        if change.node:
            return fields | {"items": self._copies.get(change.node, [])}
        return fields | {"weight": change.name}


def _node_of(item: Item) -> Node | None:
    return item.node if isinstance(item, Group) else item


def _number(count: int) -> int | None:
    """JSON's readers take 63 bits at most."""
    return min(count, 2**63 - 1) if count > 0 else None


def _assumed_sizes(model: Model) -> dict[str, int]:
    shapes = [each.type.shape for each in model.graph.inputs if each.type.kind == "tensor"]
    batches = {shape[0] for shape in shapes if shape and len(shape) > 1}
    return {
        name: 1 if name in batches else _ASSUMED_SIZE
        for name in sorted(model.graph.input_symbols())
    }
