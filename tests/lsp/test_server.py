import asyncio
import random
import re

import numpy as np
import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

import onnxc
from random_inputs import mutated_text
from support import ONNXC, RELU, SAMPLE, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

TEXT = """import nn
g (float[N, 4] X, bool c) => (Y) {
  hidden = Twice <by = 2> (nn.SiLU(X))  # hidden stays
  Y = If(c) <then_branch = t () => (a) { a = Softmax(hidden) }, else_branch = e () => (a) { a = X }>
}
def Twice <by: float> (hidden) => (y) { y = hidden * @by }
"""


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(server_command=[*ONNXC, "lsp"]),
    scope="module",
    loop_scope="module",
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(
        types.InitializeParams(pytest_lsp.client_capabilities("visual-studio-code"))
    )
    yield
    await lsp_client.shutdown_session()


class Opened:
    def __init__(self, client, path, text):
        self.client, self.text, self.version = client, text, 1
        self.id = types.TextDocumentIdentifier(path.as_uri())
        client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem(self.id.uri, "onnxtxt", 1, text))
        )

    def change(self, text):
        self.text, self.version = text, self.version + 1
        changes = [types.TextDocumentContentChangeWholeDocument(text)]
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(self.version, self.id.uri), changes
            )
        )

    async def published(self):
        while True:
            params = await asyncio.wait_for(
                self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS), 30
            )
            if params.uri == self.id.uri:
                return params

    def after(self, words):
        return self.position(self.text.index(words) + len(words))

    def position(self, offset):
        before = self.text[:offset]
        return types.Position(
            before.count("\n"), len(before.rpartition("\n")[2].encode("utf-16-le")) // 2
        )

    def edited(self, edits):
        lines = [line.encode("utf-16-le") for line in self.text.split("\n")]
        text = self.text.encode("utf-16-le")
        for edit in reversed(edits):
            start, end = (
                sum(len(line) + 2 for line in lines[: at.line]) + 2 * at.character
                for at in (edit.range.start, edit.range.end)
            )
            text = text[:start] + edit.new_text.encode("utf-16-le") + text[end:]
        return text.decode("utf-16-le")

    def ask(self, request, parameters, **fields):
        return getattr(self.client, f"text_document_{request}_async")(
            parameters(text_document=self.id, **fields)
        )


@pytest.fixture
def opened(client, tmp_path):
    return lambda text, name="m.onnxtxt": Opened(client, tmp_path / name, text)


async def test_diagnostics_count_utf16_and_have_fixes(opened):
    document = opened('g (float X) => (Y) {\r\n  ["😀"] Y = Rleu(X)\r\n}')
    (found,) = (await document.published()).diagnostics
    assert (found.code, found.range.start) == ("unknown_operator", types.Position(1, 13))
    (action,) = await document.ask(
        "code_action",
        types.CodeActionParams,
        range=found.range,
        context=types.CodeActionContext([found]),
    )
    document.change(document.edited(action.edit.changes[document.id.uri]))
    assert not (await document.published()).diagnostics


async def test_a_burst_of_edits_is_checked_once(opened):
    document = opened(RELU)
    await document.published()
    for count in range(20):
        document.change(RELU + " " * count)
    assert (await document.published()).version == 21


async def test_hover_and_hints(opened):
    document = opened(TEXT)
    for words, expected in [
        ("Softmax(hid", "hidden: float[N,4]"),
        ("Soft", "At opset 21"),
        ("nn.Si", "also known as swish"),
    ]:
        assert (
            expected
            in (
                await document.ask("hover", types.HoverParams, position=document.after(words))
            ).contents.value
        )
    hints = await document.ask(
        "inlay_hint",
        types.InlayHintParams,
        range=types.Range(types.Position(2, 0), types.Position(3, 0)),
    )
    assert [(each.label, each.position) for each in hints] == [("float[N,4]", types.Position(2, 2))]


