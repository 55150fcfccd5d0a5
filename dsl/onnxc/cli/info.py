"""`onnxc info`"""

from __future__ import annotations

import json
from argparse import Namespace

from onnxc.cli import output
from onnxc.cli.settings import settings_of
from onnxc.diagnostics.render import printable
from onnxc.driver import compiling, reading
from onnxc.export.summary import summary_lines, summary_of
from onnxc.support import limits


def execute(arguments: Namespace) -> int:
    origin = reading.read_lazily(arguments.file)
    # Verifying a checksum would read the weights.
    settings = settings_of(arguments)._replace(allowed_codes=["external_data"])
    loaded = compiling.load(origin, settings, needs_data=False)
    output.show(loaded.missing_data)
    if arguments.modules or arguments.dim or arguments.depth is not None:
        from onnxc.export.module_table import table_lines
        from onnxc.modules import summary_with_modules

        summary = summary_with_modules(loaded, dict(arguments.dim), arguments.depth)
        lines = [*summary_lines(summary), "", *table_lines(summary)]
    else:
        with limits.room_to_work:
            summary = summary_of(loaded.model)
        lines = list(summary_lines(summary))
    if arguments.format == "json":
        output.write_text(json.dumps(summary, indent=2) + "\n")
    else:
        output.write_text("".join(f"{printable(line)}\n" for line in lines))
    return 0
