"""Writes the standard library's reference page and the README's picture."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

from pygments.styles import get_style_by_name

from onnxc.diagnostics.render import render_all
from onnxc.driver import compiling, reference
from onnxc.driver.imports import standard_file, standard_modules
from onnxc.driver.settings import Settings
from onnxc.integrations.pygments_lexer import OnnxTextLexer
from onnxc.source import Source

DOCS = Path(__file__).parent

_INTRODUCTION = """\
# The standard library

`import nn` makes `nn.RMSNorm(...)` available, at opset 18 and later. `onnxc explain nn.RMSNorm`
shows one entry. This page is generated from [stdlib/](../stdlib) by `docs/generate.py`.
"""
_PICTURED = """\
import nn

# Two layers, of which the second does not fit.
mlp (float[N, 4] X, float[4, 3] W, float[4, 5] V) => (Y) {
  hidden = nn.SiLU(X @ W + 0.5)
  Y = Softmax <axis = -1> (hidden @ V)
}
"""
_INK = "#e6edf3"
_TERMINAL_COLOURS = {"31": "#ff7b72", "33": "#d29922", "34": "#79c0ff", "36": "#56d4dd"}
_LINE_HEIGHT, _CHARACTER_WIDTH, _MARGIN = 19, 8.5, 16

Run = tuple[str, str]  # a colour and its text


def library_page() -> Iterator[str]:
    yield _INTRODUCTION
    for module, path in sorted(standard_modules().items()):
        file = standard_file(path)
        summary = re.sub("(?m)^# ?", "", file.source.text.partition("\n\n")[0])
        yield f"## {module}\n\n{summary}\n"
        for name, item in reference.definitions(file).items():
            heading, comment = reference.heading_of(item, file), reference.doc_comment(file, item)
            yield f"### {name}\n\n```text\n{heading}\n```\n\n{comment}\n"
        for name, (first, *others) in reference.rules(file).items():
            text, comment = file.source.excerpt(first), reference.doc_comment(file, first.pattern)
            count = f"This is the first of {len(others) + 1} forms.\n" if others else ""
            yield f"### {name}\n\n```text\n{text}\n```\n\n{comment}\n{count}"


def _highlighted(text: str) -> Iterator[Run]:
    style = get_style_by_name("github-dark")
    for token, piece in OnnxTextLexer().get_tokens(text):
        yield f"#{style.style_for_token(token)['color'].lower()}", piece


def _terminal(report: str) -> Iterator[Run]:
    parts = ["0", *re.split(r"\x1b\[([\d;]*)m", report)]
    for codes, piece in zip(parts[::2], parts[1::2], strict=True):
        yield _TERMINAL_COLOURS.get(codes.rpartition(";")[2], _INK), piece


def picture() -> str:
    lowered = compiling.lower(Source(_PICTURED, "mlp.onnxtxt"), compiling.options_of(Settings()))
    report = f"\n$ onnxc mlp.onnxtxt\n{render_all(lowered.problems, True).rstrip()}"
    lines: list[list[Run]] = [[]]
    for colour, text in (*_highlighted(_PICTURED), *_terminal(report)):
        first, *others = text.split("\n")
        lines[-1].append((colour, first))
        lines += [[(colour, each)] for each in others]
    columns = max(sum(len(text) for _, text in line) for line in lines)
    width = round(columns * _CHARACTER_WIDTH) + 2 * _MARGIN
    rows = "".join(_row(number, line) for number, line in enumerate(lines, 1))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}"'
        f' height="{len(lines) * _LINE_HEIGHT + 2 * _MARGIN}" font-size="14"'
        ' font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">\n'
        f'<rect width="100%" height="100%" rx="6" fill="#0d1117"/>\n{rows}</svg>\n'
    )


def _row(number: int, line: list[Run]) -> str:
    spans = "".join(f'<tspan fill="{ink}">{escape(text)}</tspan>' for ink, text in line if text)
    baseline = _MARGIN + number * _LINE_HEIGHT - 5
    return f'<text x="{_MARGIN}" y="{baseline}" xml:space="preserve">{spans}</text>\n'


def generated() -> dict[Path, str]:
    return {DOCS / "stdlib.md": "\n".join(library_page()), DOCS / "diagnostic.svg": picture()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
