"""Completions and signature help."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from onnxc.driver import reference, words
from onnxc.driver.imports import standard_modules
from onnxc.lsp import markdown, weights
from onnxc.lsp.cursor import Cursor, Opened, cursor_at
from onnxc.lsp.document import Document
from onnxc.lsp.index import Index
from onnxc.operators import choices, registry
from onnxc.source import Span
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name
from onnxc.tensors.elements import ELEMENT_ATTRIBUTES

# A completion's text, its kind, and a note to show beside it.
Offer = tuple[str, Kind, str]


def complete(document: Document, params: types.CompletionParams) -> list[types.CompletionItem]:
    offset = document.offset(params.position)
    cursor = cursor_at(document.source.text, offset)
    typed = Span(
        offset - len(cursor.word.rpartition(".")[2] if cursor.word[:1] != '"' else cursor.word),
        offset,
    )
    if cursor.word[:1] == '"' and document.source.text.startswith('"', offset):
        typed = typed._replace(end=offset + 1)
    if cursor.in_comment:
        return []
    in_weights = [(name, Kind.Field, note) for name, note in weights.children(document, offset)]
    offers = in_weights or _offers(document.index, cursor, offset)
    return [
        types.CompletionItem(
            text, kind=kind, detail=note or None, text_edit=document.edit(typed, text)
        )
        for text, kind, note in dict.fromkeys(offers)
    ]


def _offers(index: Index, cursor: Cursor, offset: int) -> Iterator[Offer]:
    inner = cursor.opened[-1]
    previous = "".join(inner.items[-1][-1:])
    in_body = any(each.bracket == "{" for each in cursor.opened)
    if previous == "import":
        yield from ((name, Kind.Module, "") for name in standard_modules())
    elif index.source.text[: offset - len(cursor.word)].endswith("@"):
        owner = next(iter(ast.path_to(index.file.items, offset)), None)
        given = ast.items_of(getattr(owner, "attributes", None))
        yield from ((each.name.text, Kind.Property, "") for each in given)
    elif "." in cursor.word and cursor.word[0] != '"':
        yield from _callables(index, cursor.word.rpartition(".")[0])
    elif (
        in_body
        and inner.bracket == "<"
        and inner.owner
        and not _is_value(index, inner.owner, offset)
    ):
        yield from _attributes(index, inner)
    elif in_body:
        values = index.values_at(offset)
        yield from (
            (spell_name(each.name), Kind.Variable, str(index.type_of(each))) for each in values
        )
        yield from ((spell_name(name), Kind.Constant, "") for name in index.symbol_table.globals)
        yield from _callables(index, "")
        if inner.bracket == "{":
            yield from ((word, Kind.Keyword, "") for word in words.STATEMENT_KEYWORDS)
    else:
        yield from (
            (word, Kind.Keyword, "")
            for word in (words.TYPES if inner.bracket else words.ITEM_KEYWORDS)
        )


def _is_value(index: Index, word: str, offset: int) -> bool:
    return word in index.symbol_table.globals or any(
        each.name == word for each in index.values_at(offset)
    )


def _callables(index: Index, domain: str) -> Iterator[Offer]:
    module = index.module
    if domain in module.libraries:
        file = module.libraries[domain].file
        yield from (
            (name, Kind.Function, reference.doc_comment(file, item).partition("\n")[0])
            for name, item in reference.definitions(file).items()
        )
        return
    opset = module.compilation.opsets.version_of(domain)
    yield from (
        (name, Kind.Function, "")
        for name in registry.names_in(domain)
        if registry.find(domain, name, opset)
    )
    keys = [
        *(key for key, each in module.catalog.functions.items() if not each.function.is_def),
        *module.catalog.externs,
    ]
    yield from ((spell_name(key[1]), Kind.Function, "") for key in keys if key[0] == domain)
    prefix = f"{domain}." if domain else ""
    domains = {*(key[0] for key in keys), *module.libraries, "ai.onnx.ml", "com.microsoft"}
    yield from (
        (each.removeprefix(prefix), Kind.Module, "")
        for each in sorted(domains)
        if each and each.startswith(prefix)
    )
    if not domain:
        yield from (
            (spell_name(name), Kind.Function, "") for name in (*module.defs, *module.models)
        )


def _attributes(index: Index, opened: Opened) -> Iterator[Offer]:
    callee, item = index.resolve(opened.operator).callee, opened.items[-1]
    if callee.signature is None:
        return
    if "=" not in item:
        given = {tokens[0] for tokens in opened.items if tokens}
        yield from (
            (name, Kind.Property, spec.kind)
            for name, spec in callee.signature.attributes.items()
            if name not in given
        )
    elif item[0] in ELEMENT_ATTRIBUTES:
        yield from ((name, Kind.Keyword, "") for name in words.ELEMENTS)
    else:
        yield from (
            (f'"{word}"', Kind.EnumMember, "")
            for word in choices.choices_for(callee.signature, item[0], callee.opset)
        )


def signature_help(
    document: Document, params: types.SignatureHelpParams
) -> types.SignatureHelp | None:
    opened = cursor_at(document.source.text, document.offset(params.position)).opened
    bodies = [position for position, each in enumerate(opened) if each.bracket == "{"]
    calls = (
        [each for each in opened[bodies[-1] :] if each.bracket in "(<" and each.owner]
        if bodies
        else []
    )
    resolved = document.index.resolve(calls[-1].operator) if calls else None
    if resolved is None or (callee := resolved.callee).signature is None:
        return None
    label, parameters = reference.call_heading(callee.signature), []
    position = label.rindex("(", 0, label.rindex(") => ("))
    for name in reference.parameter_names(callee.signature.inputs):
        position = label.index(name, position)
        parameters.append(types.ParameterInformation((position, position := position + len(name))))
    active = (
        min(len(calls[-1].items), len(parameters)) - 1
        if calls[-1].bracket == "(" and parameters
        else None
    )
    manual = markdown.manual(resolved, has_heading=False)
    return types.SignatureHelp([types.SignatureInformation(label, manual, parameters)], 0, active)
