"""No file is lost, every command stops when asked, and other tools can live beside ours."""

import json
import ntpath
import os
import runpy
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxc
from support import ONNXC, RELU, ROOT, floats, write

FROM_A_FILE = 'g (float[2] X) => (Y) <float[2] W = {{file: "{}"}}> {{ Y = X + W }}'
ENDLESS = """g (float x) => (y) {
  y = Loop(9000000000, true, x) <body = b (i, c, a) => (d, b) { d = c  b = a + 1 }>
}"""


def weighty(seed):
    return onnxc.compile(
        "g (float[1,32] x) => (y) { y = x @ W }", tensors={"W": floats(32, 32, seed=seed)}
    )


@pytest.mark.parametrize("flags", [[], ["--no-check"]])
def test_a_stale_side_file_is_an_error(onnxc_cli, flags):
    onnxc_cli(write("a.onnx", weighty(0)), "-o", "m.onnxtxt")
    first = Path(shutil.copy("m.onnxtxt", "first.onnxtxt"))
    assert onnxc_cli(first, *flags).status == 0
    onnxc_cli(write("b.onnx", weighty(1)), "-o", "m.onnxtxt")
    assert first.read_text() != Path("m.onnxtxt").read_text()
    outcome = onnxc_cli(first, *flags)
    assert (outcome.status, "does not hold the weights" in outcome.err) == (1, True)


def test_a_program_reads_its_own_side_file_and_no_other(onnxc_cli):
    onnxc_cli(write("a.onnx", weighty(0)), "-o", "p.py", "--external-data")
    assert Path("p.py.data").stat().st_size == 4096
    weights = runpy.run_path("p.py")["model"].graph.initializer[0]
    np.testing.assert_array_equal(numpy_helper.to_array(weights), floats(32, 32))
    write("p.py.data", bytes(4096))
    with pytest.raises(ValueError, match="does not hold the weights"):
        runpy.run_path("p.py")


@pytest.mark.parametrize(
    "command",
    [
        "run w.onnxtxt -o w.npz",
        "run w.onnxtxt -o ./hard.npz",
        "run w.onnxtxt --input X=x.npz -o x.npz",
        "w.onnxtxt --depfile w.onnxtxt",
        "w.onnxtxt --depfile soft",
        "w.onnxtxt -o new.onnx --depfile ./new.onnx",
    ],
)
def test_no_output_replaces_an_input_or_another_output(onnxc_cli, command):
    write("w.onnxtxt", FROM_A_FILE.format("w.npz"))
    np.savez("w.npz", W=floats(2))
    np.savez("x.npz", X=floats(2))
    os.link("w.npz", "hard.npz")
    os.symlink("w.npz", "soft")
    before = {each: each.read_bytes() for each in Path().iterdir()}
    outcome = onnxc_cli(*command.split())
    assert (outcome.status, "not overwritten" in outcome.err) == (1, True)
    assert {each: each.read_bytes() for each in Path().iterdir()} == before


@pytest.mark.parametrize("link", ["link.onnxtxt", "link.onnx"])
def test_a_side_file_goes_where_a_link_leads(onnxc_cli, link):
    real = write(f"far/real{Path(link).suffix}", "")
    os.symlink(real, link)
    assert onnxc_cli(write("a.onnx", weighty(0)), "-o", link, "--external-data").status == 0
    assert list(Path().rglob("*.data")) == [Path(f"{real}.data")]
    for path in (link, real):
        assert onnxc_cli("diff", "a.onnx", path) == (0, "", "")


