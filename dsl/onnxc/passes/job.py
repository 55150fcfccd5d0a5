"""The one type of pass, and what it works on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial

from onnxc.checker.context import Catalog, Session, Unit
from onnxc.checker.model import check_model, infer_types
from onnxc.checker.nodes import check_node
from onnxc.checker.opsets import Opsets
from onnxc.checker.scope import Scope
from onnxc.diagnostics import Problem
from onnxc.ir.fresh_names import ModelNames
from onnxc.ir.graph import Model, Node
from onnxc.ir.types import Type
from onnxc.passes.inheriting import Inheritance
from onnxc.source import Source
from onnxc.support.records import NamedTuple


class Untransformable(Exception):
    def __init__(self, reason: str, node: Node | None = None) -> None:
        self.reason, self.node = reason, node


class Pass(NamedTuple):
    """`run` says whether it changed anything. `refusal` has `{}` for what it cannot be done to."""

    refusal: str
    run: Callable[[Job], bool]
    keeps_modules: bool = True


class Job:
    """A model under change. Between passes, each graph's `types` hold of every run."""

    def __init__(self, model: Model, source: Source, waived_codes: Collection[str] = ()) -> None:
        self.model, self._source = model, source
        self.names = ModelNames(model)
        self.notices: list[str] = []  # each becomes a warning
        self.remarks: list[str] = []  # what a pass has to say of work that went well
        self._waived = set(waived_codes)
        # What is wrong before any pass has run is not a pass's doing.
        self._waived.update(each.code for each in self._errors())
        if len(self._waived) > len(waived_codes):
            self.retype()

    def apply(self, step: Pass) -> bool:
        inheritance = Inheritance(self.model)
        has_changed = step.run(self)
        if step.keeps_modules:
            inheritance.hand_down(self.model)
        if has_changed:
            self.refuse_errors("there")
        return has_changed

    def refuse_errors(self, where: str) -> None:
        if errors := self._errors():
            node = errors[0].subject
            raise Untransformable(
                f"{where}, {errors[0].message}", node if isinstance(node, Node) else None
            )

    def stepwise(
        self, given: Mapping[str, Type]
    ) -> tuple[Mapping[str, Type], Callable[[Node], object]]:
        """The types of the main graph so far, and a function that adds those of the next node."""
        header = self.model.header._replace(opsets=self.model.opsets)
        session = Session(self._source, Opsets(header, self._source), lambda _: True, False)
        session.gives_warnings = False
        scope = Scope(Unit(session, Catalog(self._source)), self.model.graph)
        scope.types |= given
        return scope.types, partial(check_node, scope)

    def retype(self, model: Model | None = None) -> None:
        """For a pass that works in rounds, or on a part of the model that it has set apart."""
        infer_types(model or self.model, self._source, trusts_declarations=False)

    def _errors(self) -> list[Problem]:
        problems = check_model(
            self.model,
            self._source,
            waives=lambda each: each.code in self._waived,
            trusts_declarations=False,
            gives_warnings=False,
        )
        return [each for each in problems if each.is_error]
