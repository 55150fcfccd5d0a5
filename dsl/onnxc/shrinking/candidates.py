"""A model with its inputs, and what makes an edited one fit to be tried."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy
import onnx

from onnxc.codec.encode import encoded
from onnxc.diagnostics import Refusal, counted, refusal
from onnxc.driver.loaded import Loaded
from onnxc.ir.editing import copied_model, use_counts
from onnxc.ir.graph import Declared, Model
from onnxc.ir.types import UNKNOWN, Type, better_dim
from onnxc.passes.cleanup import drop_dead, drop_uncalled
from onnxc.running import parts, runs
from onnxc.running.inputs import open_sizes
from onnxc.running.inputs.feeds import settled_sizes
from onnxc.running.requests import BOTH, ONNXRUNTIME, REFERENCE, RunSettings
from onnxc.support import limits
from onnxc.wire.encode import joined


class Candidate:
    """Its model never changes. `how` runs it, to capture its values."""

    def __init__(self, loaded: Loaded, feeds: dict[str, Any], how: RunSettings) -> None:
        self.loaded, self.model, self.graph = loaded, loaded.model, loaded.model.graph
        self.feeds, self.how = feeds, how._replace(dims={})

    @cached_property
    def data(self) -> bytes:
        with limits.room_to_work:
            return joined(encoded(self.model))

    @cached_property
    def digest(self) -> bytes:
        digest = sha256(self.data)
        for value in self.feeds.values():
            is_plain = isinstance(value, numpy.ndarray) and value.dtype != object
            digest.update(
                f"{value.shape}".encode() + value.tobytes() if is_plain else repr(value).encode()
            )
        return digest.digest()

    @cached_property
    def values(self) -> dict[str, Any]:
        """Those of the main graph, from the first backend that gives them all, or most of them."""
        graph, how = self.graph, self.how._replace(optimization="none", providers=())
        known, best = {**parts.constants_of(graph), **self.feeds}, dict[str, Any]()
        own = [] if how.backend in (ONNXRUNTIME, REFERENCE, BOTH) else [how.backend]
        for backend in (ONNXRUNTIME, REFERENCE, *own):
            settings = how._replace(backend=backend)
            found, ran = parts.run_until_failure(
                self.loaded, graph.nodes, known, graph.types, settings
            )
            best = max(best, found, key=len)
            if ran == len(graph.nodes):
                break
        return self.feeds | best

    @property
    def runs_to_its_end(self) -> bool:
        return all(name in self.values for name in runs.intermediates(self.loaded))

    @cached_property
    def flaws(self) -> set[str]:
        """The codes of the checker's errors, and "onnx" if onnx's own checker has one."""
        found = {each.code for each in self.loaded.check(with_warnings=False) if each.is_error}
        try:
            onnx.checker.check_model(self.data, full_check=True)
        except Exception:  # its C++ raises several kinds
            found.add("onnx")
        return found

    @property
    def size_text(self) -> str:
        nodes = [each for each in self.model.all_nodes() if each.op.standard_name != "Constant"]
        return f"{counted(len(nodes), 'node')}, {counted(len(self.data), 'byte')}"

    def type(self, name: str) -> Type:
        known = self.graph.types.get(name, UNKNOWN).without_data()
        return parts.type_of_value(self.values.get(name), known)

    def draft(self) -> Model:
        return copied_model(self.model)

    def variant(
        self,
        model: Model,
        feeds: Mapping[str, Any] | None = None,
        loose_outputs: Collection[str] = (),
        kept_inputs: Collection[str] | None = None,
    ) -> Candidate | None:
        """Drops what a draft no longer needs, and infers the sizes of its `loose_outputs`."""
        graph = model.graph
        if not graph.outputs:
            return None
        drop_dead(graph)
        if kept_inputs is not None:
            used = use_counts(graph)
            graph.inputs = [
                each for each in graph.inputs if used[each.name] or each.name in kept_inputs
            ]
            drop_dead(graph)
        drop_uncalled(model)
        loaded = Loaded(self.loaded.source, self.loaded.source, model)
        loaded.infer_types()
        graph.outputs = [
            Declared(each.name, _sharpened(each.type, graph.types.get(each.name, UNKNOWN)))
            if each.name in loose_outputs
            else each
            for each in graph.outputs
        ]
        inputs = {each.name for each in graph.inputs}
        given = {name: each for name, each in (feeds or self.feeds).items() if name in inputs}
        with suppress(Refusal):  # no data can be made up for an input whose value was not captured
            return Candidate(loaded, runs.all_inputs(loaded, given, self.how), self.how)
        return None


def first(loaded: Loaded, inputs: Mapping[str, Any], how: RunSettings) -> Candidate:
    with limits.room_to_work:
        if sum(map(len, encoded(loaded.model))) > limits.MODEL_BYTES:
            help = "first cut a part out of it with --from and --to"
            raise refusal("limit", loaded.name, "a model over 2 GB cannot be shrunk", help)
    with runs.input_errors(loaded):
        settled = settled_sizes(loaded.model, inputs, how.dims)
    symbols = open_sizes.open_symbols(loaded.model, inputs, settled)
    dims = {**how.dims, **next(open_sizes.distinct(loaded.model, symbols, settled))}
    return Candidate(loaded, runs.all_inputs(loaded, inputs, how._replace(dims=dims)), how)


def rank_only(type: Type) -> Type:
    if type.kind != "tensor":
        return type.without_shape()
    return type._replace(shape=type.shape and (None,) * len(type.shape), data=None)


def _sharpened(declared: Type, inferred: Type) -> Type:
    if declared.kind != "tensor" or declared.shape is None:
        return inferred.without_data() if inferred.is_known else declared
    if inferred.shape is None or len(inferred.shape) != len(declared.shape):
        return declared
    return declared._replace(shape=tuple(map(better_dim, inferred.shape, declared.shape)))
