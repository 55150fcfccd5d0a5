"""`onnxc diff`"""

from __future__ import annotations

from argparse import Namespace

from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.driver import reading
from onnxc.export import diffing


def execute(arguments: Namespace) -> int:
    first, second = (
        diffing.load(reading.read(path), settings_of(arguments))
        for path in (arguments.first, arguments.second)
    )
    output.show(
        [
            each
            for each in first.warnings + second.warnings
            if each.code in ("external_data", "path_outside")
        ]
    )
    lines = diffing.differences(first, second, arguments.ignore_names)
    output.write_diff(lines)
    return int(bool(lines))
