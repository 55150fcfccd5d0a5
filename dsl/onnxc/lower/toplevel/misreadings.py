"""Text that the grammar reads otherwise than its author most likely meant."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from onnxc.diagnostics import Fix, Problem, Upgrade, quoted
from onnxc.source import Source, Span
from onnxc.syntax import ast
from onnxc.syntax.ast import code_of
from onnxc.syntax.parsing import fast_nodes, tables
from onnxc.syntax.strings import spell_plain_string, value_of

_OPERAND = r"[-( ]*(?:\d[\d.]*|[A-Za-z_]\w*)[) ]*"
_DIVISOR = rf"//({_OPERAND}(?:(?://|\*\*|[-+*/%]){_OPERAND})*)"
_LINE_END = r"[^\S\n]*+(?:\n|#|//)"
_LABEL = r'(?<=[\w)\]}">])[ \t]+(\[ *(?:\w+|"[^"\n]*") *\])\Z'
_LONGEST_LINE = 1000


def find(file: ast.File) -> Iterator[Problem]:
    yield from _dropped_backslashes(file)
    yield from _commented_divisors(file)
    yield from _labels_at_line_ends(file)


def _dropped_backslashes(file: ast.File) -> Iterator[Problem]:
    """`"\\d"` is `d`, as onnx.parser reads it."""
    source = file.source
    if "\\" not in source.text:
        return
    strings = re.compile(rf"(?:\be)?{tables.PATTERNS['STRING']}")
    for token in (each for part in code_of(file) for each in strings.finditer(source.text, *part)):
        escapes = re.findall(r"\\([\s\S])", token[0]) if token[0][0] == '"' else ()
        if dropped := [letter for letter in escapes if letter not in '\\"']:
            yield _dropped_backslash(source, Span(*token.span()), dropped)


def _dropped_backslash(source: Source, place: Span, letters: list[str]) -> Problem:
    text, escape = source.excerpt(place), f"\\{letters[0]}"
    doubled = re.sub(
        r"\\([\s\S])", lambda each: each[0] if each[1] in '\\"' else f"\\{each[0]}", text
    )
    return Problem(
        "plain_escape",
        place,
        f"in a plain string, {quoted(escape)} would be just {quoted(letters[0])}",
        help=f'write "\\{escape}" for a backslash, or e"..." for escapes such as \\n',
        fix=Fix(place, f"e{text}" if set(letters) <= set("nrt0xu") else doubled),
        upgrade=Upgrade(source, place, spell_plain_string(value_of(text))),
    )


def reads_as_divisor(source: Source, comment: Span, words: set[str]) -> bool:
    """Whether what follows a `//` is arithmetic on numbers and on these words."""
    found = re.fullmatch(_DIVISOR, source.excerpt(comment)[:200].partition("#")[0].rstrip(" ,\r"))
    return found is not None and words.issuperset(re.findall(r"[A-Za-z_]\w*", found[1]))


def words_of(file: ast.File) -> set[str]:
    find_words = re.compile(r"\w+").findall
    return {word for part in code_of(file) for word in find_words(file.source.text, *part)}


def _commented_divisors(file: ast.File) -> Iterator[Problem]:
    """An attribute's value and a tensor's element are no operands, so `//` is a comment there."""
    source, words = file.source, set[str]()
    for comment in (each for each in file.comments if source.text[each.start] == "/"):
        before = source.text[max(comment.start - _LONGEST_LINE, 0) : comment.start]
        if not re.search(r"(?:= *@?[\w.]+|[{\[,] *-?[\d.]+)[ \t]*\Z", before):
            continue
        if reads_as_divisor(source, comment, words := words or words_of(file)):
            yield Problem(
                "floor_division",
                comment,
                "`//` starts a comment here, so nothing is divided",
                help="put a computed value in brackets, or start the comment with `#`",
                upgrade=Upgrade(source, Span(comment.start, comment.start + 2), "#"),
            )


def _labels_at_line_ends(file: ast.File) -> Iterator[Problem]:
    """`row = x [k]` would give all of `x`, and `[k]` would label the next line's node."""
    source, text, starts = file.source, file.source.text, set[int]()
    for end in (each.start() + 1 for each in re.finditer(rf"\]{_LINE_END}", text)):
        opener = text.rfind("[", max(end - _LONGEST_LINE, 0), end)
        label = re.compile(_LABEL)
        found = label.search(text, max(opener - 100, 0), end) if opener > 0 else None
        if found and found.start(1) in (starts := starts or _later_statements(file)):
            place, gap = Span(*found.span(1)), Span(found.start(), found.start(1))
            line = source.excerpt(source.line_span(source.position(place.start)[0]))
            yield Problem(
                "index_or_label",
                place,
                f"{quoted(found[1])} would be the label of the next line's node",
                help="an index touches what is before it, and a label starts its node's line",
                fix=Fix(gap, ""),
                upgrade=Upgrade(source, gap, "\n" + line[: len(line) - len(line.lstrip())]),
            )


def _later_statements(file: ast.File) -> set[int]:
    """Where the statements begin."""
    starts, text = {-1}, file.source.text
    skip_gap = re.compile(r"(?:\s|(?:#|//).*)*+").match
    for node in ast.walk(file.items):
        if isinstance(node, ast.Assign):
            starts.add(node.start)
        elif isinstance(node, ast.NodeRun):
            gaps = (skip_gap(text, each) for each in fast_nodes.row_bounds(node, text))
            starts.update(each.end() for each in gaps if each)
    return starts


def explain_slashes(file: ast.File, problems: Sequence[Problem]) -> None:
    """A comment that `//` begins after an operand gives errors that say nothing of the cause."""
    source = file.source
    division = re.compile(rf'(?:[^"#/\n]|{tables.PATTERNS["STRING"]}|/(?!/))*+//').match
    for problem in (each for each in problems if each.is_error and each.source is source):
        line = source.position(problem.place.start)[0]
        # The comment's last word may be read as a part of the next line.
        for each in (line, line - 1)[: 1 + (problem.code == "syntax" and line > 1)]:
            found = division(source.text, *source.line_span(each))
            slashes = found.end() - 2 if found else len(source.text)
            at = bisect_left(file.comments, Span(slashes, slashes))
            if slashes < problem.place.end and not any(
                each.start == slashes for each in file.comments[at : at + 1]
            ):
                advice = "`//` after an operand divides, so start a comment there with `#`"
                problem.help = f"{problem.help}; {advice}" if problem.help else advice
                problem.fix = problem.fix and problem.fix._replace(is_safe=False)
                break