@pytest.mark.parametrize(
    ("typed", "offered", "withheld"),
    [
        ("Z = Add(hid", "hidden", "Y"),
        ("Z = Rel", "Relu", "Attention"),
        ("Z = X < hid", "hidden", "Y"),
        ("stat", "static", "import"),
        ("Z = nn.", "RMSNorm", "Relu"),
        ("Z = Conv <group = 1, ", "strides", "group"),
        ("Z = Pad <mode = ", '"edge"', "mode"),
        ("Z = Twice <", "by", "X"),
        ("Z = ai.onnx.ml.", "Scaler", "Relu"),
    ],
)
async def test_completion_in_half_typed_text(opened, typed, offered, withheld):
    document = opened(TEXT.replace("  Y =", f"  {typed}\n  Y ="))
    labels = [
        each.label
        for each in await document.ask(
            "completion", types.CompletionParams, position=document.after(typed)
        )
    ]
    assert offered in labels
    assert withheld not in labels


WEIGHED = """import "w.npz" as w
const width = 2 * 2
g (float[N, width] X) => (Y) {
  Y = X
  static for i in range(2) { Y = Layer(Y, w.layers[i]) }
}
def Layer (x, p) => (y) {
  y = x @ p.up.weight
}
"""


@pytest.fixture
def weighed(opened, tmp_path):
    np.savez(
        tmp_path / "w.npz", **{f"layers.{i}.up.weight": np.eye(4, dtype="f") for i in range(2)}
    )
    return opened


@pytest.mark.parametrize(
    ("old", "typed", "offered"),
    [
        ("Y = X", "Y = Relu(w.", ("layers", "a group of 2 items")),
        ("w.layers[i]", "w.layers[i].u", ("up", "a group of 1 item")),
        ("p.up.weight", "p.up.", ("weight", "float[4,4]")),
    ],
)
async def test_completion_of_a_path_into_weights(weighed, old, typed, offered):
    document = weighed(WEIGHED.replace(old, typed))
    found = await document.ask("completion", types.CompletionParams, position=document.after(typed))
    assert [(each.label, each.detail) for each in found] == [offered]


async def test_consts_and_weights_are_shown_and_renamed(weighed):
    document = weighed(WEIGHED)
    for words, shown in [
        ("up.wei", "w.layers.0.up.weight: float[4,4]"),
        ("N, wid", "const width = 4"),
    ]:
        found = await document.ask("hover", types.HoverParams, position=document.after(words))
        assert shown in found.contents.value
    for words, old in [("const wi", "width"), ("Layer(Y", "Y"), ("layers[i", "i"), ("(Y, w", "w")]:
        edit = await document.ask(
            "rename", types.RenameParams, position=document.after(words), new_name="other"
        )
        assert document.edited(edit.changes[document.id.uri]) == re.sub(
            rf'(?<!")\b{old}\b', "other", WEIGHED
        )


async def test_signature_help(opened):
    document = opened("g (float X) => (Y) {\n  Y = Conv <group = 2> (Relu(X), ")
    help = await document.ask(
        "signature_help", types.SignatureHelpParams, position=document.after("(X), ")
    )
    signature = help.signatures[0]
    assert signature.label[slice(*signature.parameters[help.active_parameter].label)] == "W"


async def test_definitions_across_imports_and_unsaved_buffers(opened, tmp_path):
    write(tmp_path / "lib.onnxtxt", "")
    library = opened("\n\ndef F (x) => (y) { y = x }", "lib.onnxtxt")
    document = opened(
        'import "lib.onnxtxt"\nimport nn\ng (float X) => (Y) { Y = lib.F(nn.SiLU(X)) }'
    )
    found = await document.ask(
        "definition", types.DefinitionParams, position=document.after("lib.F")
    )
    assert (found.uri, found.range.start) == (library.id.uri, types.Position(2, 4))
    assert (
        await document.ask("definition", types.DefinitionParams, position=document.after("nn.Si"))
    ).uri.endswith("nn.onnxtxt")