def test_a_hangup_leaves_no_temporary_file(onnxc_cli):
    program = """import os, signal; from onnxc import cli
os.chmod = lambda *_: signal.raise_signal(signal.SIGHUP)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
cli.main()"""
    done = subprocess.run([sys.executable, "-c", program, "fmt", write("m.onnxtxt", RELU)])
    assert (done.returncode, os.listdir()) == (130, ["m.onnxtxt"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_run(onnxc_cli, number):
    program = """import signal, onnxruntime; from onnxc import cli
signal.signal(signal.SIGINT, signal.default_int_handler)
run = onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *given: print(flush=True) or run(*given)
cli.main()"""
    command = [sys.executable, "-c", program, "run", write("m.onnxtxt", ENDLESS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(number)
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_run_warns_of_a_binary_models_errors_and_goes_on(onnxc_cli):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[3] y) { y = Relu(x) }'
    outcome = onnxc_cli("run", write("m.onnx", onnxc.parse_model(text)))
    assert (outcome.status, outcome.out[:11]) == (0, "y: float[2]")
    assert "warning[shape_mismatch]" in outcome.err


def test_a_run_error_keeps_onnxruntimes_reason():
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1,1,4,4] x) => (float[] y) { y = LRN <size = 2> (x) }'
    with pytest.raises(onnxc.CompileError, match=r"size_? % 2 == 1|odd"):
        onnxc.run(onnxc.parse_model(text))


@pytest.mark.parametrize(
    ("methods", "status"), [("shutdown shutdown exit", 0), ("exit", 1), ("", 1)]
)
def test_the_servers_exit_status(methods, status):
    def framed(number, method):
        message = {"jsonrpc": "2.0", "method": method} | (
            {} if method == "exit" else {"id": number}
        )
        body = json.dumps(message | ({} if number else {"params": {"capabilities": {}}}))
        return f"Content-Length: {len(body)}\r\n\r\n{body}"

    messages = "".join(framed(*each) for each in enumerate(["initialize", *methods.split()]))
    done = subprocess.run([*ONNXC, "lsp"], input=messages.encode(), capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (status, b"")
    assert (b"-32600" in done.stdout) == (status == 0)


def plugin_inputs():
    write("data.onnxtxt", '<producer_name: "unit test", doc_string: "x"> broken (')
    write("noted.onnxtxt", RELU + 'test # why\n"t" (A = [-1]) => (B = [0])')
    write("broken.onnxtxt", 'g ( \ntest "t" (A = [-1]) => (B = [0])')


def test_the_plugin_finds_blocks_by_their_tokens(pytester):
    plugin_inputs()
    pytester.runpytest_subprocess().assert_outcomes(passed=1, failed=1)


@pytest.mark.slow
def test_the_plugin_under_pytest_6(onnxc_cli, tmp_path_factory):
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, with_pip=True)
    subprocess.run([home / "bin/pip", "install", "-q", "pytest==6.2.5", "-e", ROOT], check=True)
    plugin_inputs()
    done = subprocess.run([home / "bin/pytest"], capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout


BUILDS = {
    "make": ("Makefile", "m.onnx:\n\t{}\n-include m.d\n"),
    "ninja": ("build.ninja", "rule c\n  command = {}\n  depfile = m.d\nbuild m.onnx: c\n"),
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", BUILDS)
@pytest.mark.parametrize("name", ["epoch=3.npy", "w[1].npy", "a b#$.npy"])
def test_depfiles_in_real_tools(onnxc_cli, tool, name):
    def builds():
        done = subprocess.run([tool], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        time.sleep(0.02)
        return "--depfile" in done.stdout

    write(BUILDS[tool][0], BUILDS[tool][1].format(" ".join([*ONNXC, "m.onnxtxt --depfile m.d"])))
    write("m.onnxtxt", FROM_A_FILE.format(name))
    np.save(name, floats(2))
    assert [builds(), builds()] == [True, False]
    Path(name).touch()
    assert builds()
    os.rename(name, "other.npy")
    write("m.onnxtxt", FROM_A_FILE.format("other.npy"))
    assert builds()


def test_a_drive_letter_is_not_escaped(monkeypatch):
    from onnxc.driver.depfiles import rules

    with monkeypatch.context() as patch:
        patch.setattr(os, "path", ntpath)
        written = rules(r"C:\out\m.onnx", [r"C:\my models\m.onnxtxt", r"D:\w.npy"])
    assert written.splitlines()[0] == rb"C:/out/m.onnx: C:/my\ models/m.onnxtxt D:/w.npy"


@pytest.mark.parametrize(
    ("dtype", "data", "values"),
    [
        ("F8_E4M3FNUZ", "40 48 c0 00", [1, 2, -1, 0]),
        ("F8_E5M2FNUZ", "40 44 c0 00", [1, 2, -1, 0]),
        ("F4", "42 0a", [1, 2, -1, 0]),
        ("F6_E2M3", "08 84 02", [1, 2, -1, 0]),
        ("F6_E3M2", "0c c4 02", [1, 2, -1, 0]),
    ],
)
def test_narrow_safetensors(onnxc_cli, dtype, data, values):
    raw = bytes.fromhex(data)
    header = json.dumps({"W": {"dtype": dtype, "shape": [4], "data_offsets": [0, len(raw)]}})
    write("w.safetensors", len(header).to_bytes(8, "little") + header.encode() + raw)
    text = onnxc.to_text(onnxc.compile('g () => (W) <W = {file: "w.safetensors"}> {}'))
    assert f"{{{', '.join(str(float(each)) for each in values)}}}" in text


@pytest.mark.slow
def test_a_proto_over_2_gib():
    model = onnxc.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (int64 i) => (uint8 y) { a = Gather(A, i) b = Gather(B, i) y = Add(a, b) }'
    )
    for name in "AB":
        model.graph.initializer.add(
            name=name, data_type=onnx.TensorProto.UINT8, dims=[1100 << 20]
        ).raw_data = b"\3" * (1100 << 20)
    assert onnxc.check(model) == []
    assert onnxc.run(model)["y"] == 6


def test_a_computed_fixture_keeps_its_own_lines(onnxc_cli):
    program = """import onnxc
def other():
    return "g () => (y) { y = Neg(x) }"
def computed(name):
    text = f"g () => (y) {{ y = Neg({name}) }}"
    return onnxc.check(text)[0].file
files = computed("x"), onnxc.check(other())[0].line"""
    assert runpy.run_path(str(write("p.py", program)))["files"] == ("<string>", 3)
