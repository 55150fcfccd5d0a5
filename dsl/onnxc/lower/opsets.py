"""The versions at which a model or a function imports each domain."""

from __future__ import annotations

import re

from onnxc.diagnostics import Fix, Label, Problem, quoted
from onnxc.operators import versions
from onnxc.operators.registry import canonical_domain
from onnxc.source import Source, Span
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_string


class Opsets:
    """`field` is the header's `opset_import`; without one, every domain has a default."""

    def __init__(self, field: ast.Field | None, source: Source) -> None:
        self.field = field
        self.source = source
        self.stated: dict[str, int] = {}
        self.places: dict[str, ast.Value] = {}
        self._defaults = {"": versions.DEFAULT_OPSET}

    def version_of(self, domain: str) -> int:
        if domain in self.stated:
            return self.stated[domain]
        if domain not in self._defaults:
            self._defaults[domain] = self._ml_version() if domain == "ai.onnx.ml" else 1
        return self._defaults[domain]

    def _ml_version(self) -> int:
        is_needed = re.search(r"ai\.onnx\.ml\.TreeEnsemble\s*[<(]", self.source.text)
        return versions.DEFAULT_ML_OPSET + bool(is_needed)

    def lacks(self, domain: str) -> bool:
        return self.field is not None and domain not in self.stated

    def state(self, domain: str, version: int, place: ast.Value) -> None:
        self.stated[canonical_domain(domain)] = version
        self.places[canonical_domain(domain)] = place

    def labels(self, domain: str) -> list[Label]:
        place = self.places.get(domain)
        return [Label(place, "the opset is chosen here", self.source)] if place else []

    def missing_import(self, domain: str, operator: ast.Operator) -> Problem:
        assert self.field is not None
        entry = f"{spell_string(domain)} : {self.version_of(domain)}"
        imports, fix = self.field.value, None
        if isinstance(imports, ast.ListValue):
            end = imports.items[-1].end if imports.items else imports.start + 1
            fix = Fix(Span(end, end), f", {entry}" if imports.items else entry)
        subject = f"the domain {quoted(domain)}" if domain else "the default domain"
        return Problem(
            "missing_opset",
            operator,
            f"{subject} of {quoted(operator.name)} is not imported",
            help=f"add {entry} to opset_import",
            fix=fix,
            labels=[Label(self.field, "the imports are listed here")],
        )
