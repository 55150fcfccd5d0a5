"""No command replaces a file that is not its own, and no source reads one."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

import onnxc
from support import ONNXC, RELU, in_onnxruntime, write

# The flags of each kind of output, its name, and the file beside it.
KINDS = [
    (["--external-data"], "m.onnx", "m.onnx.data"),
    ([], "m.onnxtxt", "m.onnxtxt.data"),
    (["--plain"], "m.onnxtxt", "m.onnxtxt.data"),
    (["--readable"], "m.onnxtxt", "m.safetensors"),
]


def filled(value):
    text = f"g () => (y) <float[1000] w = {{{value}, ...}}> {{ y = ReduceMax <keepdims = 0> (w) }}"
    return write(f"{value}.onnx", onnxc.compile(text))


def result(path):
    return onnxc.run(path)["y"]


@pytest.mark.parametrize(
    ("flags", "output", "side"), [*KINDS, (["--external-data"], "m.py", "m.py.data")]
)
def test_its_own_side_file_is_replaced(onnxc_cli, flags, output, side):
    for value in (1, 2):
        assert onnxc_cli(filled(value), *flags, "-o", output) == (0, "", "")
    assert sorted(each.name for each in Path().glob("m.*")) == sorted([output, side])


@pytest.mark.parametrize(("flags", "output", "side"), KINDS)
def test_a_renamed_model_keeps_its_weights(onnxc_cli, flags, output, side):
    onnxc_cli(filled(1), *flags, "-o", output)
    os.rename(output, f"old.{output}")
    for value in (1, 2, 3):
        assert f"so that {side} stays" in onnxc_cli(filled(value), *flags, "-o", output).err
    assert (result(f"old.{output}"), result(output), len(list(Path().glob("m.*")))) == (1, 3, 3)


@pytest.mark.parametrize("change", [lambda data: data[:-1] + b"\1", lambda data: data + b"more"])
@pytest.mark.parametrize(("flags", "output", "side"), KINDS)
def test_changed_weights_are_never_replaced(onnxc_cli, flags, output, side, change):
    onnxc_cli(filled(1), *flags, "-o", output)
    tuned = write(side, change(Path(side).read_bytes())).read_bytes()
    assert onnxc_cli(filled(2), *flags, "-o", output).status == 0
    assert (Path(side).read_bytes(), result(output)) == (tuned, 2)


def test_a_model_is_transformed_in_place_with_its_side_file(onnxc_cli):
    onnxc_cli(filled(1), "--external-data", "-o", "m.onnx")
    for opset in (19, 20, 21):
        assert onnxc_cli("m.onnx", "--opset", opset, "-o", "m.onnx").status == 0
    assert (result("m.onnx"), len(list(Path().glob("m.*")))) == (1, 2)


def test_two_runs_at_once_leave_one_whole_model(onnxc_cli):
    # Each run pauses between its two renames, which is where the other could come in.
    program = """import os, time, onnxc.cli
