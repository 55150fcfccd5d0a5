import io
import os
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from onnxc import cli

pytest_plugins = ["pytester"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hundreds of tests start the command, which without cached bytecode compiles the package each time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _usual_protobuf():
    """Importing onnxruntime-extensions makes every child process use the slow one."""
    os.environ.pop("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", None)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def onnxc_cli(tmp_path, monkeypatch, capsysbinary):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            status = cli.execute(*cli.arguments.parse(list(map(str, arguments))))
        except SystemExit as usage:
            status = usage.code
        out, err = capsysbinary.readouterr()
        return Outcome(status, out.decode("utf-8", "surrogateescape"), err.decode())

    return run


@pytest.fixture
def snapshot():
    """Compares with a file in tests/snapshots. UPDATE_SNAPSHOTS=1 rewrites it."""

    def compare(name, text):
        path = Path(__file__).parent / "snapshots" / name
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8")

    return compare
