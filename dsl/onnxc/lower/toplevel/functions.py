"""Functions and defs. Each is lowered once, when it is first called."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxc.checker import functions as checks
from onnxc.checker.context import Definition, Session
from onnxc.checker.graphs import open_function
from onnxc.codec.encode import version_fields
from onnxc.diagnostics import Problem
from onnxc.ir import graph as ir
from onnxc.ir.origins import GraphText
from onnxc.lower.state import headers
from onnxc.lower.state.context import Abandoned, NeedsCall, Unit
from onnxc.lower.state.scope import Scope
from onnxc.lower.stmts import graphs
from onnxc.lower.values import attribute_values, attributes, declarations, fields, signatures
from onnxc.syntax import ast
from onnxc.wire.encode import FUNCTION

if TYPE_CHECKING:
    from onnxc.lower.toplevel.modules import Module


class Function(Definition):
    is_rule = False
    # In a rule's replacement: the attributes that wait for a match, each with its kind.
    deferred: dict[str, tuple[ast.Attribute, str]] | None = None

    def __init__(self, module: Module, syntax: ast.Graph, header: ast.Header | None) -> None:
        self.module, self.syntax, self.header = module, syntax, header
        domain = module.domain if syntax.is_def else headers.string(header, "domain")
        key = ir.canonical_domain(domain), syntax.name.value, headers.string(header, "overload")
        opsets = headers.opsets(header, module.file)
        function = ir.Function(
            key, ir.Graph(None, GraphText.of(module.source, syntax)), opsets.header
        )
        function.is_def = syntax.is_def
        super().__init__(function, module.catalog, opsets if opsets.is_listed else None)

    def build(self, session: Session) -> Unit:
        unit, syntax = Unit(self.module.compilation, self.module, self), self.syntax
        scope = Scope(unit, self.function.body)
        header = fields.encode(scope, "Function", self.header.items if self.header else ())
        given = ast.items_of(syntax.attributes)
        # A kind that is not stated is learnt from the body, or failing that from the default.
        self.attribute_kinds = {
            each.name.value: signatures.declared_kind(scope, each)
            or self.attribute_kinds.get(each.name.value, "")
            for each in given
        }
        _heading(scope, syntax)
        if unit.infers:
            open_function(scope, None)
        graphs.lower_body(scope, syntax)
        self.function.attributes = [self._attribute(scope, each) for each in given]
        checks.check_attributes(unit, self)
        self._finish_header(unit, header)
        self.function.body.extra = fields.annotation(scope, "Function", syntax.annotation)
        self.signature = signatures.of_function(scope, self, syntax)
        takes_graph = any(kind.startswith("graph") for kind in self.attribute_kinds.values())
        if syntax.is_def and (unit.emitted.is_expanded or takes_graph):
            self.is_expanded, unit.findings.is_damaged = True, bool(self.module.file.problems)
            unit.findings.problems = [
                each for each in unit.findings.problems if each.code != "unused"
            ]
        return unit

    def _attribute(self, scope: Scope, attribute: ast.Attribute) -> ir.Attribute:
        name = attribute.name.value
        if attribute.value is None and attribute.annotation is None:
            return ir.Attribute(name, "")
        try:
            wanted = self.attribute_kinds[name] if scope.unit.infers else ""
            default = attribute_values.lower(scope, attribute, wanted)
        except Problem as problem:
            scope.unit.fail(problem)
            return ir.Attribute(name, "")
        except (Abandoned, NeedsCall):
            return ir.Attribute(name, "")
        scope.fill_pending(default.graphs)
        return attributes.annotated(scope, default, attribute)

    def _finish_header(self, unit: Unit, encoded: bytes) -> None:
        """Adds a def's domain, and the imports that no header states."""
        function, added = self.function, {}
        if unit.compilation.options.checks or function.is_def:
            stated = self.opsets.stated if self.opsets else {}
            used = (
                unit.needs.domains
                if self.opsets
                else {"": unit.opsets.version_of(""), **unit.needs.domains}
            )
            added = {
                domain: version
                for domain, version in used.items()
                if domain not in stated
                and (domain or domain in unit.needs.domains or not unit.opsets.lacks(""))
            }
        encoded += version_fields(FUNCTION, None, added)
        encoded += FUNCTION.text("domain", function.key[0]) if function.is_def else b""
        function.opsets |= added
        function.header = function.header._replace(encoded=encoded, opsets=dict(function.opsets))


def _heading(scope: Scope, syntax: ast.Graph) -> None:
    body = scope.graph
    for group in (syntax.inputs, syntax.outputs, syntax.locals):
        for each in ast.items_of(group):
            if isinstance(each, ast.Broken):
                declarations.skip(scope, each)
        for each in ast.declarations_of(group):
            if each.data:
                help = "use a literal or a Constant node in its body"
                scope.unit.fail(
                    Problem("syntax", each.data, "a function has no initializers", help=help)
                )
                scope.unit.findings.undefined_names.add(each.name.value)
            if each.type or group is syntax.locals:
                body.value_infos.append(declared := declarations.lower(scope, each))
                declared.form = "checked" if syntax.is_def else "written"
    body.inputs, body.outputs = (
        [ir.Declared(each.name.value, origin=each) for each in ast.declarations_of(group)]
        for group in (syntax.inputs, syntax.outputs)
    )
