"""`onnxc compare`"""

from __future__ import annotations

from argparse import Namespace

from onnxc.cli import output, running
from onnxc.diagnostics.render import printable
from onnxc.running import comparing
from onnxc.running.inputs import input_values
from onnxc.running.requests import BOTH


def execute(arguments: Namespace) -> int:
    if arguments.backend == BOTH:
        arguments.usage_error("two models run in one backend; `run --backend both` compares two")
    first, second = running.load_all(arguments, [arguments.first, arguments.second])
    inputs = input_values.read_all(first, arguments.input)
    with running.backend_of(arguments) as how, output.working("running both models"):
        found = comparing.compare(first, second, inputs, how, running.tolerances_of(arguments))
    output.write_text("".join(f"{printable(line)}\n" for line in comparing.lines(found)))
    return int(not found.agrees)
