"""Python expressions and their layout. Text from a model enters only through `literal`."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_WIDTH = 100
_INDENT = "    "


class Brackets(NamedTuple):
    """`fills` packs short items, such as numbers, several to a line."""

    opener: str
    items: Sequence[Code]
    closer: str
    fills: bool = False


Code = str | Brackets


def literal(value: object) -> Code:
    if isinstance(value, (list, tuple)):
        return listing(
            map(literal, value), fills=all(isinstance(each, (int, float)) for each in value)
        )
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    text = repr(value) if isinstance(value, str) and value.isascii() else ascii(value)
    is_simple = isinstance(value, (str, bytes)) and text.endswith("'") and '"' not in text
    return text.replace("'", '"') if is_simple else text


def listing(items: Iterable[Code], fills: bool = False) -> Brackets:
    return Brackets("[", list(items), "]", fills)


def call(function: str, /, *arguments: Code, **keywords: Code | None) -> Brackets:
    named = [prefixed(f"{name}=", value) for name, value in keywords.items() if value is not None]
    return Brackets(f"{function}(", [*arguments, *named], ")")


def prefixed(prefix: str, code: Code) -> Code:
    return prefix + code if isinstance(code, str) else code._replace(opener=prefix + code.opener)


def _flat(code: Code, room: int) -> str | None:
    if isinstance(code, str):
        return code if len(code) <= room else None
    texts, room = [], room - len(code.opener) - len(code.closer) + 2
    for item in code.items:
        text = _flat(item, room - 2)
        if text is None:
            return None
        texts.append(text)
        room -= len(text) + 2
    return code.opener + ", ".join(texts) + code.closer


def layout(code: Code, indent: str = "") -> str:
    if isinstance(code, str):
        return code
    if (flat := _flat(code, _WIDTH - len(indent) - 1)) is not None:
        return flat
    inner = indent + _INDENT
    items = [f"{layout(item, inner)}," for item in code.items]
    lines = (
        textwrap.wrap(" ".join(items), _WIDTH - len(inner), break_on_hyphens=False)
        if code.fills
        else items
    )
    return "\n".join([code.opener, *(inner + line for line in lines), indent + code.closer])
