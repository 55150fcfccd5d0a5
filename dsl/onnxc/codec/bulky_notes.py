"""Takes an exporter's bulky notes out of a model, and puts them back.

PyTorch gives each node ten lines of stack trace and scopes, and each value a value_info. Set aside,
they are one ModelProto in the side file, which holds nothing but names and notes. They go back by
name, so the text has no mark of them, and a node can be edited or deleted. A runtime trusts a
value_info, so after an edit each gets the inferred type.
"""

from __future__ import annotations

from collections import Counter
from functools import cache

from onnxc.codec.decode import Decoder
from onnxc.codec.encode import encoded, type_field
from onnxc.ir import sizes
from onnxc.ir.graph import Declared, Graph, Header, Model, Node, Op
from onnxc.ir.notes import BULKY_BYTES, WORTH_A_FILE_BYTES, separated
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.wire.encode import joined, utf8

_ORPHANS = "orphans"


def _keyed(model: Model) -> dict[Node, tuple[str, str, str]]:
    """Each node, with its function, its label and its first output."""
    scopes = ["", *(":".join(each.key) for each in model.functions)]
    return {
        node: (scope, node.name or "", node.first_output)
        for scope, body in zip(scopes, model.bodies(), strict=True)
        for node in body.all_nodes()
    }


def take_from_nodes(model: Model) -> dict[Node, bytes]:
    taken = {}
    for node in (each for each in model.all_nodes() if len(each.extra) > BULKY_BYTES):
        notes, rest = separated("Node", node.extra)
        if len(notes) > BULKY_BYTES:
            taken[node], node.extra = notes, rest
    return taken


def take_from_declarations(graph: Graph) -> dict[tuple[str, str], bytes]:
    """PyTorch's alone, with the graph's own. Each is under its field and its value's name."""
    taken = {}
    if b"pkg." in graph.extra:
        taken["graph", ""], graph.extra = separated("Graph", graph.extra)
    groups = {"input": graph.inputs, "output": graph.outputs, "value_info": graph.value_infos}
    for field, each in ((field, each) for field, group in groups.items() for each in group):
        if each.encoded and b"pkg." in each.encoded and (field, each.name) not in taken:
            taken[field, each.name], each.encoded = separated("ValueInfo", each.encoded)
    return taken


def set_aside(model: Model) -> bytes:
    """Empty if there are too few, and the model is then as it was."""
    keys = _keyed(model)
    before = {node: node.extra for node in keys}
    outputs = Counter((scope, output) for scope, _, output in keys.values())
    taken = take_from_nodes(model)
    is_worthwhile = sum(map(len, taken.values())) > WORTH_A_FILE_BYTES
    store, blank = Graph(), cache(lambda scope: Op("", domain=scope))
    for node, notes in taken.items():
        scope, label, output = keys[node]
        if is_worthwhile and outputs[scope, output] == 1:
            store.nodes.append(Node(blank(scope), [], [output], None, label, notes))
        else:
            node.extra = before[node]
    if not store.nodes:
        return b""
    _take_from_graph(model.graph, store)
    store.name = _fingerprint(model)
    return joined(encoded(Model(store, Header())))


def _take_from_graph(graph: Graph, store: Graph) -> None:
    if len((parts := separated("Graph", graph.extra))[0]) > BULKY_BYTES:
        store.extra, graph.extra = parts
    for own, kept in ((graph.inputs, store.inputs), (graph.outputs, store.outputs)):
        if len({each.name for each in own}) == len(own):
            for each in (each for each in own if each.encoded and b"pkg." in each.encoded):
                notes, each.encoded = separated("ValueInfo", each.encoded or b"")
                kept.append(Declared(each.name, UNKNOWN, notes))
    if all(each.form == "written" for each in graph.value_infos):
        store.value_infos, graph.value_infos = graph.value_infos, []
        # A quantiser leaves some for values that are gone. These are told from those of deleted
        # nodes.
        orphans = {each.name for each in store.value_infos}.difference(graph.defined_names())
        store.nodes.append(Node(Op(_ORPHANS), sorted(orphans), []))


def _fingerprint(model: Model) -> str:
    """Of all that a value's type can depend on, however it is stored."""
    import hashlib

    def plain(value: object) -> object:
        if isinstance(value, Tensor):
            return value.element, tuple(value.dims), value.type.data
        if isinstance(value, (tuple, list)) and not isinstance(value, Type):
            return [*map(plain, value)]
        if isinstance(value, float):
            return f"{value:.4g}"
        return "" if isinstance(value, Graph) else str(value)

    @cache
    def of_op(op: Op) -> str:
        return ascii((op.key, [(each.name, plain(each.value)) for each in op.attributes]))

    facts, spelt = [ascii(sorted(model.opsets.items()))], cache(str)
    for graph in (graph for body in model.bodies() for graph in body.all_graphs()):
        facts += [f"{each.name}:{spelt(each.type)}" for each in graph.inputs]
        facts += sorted(ascii((each.name or "", plain(each))) for each in graph.initializers)
        for node in graph.nodes:
            facts += of_op(node.op), *node.inputs, "=", *node.outputs
    return hashlib.sha256(utf8("\0".join(facts))).hexdigest()


def put_back(model: Model, data: bytes, is_checked: bool) -> None:
    """Raises `DecodeError`."""
    store, graph, keys = Decoder().model(data).graph, model.graph, _keyed(model)
    by_output = {
        (each.op.domain, each.first_output): each for each in store.nodes if not each.op.name
    }
    present = {(scope, output) for scope, _, output in keys.values()}
    # A node whose output was renamed is still known by its label.
    by_label = {
        (key[0], each.name): each
        for key, each in by_output.items()
        if each.name and key not in present
    }
    for node, (scope, label, output) in keys.items():
        if found := by_output.get((scope, output)) or by_label.pop((scope, label), None):
            node.extra = found.extra + node.extra
    graph.extra = store.extra + graph.extra
    for own, kept in ((graph.inputs, store.inputs), (graph.outputs, store.outputs)):
        notes = {each.name: each.encoded or b"" for each in kept}
        for each in (each for each in own if each.name in notes):
            each.encoded = (
                type_field(each.type) if each.encoded is None else each.encoded
            ) + notes[each.name]
    orphans = (name for each in store.nodes if each.op.name == _ORPHANS for name in each.inputs)
    wanted = {*graph.defined_names(), *orphans} - {
        each.name for each in graph.value_infos if each.form != "checked"
    }
    infos = [each for each in store.value_infos if each.name in wanted]
    if store.name != _fingerprint(model):
        known = graph.types if is_checked else {}
        infos = [
            _retyped(each, known[each.name].without_data())
            for each in infos
            if known.get(each.name, UNKNOWN).is_known
        ]
    graph.value_infos += infos


def _retyped(declared: Declared, inferred: Type) -> Declared:
    written = declared.type
    parsed = written._replace(shape=written.shape and tuple(map(sizes.parse, written.shape)))
    if parsed == inferred:
        return declared
    notes = separated("ValueInfo", declared.encoded or b"")[0]
    return Declared(declared.name, inferred, type_field(inferred) + notes)
