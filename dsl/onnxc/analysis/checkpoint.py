"""Where a PyTorch export's initializers came from, as its exporter has noted."""

from __future__ import annotations

import re

from onnxc.ir.graph import Model
from onnxc.ir.notes import metadata_of
from onnxc.wire.decode import decode

_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
_SAVED = re.compile(r"(?m): (?:PARAMETER|BUFFER) target='([^']*)'(?! persistent=False)")
_PARAMETERS = re.compile(r": PARAMETER target='([^']*)'")
_BUFFERS = re.compile(r": (?:BUFFER|CONSTANT_TENSOR) target='([^']*)'")


class Provenance:
    """`keys` are the checkpoint's, or None if the exporter has not listed them."""

    def __init__(self, model: Model) -> None:
        graph = model.graph
        signature = metadata_of("Graph", graph.extra).get(_SIGNATURE)
        self.keys = None if signature is None else set(_SAVED.findall(signature))
        self.parameters = set(_PARAMETERS.findall(signature or ""))
        self.buffers = set(_BUFFERS.findall(signature or ""))
        producer = decode("Model", model.header.encoded).get("producer_name")
        self.is_pytorch = signature is not None or producer == "pytorch"
        # What each folded constant was computed from.
        self.sources: dict[str, list[str]] = {}
        for each in graph.value_infos:
            if each.encoded and b"folded_from" in each.encoded:
                noted = metadata_of("ValueInfo", each.encoded).get(_FOLDED_FROM, "")
                self.sources[each.name] = re.findall("'([^']*)'", noted)

    def only_source(self, name: str) -> str | None:
        """The one parameter that a constant was folded from. A quantiser adds to the name."""
        found = self.sources.get(name) or self.sources.get(name.rpartition("_")[0], [])
        return found[0] if len(found) == 1 and found[0] in (self.keys or ()) else None

    def follows_parameters(self, name: str) -> bool:
        """Whether a constant's values would change with the checkpoint's."""
        pending, seen = [name], {name}
        while pending:
            if (each := pending.pop()) in (self.keys or ()):
                return True
            pending += (source for source in self.sources.get(each, ()) if source not in seen)
            seen.update(pending)
        return False