@pytest.mark.parametrize(
    ("words", "old", "count"),
    [("Softmax(hid", "hidden", 2), ("def Tw", "Twice", 2), ("@b", "by", 3), ("{ a", "a", 2)],
)
async def test_references_and_rename(opened, words, old, count):
    document = opened(TEXT)
    position = document.after(words)
    assert (
        len(
            await document.ask(
                "references",
                types.ReferenceParams,
                position=position,
                context=types.ReferenceContext(True),
            )
        )
        == count
    )
    assert await document.ask("prepare_rename", types.PrepareRenameParams, position=position)
    edit = await document.ask("rename", types.RenameParams, position=position, new_name="new name")
    renamed = document.edited(edit.changes[document.id.uri])
    assert (
        renamed.count('"new name"'),
        renamed.replace('"new name"', old),
        onnxc.check(renamed),
    ) == (count, TEXT, [])


async def test_rename_refuses_a_name_in_use(opened):
    document = opened(TEXT)
    with pytest.raises(JsonRpcException, match="already in use"):
        await document.ask(
            "rename", types.RenameParams, position=document.after("  hid"), new_name="a"
        )


async def test_symbols_and_formatting(opened):
    document = opened(TEXT)
    symbols = await document.ask("document_symbol", types.DocumentSymbolParams)
    assert [(each.name, len(each.children)) for each in symbols] == [("g", 4), ("Twice", 2)]
    edits = await document.ask(
        "formatting", types.DocumentFormattingParams, options=types.FormattingOptions(2, True)
    )
    assert document.edited(edits) == onnxc.format_source(TEXT)


async def test_it_survives_any_document(opened):
    rng, document = random.Random(0), opened("")
    sample = SAMPLE.read_text()
    texts = [
        "\0\x0c\u2028",
        "(" * 5000,
        *(sample[: rng.randrange(len(sample))] for _ in range(20)),
        *(mutated_text(sample, rng) for _ in range(40)),
    ]
    for text in texts:
        document.change(text)
        for position in (
            document.position(rng.randrange(len(text) + 1)),
            document.position(len(text)),
            types.Position(9999, 9999),
        ):
            for request, parameters in [
                ("hover", types.HoverParams),
                ("completion", types.CompletionParams),
                ("signature_help", types.SignatureHelpParams),
                ("definition", types.DefinitionParams),
            ]:
                await document.ask(request, parameters, position=position)
        await document.ask("document_symbol", types.DocumentSymbolParams)
    document.change(RELU)
    assert not (await document.published()).diagnostics


PYTHON = '''import numpy as np, onnxc
from onnxc.testing import assert_contains

def test_it():  # 😀
    model = onnxc.compile("""
        const T = float
        g (T[N, 4] x) => (y) {
          hidden = Relu(x)
          y = Softmax(hiden)
        }""", defines={"T": np.float16})
    assert_contains(model, "Softmax(\\tRleu(_))")
'''


async def test_fixtures_in_python(client, tmp_path):
    file = Opened(client, tmp_path / "test_it.py", PYTHON)
    found = (await file.published()).diagnostics
    assert [(each.code, each.range.end) for each in found] == [
        ("undefined_name", file.after("hiden")),
        ("unknown_operator", file.after("Rleu")),
    ]
    actions = await client.text_document_code_action_async(
        types.CodeActionParams(file.id, found[0].range, types.CodeActionContext([]))
    )
    assert "Softmax(hidden)" in file.edited(actions[0].edit.changes[file.id.uri])

    async def hover(words):
        answer = await client.text_document_hover_async(
            types.HoverParams(file.id, file.after(words))
        )
        return answer and answer.contents.value

    assert "hidden: float16[N,4]" in await hover("  hid")
    assert "**Inputs**" in await hover('"Soft')
    assert await hover("def te") is None
    for words, label, result in (
        ("Softmax(hid", "hidden", "Softmax(hiddenen)"),
        ("\\tRl", "Relu", "\\tRelueu(_)"),
    ):
        items = await client.text_document_completion_async(
            types.CompletionParams(file.id, file.after(words))
        )
        assert result in file.edited([each.text_edit for each in items if each.label == label])
    assert not await client.text_document_formatting_async(
        types.DocumentFormattingParams(file.id, types.FormattingOptions(4, True))
    )
    file.change(PYTHON + "def (")
    assert not (await file.published()).diagnostics
