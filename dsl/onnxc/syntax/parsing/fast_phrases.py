"""Fast path: the phrases around subgraphs, each read in one step as the symbols of the grammar.

They are the opening of a statement, as in `y = If (c)`, and an attribute whose value is a literal
or a graph of plain declarations and nodes. Anything else is left to the general path, which comes
back here for the phrases within it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from onnxc.support.records import make
from onnxc.syntax import ast
from onnxc.syntax.columns import tensor_type
from onnxc.syntax.keywords import KEYWORDS
from onnxc.syntax.parsing import fast_declarations, fast_numbers
from onnxc.syntax.parsing.fast_declarations import TENSOR_TYPE
from onnxc.syntax.parsing.fast_nodes import PLAIN_NAME
from onnxc.syntax.parsing.lexer import SPECIAL_WORDS

# A symbol of the grammar, where it starts, and its value.
Symbol = tuple[str, int, Any]
Matcher = Callable[[str, int], Any]

_WORD = r"[A-Za-z_]\w*+"
_OPENING = (
    rf"({PLAIN_NAME})((?:, ?+{PLAIN_NAME})*+) *+(=)(?![=>])"
    rf"(?: *+({_WORD}) *+(?=\()(\(\s*+(?:{PLAIN_NAME}(?:,\s*+{PLAIN_NAME})*+)?+\s*+\)(?= *+<))?+)?+"
)
_ATTRIBUTE_END = r"(?=\s*+[,>])"
_ATTRIBUTE = (
    rf"({_WORD})(?:: ({_WORD}))?+ *+= *+(?:"
    rf"(?P<graph>{PLAIN_NAME})(?= *+\()"
    rf"|(?P<number>-?+\d++(?:\.\d*+)?+(?:[eE][+-]?+\d++)?+){_ATTRIBUTE_END}"
    rf'|(?P<string>"[^"\\]*+"){_ATTRIBUTE_END}'
    rf"|(?P<tensor>{TENSOR_TYPE}) *+(?=\{{)"
    r"|(?P<list>)(?=\[))"
)
# The punctuation of a graph, each piece with the space up to what is in the next brackets.
_INPUTS = r" *+(\()\s*+"
_OUTPUTS = r",?+\s*+(\))\s*+=>\s*+(\()\s*+"
_AFTER_OUTPUTS = r",?+\s*+(\))\s*+([<{])\s*+"
_AFTER_LOCALS = r",?+\s*+(>)\s*+(\{)\s*+"
_GRAPH_END = rf"\s*+\}}{_ATTRIBUTE_END}"


@cache
def _matcher(pattern: str) -> Matcher:
    """Compiled on first use, since flat text needs few of them."""
    return re.compile(pattern, re.ASCII).match


def opening(text: str, start: int) -> tuple[list[Symbol], int] | None:
    """The targets and `=`, then any operator, then its inputs if attributes follow; and the end."""
    found = _matcher(_OPENING)(text, start)
    if not found:
        return None
    first, others, _, word, inputs = found.groups()
    names = _names(text, start, found.end(2)) if others else [_name(first, start)]
    targets = [make(ast.Target, (name[0], name[1], None, name)) for name in names]
    symbols: list[Symbol] = [("slots{target}", start, targets), ("=", found.start(3), "=")]
    if not word or word in SPECIAL_WORDS:
        return symbols, found.end(3)
    start, end = found.span(4)
    symbols.append(("callee", start, make(ast.Operator, (start, end, word, "", word, None))))
    if inputs:
        start, end = found.span(5)
        symbols.append(
            ("arguments", start, make(ast.Items, (start, end, _names(text, start, end))))
        )
    return symbols, end


def _name(text: str, start: int) -> ast.Name:
    return make(ast.Name, (start, start + len(text), text, text.strip('"')))


def _names(text: str, start: int, end: int) -> list[ast.Name]:
    return [_name(found[0], found.start()) for found in _find_names(text, start, end)]


_find_names = re.compile(r'"[^"]*+"|\w++').finditer


def attribute(
    text: str, start: int, scan_nodes: Callable[[int], ast.NodeRun | None] | None = None
) -> ast.Attribute | None:
    """One that a `,` or a `>` follows. Graphs are read only if `scan_nodes` is given."""
    found = _matcher(_ATTRIBUTE)(text, start)
    if not found:
        return None
    form = found.lastgroup
    spelling, (value_start, end) = found[form], found.span(form)
    value: ast.Value | None
    if form == "graph":
        is_graph = scan_nodes and spelling not in KEYWORDS
        value = _graph(text, _name(spelling, value_start), scan_nodes) if is_graph else None  # type: ignore[arg-type]
    elif form == "number":
        value = make(ast.Number, (value_start, end, spelling))
    elif form == "string":
        value = make(ast.String, (value_start, end, spelling, spelling[1:-1]))
    else:
        value = fast_numbers.scan(text, found.end())
        if not value or not _matcher(_ATTRIBUTE_END)(text, value.end):
            return None
        if form == "tensor":
            type = tensor_type(spelling, value_start, end)
            value = make(ast.Tensor, (value_start, value.end, type, None, value, None))
    if value is None:
        return None
    kind = _name(found[2], found.start(2)) if found[2] else None
    return make(ast.Attribute, (start, value.end, _name(found[1], start), None, kind, None, value))


def _graph(
    text: str, name: ast.Name, scan_nodes: Callable[[int], ast.NodeRun | None]
) -> ast.Graph | None:
    inputs, found = _declarations(text, _matcher(_INPUTS)(text, name.end), _OUTPUTS)
    if not found:
        return None
    outputs, found = _declarations(text, found, _AFTER_OUTPUTS)
    locals = None
    if found and found[2] == "<":
        locals, found = _declarations(text, found, _AFTER_LOCALS)
    run = found and scan_nodes(found.end())
    closer = run and _matcher(_GRAPH_END)(text, run.end)
    if not closer:
        return None
    end = closer.end()
    body = make(ast.Items, (found.start(2), end, [run]))
    return make(
        ast.Graph, (name.start, end, name, inputs, outputs, None, locals, body, None, False)
    )


def _declarations(text: str, opened: Any, closing: str) -> tuple[ast.Declarations | None, Any]:
    """The list that a match's last group opens, and the match that closes it, if there is one."""
    position = opened.end()
    if text.startswith(",", position):
        return None, None
    items = [] if text.startswith(")", position) else fast_declarations.scan(text, position)
    closed = _matcher(closing)(text, items[-1].end if items else position)
    if not closed:
        return None, None
    return make(ast.Items, (opened.start(opened.lastindex), closed.end(1), items)), closed


def head(text: str) -> ast.Call | None:
    """A plain node's operator and attributes, if those are all literals."""
    word = text.partition("<")[0]
    word, position = word.rstrip(" "), len(word) + 1
    if not word.isidentifier():
        return None
    attributes = []
    while each := attribute(text, position):
        attributes.append(each)
        if each.end == len(text) - 1:
            operator = make(ast.Operator, (0, 0, word, "", word, None))
            given = make(ast.Items, (0, 0, attributes))
            return make(ast.Call, (0, 0, operator, given, _NO_INPUTS))
        if not text.startswith(", ", each.end):
            break
        position = each.end + 2
    return None


_NO_INPUTS: ast.Items[ast.Argument] = ast.Items(0, 0, ())
