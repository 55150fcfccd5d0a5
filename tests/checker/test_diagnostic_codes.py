"""Every code's manual has a wrong and a mended example, and its whole rendering is pinned."""

import re
import shlex
import sys
import warnings

import numpy as np
import pytest

import onnxc
from onnxc.driver.reference import code_manuals
from support import ROOT, RUNTIME_RELEASE, write

# What these show depends on the machine's random numbers or on onnxruntime's wording.
VARYING = {
    "runtime_opset": r"(?<=opsets 7 to )\d+",
    "backends_differ": r"(?<=element: ).*",
    "run": r"(?<=`Y`: ).*",
}


def report_of(onnxc_cli, language, example):
    if language == "python":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            exec(example, {"onnxc": onnxc})
        return "".join(f"{each.message}\n" for each in caught)
    write("model.onnxtxt", example.encode("latin-1" if "Latin-1" in example else "utf-8"))
    command = re.match("# onnxc (.*)", example)
    outcome = onnxc_cli(*shlex.split(command[1] if command else "check model.onnxtxt"))
    assert outcome.status == ("error[" in outcome.err)
    return outcome.err


@pytest.mark.parametrize("code", code_manuals())
def test_examples(code, onnxc_cli, snapshot, monkeypatch):
    if code == "backends_differ" and RUNTIME_RELEASE < (1, 32):
        pytest.skip("this onnxruntime overflows as the reference does")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    write("w.bin", bytes(8))
    np.save("w.npy", np.zeros(2, np.float32))
    wrong, mended = re.findall(r"(?s)```(\w+)\n(.*?)```", onnxc_cli("explain", code).out)
    report = report_of(onnxc_cli, *wrong)
    assert re.findall(r"(?:error|warning)\[(\w+)\]", report) == [code]
    snapshot(f"codes/{code}.txt", re.sub(VARYING.get(code, "(?!)"), "...", report))
    assert report_of(onnxc_cli, *mended) == ""


def test_every_code_in_the_source_has_a_manual():
    makers = r'\b(?:Problem|Mismatch|refusal|misspelt|warning|file_warning)\(\s*"(\w+)"'
    used = {
        code for path in ROOT.glob("dsl/**/*.py") for code in re.findall(makers, path.read_text())
    }
    assert len(used) > 40
    assert used <= code_manuals().keys()
