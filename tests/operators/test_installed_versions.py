"""onnxc beside whichever onnx and onnxruntime are installed."""

import json
import subprocess
import sys

import onnx
import onnxruntime
import pytest

import onnxc
from onnxc.operators import generate, native, registry, table, versions
from support import ONNX_RELEASE, ROOT, floats, in_onnxruntime

# A default, onnx's own inference, its refusal, and the list of all operators.
QUESTIONS = """
import onnxc.cli, pathlib
pathlib.Path("good.onnxtxt").write_text("g (float[2,8] x) => (y) { y = Det(Flatten(x) @ Transpose(x)) }")
pathlib.Path("bad.onnxtxt").write_text("g (float[2,3] x) => (y, z) { y = Det(x)\\n z = Rellu(x) }")
for arguments in ("good.onnxtxt --types -o -", "check bad.onnxtxt", "explain LeakyRelu"):
    onnxc.cli.execute(*onnxc.cli.arguments.parse(arguments.split()))
"""
SABOTAGES = {
    "no extension": "native._NEEDED_NAMES += ('renamed',)",
    "no private inference": "native._infer_privately = lambda schema, *_: schema._renamed()",
    "other arguments": "native._infer_privately = lambda schema, *_: schema._infer_node_outputs()",
}


def python(program, folder):
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("sabotage", SABOTAGES.values(), ids=SABOTAGES)
def test_the_public_api_gives_the_same_answers(tmp_path, sabotage):
    expected = python(QUESTIONS, tmp_path)
    assert all(words in expected for words in ("float y", "Det cannot take", "`Relu`", "0.01"))
    program = f"from onnxc.operators import native\n{sabotage}\n{QUESTIONS}"
    assert python(program + "assert not native._can_infer_privately()", tmp_path) == expected


def relu_at(opset):
    return f'<ir_version: 10, opset_import: ["": {opset}]> g (float[2] x) => (y) {{ y = Relu(x) }}'


def test_a_compilation_imports_neither_onnx_nor_onnxruntime(tmp_path):
    (tmp_path / "m.onnxtxt").write_text(relu_at(24).replace("Relu", "Softmax"))
    program = "import sys, onnxc.cli; onnxc.cli.execute(*onnxc.cli.arguments.parse(['m.onnxtxt'])); print(*sys.modules)"
    assert not {"onnx", "onnxruntime", "numpy"} & set(python(program, tmp_path).split())
    assert (tmp_path / "m.onnx").exists()


@pytest.mark.parametrize("opset", range(24, onnx.defs.onnx_opset_version() + 1))
def test_an_opset_is_warned_of_if_the_installed_onnxruntime_refuses_it(opset):
    codes = [each.code for each in onnxc.check(relu_at(opset))]
    try:
        in_onnxruntime(
            onnxc.parse_model(relu_at(opset).replace("(y)", "(float[2] y)")), x=floats(2)
        )
    except Exception:
        assert codes == ["runtime_opset"]
    else:
        assert codes == []


def test_the_newest_versions_are_the_last_that_onnxruntime_loads():
    def run(opset, ir_version):
        model = onnxc.compile(relu_at(21))
        model.opset_import[0].version, model.ir_version = opset, ir_version
        return in_onnxruntime(model, x=floats(2))

    opset, ir_version = versions.newest_runtime_opset(), 10
    assert run(opset, ir_version)
    with pytest.raises(Exception, match=r"(?i)opset"):
        run(opset + 1, ir_version)


def test_onnxruntimes_signatures_are_current():
    stored = (ROOT / "dsl/onnxc/operators/onnxruntime.jsonl").read_text()
    installed = generate.runtime_data()
    if onnxruntime.__version__.startswith(f"{generate.WRITTEN_FROM}."):
        assert stored == installed
    # Other releases add operators and optional inputs, but the first input stays where it is.
    ours, theirs = first_inputs(stored), first_inputs(installed)
    shared = ours.keys() & theirs.keys()
    assert len(shared) > 100
    assert {key: ours[key] for key in shared} == {key: theirs[key] for key in shared}


def first_inputs(data):
    records = map(json.loads, data.splitlines())
    return {(r["domain"], r["name"], r["since"]): [i[0] for i in r["inputs"][:1]] for r in records}


@pytest.mark.parametrize("opset", range(1, table.NEWEST_OPSET + 1))
def test_the_stored_signatures_are_the_installed_ones(opset):
    # Older releases let Erf take integers.
    for name in table.OPERATORS.keys() - ({"Erf"} if ONNX_RELEASE < (1, 24) else set()):
        installed = registry.from_schema(native.find_schema("", name, opset))
        found = registry.find("", name, opset)
        assert (found if found and found.origin == "onnx" else None) == installed


def test_a_usual_model_loads_none_of_onnxs_schemas(tmp_path):
    (tmp_path / "m.onnxtxt").write_text(relu_at(21))
    program = "import sys, onnxc.cli; onnxc.cli.execute(*onnxc.cli.arguments.parse(['m.onnxtxt'])); print(*sys.modules)"
    assert "onnx.onnx_cpp2py_export" not in python(program, tmp_path).split()
