"""One walk over a graph: each node is merged with its twin, folded, or simplified."""

from __future__ import annotations

from collections.abc import Sequence

from onnxc.analysis.constants import constant_of
from onnxc.ir.graph import Graph, Model, Node, Op
from onnxc.ir.origins import place_only
from onnxc.passes import cleanup
from onnxc.passes.optimise.common_subexpressions import Subexpressions
from onnxc.passes.optimise.constant_folding import Folder
from onnxc.passes.optimise.editor import Body, Editor, Table

# Older operators broadcast by other rules, and have attributes that the tables do not know.
_OLDEST_SIMPLIFIED = 7


class Sweep:
    def __init__(self, model: Model, table: Table, folder: Folder) -> None:
        self._table, self._folder = table, folder
        self._subexpressions = Subexpressions(model)
        self._functions = {each.key for each in model.functions}
        self._operators: dict[Op, str] = {}
        self.has_changed = False

    def run(self, graph: Graph, body: Body, outer: Editor | None = None) -> None:
        editor = Editor(graph, body, outer)
        for node in graph.nodes:
            node.inputs = list(map(editor.aliases.get, node.inputs, node.inputs))
            for subgraph in node.op.graphs:
                self.run(subgraph, body, editor)
            self._visit(editor, node)
        graph.nodes = editor.nodes
        graph.initializers += editor.initializers.values()
        copies = [node for node in graph.nodes if self._operator(node.op) == "Identity"]
        self.has_changed |= cleanup.name_outputs_directly(graph, copies, editor.pinned)

    def _operator(self, op: Op) -> str:
        """The name of a standard operator whose attributes are all known, or else nothing."""
        if op not in self._operators:
            is_open = any(each.reference is not None for each in op.attributes)
            self._operators[op] = "" if is_open or op.key in self._functions else op.standard_name
        return self._operators[op]

    def _visit(self, editor: Editor, node: Node) -> None:
        operator, updated = self._operator(node.op), editor.body.updated
        if updated and not updated.isdisjoint((*node.inputs, *node.outputs)):
            editor.nodes.append(node)
            return
        if operator == "Constant" and self._take_constant(editor, node):
            return
        key = self._subexpressions.key(editor, node)
        if (earlier := editor.computed.get(key)) and self._forward(editor, node, earlier):
            return
        if operator and self._folder.fold(editor, node):
            self._remove(editor, node)
            return
        is_simplified = editor.opset >= _OLDEST_SIMPLIFIED or operator == "Identity"
        if is_simplified and node.outputs[0]:
            for simplify in self._table.get(operator, ()):
                result = simplify(editor, node)
                if isinstance(result, Node):
                    editor.uses.update(result.inputs)
                    self._remove(editor, node)
                    self._visit(editor, result)
                    return
                if result and self._forward(editor, node, [result]):
                    return
        editor.nodes.append(node)
        if operator and node.outputs:
            editor.producers[node.outputs[0]] = node
        if key is not None:
            editor.computed.setdefault(key, node.outputs)

    def _take_constant(self, editor: Editor, node: Node) -> bool:
        value, name = constant_of(node), node.first_output
        if value is None or value.is_sparse:
            return False
        if not editor.body.is_function and name not in editor.pinned:
            editor.define_constant(name, value, node)
        elif editor.note_constant(name, value):
            editor.nodes.append(node)
        return True

    def _forward(self, editor: Editor, node: Node, values: Sequence[str]) -> bool:
        """Has the node's users read these values. False if that would gain nothing."""
        pairs = [pair for pair in zip(node.outputs, values, strict=False) if pair[0]]
        kept = [(name, same) for name, same in pairs if name in editor.pinned]
        if kept and (node.op.standard_name == "Identity" or len(kept) > 1):
            return False
        if any(editor.type(name).kind not in ("tensor", "unknown") for name, _ in kept):
            return False  # older opsets have no Identity for it
        for name, same in pairs:
            if name in editor.pinned:
                editor.nodes.append(Node(Op("Identity"), [same], [name], place_only(node.origin)))
                editor.uses[same] += 1
            else:
                editor.alias(name, same)
        self._remove(editor, node)
        return True

    def _remove(self, editor: Editor, node: Node) -> None:
        for name in node.inputs:
            editor.release(name)
        self.has_changed = True
