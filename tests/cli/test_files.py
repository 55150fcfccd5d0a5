"""The command line on files as people save them, on hostile ones, and when writing goes wrong."""

import os
import pty
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import onnxc
from onnxc.cli import arguments
from onnxc.support import limits
from support import ONNXC, RELU, ROOT, floats, write

CLEAN = '<doc_string: "two\nlines">\n# naïve ✓\nagraph (float[N] A) => (float[N] B) {\n  B = Relu(A)\n}\n'


def process(*words, limit=None, **options):
    limited = limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1])))
    return subprocess.run(
        [*ONNXC, *map(str, words)],
        capture_output=True,
        text=True,
        preexec_fn=limited,
        timeout=120,
        **options,
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\t"),
        CLEAN.rstrip(),
        CLEAN.replace(")\n", ")  \n"),
    ],
)
def test_a_file_as_it_is_saved(onnxc_cli, text):
    assert onnxc_cli(write("ödd [folder] #1/M.ONNXTXT", text)) == (0, "", "")
    assert Path("ödd [folder] #1/M.onnx").read_bytes() == onnxc_cli("-", stdin=CLEAN).out.encode(
        "utf-8", "surrogateescape"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (RELU.encode("utf-16-le"), "not UTF-8"),
        (CLEAN.replace('"two\nlines"', "“two”"), "curly quotes"),
        (CLEAN.replace("B =", "B\u00a0="), "no-break space"),
        (onnxc.compile(RELU), "binary model"),
        ("", "no graph"),
    ],
)
def test_a_cause_is_named_and_the_old_output_kept(onnxc_cli, content, cause):
    write("m.onnx", "old")
    outcome = onnxc_cli(write("m.onnxtxt", content))
    assert (outcome.status, outcome.err.count("error["), cause in outcome.err) == (1, 1, True)
    assert Path("m.onnx").read_text() == "old"


@pytest.mark.parametrize(
    "words",
    [
        (),
        ("m.onnxtxt", "-o", "m.txt"),
        ("m.onnxtxt", "-o", "m.onnxtxt"),
        ("m.onnxtxt", "--opt"),
        ("check",),
        ("m.onnxtxt", "--style", "light"),
    ],
)
def test_wrong_usage(onnxc_cli, words):
    write("m.onnxtxt", RELU)
    assert onnxc_cli(*words).status == 2


def test_the_same_input_gives_the_same_bytes(tmp_path):
    for seed in "12":
        process(
            ROOT / "examples/gpt2.onnxtxt",
            "-O",
            "--inline",
            "-o",
            tmp_path / f"{seed}.onnx",
            env=os.environ | {"PYTHONHASHSEED": seed},
            check=True,
        )
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes()


