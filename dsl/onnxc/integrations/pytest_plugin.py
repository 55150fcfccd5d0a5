"""The pytest plugin. Every project that has onnxc loads it, so it imports nothing early."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "onnxc_custom_ops", "custom operators for the test blocks of .onnxtxt files", "linelist"
    )
    backend = "the backend for test blocks: onnxruntime, reference, both or MODULE[:NAME]"
    parser.addini("onnxc_backend", backend, default="onnxruntime")
    parser.addini("onnxc_timeout", "seconds for each run of the backend", default="60")
    group = parser.getgroup("onnxc")
    group.addoption("--onnxc-backend", metavar="MODULE[:NAME]", help=backend)
    help = "fail the test blocks that would be skipped or are unsupported"
    group.addoption("--onnxc-strict", action="store_true", help=help)
    help = "write the results into the test blocks that state other outputs"
    group.addoption("--onnxc-update", action="store_true", help=help)


def _collector(path: Path, parent: pytest.Collector, /, **place: Any) -> pytest.Collector | None:
    if path.suffix.lower() not in (".onnxtxt", ".onnxtext"):
        return None
    from onnxc.integrations.pytest_items import SourceFile, has_tests
    from onnxc.tensors.external import is_within

    # A search follows no link out of the project.
    is_named = parent.session.isinitpath(path)
    if path.is_symlink() and not (is_named or is_within(str(path), [str(parent.config.rootpath)])):
        return None
    return SourceFile.from_parent(parent, **place) if has_tests(path) else None


def _collect(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return _collector(file_path, parent, path=file_path)


def _collect_before_pytest_7(path: Any, parent: pytest.Collector) -> pytest.Collector | None:
    return _collector(Path(path), parent, fspath=path)


# pytest refuses to start if a hook takes an argument that it does not know.
pytest_collect_file = _collect if hasattr(pytest, "version_tuple") else _collect_before_pytest_7


def pytest_assertrepr_compare(op: str, left: Any, right: Any) -> list[str] | None:
    model = getattr(sys.modules.get("onnx"), "ModelProto", None)
    if op != "==" or model is None or not (isinstance(left, model) and isinstance(right, model)):
        return None
    from onnxc.testing import _differences

    lines = _differences(left, right, ("left", "right"), ignore_names=False)
    if "--- left" in lines:  # pytest shows only the first few, so the summary is left out
        lines = lines[lines.index("--- left") :]
    return [
        "the models differ",
        *(lines or ["only in how they are stored; onnxc.testing.assert_same_model ignores that"]),
    ]
