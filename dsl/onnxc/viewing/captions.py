"""What a box and an arrow say."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from onnxc.diagnostics import counted
from onnxc.export.attribute_text import attribute_text, elements_text
from onnxc.export.summary import title_of
from onnxc.ir.graph import Attribute, Node
from onnxc.operators.defaults import Defaults, is_implied
from onnxc.operators.traits import ELEMENTWISE
from onnxc.viewing.dataflow import Value
from onnxc.viewing.groups import Group, cost_of, nodes_in
from onnxc.viewing.levels import Box, Port, grouped
from onnxc.viewing.study import Study

_MOST_DETAILS, _MOST_ENTRIES = 4, 5
_SMALLEST_FAMILY, _SHORT_LINE = 3, 20
# Fewer elements are axes and epsilons.
_FEWEST_PARAMETERS = 32
# Each has a colour. The first that fits counts, and an earlier one tells more of a part.
_CATEGORIES = {
    "product": re.compile("MatMul|Gemm|Conv|Einsum|Attention|RNN|GRU|LSTM|Tree|Linear[CR]|SVM"),
    "norm": re.compile("Norm|LRN|Softmax|Pool|Reduce|Arg|TopK|CumSum"),
    "activation": re.compile("Relu|[CcSsGg]elu|^Elu|Sigmoid|Tanh|Swish|Soft|Mish|Erf|^Clip"),
    "cast": re.compile("uantize|^Cast"),
    "layout": re.compile(
        "Reshape|Transpose|queeze|Flatten|Concat|Split|Slice|Gather|Scatter|Expand|Tile|^Pad"
        "|Shape|^Size|Range|Identity|Constant|Resize|SpaceTo|ToSpace|Sequence"
    ),
}
_TELLING = ("product", "norm", "activation", "other", "arithmetic", "cast", "layout")


class Caption(NamedTuple):
    """`look` is a group's kind, a port's side, or a node's category.

    Each line is a "title", a "name" or a "detail", with its text.
    """

    look: str
    lines: list[tuple[str, str]]

    @classmethod
    def of(cls, look: str, title: str, name: str, details: Sequence[str]) -> Caption:
        names = [("name", name)] if name and name != title else []
        return cls(look, [("title", title), *names, *(("detail", each) for each in details)])


def category_of(operator: str) -> str:
    found = (name for name, pattern in _CATEGORIES.items() if pattern.search(operator))
    return next(found, "arithmetic" if operator in ELEMENTWISE else "other")


class Captions:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._defaults = Defaults(study.model.opsets)
        self._categories: dict[str, str] = {}

    def of(self, box: Box) -> Caption:
        if isinstance(box, Port):
            return _port(box)
        return self._group(box) if isinstance(box, Group) else self._node(box)

    def _category(self, node: Node) -> str:
        if node.op.name not in self._categories:
            self._categories[node.op.name] = category_of(node.op.name)
        return self._categories[node.op.name]

    def _node(self, node: Node) -> Caption:
        operands = (each for each in self._study.flow.read_by(node) if each.is_inline)
        details = _packed(_inline_text(each) for each in operands)
        details += [
            f"{each.name} = {attribute_text(each)}"
            for each in node.op.attributes
            if not self._is_default(each, node)
        ]
        if len(details) > _MOST_DETAILS:
            details[_MOST_DETAILS - 1 :] = [f"and {len(details) - _MOST_DETAILS + 1} more"]
        name = self._study.module_names.get(node, "")
        return Caption.of(self._category(node), node.op.name, name, details)

    def _is_default(self, attribute: Attribute, node: Node) -> bool:
        """Exporters write these out. The panel has them."""
        default = self._defaults.of(node.op).get(attribute.name)
        if default:
            return bool(default.value == attribute.value)
        weights = [each.type.shape for each in self._study.flow.read_by(node)[1:2]]
        return node.op.name != "Transpose" and is_implied(
            attribute, node.op, (weights and weights[0]) or ()
        )

    def _group(self, group: Group) -> Caption:
        cost = cost_of(group, self._study.costs)
        figures = counted(cost.nodes, "node")
        if cost.parameters >= _FEWEST_PARAMETERS and group.kind != "sizes":
            figures += f" · {rounded(cost.parameters)} params"
        title, name = self.title(group), group.name
        if group.kind == "flow":
            name = " · ".join(each.title for each in group.items if isinstance(each, Group))
        return Caption.of(group.kind, title, name, [figures])

    def title(self, group: Group) -> str:
        if group.kind == "repeat":
            first = group.items[0]
            assert isinstance(first, Group)
            return f"{group.title or self._telling(first)} × {len(group.items)}"
        if group.kind == "part" or (group.kind == "turn" and not group.title):
            return self._telling(group)
        return group.title or group.name

    def _telling(self, group: Group) -> str:
        """The groups in it, or else the operators that say most about it."""
        inner = (each for each in group.items if isinstance(each, Group))
        titles = [each.title for each in inner if each.title and each.kind != "sizes"]
        if not titles:
            nodes = [each for each in nodes_in(group) if each not in self._study.flow.constants]
            counts = Counter(
                (_TELLING.index(self._category(each)), title_of(each.op)) for each in nodes
            )
            titles = [name for _, name in sorted(counts, key=lambda each: (each[0], -counts[each]))]
        titles = list(dict.fromkeys(titles))
        return ", ".join(titles[:3]) + " …" * (len(titles) > 3)


def _inline_text(value: Value) -> str:
    return elements_text(value.type, value.tensor) or (
        str(value.type) if value.type.is_known else value.name
    )


def _packed(words: Iterable[str]) -> list[str]:
    """Short ones share a line."""
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) <= _SHORT_LINE:
            lines[-1] += f", {word}"
        else:
            lines.append(word)
    return lines


def _port(port: Port) -> Caption:
    is_undefined = any(each.role == "undefined" for each in port.values)
    entries = [
        (f"{_family_of(family[0])} × {len(family)}" if family[1:] else family[0].name, family)
        for alike in grouped(port.values, _family_of)
        for family in ([alike] if len(alike) >= _SMALLEST_FAMILY else [[each] for each in alike])
    ]
    lines = [
        line
        for name, family in entries[:_MOST_ENTRIES]
        for line in (("title", name), *(("detail", each) for each in type_lines(family)))
    ]
    if rest := sum(len(family) for _, family in entries[_MOST_ENTRIES:]):
        lines.append(("name", f"and {rest:,} more"))
    return Caption("undefined" if is_undefined else port.side, lines)


def _family_of(value: Value) -> str:
    """With `*` for each number that is a part of a dotted name, as in a cache's."""
    return re.sub(r"(?<=\.)\d+(?![^.])", "*", value.name)


def type_lines(values: Sequence[Value]) -> list[str]:
    types = Counter(str(each.type) for each in values if each.type.is_known)
    lines = list(types)
    return lines if len(lines) <= 2 else [lines[0], f"and {len(lines) - 1} more types"]


def rounded(count: int) -> str:
    for letter, scale in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= scale - scale // 2000:
            return f"{min(count, 10**18) / scale:.3g}{letter}"
    return str(count)
