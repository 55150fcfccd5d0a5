"""The docs' snippets are compiled and run, and their commands give the output that is shown."""

import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import onnxc
from onnxc.support import limits
from support import ROOT, floats, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^```(onnxtxt|python|console)\n(.*?)^```$")


def shell(command):
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    return subprocess.run(
        command,
        shell=True,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PATH": path},
    ).stdout


def try_source(onnxc_cli, text):
    """A first line such as `# layer.onnxtxt` names the file, for the snippets that follow."""
    named = re.match(r"# (\w+\.onnxtxt)\n", text)
    path = write(named[1] if named else "snippet.onnxtxt", text)
    checked = onnxc_cli("check", "--strict", path)
    assert checked.status == (path.stem == "mistakes"), checked.err
    assert onnxc.format_source(text) == text
    if "\ntest " in text:
        tested = onnxc_cli("test", path)
        assert tested.status == 0, tested.err


@pytest.mark.parametrize(
    "page", [each for each in PAGES if BLOCK.search(each.read_text())], ids=lambda each: each.name
)
def test_snippets(onnxc_cli, page):
    np.save("a.npy", floats(2, 2))
    save_file({"layer.weight": floats(2, 2)}, "model.safetensors")
    write("weights.bin", floats(2).tobytes())

    def tried(block):
        language, text = block.groups()
        if language == "onnxtxt":
            try_source(onnxc_cli, text)
        elif language == "python":
            named = re.match(r"# (\w+\.py)\n", text)
            path = write(named[1] if named else "snippet.py", text)
            subprocess.run([sys.executable, "-W", "error", path], check=True)
        else:
            text = "".join(f"$ {each}\n{shell(each)}" for each in re.findall(r"(?m)^\$ (.*)", text))
        return f"```{language}\n{text}```"

    current = BLOCK.sub(tried, page.read_text())
    if os.environ.get("UPDATE_SNAPSHOTS"):
        page.write_text(current)
    assert page.read_text() == current


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda each: each.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["generated"]().items():
        assert path.read_text() == text, "run docs/generate.py"


def test_the_limits_are_the_stated_ones():
    stated = (ROOT / "docs/limits.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper() and name[0] != "_" and not name.endswith("_BYTES"):
            assert re.search(rf"\| {value:,}\b(?!,\d)", stated), name


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"(?m)^python3 .*pytest.*", (ROOT / "README.md").read_text())
    assert f"\n{command}\n" in (ROOT / ".ci/run").read_text()


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`([\w/]+/(?:\w+\.\w+)?)`", (ROOT / "docs/architecture.md").read_text())
    missing = [
        each for each in paths if not any((at / each).exists() for at in (ROOT, ROOT / "dsl/onnxc"))
    ]
    assert len(paths) > 50 and not missing
