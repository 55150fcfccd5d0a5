"""Times how soon the language server's diagnostics follow an edit, beside a fresh `onnxc check`."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

import inputs
import real_models
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from speed import ONNXC, measure

ROUNDS, BURST = 9, 20


class Editor:
    def __init__(self, path):
        self.uri, self.text, self.version = path.absolute().as_uri(), path.read_text(), 0
        self.client, self.published = LanguageClient("benchmark", "1"), asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.published.put_nowait(params)
        )

    async def start(self):
        await self.client.start_io(*ONNXC, "lsp")
        await self.client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        item = types.TextDocumentItem(self.uri, "onnxtxt", 0, self.text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self.published.get()

    def edit(self):
        """Adds a node with a mistake at the end, so that all before it is checked first."""
        self.version += 1
        text = f"{self.text.rstrip()[:-1]}  _new = Relu(missing{self.version})\n}}\n"
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def checks_until_current(self):
        count = 1
        while (latest := await self.published.get()).version != self.version:
            count += 1
        assert any(f"missing{self.version}" in each.message for each in latest.diagnostics)
        return count

    async def stop(self):
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()


async def compare(title, path):
    editor, edits, fresh = Editor(path), [], []
    await editor.start()
    for _ in range(ROUNDS):
        start = time.perf_counter()
        editor.edit()
        await editor.checks_until_current()
        edits.append(time.perf_counter() - start)
        fresh.append(measure([*ONNXC, "check", path])[0])
    for _ in range(BURST):
        editor.edit()
    checks = await editor.checks_until_current()
    await editor.stop()
    edit, check = statistics.median(edits), statistics.median(fresh)
    print(f"| {title} | {edit:.3f} | {check:.3f} | **{edit / check:.2f}** | {checks} |")


if __name__ == "__main__":
    print(f"| input | edit, s | fresh check, s | time | checks for {BURST} edits at once |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("nodes.onnxtxt").write_text(inputs.exporter_style(2_000))
        measure([*ONNXC, real_models.download()["Piper"], "-o", "piper.onnxtxt"])
        asyncio.run(compare("2,000 nodes", Path("nodes.onnxtxt")))
        asyncio.run(compare("Piper", Path("piper.onnxtxt")))
