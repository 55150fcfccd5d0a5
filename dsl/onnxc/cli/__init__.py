"""The command line. Each command is a module, imported only when it is asked for.

`arguments` has every flag. The commands share `settings` and `running` to read flags, `files` and
`targets` to find inputs and outputs, `output` to print, and `reproducers` to write shrunk models.
"""

from __future__ import annotations

import gc
import os
import sys
from argparse import Namespace
from importlib import import_module

from onnxc.cli import arguments, output
from onnxc.diagnostics import Refusal
from onnxc.support import stopping

_INTERRUPTED = 130
_BROKEN_PIPE = 141
# These keep nothing open, so they may skip the time that freeing a large tree takes.
_LEAN_COMMANDS = ("convert", "check", "fmt", "info", "diff", "view", "run")


def execute(command: str, parsed: Namespace) -> int:
    """The exit status."""
    try:
        return int(import_module(f"onnxc.cli.{command}").execute(parsed))
    except Refusal as refusal:
        output.show(refusal.problems)
    except MemoryError:
        print("onnxc: error: out of memory", file=sys.stderr)
    return 1


def main() -> None:
    stopping.raise_on_signals()
    is_lean = arguments.command_of(sys.argv[1:]) in _LEAN_COMMANDS
    if is_lean:
        gc.disable()
    try:
        command, parsed = arguments.parse(sys.argv[1:])
        status = execute(command, parsed)
        sys.stdout.flush()
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)  # without waiting for a runtime's threads
    except BrokenPipeError:
        os._exit(_BROKEN_PIPE)
    except OSError as error:
        print(f"onnxc: error: {error.strerror or error}", file=sys.stderr, flush=True)
        os._exit(1)
    if is_lean and "onnx" not in sys.modules:
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)
