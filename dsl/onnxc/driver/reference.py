"""Short manuals of operators, library functions and diagnostic codes."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from onnxc import diagnostics
from onnxc.diagnostics import quoted, refusal
from onnxc.diagnostics.spelling import nearest
from onnxc.driver.imports import standard_file, standard_modules
from onnxc.lift import nodes
from onnxc.lift.context import Lifting
from onnxc.operators import native, registry, versions
from onnxc.operators.constraints import allowed_types
from onnxc.operators.signature import Parameter, Signature
from onnxc.syntax import ast
from onnxc.syntax.printer import print_file, print_value

_MARKS = {"single": "", "optional": "?", "variadic": "..."}


class Manual(NamedTuple):
    """`doc` is ONNX's own Markdown. Each section has rows of a name and what is said of it."""

    heading: str
    origin: str
    doc: str
    sections: dict[str, list[tuple[str, str]]]

    def as_text(self) -> str:
        sections = (_section(*each) for each in self.sections.items())
        return "\n\n".join(filter(None, (self.heading, self.origin, self.doc, *sections)))


@cache
def code_manuals() -> dict[str, str]:
    path = os.path.join(os.path.dirname(diagnostics.__file__), "codes.md")
    with open(path, encoding="utf-8") as file:
        sections = re.split(r"(?m)^## (\w+)\n", file.read())[1:]
    return {code: text.strip() for code, text in zip(sections[::2], sections[1::2], strict=True)}


def explain(what: str, opset: int | None) -> str:
    if manual := _own_manual(what):
        return manual
    domain, _, name = what.rpartition(".")
    domain = registry.canonical_domain(domain or next(iter(registry.domains_with(name)), ""))
    history = registry.versions_of(domain, name)
    if opset is None and domain:
        opset = native.newest_versions().get(domain, 1)
    opset = opset or max([versions.DEFAULT_OPSET, *history[:1]])
    if signature := registry.find(domain, name, opset):
        return operator_manual(signature, opset).as_text()
    if history:
        message = f"{name} needs opset {history[0]}, but this is opset {opset}"
        raise refusal("needs_opset", "<explain>", message)
    meant = nearest(what, _everything())
    help = meant and f"did you mean {quoted(meant)}?"
    message = f"{quoted(what)} is no operator, library function or diagnostic code"
    raise refusal("unknown_operator", "<explain>", message, help)


def _own_manual(what: str) -> str:
    """Of a code, a module of the library, or one of its functions; else empty."""
    if what in code_manuals():
        return f"{what}\n\n{code_manuals()[what]}"
    module, _, name = what.partition(".")
    if module not in standard_modules():
        return ""
    file = standard_file(standard_modules()[module])
    wanted = (item for each, item in definitions(file).items() if name in ("", each))
    return "\n\n".join(definition_manual(file, item) for item in wanted)


def _everything() -> Iterator[str]:
    yield from (*code_manuals(), *registry.names_in(""))
    for domain in ("ai.onnx.ml", "com.microsoft"):
        yield from (f"{domain}.{name}" for name in registry.names_in(domain))
    for module, path in standard_modules().items():
        yield from (f"{module}.{name}" for name in definitions(standard_file(path)))


def definitions(file: ast.File) -> dict[str, ast.Graph | ast.Extern]:
    """A library's defs and externs, less those whose name starts with `_`."""
    found = {
        item.name.value if isinstance(item, ast.Graph) else item.operator.name: item
        for item in file.items
        if isinstance(item, (ast.Graph, ast.Extern))
    }
    return {name: item for name, item in found.items() if not name.startswith("_")}


def rules(file: ast.File) -> dict[str, list[ast.Rule]]:
    """The forms of each of a library's rules."""
    forms: dict[str, list[ast.Rule]] = {}
    for item in file.items:
        if isinstance(item, ast.Rule):
            forms.setdefault(item.pattern.name.value, []).append(item)
    return forms


def heading_of(item: ast.Graph | ast.Extern, file: ast.File) -> str:
    bare = (
        item._replace(body=ast.Items(0, 0, ()), locals=None)
        if isinstance(item, ast.Graph)
        else item
    )
    return print_file(ast.File(file.source, [bare])).rstrip().removesuffix(" {}")


def doc_comment(file: ast.File, item: ast.Graph | ast.Extern) -> str:
    """The comment lines just above a definition."""
    source, lines = file.source, list[str]()
    for line in range(source.position(item.start)[0] - 1, 0, -1):
        found = re.fullmatch(r"\s*(?:#|//) ?(.*)", source.excerpt(source.line_span(line)))
        if not found:
            break
        lines.append(found[1])
    return "\n".join(reversed(lines))


def definition_manual(file: ast.File, item: ast.Graph | ast.Extern) -> str:
    return f"{heading_of(item, file)}\n{textwrap.indent(doc_comment(file, item), '    ')}".rstrip()


def parameter_names(parameters: Sequence[Parameter]) -> list[str]:
    return [each.name + _MARKS[each.option] for each in parameters]


def call_heading(signature: Signature) -> str:
    attributes = [
        f"{name}{'' if spec.is_required else '?'}: {spec.kind or 'any'}"
        for name, spec in signature.attributes.items()
    ]
    inputs, outputs = (
        ", ".join(parameter_names(each)) for each in (signature.inputs, signature.outputs)
    )
    listing = f" <{', '.join(attributes)}>" if attributes else ""
    return f"{signature.title}{listing} ({inputs}) => ({outputs})"


def operator_manual(signature: Signature, opset: int) -> Manual:
    schema, history = signature.schema, registry.versions_of(signature.domain, signature.name)
    origin = "An operator of onnxruntime."
    if schema:
        origin = f"At opset {opset}, as it is since opset {signature.since}."
        origin += f" Versions: {', '.join(map(str, history))}."
    variables = {
        each.variable: each for each in (*signature.inputs, *signature.outputs) if each.variable
    }
    sections = {
        "Inputs": _parameter_rows(signature.inputs, schema and schema.inputs),
        "Outputs": _parameter_rows(signature.outputs, schema and schema.outputs),
        "Attributes": [
            (
                f"{name}: {spec.kind}{_default(signature, name)}",
                _one_line(schema.attributes[name].description) if schema else "",
            )
            for name, spec in signature.attributes.items()
        ],
        "Types": [(name, allowed_types(each, 99)) for name, each in variables.items()],
    }
    return Manual(
        call_heading(signature),
        origin + " Deprecated." * signature.is_deprecated,
        textwrap.dedent(schema.doc or "").strip() if schema else "",
        {title: rows for title, rows in sections.items() if rows},
    )


def _parameter_rows(parameters: Sequence[Parameter], described: Any) -> list[tuple[str, str]]:
    return [
        (
            f"{each.name}: {each.variable or allowed_types(each)}",
            _one_line(described[at].description) if described else "",
        )
        for at, each in enumerate(parameters)
    ]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _default(signature: Signature, name: str) -> str:
    if signature.attributes[name].is_required or not signature.schema:
        return " (required)" * signature.attributes[name].is_required
    found = nodes.attributes(Lifting(), [native.default_of(signature.schema, name)], 0)
    return f" = {print_value(found[0].value)}" if found[0].value else ""


def _section(title: str, rows: Sequence[tuple[str, str]]) -> str:
    lines = [title]
    for head, note in rows:
        lines += [
            f"  {head}",
            *textwrap.wrap(note, 96, initial_indent=" " * 6, subsequent_indent=" " * 6),
        ]
    return "\n".join(lines)