def test_the_main_jobs_import_nothing_heavy_and_onnx_still_loads(onnxc_cli):
    write("m.onnxtxt", RELU)
    program = """import sys; from onnxc import cli
assert not any(cli.execute(*cli.arguments.parse(each.split())) for each in ("m.onnxtxt", "m.onnx", "fmt m.onnxtxt", "check m.onnx"))
assert not sys.modules.keys() & {"onnx", "numpy", "lark", "onnxruntime", "google.protobuf"}
import onnx; onnx.checker.check_model("m.onnx", full_check=True); onnx.defs.get_schema("Relu")"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("location", ["../secret.bin", "link.bin", "ABSOLUTE"])
def test_data_stays_in_its_folder(onnxc_cli, location):
    secret = write("secret.bin", bytes(8)).resolve()
    write(
        "in/m.onnxtxt",
        f'g () => (w) <float[2] w = ["location": "{location.replace("ABSOLUTE", str(secret))}"]> {{}}',
    )
    Path("in/link.bin").symlink_to(secret)
    write(
        "in/b.onnx",
        onnxc.parse_model(Path("in/m.onnxtxt").read_text().replace("(w)", "(float[2] w)")),
    )
    for words in (["in/m.onnxtxt"], ["in/b.onnx", "-o", "b.onnxtxt"], ["run", "in/b.onnx"]):
        assert "error[path_outside]" in onnxc_cli(*words).err
    assert onnxc_cli("in/m.onnxtxt", "--allow-dir", ".").status == 0


def nested_graphs(depth):
    inner = "y0 = Relu(x)"
    for level in range(depth):
        inner = f"y{level + 1} = c.Op <b = b () => (float[1] y{level}) {{ {inner} }}> ()"
    return f"g (float[1] x) => (float[1] y{depth}) {{ {inner} }}"


def nested_types(depth):
    return f"g ({'seq(' * depth}float[1]{')' * depth} x) => (x) {{}}"


def doubling(depth):
    return (
        "g (float x) => (y) { y = F0(x) }"
        + "".join(f"def F{i} (x) => (y) {{ y = F{i + 1}(F{i + 1}(x)) }}" for i in range(depth))
        + f"def F{depth} (x) => (y) {{ y = -x }}"
    )


def test_the_deepest_that_protobuf_loads():
    for text in (nested_graphs(limits.GRAPH_DEPTH), nested_types(limits.TYPE_DEPTH)):
        model = onnxc.compile(text)
        assert onnxc.parse_model(onnxc.to_text(model)) == model


PAST_A_LIMIT = {
    "graphs": nested_graphs(limits.GRAPH_DEPTH + 1),
    "types": nested_types(limits.TYPE_DEPTH + 1),
    "brackets": f"g (float x) => (y) {{ y = {'(' * 100_000}x }}",
    "minus signs": f"g (float x) => (y) {{ y = {'-' * 100_000}x }}",
    "calls": doubling(1000),
    "inlining": doubling(60),
    "fill": "g () => (w) <float[1000000,1000000] w = {1, ...}> {}",
    "imports": 'import "0.onnxtxt" as next\n' + RELU,
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_past_a_limit_comes_a_short_error(onnxc_cli, kind):
    for level in range(40):
        write(f"{level}.onnxtxt", f'import "{level + 1}.onnxtxt" as next')
    done = process(
        write("m.onnxtxt", PAST_A_LIMIT[kind]),
        *["--inline"] * (kind == "inlining"),
        limit=(resource.RLIMIT_AS, 2 << 30),
    )
    assert (done.returncode, "error[" in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )
    assert len(done.stderr) < 3000


def test_a_full_disk_leaves_a_model_and_its_side_file_whole(onnxc_cli):
    write("m.onnxtxt", "old"), write("m.onnxtxt.data", "old data")
    write(
        "m.onnx",
        onnxc.compile(f'<doc_string: "{"x" * 9000}"> g () => (W) {{}}', tensors={"W": floats(500)}),
    )
    done = process("m.onnx", "-o", "m.onnxtxt", limit=(resource.RLIMIT_FSIZE, 5000))
    assert (done.returncode, "error[io]" in done.stderr) == (1, True)
    assert {path.name: path.stat().st_size for path in Path().glob("*.onnxtxt*")} == {
        "m.onnxtxt": 3,
        "m.onnxtxt.data": 8,
    }
    assert len(os.listdir()) == 3


def test_an_interrupt_leaves_the_source_whole(onnxc_cli, monkeypatch):
    monkeypatch.setattr(os, "chmod", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        onnxc_cli("fmt", write("m.onnxtxt", RELU))
    assert (os.listdir(), Path("m.onnxtxt").read_text()) == (["m.onnxtxt"], RELU)


def test_fmt_keeps_links_and_modes(onnxc_cli):
    write("real.onnxtxt", RELU).chmod(0o640)
    Path("link.onnxtxt").symlink_to("real.onnxtxt")
    onnxc_cli("fmt", "link.onnxtxt")
    assert Path("real.onnxtxt").read_text() == onnxc.format_source(RELU)
    assert Path("real.onnxtxt").stat().st_mode & 0o777 == 0o640


def test_a_closed_pipe_ends_quietly(onnxc_cli):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*ONNXC, write("m.onnx", onnxc.compile(RELU))], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert done.stderr == b""


def on_a_terminal(*words, **environment):
    leader, follower = pty.openpty()
    subprocess.run(
        [*ONNXC, *words],
        stderr=follower,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment,
    )
    shown = b""
    while select.select([leader], [], [], 0.2)[0]:
        shown += os.read(leader, 1 << 16)
    os.close(leader), os.close(follower)
    return shown


def test_colour(onnxc_cli):
    write("m.onnxtxt", "g (")
    assert b"\x1b[1;31merror" in on_a_terminal("m.onnxtxt")
    assert b"\x1b" not in on_a_terminal("m.onnxtxt", NO_COLOR="1").replace(b"\x1b[K", b"")


def test_many_files_are_reported_in_order(onnxc_cli):
    for index in range(100):
        write(f"d/{index:03}.onnxtxt", RELU.replace("Relu", "Rleu" if index % 10 == 0 else "Relu"))
    report = process("check", "d").stderr
    assert [line[:5] for line in report.splitlines() if "error[" in line] == [
        f"d/{index:03}" for index in range(0, 100, 10)
    ]
    assert (process("fmt", "d").returncode, process("fmt", "--check", "d").returncode) == (0, 0)


@pytest.mark.slow
def test_a_model_over_2_gb_is_streamed(onnxc_cli):
    with open("w.bin", "wb") as file:
        file.truncate(2_400_000_000)
    write(
        "m.onnxtxt",
        'g (int64 i) => (y) <float[600000000] w = ["location": "w.bin"]> { y = Gather(w, i) }',
    )
    memory = resource.RLIMIT_AS, 1 << 30
    assert process("m.onnxtxt", limit=memory).returncode == 0
    assert (
        onnx.load("m.onnx", load_external_data=False).graph.initializer[0].external_data[0].value
        == "m.onnx.data"
    )
    assert b"100% of 2,288 MB" in on_a_terminal("m.onnx", "-o", "again.onnxtxt")
    assert "sha256" in process("m.onnx", limit=memory).stdout
    for path in ("m.onnx.data", "again.onnxtxt.data"):
        os.remove(path)


def test_the_public_surface(snapshot):
    import inspect

    from onnxc import testing

    lines = []
    for module in (onnxc, testing):
        for name in module.__all__:
            value = getattr(module, name)
            parameters = (
                inspect.signature(value).parameters.values() if name != "CompileWarning" else ()
            )
            shown = [
                f"{'*' * (p.kind == p.KEYWORD_ONLY)}{p.name}{'' if p.default is p.empty else f'={p.default!r}'}"
                for p in parameters
            ]
            lines.append(f"{module.__name__}.{name}({', '.join(shown)})")
    for command in ("convert", *arguments.COMMANDS):
        flags = [
            flag
            for action in arguments.parser_of(command)._actions
            for flag in action.option_strings
        ]
        assert all(flag in (ROOT / "docs/cli.md").read_text() for flag in flags)
        lines.append(f"{command}: {' '.join(flags)}")
    snapshot("public_surface.txt", "\n".join(lines) + "\n")


@pytest.mark.parametrize(
    "flags", [["-O2"], ["--rewrite", "fuse"], ["--opset", "13"], ["--readable"]]
)
def test_default_attributes_that_are_written_out(tmp_path, flags):
    """In a fresh process, since importing onnx gives its schemas properties that they else lack."""
    text = """g (float[2, 4] x) => (y) <float[4] w = {1, 2, 3, 4}> {
      c = x - ReduceMean <keepdims = 1, noop_with_empty_axes = 0> (x, [-1])
      y = c / Sqrt(ReduceMean <keepdims = 1> (c ** 2, [-1]) + 1e-5) * w + w }"""
    words = [*ONNXC, write(tmp_path / "m.onnxtxt", text), *flags, "-o", tmp_path / "n.onnxtxt"]
    assert subprocess.run(words, capture_output=True).returncode == 0
    assert onnxc.run(tmp_path / "n.onnxtxt")["y"] == pytest.approx(onnxc.run(text)["y"], rel=1e-4)
