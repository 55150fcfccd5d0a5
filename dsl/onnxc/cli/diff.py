"""`onnxc diff`"""

from __future__ import annotations

from argparse import Namespace

from onnxc import diffing
from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.driver import reading


def execute(arguments: Namespace) -> int:
    first, second = (
        diffing.load(reading.read(path), settings_of(arguments))
        for path in (arguments.first, arguments.second)
    )
    output.show(first.missing_data + second.missing_data)
    lines = diffing.differences(first, second, arguments.ignore_names, arguments.ignore_names)
    output.write_diff(lines)
    return int(bool(lines))
