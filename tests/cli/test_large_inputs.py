"""What the commands hold in memory, what they refuse, and what they show while they work."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import onnxc
from onnxc.cli import output
from onnxc.lower.toplevel import model as lowering
from support import write

MEGABYTES = 128
# A child's peak memory starts at its parent's, so a small process stands between.
PEAK = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
sys.exit(f"{status} {usage.ru_maxrss >> 10}")
"""


def peak(*arguments):
    done = subprocess.run([sys.executable, "-c", PEAK, *arguments], capture_output=True, text=True)
    status, megabytes = map(int, done.stderr.split()[-2:])
    assert status == 0, done.stderr
    return megabytes


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for name, count in (("small", 1), ("large", MEGABYTES << 15)):
        weights = {f"w{index}": np.ones(count, "f") for index in range(8)}
        total = " + ".join(f"{each}[i]" for each in weights)
        model = onnxc.compile(f"g (int64 i) => (y) {{ y = {total} }}", tensors=weights)
        onnx.save(model, folder / f"{name}.onnx")
    yield str(folder / "small.onnx"), str(folder / "large.onnx")
    (folder / "large.onnx").unlink()


@pytest.mark.parametrize("command", ["check {}", "diff {} {}", "view {} --no-browser -o {}.html"])
def test_weights_are_not_held(models, command):
    small, large = (peak("-m", "onnxc", *command.replace("{}", each).split()) for each in models)
    assert large - small < MEGABYTES / 3


def test_run_holds_the_weights_no_more_often_than_onnxruntime(models):
    alone = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
    ours = [peak("-m", "onnxc", "run", each, "--input", "i=0") for each in models]
    theirs = [peak("-c", alone, each) for each in models]
    assert ours[1] - ours[0] < theirs[1] - theirs[0] + MEGABYTES / 3


def test_a_failure_in_a_binary_model_names_its_node(onnxc_cli):
    write("m.onnx", onnxc.compile("g (float[2] x, int64 i) => (y) { y = -Gather(x, i) }"))
    assert (
        onnxc_cli("run", "m.onnx", "--input", "x=[1, 2]", "--input", "i=1").out
        == "y: float = -2.0\n"
    )
    assert "cannot run the Gather" in onnxc_cli("run", "m.onnx", "--input", "i=5").err


@pytest.mark.parametrize("command", ["run", "check", "view", "diff m.onnx"])
def test_a_file_past_the_limit_is_refused(onnxc_cli, command):
    with open("m.onnx", "wb") as file:
        file.truncate(1 << 31)
    outcome = onnxc_cli(*command.split(), "m.onnx")
    assert outcome.status == 1 and "error[limit]" in outcome.err


def test_what_fixtures_leave_behind_is_bounded():
    for width in range(400):
        model = onnxc.compile(
            f'<ir_version: 10,{" " * width}opset_import: ["" : 20]> g (float x) => (y) {{ y = -x }}'
        )
        assert (model.ir_version, model.opset_import[0].version) == (10, 20)
    assert len(lowering._known_headers) <= 256


def test_long_work_shows_on_a_terminal_and_is_erased(monkeypatch, capsys):
    monkeypatch.setattr(output, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    with output.working("converting"):
        assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = ""
    with output.working("converting \x1b"):
        while not shown:
            shown = capsys.readouterr().err
    assert shown.startswith("\r\x1b[Kconverting ") and shown.count("\x1b") == 1
    assert capsys.readouterr().err.endswith("\r\x1b[K")


def test_help_groups_the_flags(onnxc_cli):
    titles = [line for line in onnxc_cli("--help").out.splitlines() if line.endswith(":")]
    assert titles[3:9] == [
        *("writing:", "transforming:", "lowering the precision:", "cutting, renaming and sizes:"),
        *("reading sources:", "checking:"),
    ]
