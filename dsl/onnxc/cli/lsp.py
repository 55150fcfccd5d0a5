"""`onnxc lsp`"""

from __future__ import annotations

from argparse import Namespace
from importlib.util import find_spec

from onnxc.cli.settings import settings_of
from onnxc.diagnostics import refusal
from onnxc.support import stopping


def execute(arguments: Namespace) -> int:
    if find_spec("pygls") is None:
        raise refusal(
            "missing_tool",
            "<lsp>",
            "the language server needs pygls",
            'install the extra "lsp", or pygls itself',
        )
    from onnxc.lsp.server import serve

    # Nothing is left to clean up, and the thread that reads requests would outwait a signal.
    with stopping.killable():
        return serve(settings_of(arguments))
