"""Times an edit until the server has given diagnostics, inlay hints and a hover, beside a fresh `onnxc check`."""

import asyncio
import os
import re
import statistics
import tempfile
import time
from functools import partial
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

    def edit(self, text):
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def checks_until_current(self, has_mistake):
        count = 1
        while (latest := await self.published.get()).version != self.version:
            count += 1
        assert any("missing" in each.message for each in latest.diagnostics) == has_mistake
        return count

    async def seconds_for(self, text):
        start = time.perf_counter()
        self.edit(text)
        await self.hints_and_hover(text.count("\n") // 4)
        await self.checks_until_current(has_mistake=text != self.text)
        return time.perf_counter() - start

    async def hints_and_hover(self, line):
        """An editor asks for a screenful of hints after each edit, before the diagnostics come."""
        document, top = types.TextDocumentIdentifier(self.uri), types.Position(line, 0)
        screen = types.Range(top, types.Position(line + 60, 0))
        await self.client.text_document_inlay_hint_async(types.InlayHintParams(document, screen))
        await self.client.text_document_hover_async(
            types.HoverParams(document, types.Position(line, 3))
        )

    async def stop(self):
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()


def with_a_new_node(text, turn):
    """At the end, so that all before it is checked first."""
    return f"{text.rstrip()[:-1]}  _new = Relu(missing{turn})\n}}\n"


def with_a_wrong_operand(share, text, turn):
    """That far into the text. It spoils the type of every value after it."""
    at = text.index("Relu(", int((len(text) - 1000) * share) + 40 * turn) + len("Relu(")
    return f"{text[:at]}missing{turn} + {text[at:]}"


async def compare(title, path, mistakes):
    editor = Editor(path)
    await editor.start()
    for where, mistaken in mistakes.items():
        brought, mended, fresh = [], [], []
        for turn in range(ROUNDS):
            brought.append(await editor.seconds_for(mistaken(editor.text, turn)))
            mended.append(await editor.seconds_for(editor.text))
            fresh.append(measure([*ONNXC, "check", path])[0])
        for turn in range(BURST):
            editor.edit(mistaken(editor.text, turn))
        checks = await editor.checks_until_current(has_mistake=True)
        await editor.seconds_for(editor.text)
        bring, mend, check = map(statistics.median, (brought, mended, fresh))
        times = f"{bring:.3f} | {mend:.3f} | {max(brought + mended):.3f} | {check:.3f}"
        print(f"| {title}, {where} | {times} | **{max(bring, mend) / check:.2f}** | {checks} |")
    await editor.stop()


if __name__ == "__main__":
    print(
        "| input, place of the edit | a mistake, s | its mending, s | slowest edit, s "
        f"| fresh check, s | time | checks for {BURST} edits at once |"
    )
    print("|---|---|---|---|---|---|---|")
    at_the_end = {"end": with_a_new_node}
    anywhere = {
        where: partial(with_a_wrong_operand, share)
        for where, share in {"start": 0, "middle": 0.5, "end": 1}.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        alike = inputs.expressions(20_000)
        # With a literal of its own, no line can take another's outcome.
        unlike = re.sub(r"v(\d+) \* 0\.5", r"v\1 * 0.5\1", alike)
        for title, text, mistakes in (
            ("20,000 expressions", alike, anywhere),
            ("20,000 expressions, no two alike", unlike, {"middle": anywhere["middle"]}),
            ("2,000 nodes", inputs.exporter_style(2_000), at_the_end),
        ):
            Path("edited.onnxtxt").write_text(text)
            asyncio.run(compare(title, Path("edited.onnxtxt"), mistakes))
        measure([*ONNXC, real_models.download()["Piper"], "-o", "piper.onnxtxt"])
        asyncio.run(compare("Piper", Path("piper.onnxtxt"), at_the_end))
