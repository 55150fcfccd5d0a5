"""`testing.random_model` and `onnxc fuzz`."""

import signal
import subprocess
from pathlib import Path

import onnx
import pytest

import onnxc
from onnxc.testing import random_model
from support import ONNXC, ROOT, errors, operators

TOYS = f"{ROOT}/tests/data/toy_backends.py"


def test_a_seed_gives_one_model():
    assert random_model(5) == random_model(5) != random_model(6)


def test_models_are_valid_and_varied():
    seen = set()
    for seed in range(1000):
        model = random_model(seed)
        onnx.checker.check_model(model, full_check=True)
        seen.update(node.op_type if not node.domain else "call" for node in model.graph.node)
        assert len(model.graph.node) == 8
    assert len(seen) > 140
    assert seen >= {"If", "Loop", "call"}


@pytest.mark.filterwarnings("ignore::onnxc.CompileWarning")
def test_models_run():
    refused = 0
    for model in map(random_model, range(150)):
        assert not errors(model)
        try:
            onnxc.run(model)
        except onnxc.CompileError:
            refused += 1
    assert refused <= 3


@pytest.mark.parametrize("opset", [9, 13, 18, 23])
def test_operators_opset_and_size_are_as_asked(opset):
    for seed in range(20):
        model = random_model(seed, ops=["Conv", "Relu", "Add"], opset=opset, nodes=5)
        onnx.checker.check_model(model, full_check=True)
        assert set(operators(model.graph)) <= {"Conv", "Relu", "Add", "Constant"}
        assert (len(model.graph.node), model.opset_import[0].version) == (5, opset)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ops": ["Rellu"]}, "did you mean `Relu`"),
        ({"opset": 3}, "from 9"),
        ({"nodes": 0}, "from 1"),
    ],
)
def test_what_cannot_be_made_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        random_model(0, **options)


def test_a_misread_attribute_gives_one_small_failing_test(onnxc_cli):
    backend = "--backend", f"{TOYS}:Misreading"
    status, out, _ = onnxc_cli(
        "fuzz", *backend, "-o", "out", "--count", 20, "--ops", "LeakyRelu,Add,Neg"
    )
    (path,) = Path("out").iterdir()
    assert (status, "1 distinct fault in 20 models" in out) == (1, True)
    assert operators(onnxc.load(path).graph) == ["LeakyRelu"]
    assert [onnxc_cli("test", path, *flags).status for flags in (backend, ())] == [1, 0]


def test_a_crash_is_a_fault_and_a_missing_kernel_is_not(onnxc_cli):
    flags = "--backend", f"{TOYS}:Wild", "-o", "out", "--count", 1, "--ops", "Erf,Tanh"
    assert onnxc_cli("fuzz", *flags).status == 1
    assert [each.name for each in Path("out").iterdir()] == ["Erf.crash.onnxtxt"]


def test_a_right_backend_has_no_fault(onnxc_cli):
    status, out, _ = onnxc_cli("fuzz", "--backend", "onnxruntime", "-o", "out", "--count", 40)
    assert (status, out.split(":")[0]) == (0, "no fault in 40 models")


def test_an_interrupt_keeps_what_was_found(tmp_path):
    flags = ["--backend", f"{TOYS}:Misreading", "--count", "99999", "--ops", "LeakyRelu"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*ONNXC, "fuzz", *flags, "-o", tmp_path], **pipes) as process:
        assert "LeakyRelu" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=60)
    assert (process.returncode, "1 distinct fault" in out) == (130, True)
    assert len(list(tmp_path.glob("*.onnxtxt"))) == 1
