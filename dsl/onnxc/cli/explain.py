"""`onnxc explain`"""

from __future__ import annotations

from argparse import Namespace

from onnxc.cli import output
from onnxc.driver.reference import explain


def execute(arguments: Namespace) -> int:
    output.write_text(explain(arguments.what, arguments.opset) + "\n")
    return 0
