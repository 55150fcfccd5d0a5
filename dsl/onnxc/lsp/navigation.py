"""Definitions, references, renaming and the outline."""

from __future__ import annotations

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from onnxc.diagnostics import Problem, quoted
from onnxc.lower.state.symbol_table import Occurrence, Symbol
from onnxc.lsp.document import Document
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name, value_of


def definition(document: Document, params: types.DefinitionParams) -> types.Location | None:
    found = document.index.at(document.offset(params.position))
    return found and document.location(found.symbol.place, found.symbol.source)


def references(document: Document, params: types.ReferenceParams) -> list[types.Location]:
    found = document.index.at(document.offset(params.position))
    if found is None:
        return []
    places = document.index.places_of(found.symbol)
    return [
        document.location(each)
        for each in places
        if params.context.include_declaration or each != found.symbol.place
    ]


def _renameable(document: Document, position: types.Position) -> Occurrence | None:
    found = document.index.at(document.offset(position))
    if found is None or found.symbol.source is not document.source:
        return None
    # Weights that are imported without `as` have their file's name.
    is_path = found.symbol.kind == "weights" and document.source.excerpt(
        found.symbol.place
    ).endswith('"')
    return None if is_path else found


def prepare_rename(document: Document, params: types.PrepareRenameParams) -> types.Range | None:
    found = _renameable(document, params.position)
    return found and document.range(found.place)


def rename(document: Document, params: types.RenameParams) -> types.WorkspaceEdit | None:
    found, name = _renameable(document, params.position), params.new_name
    if found is None:
        return None
    try:
        name = value_of(name) if len(name) > 1 and name[0] == name[-1] == '"' else name
    except Problem as problem:
        raise JsonRpcInvalidParams(problem.message) from None
    if document.index.file.problems:
        raise JsonRpcInvalidParams("mend the syntax errors first: they may hide uses of the name")
    if not name or _is_taken(document, found.symbol, name):
        raise JsonRpcInvalidParams(f"{quoted(name)} is already in use")
    edits = [
        document.edit(place, spell_name(name)) for place in document.index.places_of(found.symbol)
    ]
    return types.WorkspaceEdit({document.uri: edits})


def _is_taken(document: Document, symbol: Symbol, name: str) -> bool:
    index = document.index
    if (
        symbol.kind in ("value", "const", "weights")
        and index.symbol_table.globals.get(name, symbol) != symbol
    ):
        return True
    if symbol.kind in ("const", "weights"):
        return any(each.look_up(name) for each in index.symbol_table.frames)
    if symbol.kind == "value":
        sharing = (
            each for each in index.symbol_table.frames if each.look_up(symbol.name) == symbol
        )
        return any(each.look_up(name) not in (None, symbol) for each in sharing)
    index.occurrences()  # so that every call has been read
    owner = ast.path_to(index.file.items, symbol.place.start)[0]
    if symbol.kind == "attribute":
        return name != symbol.name and any(
            each.name.value == name for each in ast.items_of(owner.attributes)
        )
    called = (each.name for each in index.symbol_table.callees.values())
    return name != symbol.name and name in (
        *called,
        *(each.syntax.name.value for each in index.module.all_functions),
    )


def outline(document: Document, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    index, kinds = document.index, types.SymbolKind
    frames = {each.graph.start: each for each in index.symbol_table.frames}

    def entry(
        name: str, kind: types.SymbolKind, whole: Placed, place: Placed
    ) -> types.DocumentSymbol:
        return types.DocumentSymbol(
            name.strip() or '""', kind, document.range(whole), document.range(place)
        )

    entries = []
    for item in index.file.items:
        if isinstance(item, ast.Graph):
            entries.append(
                entry(
                    item.name.value,
                    kinds.Module if item is index.module.main else kinds.Function,
                    item,
                    item.name,
                )
            )
            values = frames[item.start].own_values() if item.start in frames else []
            entries[-1].children = [
                entry(each.name, kinds.Variable, each.place, each.place) for each in values
            ]
        elif isinstance(item, ast.Extern):
            entries.append(entry(item.operator.text, kinds.Interface, item, item.operator))
        elif isinstance(item, ast.Const):
            entries.append(entry(item.name.value, kinds.Constant, item, item.name))
        elif isinstance(item, ast.Rule):
            entries.append(entry(item.pattern.name.value, kinds.Operator, item, item.pattern.name))
        elif isinstance(item, ast.Test):
            entries.append(entry(item.title.value, kinds.Event, item, item.title))
    return entries
