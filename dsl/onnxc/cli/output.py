"""Standard output and standard error."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from onnxc.diagnostics import Problem

_STARTED = time.monotonic()
_PATIENCE, _TICK = 1.0, 1.0
# A line that wraps cannot be written over.
_LONGEST_TASK = 70


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show(problems: Sequence[Problem]) -> None:
    if problems:
        from onnxc.diagnostics.render import render_all

        sys.stderr.write(render_all(problems, has_colour(sys.stderr)))


def tell(lines: Iterable[str]) -> None:
    """To standard error, since standard output may be the model."""
    for line in lines:
        from onnxc.diagnostics.render import printable

        print(printable(line), file=sys.stderr)


def write(chunks: Iterable[bytes | memoryview]) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.writelines(chunks)
    sys.stdout.buffer.flush()


def write_text(text: str) -> None:
    """As UTF-8 whatever the locale, since it may be piped into a source file."""
    write([text.encode("utf-8", "backslashreplace")])


def write_printable(text: str) -> None:
    from onnxc.diagnostics.render import printable

    write_text("\n".join(map(printable, text.split("\n"))))


def write_diff(lines: Iterable[str]) -> None:
    from onnxc.diagnostics.render import printable

    colours = {"+": "32", "-": "31", "@": "36"} if has_colour(sys.stdout) else {}
    safe = ("\t".join(map(printable, line.split("\t"))) for line in lines)
    write_text(
        "".join(
            f"\x1b[{colours[line[:1]]}m{line}\x1b[0m\n" if line[:1] in colours else f"{line}\n"
            for line in safe
        )
    )


@contextmanager
def working(task: str) -> Iterator[None]:
    """Around silent work. Once the command has taken long, a terminal shows it and the time."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield
        return
    from threading import Event, Thread

    def tick() -> None:
        wait, is_shown = _STARTED + _PATIENCE - time.monotonic(), False
        while not finished.wait(max(wait, 0)):
            progress(f"{task[-_LONGEST_TASK:]}: {time.monotonic() - _STARTED:.0f} s", is_kept=False)
            wait, is_shown = _TICK, True
        if is_shown:
            progress("", is_kept=False)

    finished, ticker = Event(), Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        finished.set()
        ticker.join()


def progress(line: str, is_kept: bool) -> None:
    """A line that is not kept is only for a terminal, where the next is written over it."""
    from onnxc.diagnostics.render import printable

    if is_kept or sys.stderr.isatty():
        erase = "\r\x1b[K" * sys.stderr.isatty()
        print(erase + printable(line), end="\n" * is_kept, file=sys.stderr, flush=True)
