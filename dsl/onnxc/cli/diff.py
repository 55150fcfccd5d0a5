"""`onnxc diff`"""

from __future__ import annotations

from argparse import Namespace

from onnxc import diffing
from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.driver import reading
from onnxc.driver.compiling import settings_for_each


def execute(arguments: Namespace) -> int:
    origins = [reading.read_lazily(path) for path in (arguments.first, arguments.second)]
    with output.working("comparing"):
        settings = settings_for_each(origins, settings_of(arguments))
        first, second = map(diffing.load, origins, settings)
        lines = diffing.differences(first, second, arguments.ignore_names, arguments.ignore_names)
    output.show(first.missing_data + second.missing_data)
    output.write_diff(lines)
    return int(bool(lines))
