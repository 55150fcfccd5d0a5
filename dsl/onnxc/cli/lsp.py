"""`onnxc lsp`"""

from __future__ import annotations

from argparse import Namespace
from importlib.util import find_spec

from onnxc.cli.settings import settings_of
from onnxc.diagnostics import refusal


def execute(arguments: Namespace) -> int:
    if find_spec("pygls") is None:
        raise refusal(
            "missing_tool",
            "<lsp>",
            "the language server needs pygls",
            'install the extra "lsp", or pygls itself',
        )
    from onnxc.lsp.server import create

    create(settings_of(arguments)).start_io()
    return 0
