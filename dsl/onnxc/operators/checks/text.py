"""Checks of the operators on strings and n-grams."""

from __future__ import annotations

import re

from onnxc.operators.checks.demands import Node
from onnxc.operators.operation import Mismatch

# In RE2's syntax: quoted text, an escape, a class, or a lone bracket or backslash.
_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]|[()\[\\]", re.DOTALL
)


def regex_full_match(node: Node) -> None:
    if not _is_balanced(node.attribute("pattern", "")):
        raise node.wrong_attribute("pattern", "have its brackets in pairs and its escapes whole")
    with node.only_in_runtime():
        node.need_attribute("pattern")


def _is_balanced(pattern: str) -> bool:
    depth = 0
    for token in (found[0] for found in _TOKEN.finditer(pattern)):
        depth += (token == "(") - (token == ")")
        if depth < 0 or token in ("[", "\\"):
            return False
    return depth == 0


def tf_idf(node: Node) -> None:
    node.need_at_least("min_gram_length", 1)
    node.need_at_least("max_gram_length", node.attribute("min_gram_length", 1))
    node.need_at_least("max_skip_count", 0)
    node.need_at_least("ngram_counts", 0)
    pool = node.attribute("pool_strings") or node.attribute("pool_int64s")
    if not pool:
        raise Mismatch("missing_attribute", "TfIdfVectorizer needs `pool_strings` or `pool_int64s`")
    starts = node.attribute("ngram_counts", ())
    if node.attribute("max_gram_length", 1) > len(starts):
        raise node.wrong_attribute(
            "ngram_counts", "have an entry for each length to max_gram_length"
        )
    grams = 0
    for length, (start, end) in enumerate(zip(starts, (*starts[1:], len(pool)), strict=True), 1):
        if not start <= end <= len(pool) or (end - start) % length:
            raise node.wrong_attribute("ngram_counts", f"cut the pool into whole {length}-grams")
        grams += (end - start) // length
    if len(node.attribute("ngram_indexes", ())) < grams:
        with node.tolerated():  # it runs until one of the last n-grams is met
            raise node.wrong_attribute("ngram_indexes", f"have one for each of {grams} n-grams")
