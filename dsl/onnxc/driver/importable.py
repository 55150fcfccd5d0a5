"""Makes a whole model fit to be inlined into the file that imports it."""

from __future__ import annotations

from collections.abc import Mapping

from onnxc.diagnostics import NOWHERE, Problem, quoted
from onnxc.driver.applying import apply_passes
from onnxc.driver.loaded import Loaded
from onnxc.ir.graph import Attribute, Model, Node, Op
from onnxc.operators import registry
from onnxc.passes.declarations import MEND, drop_defaulted_inputs
from onnxc.passes.inline import INLINE
from onnxc.passes.opset import to_opset
from onnxc.source import Source
from onnxc.support import limits
from onnxc.wire.encode import ATTRIBUTE, joined


def prepared(loaded: Loaded, opsets: Mapping[str, int]) -> Model:
    """Inputs that have defaults become constants, so that a call gives only the others."""
    _refuse_swollen(loaded)
    drop_defaulted_inputs(loaded.model)
    apply_passes(loaded, [MEND, INLINE, to_opset(opsets[""])])
    model, graph = loaded.model, loaded.model.graph
    _refuse_other_versions(model, opsets)
    for tensor in graph.initializers:
        if tensor.is_sparse:
            encoded = ATTRIBUTE.block("sparse_tensor", joined(tensor.storage or ()))
            op = Op("Constant", [Attribute("sparse_value", "sparse_tensor", tensor.type, encoded)])
            graph.nodes.insert(0, Node(op, [], [tensor.name or ""]))
    graph.initializers = [each for each in graph.initializers if not each.is_sparse]
    used = {node.op.key[0] for node in graph.all_nodes()} | {""}
    model.opsets = {domain: version for domain, version in model.opsets.items() if domain in used}
    return model


def _refuse_swollen(loaded: Loaded) -> None:
    """Each file in a chain of imports can double the nodes, and each is checked anew."""
    if isinstance(loaded.origin, Source):
        most = limits.REIMPORTED_NODES + len(loaded.origin.text)
        if len(loaded.model.all_nodes()) > most:
            message = f"this model's own imports add more than {limits.REIMPORTED_NODES:,} nodes"
            raise Problem("limit", NOWHERE, message, help="compile it, and import the .onnx file")


def _refuse_other_versions(model: Model, opsets: Mapping[str, int]) -> None:
    """Only the default domain has adapters."""
    for domain, name, _ in dict.fromkeys(node.op.key for node in model.graph.all_nodes()):
        theirs = model.opsets.get(domain, 0)
        ours = opsets.get(domain, theirs)
        first, second = (registry.find(domain, name, each) for each in (theirs, ours))
        if theirs != ours and not (first and second and first.since == second.since):
            message = f"the model imports {quoted(domain)} at {theirs}, and this file at {ours}"
            raise Problem(
                "import", NOWHERE, message, help="only the default domain can be converted"
            )
