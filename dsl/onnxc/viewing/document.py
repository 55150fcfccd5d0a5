"""The two files: the page, which holds its script, its styles and its data, and the picture."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from itertools import islice
from string import Template
from typing import Any

from onnxc.diagnostics.render import printable
from onnxc.driver.loaded import Loaded
from onnxc.driver.words import PATTERNS
from onnxc.support import limits
from onnxc.support.ordering import post_order
from onnxc.viewing import levels, svg
from onnxc.viewing.captions import Captions
from onnxc.viewing.groups import Group
from onnxc.viewing.layout import need_graphviz
from onnxc.viewing.study import Study

_IMPORT = re.compile(r'^import [^;]*? from "\./([\w.-]+)";\n', re.MULTILINE)
# A picture cannot be clicked, so its first subgraphs are drawn beside it.
_MOST_SUBGRAPHS = 8
_MARGIN, _HEADING = 24, 32


def page_of(models: Sequence[Loaded]) -> bytes:
    """Of one model, or of two with what has changed. Their types must be up to date.

    They are used up.
    """
    from onnxc.viewing.contents import contents_of

    need_graphviz(models[0].name)
    with limits.room_to_work:
        summary, changes = _changes(models)
        contents = list(map(contents_of, models, changes))
    drawings = "".join(
        f'<template id="drawing-{side}-{at}"><svg width="{width}" height="{height}">'
        f"{markup}</svg></template>\n"
        for side, each in enumerate(contents)
        for at, (width, height, markup) in enumerate(each.pop("drawings"))
    )
    data = {"models": contents, "changes": summary, "tokens": PATTERNS}
    script, styles = _script(), _asset("picture.css") + _asset("page.css")
    page = Template(_asset("page.html")).substitute(
        title=escape(printable(" → ".join(each["file"] for each in contents))),
        policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(styles)}",
        styles=styles,
        script=script,
        drawings=drawings,
        data=_embedded(data),
    )
    return page.encode("utf-8", "backslashreplace")  # which JSON reads, for a name that is no UTF-8


def _changes(models: Sequence[Loaded]) -> tuple[list[str] | None, list[list[Any]]]:
    if len(models) == 1:
        return None, [[]]
    from onnxc.viewing.changes import changes_between

    summary, *sides = changes_between(*models)
    return summary, sides


def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _script() -> str:
    """The modules as one, each after those that it imports."""
    order = post_order(["main.js"], lambda name: _IMPORT.findall(_asset(name)))
    return "".join(_IMPORT.sub("", _asset(name)) for name in order)


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _embedded(data: object) -> str:
    """So that no text can close the script element, or pass for markup."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def picture_of(loaded: Loaded) -> str:
    """The page's first level. The model is used up."""
    need_graphviz(loaded.name)
    with limits.room_to_work:
        study = Study(loaded)
        captions, parts, x, height = Captions(study), list[str](), _MARGIN, 0
        for group in islice(_open_groups(study.root), 1 + _MOST_SUBGRAPHS):
            drawing = svg.drawn(levels.level_of(group, study.flow), captions)
            title = svg.clipped(group.title)
            width = max(drawing.width, 9 * len(title))
            heading = f'<text class="heading" y="-16">{escape(title)}</text>'
            place = f"translate({x} {_MARGIN + _HEADING})"
            parts.append(f'<g transform="{place}">{heading}{drawing.markup}</g>\n')
            x, height = x + width + 2 * _MARGIN, max(height, drawing.height)
    size = f'width="{x - _MARGIN}" height="{height + _HEADING + 2 * _MARGIN}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="picture" {size}>\n'
        f"<style>{_asset('picture.css')}</style>\n"
        f'<rect class="paper" {size}/>\n{"".join(parts)}</svg>\n'
    )


def _open_groups(group: Group) -> Iterator[Group]:
    yield group
    for item in group.items:
        if isinstance(item, Group) and item.kind == "flow":
            for subgraph in item.items:
                assert isinstance(subgraph, Group)
                yield from _open_groups(subgraph)
