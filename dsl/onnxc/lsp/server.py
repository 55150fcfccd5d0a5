"""Keeps the open documents, checks them after edits, and routes requests."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls import uris
from pygls.exceptions import JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol
from pygls.uris import to_fs_path

from onnxc import __version__
from onnxc.diagnostics import Refusal
from onnxc.driver.formatting import format_source
from onnxc.driver.settings import Settings
from onnxc.lsp import completion, information, navigation, problems
from onnxc.lsp.document import Document, with_plain_newlines
from onnxc.lsp.python_document import PythonDocument
from onnxc.lsp.rechecking import Rechecker
from onnxc.source import Span
from onnxc.syntax import ast

# Edits that come closer together than this, or while a check runs, are checked once.
_PAUSE_SECONDS = 0.025


def formatting(
    document: Document, params: types.DocumentFormattingParams
) -> list[types.TextEdit] | None:
    try:
        text = format_source(document.source)
    except Refusal:  # the diagnostics say why
        return None
    return (
        []
        if text == document.source.text
        else [document.edit(Span(0, len(document.source.text)), text)]
    )


_REQUESTS: list[tuple[str, Callable[[Document, Any], Any], Any]] = [
    (
        types.TEXT_DOCUMENT_CODE_ACTION,
        problems.quick_fixes,
        types.CodeActionOptions([types.CodeActionKind.QuickFix]),
    ),
    (types.TEXT_DOCUMENT_HOVER, information.hover, None),
    (types.TEXT_DOCUMENT_INLAY_HINT, information.inlay_hints, None),
    (types.TEXT_DOCUMENT_COMPLETION, completion.complete, types.CompletionOptions([".", "<", "@"])),
    (
        types.TEXT_DOCUMENT_SIGNATURE_HELP,
        completion.signature_help,
        types.SignatureHelpOptions(["(", ","]),
    ),
    (types.TEXT_DOCUMENT_DEFINITION, navigation.definition, None),
    (types.TEXT_DOCUMENT_REFERENCES, navigation.references, None),
    (types.TEXT_DOCUMENT_PREPARE_RENAME, navigation.prepare_rename, None),
    (types.TEXT_DOCUMENT_RENAME, navigation.rename, None),
    (types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, navigation.outline, None),
    (types.TEXT_DOCUMENT_FORMATTING, formatting, None),
]


class _Session:
    def __init__(self, server: LanguageServer, settings: Settings) -> None:
        self._server, self._settings = server, settings
        self._documents: dict[str, Document] = {}
        self._texts: dict[str, tuple[str, int]] = {}
        self._recheckers: dict[str, Rechecker] = {}
        self._buffers: dict[str, str] = {}
        self._python: set[str] = set()
        self._stale: dict[str, None] = {}
        self._timer: asyncio.TimerHandle | None = None

    def _workspace(self) -> list[str]:
        """An editor may start the server anywhere, so the current folder counts only with none."""
        workspace = self._server.workspace
        paths = [
            *(to_fs_path(each.uri) for each in workspace.folders.values()),
            workspace.root_path,
        ]
        return list(filter(None, paths)) or ["."]

    def document(self, uri: str) -> Document:
        if uri not in self._documents:
            encoding = self._server.workspace.position_encoding or "utf-16"
            text = self._texts.get(uri, ("", 0))[0]
            self._documents[uri] = (PythonDocument if uri in self._python else Document)(
                uri,
                text,
                self._settings._replace(workspace=self._workspace()),
                self._buffers,
                getattr(encoding, "value", encoding),
                self._recheckers.setdefault(uri, Rechecker()),
            )
        return self._documents[uri]

    def changed(self, uri: str) -> None:
        opened = self._server.workspace.get_text_document(uri)
        self._texts[uri] = opened.source, opened.version or 0
        if opened.language_id == "python" or uri.endswith(".py"):
            self._python.add(uri)
        elif path := uris.to_fs_path(uri):
            self._buffers[os.path.realpath(path)] = with_plain_newlines(opened.source)
        self._invalidate(uri)

    def closed(self, uri: str) -> None:
        self._texts.pop(uri, None)
        self._recheckers.pop(uri, None)
        self._python.discard(uri)
        self._buffers.pop(os.path.realpath(uris.to_fs_path(uri) or ""), None)
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self._invalidate(uri)

    def _invalidate(self, uri: str) -> None:
        importers = [
            each
            for each, (text, _) in self._texts.items()
            if each != uri and "import " in text and uri not in self._python
        ]
        for each in (uri, *importers):
            self._documents.pop(each, None)
            self._stale[each] = None
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._publish)

    def _publish(self) -> None:
        stale, self._stale = self._stale, {}
        for uri in filter(self._texts.__contains__, stale):
            found = problems.diagnostics(self.document(uri))
            self._server.text_document_publish_diagnostics(
                types.PublishDiagnosticsParams(uri, found, self._texts[uri][1])
            )


class _Protocol(LanguageServerProtocol):
    """pygls leaves a request after `shutdown` unanswered."""

    def handle_message(self, message: Any) -> None:
        if self._shutdown and hasattr(message, "method") and hasattr(message, "id"):
            error = JsonRpcInvalidRequest("the server has been shut down").to_response_error()
            self._send_response(message.id, None, error)
        else:
            super().handle_message(message)


# In a Python file, what is asked of the whole text is its own server's to answer.
_WITHIN_FIXTURES = (
    information.hover,
    completion.complete,
    completion.signature_help,
    navigation.definition,
)


def _answered(answer: Callable[[Document, Any], Any], document: Document, params: Any) -> Any:
    if answer in _WITHIN_FIXTURES:
        part = document.part_at(params.position)
        return part and answer(part, params)
    is_others = isinstance(document, PythonDocument) and answer is not problems.quick_fixes
    return None if is_others else answer(document, params)


def _test_lenses(document: Document, command: str | None) -> list[types.CodeLens]:
    """Only for an editor that has named its command for running a test."""
    if not command or not document.uri.startswith("file:"):
        return []
    titles = [each.title for each in document.index.file.items if isinstance(each, ast.Test)]
    return [
        types.CodeLens(
            document.range(each),
            types.Command(
                "▶ Run test",
                command,
                arguments=[document.uri, document.source.position(each.start)[0]],
            ),
        )
        for each in titles
    ]


def serve(settings: Settings) -> int:
    """The exit status, which the protocol wants to be 0 only after `shutdown`."""
    server, shutdowns = _create(settings), list[None]()
    server.feature(types.SHUTDOWN)(lambda params: shutdowns.append(None))
    # pygls closes the stream that it writes to.
    with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
        server.start_io(stdout=stream)
    return 0 if shutdowns else 1


def _create(settings: Settings) -> LanguageServer:
    # With whole texts, the server and the editor cannot disagree on what ends a line.
    server = LanguageServer(
        "onnxc", __version__, types.TextDocumentSyncKind.Full, protocol_cls=_Protocol
    )
    session = _Session(server, settings)

    def answering(answer: Callable[[Document, Any], Any]) -> Callable[[Any], Any]:
        return lambda params: _answered(answer, session.document(params.text_document.uri), params)

    asked: dict[str, Any] = {}
    server.feature(types.INITIALIZE)(
        lambda params: asked.update(params.initialization_options or {})
    )
    server.feature(types.TEXT_DOCUMENT_CODE_LENS)(
        answering(lambda document, _: _test_lenses(document, asked.get("runTestCommand")))
    )
    for method, answer, options in _REQUESTS:
        server.feature(method, options)(answering(answer))
    for method in (
        types.TEXT_DOCUMENT_DID_OPEN,
        types.TEXT_DOCUMENT_DID_CHANGE,
        types.TEXT_DOCUMENT_DID_SAVE,
    ):
        server.feature(method)(lambda params: session.changed(params.text_document.uri))
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(
        lambda params: session.closed(params.text_document.uri)
    )
    return server
