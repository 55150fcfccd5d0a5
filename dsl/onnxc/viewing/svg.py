"""Draws a level as SVG. The page shows these drawings, and `page/picture.css` colours them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from math import hypot
from typing import NamedTuple
from unicodedata import east_asian_width

from onnxc.diagnostics.render import printable
from onnxc.viewing.captions import Caption, Captions, type_lines
from onnxc.viewing.groups import Group
from onnxc.viewing.layout import Curve, Link, Point, Size, laid_out
from onnxc.viewing.levels import Level, Port

_LONGEST_LINE = 42
# No font is at hand to measure, so a letter is taken to be as wide as in the widest usual ones.
_LETTERS = {"title": 8.2, "name": 6.7, "detail": 6.7, "type": 6.1}
_HEIGHTS = {"title": 19, "name": 15, "detail": 15, "type": 13}
_PADDING, _STACK, _HEAD = 12, 4, 7
# Widths are rounded up to this, so that more levels share a layout.
_STEP = 12


class Drawing(NamedTuple):
    width: int
    height: int
    markup: str


def drawn(level: Level, captions: Captions) -> Drawing:
    texts = [_fitted(captions.of(each)) for each in level.boxes]
    labels = list(_labels(level))
    sizes = tuple(map(_size_of, texts))
    links = tuple(
        Link(each.start, each.end, _room_for(lines))
        for each, lines in zip(level.arrows, labels, strict=True)
    )
    sides = [each.side for each in level.boxes if isinstance(each, Port)]
    layout = laid_out(
        sizes, links, sides.count("input"), sides.count("output"), level.group.kind == "model"
    )
    parts = [_arrow(at, layout.curves[at], lines) for at, lines in enumerate(labels)]
    parts += [
        _box(at, texts[at], isinstance(box, Group), layout.centres[at], sizes[at])
        for at, box in enumerate(level.boxes)
    ]
    return Drawing(round(layout.size[0]), round(layout.size[1]), "".join(parts))


def _labels(level: Level) -> Iterator[list[str]]:
    """A port states its own type, and a value that goes to several boxes states it once."""
    said = set()
    for arrow in sorted(level.arrows, key=lambda each: each.end):
        is_plain = not any(isinstance(level.boxes[at], Port) for at in arrow[:2])
        if is_plain and arrow.values[0] not in said:
            said |= {arrow.values[0], arrow[:2]}
    for arrow in level.arrows:
        yield list(map(clipped, type_lines(arrow.values))) if arrow[:2] in said else []


def clipped(text: str) -> str:
    """A count at the end stays."""
    head, times, count = text.rpartition(" × ")
    text, tail = (head, times + count) if times and count.isdecimal() else (text, "")
    text = printable(text[: 2 * _LONGEST_LINE])
    return (text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 1]}…") + tail[:12]


def _fitted(caption: Caption) -> Caption:
    return caption._replace(lines=[(look, clipped(text)) for look, text in caption.lines])


def _letters(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)


def _rounded_up(width: float) -> int:
    return -(-int(width) // _STEP) * _STEP


def _size_of(caption: Caption) -> Size:
    width = max(_letters(text) * _LETTERS[look] for look, text in caption.lines)
    height = sum(_HEIGHTS[look] for look, _ in caption.lines)
    return _rounded_up(width + 2 * _PADDING), height + 10


def _room_for(lines: Sequence[str]) -> Size | None:
    if not lines:
        return None
    return _rounded_up(max(map(_letters, lines)) * _LETTERS["type"] + 10), _HEIGHTS["type"] * len(
        lines
    ) + 4


def _box(number: int, caption: Caption, is_group: bool, centre: Point, size: Size) -> str:
    (x, y), (width, height) = centre, size
    shape = f'width="{width}" height="{height}" rx="{14 if caption.look.endswith("put") else 6}"'
    sheets = (2 * _STACK, _STACK) if caption.look == "repeat" else ()
    parts = [f'<rect class="sheet" x="{each}" y="{each}" {shape}/>' for each in sheets]
    parts.append(f"<rect {shape}/>")
    baseline = 0
    for look, text in caption.lines:
        parts.append(_text(look, width / 2, baseline := baseline + _HEIGHTS[look], text))
    looks = f"box {caption.look}{' group' * is_group}"
    place = f"translate({x - width / 2:.0f} {y - height / 2:.0f})"
    return f'<g class="{looks}" data-box="{number}" transform="{place}">{"".join(parts)}</g>'


def _text(look: str, x: float, y: float, text: str) -> str:
    return f'<text class="{look}" x="{x:g}" y="{y:g}">{escape(text, quote=False)}</text>'


def _arrow(number: int, curve: Curve, lines: Sequence[str]) -> str:
    first, *rest = (f"{x:.0f} {y:.0f}" for x, y in curve.points)
    parts = [f'<path d="M{first}C{" ".join(rest)}"/>', _head(curve.points)]
    if curve.label:
        x, top = round(curve.label[0]), round(curve.label[1]) - _HEIGHTS["type"] * len(lines) / 2
        parts += [
            _text("type", x, top + _HEIGHTS["type"] * at + 10, each)
            for at, each in enumerate(lines)
        ]
    return f'<g class="arrow" data-arrow="{number}">{"".join(parts)}</g>'


def _head(points: Sequence[Point]) -> str:
    x, y = points[-1]
    before = next(
        (each for each in points[::-1] if hypot(x - each[0], y - each[1]) > 4), (x, y - 1)
    )
    scale = _HEAD / hypot(x - before[0], y - before[1])
    dx, dy = (x - before[0]) * scale, (y - before[1]) * scale
    corners = (x, y), (x - dx - dy / 2, y - dy + dx / 2), (x - dx + dy / 2, y - dy - dx / 2)
    return f'<polygon points="{" ".join(f"{a:.0f},{b:.0f}" for a, b in corners)}"/>'
