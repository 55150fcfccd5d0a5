"""The `%%onnxc` cell magic."""

from __future__ import annotations

import sys
from typing import Any

from onnxc.api import CompileError, compilation
from onnxc.source import Source


def register(shell: Any) -> None:
    def onnxc(line: str, cell: str) -> None:
        """%%onnxc [name]: compiles the cell into a variable, `model` unless it is named."""
        from IPython.core.error import UsageError

        name = line.strip() or "model"
        if not name.isidentifier():
            raise UsageError(f"{name!r} is not a name for a variable")
        source = Source("\n" + cell, "<cell>")  # line 1 is the magic
        try:
            shell.user_ns[name] = compilation.compile_source(source)
        except CompileError as error:
            print(error, file=sys.stderr)
            raise UsageError("the cell has errors") from None

    shell.register_magic_function(onnxc, magic_kind="cell")
