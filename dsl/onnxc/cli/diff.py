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
    first, second = map(diffing.load, origins, settings_for_each(origins, settings_of(arguments)))
    output.show(first.missing_data + second.missing_data)
    lines = diffing.differences(first, second, arguments.ignore_names, arguments.ignore_names)
    output.write_diff(lines)
    return int(bool(lines))
