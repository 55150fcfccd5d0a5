"""The versions at which a model or a function imports each domain."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from onnxc.diagnostics import NOWHERE, Fix, Label, Problem, quoted
from onnxc.ir.graph import Header, canonical_domain
from onnxc.operators import versions
from onnxc.source import Source, Span
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_string


class Opsets:
    """Unless the header lists the imports, every domain has a default."""

    def __init__(
        self,
        header: Header,
        source: Source,
        is_listed: bool = True,
        needs_newest_ml: Callable[[], bool] = lambda: False,
    ) -> None:
        self.header, self.source, self.is_listed = header, source, is_listed
        self.stated = header.opsets
        self._needs_newest_ml = needs_newest_ml
        self.defaults = {"": versions.DEFAULT_OPSET}

    def version_of(self, domain: str) -> int:
        if domain in self.stated:
            return self.stated[domain]
        if domain not in self.defaults:
            is_ml = domain == "ai.onnx.ml"
            version = versions.DEFAULT_ML_OPSET + self._needs_newest_ml() if is_ml else 1
            self.defaults[domain] = version
        return self.defaults[domain]

    def lacks(self, domain: str) -> bool:
        return self.is_listed and domain not in self.stated

    def fields(self, name: str) -> list[ast.Field]:
        syntax = self.header.syntax()
        return [each for each in (syntax.items if syntax else ()) if each.name.value == name]

    @cached_property
    def places(self) -> dict[str, ast.Value]:
        lists = (each.value for each in self.fields("opset_import"))
        items = (item for each in lists if isinstance(each, ast.ListValue) for item in each.items)
        return {
            canonical_domain(each.key.value): each.value
            for each in items
            if isinstance(each, ast.Pair)
        }

    def labels(self, domain: str) -> list[Label]:
        place = self.places.get(domain)
        return [Label(place, "the opset is chosen here", self.source)] if place else []

    def missing_import(self, domain: str, operator: ast.Operator) -> Problem:
        field = next(iter(self.fields("opset_import")), None)
        entry, fix = f"{spell_string(domain)} : {self.version_of(domain)}", None
        if field and isinstance(imports := field.value, ast.ListValue):
            end = imports.items[-1].end if imports.items else imports.start + 1
            fix = Fix(Span(end, end), f", {entry}" if imports.items else entry, is_safe=True)
        subject = f"the domain {quoted(domain)}" if domain else "the default domain"
        return Problem(
            "missing_opset",
            operator,
            f"{subject} of {quoted(operator.name)} is not imported",
            help=f"add {entry} to opset_import",
            fix=fix,
            labels=[Label(field or NOWHERE, "the imports are listed here")],
        )
