"""`onnxc view`"""

from __future__ import annotations

from argparse import Namespace

from onnxc import convert
from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.driver import reading
from onnxc.viewing import browsing


def execute(arguments: Namespace) -> int:
    if arguments.output and reading.extension_of(arguments.output) != convert.PAGE:
        arguments.usage_error(f"the output's extension must be {convert.PAGE}")
    origins = [reading.read_lazily(path) for path in (arguments.file, arguments.other) if path]
    with output.working(f"drawing {origins[-1].name}"):
        product = convert.page(origins, settings_of(arguments))
    output.show(product.warnings)
    path = arguments.output or browsing.new_path(arguments.file)
    convert.write(product, convert.Request(arguments.file, path, convert.PAGE))
    output.write_printable(f"{path}\n")
    if not (arguments.no_browser or browsing.show(path)):
        output.tell(["no browser was found, so open that file yourself"])
    return 0
