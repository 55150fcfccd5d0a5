"""Places a level's boxes and arrows with Graphviz, which is given only sizes and no text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from onnxc.diagnostics import refusal

Point = tuple[float, float]
Size = tuple[int, int]

# Graphviz's time grows steeply with the ranks that arrows pass, so the longest are left to us.
_MOST_ARROWS, _MOST_PASSED_BOXES = 120, 1200
_POINTS_PER_INCH = 72


class Link(NamedTuple):
    """`label` is the room that its text needs, if it has any."""

    start: int
    end: int
    label: Size | None


class Curve(NamedTuple):
    """`points` are a start, and then three for each Bézier segment. `label` is a centre."""

    points: list[Point]
    label: Point | None


class Layout(NamedTuple):
    size: Point
    centres: list[Point]
    curves: list[Curve]


def need_graphviz(name: str) -> None:
    if find_spec("pygraphviz") is None:
        help = 'install the extra "view", or pygraphviz itself; .dot and .mmd need nothing'
        raise refusal("missing_tool", name, "pictures are laid out by pygraphviz", help)


@lru_cache(maxsize=256)
def laid_out(
    sizes: tuple[Size, ...], links: tuple[Link, ...], inputs: int, outputs: int, is_whole: bool
) -> Layout:
    """The first `inputs` boxes, and the last `outputs`, are ports. Alike layers share the work.

    A whole model has its inputs in a row at the top. Elsewhere they stand near their readers.
    """
    import pygraphviz

    routed = _routed(links)
    text = "\n".join(_dot(sizes, routed, inputs, outputs, is_whole))
    drawn = json.loads(pygraphviz.AGraph(string=text).draw(format="json0", prog="dot"))
    width, height = map(float, drawn["bb"].split(",")[2:])

    def point(pair: str) -> Point:
        x, y = pair.split(",")[-2:]
        return float(x), height - float(y)

    boxes: dict[int, Any] = {
        each["_gvid"]: each for each in drawn.get("objects", ()) if "pos" in each
    }
    centres = {int(each["name"]): point(each["pos"]) for each in boxes.values()}
    curves = {
        (int(boxes[each["tail"]]["name"]), int(boxes[each["head"]]["name"])): Curve(
            list(map(point, each["pos"].split())), point(each["lp"]) if "lp" in each else None
        )
        for each in drawn.get("edges", ())
        if "pos" in each
    }
    return Layout(
        (width, height),
        [centres[at] for at in range(len(sizes))],
        [curves.get(each[:2]) or _direct(each, centres, sizes) for each in links],
    )


def _routed(links: tuple[Link, ...]) -> list[Link]:
    chosen, passed = set[Link](), 0
    for link in sorted(links, key=lambda each: abs(each.end - each.start))[:_MOST_ARROWS]:
        if (passed := passed + abs(link.end - link.start)) <= _MOST_PASSED_BOXES:
            chosen.add(link)
    return [each for each in links if each in chosen and each.start != each.end]


def _dot(
    sizes: tuple[Size, ...], links: list[Link], inputs: int, outputs: int, is_whole: bool
) -> Iterator[str]:
    has_labels = any(each.label for each in links)
    yield f"digraph {{ nodesep=0.3; ranksep={0.24 if has_labels else 0.44}; nslimit=40; mclimit=2"
    yield 'node [shape=box, fixedsize=true, label=""]; edge [arrowhead=none]'
    for at, (width, height) in enumerate(sizes):
        yield f"{at} [width={width / _POINTS_PER_INCH:.4f}, height={height / _POINTS_PER_INCH:.4f}]"
    for start, end, label in links:
        # A label's room is an empty table, so that no font is needed.
        cell = label and f'fixedsize="true" width="{label[0]}" height="{label[1]}"'
        room = f', label=<<table border="0" {cell}><tr><td></td></tr></table>>' if cell else ""
        is_inner = start >= inputs and end < len(sizes) - outputs
        yield f"{start} -> {end} [weight={1 + is_inner}{room}]"
    if is_whole:
        yield f"{{ rank=min; {' '.join(map(str, range(inputs)))} }}"
    linked = {at for each in links for at in each[:2]}
    # A box with no arrows goes below the rest, where it makes the picture no wider.
    for at in (
        each for each in range(inputs, len(sizes) - outputs) if linked and each not in linked
    ):
        yield f"{max(linked)} -> {at} [style=invis]"
    yield "}"


def _direct(link: Link, centres: dict[int, Point], sizes: tuple[Size, ...]) -> Curve:
    (x1, y1), (x2, y2) = centres[link.start], centres[link.end]
    y1, y2 = y1 + sizes[link.start][1] / 2, y2 - sizes[link.end][1] / 2
    bend = max(abs(y2 - y1) / 2, 20)
    return Curve([(x1, y1), (x1, y1 + bend), (x2, y2 - bend), (x2, y2)], None)
