"""Installed as a user has it, away from the checkout."""

import shutil
import site
import subprocess
import sys
import venv

import numpy as np
import pytest

from support import ROOT, in_onnxruntime, write

pytestmark = pytest.mark.slow


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_a_wheel(project):
    run(sys.executable, "-m", "build", cwd=project)  # makes the wheel from the sdist
    return next(project.glob("dist/*.whl"))


def from_git(project):
    run("git", "init", cwd=project)
    run("git", "add", ".", cwd=project)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run("git", *identity, "commit", "-m", "Test", cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("requirement", [from_a_wheel, from_git])
def test_it_compiles_an_example(tmp_path, requirement):
    project, home = tmp_path / "project", tmp_path / "environment"
    unwanted = shutil.ignore_patterns(".*", "*.egg-info", "build", "dist", "node_modules")
    shutil.copytree(ROOT, project, ignore=unwanted)
    venv.create(home, with_pip=True)
    run(home / "bin/pip", "install", "--no-deps", requirement(project), cwd=tmp_path)
    shutil.rmtree(project)
    # Borrows the dependencies. Their own .pth files, which find the checkout, are not read.
    write(next(home.glob("lib/*/site-packages")) / "borrowed.pth", site.getsitepackages()[0])

    where = "import onnxc, importlib.resources as r; print(r.files('onnxc.grammar') / 'onnx.lark')"
    grammar = run(home / "bin/python", "-c", where, cwd=tmp_path).strip()
    assert str(home) in grammar
    assert shutil.copy(grammar, tmp_path)
    run(home / "bin/onnxc", shutil.copy(ROOT / "examples/cnn.onnxtxt", tmp_path), cwd=tmp_path)
    stripes = np.tile(np.float32([1, 0]), (1, 1, 4, 2))
    assert in_onnxruntime(tmp_path / "cnn.onnx", image=stripes)[1].tolist() == [0]
    for what, words in (("unused", "A warning"), ("com.microsoft.Attention", "num_heads")):
        assert words in run(home / "bin/onnxc", "explain", what, cwd=tmp_path)
