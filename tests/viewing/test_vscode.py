"""The packaged extension in the real editor: code-server, driven through Chromium."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import exported
from pages import chromium
from support import ROOT, write

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

SOURCE = """import "parts.onnxtxt"
g (float[2] x) => (y) {
  y = parts.Twice(Relu(x))
}
test "right" (x = [1, -1]) => (y = [2, 0])
test "wrong" (x = [1, -1]) => (y = [2, 2])
"""
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of an editor on whose PATH there is no onnxc."""
    home = tmp_path_factory.mktemp("editor")
    subprocess.run(["npm", "run", "package"], cwd=ROOT / "editors/vscode", check=True)
    (home / "User").mkdir()
    write(home / "User/settings.json", json.dumps(SETTINGS))
    write(home / "config.yaml", "auth: none\nbind-addr: 127.0.0.1:0\n")
    # It needs the Node.js that came with it.
    folders = [os.path.dirname(shutil.which("code-server")), *os.get_exec_path()]
    path = os.pathsep.join(each for each in folders if not shutil.which("onnxc", path=each))
    environment = {**os.environ, "PATH": path, "EXTENSIONS_GALLERY": "{}"}
    command = [
        shutil.which("code-server"),
        "--config",
        home / "config.yaml",
        "--user-data-dir",
        home,
    ]
    command += ["--extensions-dir", home / "extensions"]
    subprocess.run(
        [*command, "--install-extension", ROOT / "editors/vscode/onnxc.vsix"],
        env=environment,
        check=True,
    )
    command += ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            yield next(
                found[0]
                for line in server.stdout
                if (found := re.search(r"http://127[\d.:]+", line))
            )
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture
def editor(address, tmp_path):
    """A workspace whose `.venv` has the command."""
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/onnxc").symlink_to(Path(sys.executable).with_name("onnxc"))
    write(tmp_path / "source.onnxtxt", SOURCE)
    write(
        tmp_path / "parts.onnxtxt", "# Adds *it* to `itself`.\ndef Twice (a) => (b) { b = a + a }\n"
    )
    write(tmp_path / "decoder.onnx", exported.decoder())
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(60_000)
        page.goto(f"{address}/?folder={tmp_path}")
        yield page
    expect.set_options(timeout=5000)


def open_file(page, name):
    page.get_by_role("treeitem", name=name).dblclick()


def webview(page):
    return page.frame_locator("iframe.webview").frame_locator("#active-frame")


def word(page, text):
    return page.locator(".view-line span span", has_text=text).first


def test_a_model_opens_as_the_page_or_as_source(editor):
    open_file(editor, "parts.onnxtxt")
    expect(editor.locator(".statusbar")).to_contain_text("ONNX text")  # the extension is known
    open_file(editor, "decoder.onnx")
    webview(editor).locator(".box", has_text="Block × 4").click()
    expect(webview(editor).locator(".box", has_text="Attention")).to_be_visible()
    editor.get_by_role("button", name="Open as Readable Source").click()
    expect(editor.locator(".view-lines").first).to_contain_text("static for")


def test_the_preview_follows_the_text_and_the_cursor(editor):
    open_file(editor, "source.onnxtxt")
    editor.get_by_role("button", name="Open Preview to the Side").click()
    boxes = webview(editor).locator(".box")
    expect(boxes.filter(has_text="Twice")).to_be_visible()
    word(editor, "Relu").click()
    expect(webview(editor).locator(".box.selected")).to_have_text("Relu")
    word(editor, "Relu").dblclick(force=True)  # the cursor is on it
    editor.keyboard.type("Sigmoid")
    editor.keyboard.press("Escape")
    boxes.filter(has_text="Sigmoid").click()
    editor.get_by_role("tab", name="source.onnxtxt").first.click()
    expect(editor.locator(".statusbar")).to_contain_text(f"({len('Sigmoid(x)')} selected)")


def test_a_lens_runs_its_test(editor):
    open_file(editor, "source.onnxtxt")
    lenses = editor.get_by_role("button", name="Run test")
    expect(lenses).to_have_count(2)
    lenses.first.click()
    expect(editor.locator(".notifications-toasts")).to_contain_text("1 passed, 0 failed")
    lenses.last.click()
    expect(editor.locator(".notifications-toasts")).to_contain_text("0 passed, 1 failed")
    expect(editor.locator(".part.panel")).to_contain_text(re.compile(r'"wrong"\sfails'))


def test_a_hover_is_markdown_with_one_signature(editor):
    open_file(editor, "source.onnxtxt")
    expect(editor.get_by_role("button", name="Run test")).to_have_count(2)
    word(editor, "Relu").hover()
    hover = editor.locator(".monaco-hover:visible")
    expect(hover.locator("strong").first).to_have_text("Inputs")
    assert hover.inner_text().count("=>") == 1


def test_a_changed_setting_restarts_the_server(editor, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "parts.onnxtxt").rename(tmp_path / "lib/parts.onnxtxt")
    open_file(editor, "source.onnxtxt")
    expect(editor.locator(".squiggly-error")).to_have_count(1)
    (tmp_path / ".vscode").mkdir()
    write(tmp_path / ".vscode/settings.json", '{"onnxc.includeDirs": ["lib"]}')
    expect(editor.locator(".squiggly-error")).to_have_count(0)
    word(editor, "Relu").dblclick()
    editor.keyboard.type("Rleu")
    expect(editor.locator(".squiggly-error")).to_have_count(1)


def test_it_says_what_to_do_without_onnxc(editor, tmp_path):
    shutil.rmtree(tmp_path / ".venv")
    open_file(editor, "source.onnxtxt")
    expect(editor.locator(".notifications-toasts")).to_contain_text("onnxc was not found")


def test_a_fixture_in_python(editor, tmp_path):
    write(
        tmp_path / "test_it.py",
        'import onnxc\nonnxc.compile("g (float x) => (y) { y = Rleu(x) }")\n',
    )
    open_file(editor, "test_it.py")
    expect(editor.locator(".squiggly-error")).to_have_count(1)
