"""Diagnostics and their quick fixes."""

from __future__ import annotations

from lsprotocol import types

from onnxc.diagnostics import NOWHERE, Problem
from onnxc.diagnostics.render import printable
from onnxc.lsp.document import Document

_MOST_PUBLISHED = 200


def diagnostics(document: Document) -> list[types.Diagnostic]:
    errors_first = sorted(document.problems, key=lambda problem: not problem.is_error)
    return [_diagnostic(document, problem) for problem in errors_first[:_MOST_PUBLISHED]]


def _diagnostic(document: Document, problem: Problem) -> types.Diagnostic:
    marks = [
        (label.place, label.source or problem.source, label.message) for label in problem.labels
    ]
    place, message = problem.place, printable(problem.message)
    if problem.source and problem.source is not document.source:
        # A mistake in an imported file is shown on the import.
        here = [place for place, source, _ in marks if source is document.source]
        items = () if here else document.index.file.items
        imports = [item for item in items if hasattr(item, "alias")]
        place = [*here, *imports, NOWHERE][0]  # type: ignore[assignment]
        message = f"in {printable(problem.source.name)}: {message}"
        marks.insert(0, (problem.place, problem.source, "here"))
    related = [
        types.DiagnosticRelatedInformation(document.location(*mark[:2]), printable(mark[2]))
        for mark in marks
    ]
    return types.Diagnostic(
        document.range(place),
        message + (f"\nhelp: {printable(problem.help)}" if problem.help else ""),
        types.DiagnosticSeverity.Error if problem.is_error else types.DiagnosticSeverity.Warning,
        problem.code,
        source="onnxc",
        tags=[types.DiagnosticTag.Unnecessary] if problem.code == "unused" else None,
        related_information=related or None,
    )


def quick_fixes(document: Document, params: types.CodeActionParams) -> list[types.CodeAction]:
    asked = document.span(params.range)
    return [
        types.CodeAction(
            f"Write `{printable(problem.fix.replacement)}`"
            if problem.fix.replacement
            else "Remove it",
            types.CodeActionKind.QuickFix,
            [_diagnostic(document, problem)],
            is_preferred=True,
            edit=types.WorkspaceEdit({document.uri: [document.edit(*problem.fix[:2])]}),
        )
        for problem in document.problems
        if problem.fix and problem.source is document.source
        if problem.place.start <= asked.end and asked.start <= problem.place.end
    ]
