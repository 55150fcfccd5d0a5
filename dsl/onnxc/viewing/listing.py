"""The source beside the picture, without weights or stack traces, and each node's place in it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from onnxc.decompile import driver
from onnxc.driver.loaded import Loaded
from onnxc.driver.ownership import WEIGHTS
from onnxc.export.attribute_text import MOST_FLOATS, MOST_INTEGERS
from onnxc.ir.graph import Node
from onnxc.ir.origins import Site, site_of
from onnxc.source import Nest, Source, Span

_STRING = r'"(?:[^"\\]|\\[\s\S])*+"'
_NUMBER = r"[-+]?(?:nan(?::0x[0-9a-fA-F]+)?|inf|true|false|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
_GAP = r"(?:[\s,\[\]]|(?:#|//).*+)++"
_NOTE = r'(?:doc_string|"[^"\n]*(?:stack_trace|fx_node)")\s*(?::|,\s*value\s*:)\s*'
# Comments and names are matched so that nothing within them is.
_BULK = re.compile(
    rf"#.*|{_NOTE}e?(?P<note>{_STRING})|{_STRING}\s*:\s*e?(?P<entry>{_STRING})"
    rf"|(?P<strings>{_STRING}(?:\s*,\s*e?{_STRING}){{{MOST_INTEGERS},}}+(?=\s*,?\s*[]}}]))"
    rf"|(?P<string>{_STRING})"
    rf"|(?P<numbers>{_NUMBER}(?:{_GAP}{_NUMBER}\b){{{MOST_FLOATS},}}+)|[\w.]+"
)
_LONGEST_STRING = 200


class Listing(NamedTuple):
    """`is_own` if it is the user's text, and so the one that diagnostics point into."""

    source: Source
    places: Mapping[Node, Nest]
    is_own: bool


def listing_of(loaded: Loaded, is_valid: bool) -> Listing:
    """Readable source for a binary model, or else the lossless text."""
    is_own = isinstance(loaded.origin, Source) and not loaded.is_transformed
    if is_valid and not is_own:
        stem = os.path.splitext(os.path.basename(loaded.name))[0].strip("<>")
        with suppress(driver.NotReadable):
            weights = stem + WEIGHTS if driver.has_large_weights(loaded.model) else None
            printed = driver.to_text(loaded, weights, has_digest=False, is_tried=False)
            return Listing(Source(printed.text), printed.places(), False)
    return Listing(loaded.source, _written_places(loaded), True)


def _written_places(loaded: Loaded) -> dict[Node, Nest]:
    nests: dict[tuple[int, ...], Nest] = {}

    def nest_of(site: Site) -> Nest | None:
        nest = None
        for label in reversed(site.trail):
            if (label.source or site.source) is loaded.source:
                key = id(label), id(nest)
                nest = nests.setdefault(key, Nest(Span(*label.place[:2]), nest))  # type: ignore[index]
        is_here = site.source is loaded.source and site.place.end
        return Nest(Span(site.place.start, site.place.end), nest) if is_here else nest

    sites = ((node, site_of(node.origin)) for node in loaded.model.all_nodes())
    return {node: nest for node, site in sites if site and (nest := nest_of(site))}


def pieces_of(source: Source) -> list[tuple[int, int, str]]:
    """What is left of a text, each piece with its offset and its line."""
    text = source.text
    bounds = [0, *(offset for span in _bulk(text) for offset in span), len(text)]
    return [(a, source.position(a)[0], text[a:b]) for a, b in list(pairwise(bounds))[::2]]


def _bulk(text: str) -> Iterator[tuple[int, int]]:
    for found in _BULK.finditer(text):
        kind = found.lastgroup or ""
        is_path = kind == "entry" and re.search(r"[/\\]", found[kind])
        if kind == "note" or is_path or (kind in ("string", "entry") and _is_bulky(found[kind])):
            yield found.start(kind) + 1, found.end(kind) - 1
        elif kind == "strings" or (kind == "numbers" and _are_weights(found[kind])):
            yield found.span(kind)


def _is_bulky(string: str) -> bool:
    return len(string) > _LONGEST_STRING or bool(re.search(r"\.py\b.{0,12}\d|\\x", string))


def _are_weights(numbers: str) -> bool:
    return bool(re.search(r"\.|\d[eE]", numbers)) or numbers.count(",") >= MOST_INTEGERS