def replace(*paths, real=os.replace): real(*paths); time.sleep(%s)
os.replace = replace; onnxc.cli.main()"""

    def start(value, pause):
        words = [filled(value), "--external-data", "-o", "m.onnx"]
        return subprocess.Popen([sys.executable, "-c", program % pause, *words])

    onnxc_cli(filled(0), "--external-data", "-o", "m.onnx")
    runs = start(1, 1), start(2, 0.2)
    assert [each.wait() for each in runs] == [0, 0] and result("m.onnx") in (1, 2)


def test_an_implied_output_replaces_only_what_onnxc_wrote(onnxc_cli):
    for text in (RELU, f'<producer_name: "pytorch"> {RELU}', RELU):
        assert onnxc_cli(write("m.onnxtxt", text)).status == 0
    onnx.save(onnx.load("m.onnx"), "m.onnx")
    theirs = Path("m.onnx").read_bytes()
    assert "onnxc did not write this file" in onnxc_cli("m.onnxtxt").err
    assert Path("m.onnx").read_bytes() == theirs
    assert onnxc_cli("m.onnxtxt", "-o", "m.onnx").status == 0
    Path("n.onnx").symlink_to("m.onnx")
    assert "this is a link" in onnxc_cli(write("n.onnxtxt", RELU)).err


def test_an_export_spares_what_any_test_reads(onnxc_cli):
    graph = "g (float[2] x) => (y) { y = -x }"
    write("a.onnxtxt", graph + 'test "t" (x = [1, 2]) => (y = [-1, -2])')
    assert onnxc_cli("test", "a.onnxtxt", "--export", "out").status == 0
    for name in ("input_0.pb", "input_7.pb"):
        path = f"out/test_a_t/test_data_set_0/{name}"
        onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([8, 9])), path)
        write("b.onnxtxt", graph + f'test "u" (x = "{path}") => (y = [-8, -9])')
        assert "not overwritten" in onnxc_cli("test", ".", "--export", "out").err
        assert onnxc_cli("test", "b.onnxtxt").status == 0


@pytest.mark.parametrize(("flags", "output", "side"), KINDS)
def test_other_weights_are_refused_on_every_way_in(onnxc_cli, flags, output, side):
    Path("in").mkdir()
    onnxc_cli(filled(1), *flags, "-o", output := f"in/{output}")
    program = (
        f"import onnx, onnxc; onnxc.register_serializer(); print(onnxc.run(onnx.load({output!r})))"
    )
    loading = [sys.executable, "-W", "error", "-c", program]
    if output.endswith("txt"):
        assert "array(1." in subprocess.run(loading, capture_output=True, text=True).stdout
    write(f"in/{side}", Path(f"in/{side}").read_bytes()[:-1] + b"\1")
    for words in (["run"], ["check"], ["-o", "n.onnx"], ["--no-check", "-o", "n.onnxtxt"]):
        outcome = onnxc_cli(*words, output)
        assert outcome.status == 1 and "does not hold the weights" in outcome.err
    if output.endswith("txt"):
        assert "does not hold" in subprocess.run(loading, capture_output=True, text=True).stderr


def test_the_checksum_key_is_the_files_sha1(onnxc_cli):
    onnxc_cli(filled(1), "--external-data", "-o", "m.onnx")
    (tensor,) = onnx.load("m.onnx", load_external_data=False).graph.initializer
    sha1 = hashlib.sha1(Path("m.onnx.data").read_bytes()).hexdigest()
    assert {each.key: each.value for each in tensor.external_data}["checksum"] == sha1
    assert in_onnxruntime("m.onnx") == [1]
    write("m.onnx.data", np.full(1000, 5, "f").tobytes())
    assert onnxc_cli("run", "m.onnx", "--allow", "external_data").out == "y: float = 5.0\n"


@pytest.mark.parametrize(
    "statements",
    [
        "s = SplitToSequence(x, ones)",
        "s = SplitToSequence(x, Identity(ones))",
        "k = Constant <value = int64[200] {1, ...}> ()  s = SplitToSequence(x, k)",
        "s = Pieces(x, ones)",
    ],
)
def test_what_shape_inference_reads_stays_in_the_model(onnxc_cli, statements):
    text = f"""g (float[200] x) => (y, z) <int64[200] ones = {{1, ...}}, int64[300] w = {{2, ...}}>
    {{ {statements}  y = s[7]  z = -w }} def Pieces (a, n) => (b) {{ b = SplitToSequence(a, n) }}"""
    onnxc_cli(write("m.onnxtxt", text), "--external-data")
    assert in_onnxruntime("m.onnx", x=np.arange(200, dtype="f"))[0] == 7
    assert Path("m.onnx.data").read_bytes().endswith(np.full(300, 2).tobytes())


def test_a_source_imports_only_from_its_project(onnxc_cli, monkeypatch):
    write("private/p.onnxtxt", RELU), write("repo/common.onnxtxt", RELU)
    monkeypatch.chdir("repo")
    Path("link.onnxtxt").symlink_to("../private/p.onnxtxt")
    for target, flags, status in [
        ("../common.onnxtxt", [], 0),
        ("../../private/p.onnxtxt", [], 1),
        ("../link.onnxtxt", [], 1),
        ("../link.onnxtxt", ["-I", "../private"], 0),
        ("../../private/p.onnxtxt", ["--allow-dir", "../private"], 0),
    ]:
        write("sub/m.onnxtxt", f'import "{target}" as p g (float[1] x) => (y) {{ y = p(x) }}')
        outcome = onnxc_cli("check", "sub", *flags)
        assert (outcome.status, "path_outside" in outcome.err) == (status, bool(status))


@pytest.mark.parametrize("command", ["check", "fmt"])
def test_a_search_follows_no_link_out_of_its_folder(onnxc_cli, command):
    secret = write("secret", "TOKEN=made-up")
    write("repo/a.onnxtxt", RELU), Path("repo/b.onnxtxt").symlink_to(secret.resolve())
    outcome = onnxc_cli(command, "repo")
    assert outcome == (0, "", "repo/b.onnxtxt: left out, since this link leads out of repo\n")


@pytest.mark.parametrize(("flags", "output", "side"), KINDS)
def test_a_model_in_a_hugging_face_cache(onnxc_cli, flags, output, side):
    onnxc_cli(filled(1), *flags, "-o", output)
    Path("blobs").mkdir(), Path("snapshots/r").mkdir(parents=True)
    for number, name in enumerate((output, side)):
        os.rename(name, f"blobs/{number}")
        Path(f"snapshots/r/{name}").symlink_to(f"../../blobs/{number}")
    assert result(f"snapshots/r/{output}") == 1


@pytest.mark.parametrize("extension", [".json", ".textproto", ".pbtxt"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_other_formats_of_onnx_load(onnxc_cli, extension):
    onnx.save(onnx.load(filled(3)), f"m{extension}")
    done = subprocess.run([*ONNXC, "run", f"m{extension}"], capture_output=True, text=True)
    assert done.stdout == "y: float = 3.0\n" and onnxc.diff(f"m{extension}", "3.onnx") == ""
    assert "not an ONNX model in" in onnxc_cli(write(f"c{extension}", '{"hidden_size": 8}')).err


def test_sharded_safetensors(onnxc_cli):
    Path("w").mkdir()
    shards = {
        "l.0.w": "model-1.safetensors",
        "l.1.w": "model-2.safetensors",
        "bad": "../x.safetensors",
    }
    for value, (key, name) in enumerate(shards.items(), 1):
        save_file({key: np.float32([value])}, f"w/{name}")
    write("w/model.safetensors.index.json", json.dumps({"weight_map": shards}))
    text = 'import "w/model.safetensors.index.json" g () => (y) {{ y = {} }}'
    source = write("m.onnxtxt", text.format("model.l[0].w + len(model.l) * model.l[1].w"))
    assert onnxc_cli(source, "--depfile", "m.d").status == 0 and result("m.onnx") == 5
    assert "w/model-2.safetensors" in Path("m.d").read_text()
    assert [each.code for each in onnxc.check(text.format("model.bad"))] == ["path_outside"]


def test_an_export_spares_a_folder_that_is_no_export(onnxc_cli):
    write("m.onnxtxt", 'g (float x) => (y) { y = -x } test "t" (x = 1) => (y = -1)')
    mine = write("out/test_m_t/test_data_set_0/input_1.pb", "mine")
    assert "not overwritten" in onnxc_cli("test", "m.onnxtxt", "--export", "out").err
    assert mine.read_text() == "mine"


def test_a_model_in_a_hugging_face_cache_can_be_imported(onnxc_cli):
    write("cache/blobs/1f", onnxc.compile("g (float x) => (y) { y = -x }"))
    Path("cache/snapshots/r").mkdir(parents=True)
    Path("cache/snapshots/r/model.onnx").symlink_to("../../blobs/1f")
    write("project/m.onnxtxt", 'import "model.onnx" as m g (float x) => (y) { y = m(x) }')
    os.chdir("project")
    outcome = onnxc_cli("run", "m.onnxtxt", "--input", "x=2", "-I", "../cache/snapshots/r")
    assert outcome.out == "y: float = -2.0\n"
