"""Carries a parse on past syntax errors, with one report for each.

It first looks for one token to insert, delete or replace that lets the next several tokens through.
Failing that, it gives up the statement, declaration or item and resumes at the next.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from onnxc.diagnostics import Problem
from onnxc.source import Span
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parsing import damage, foreign_syntax, syntax_errors
from onnxc.syntax.parsing.automaton import ACTIONS, END, after
from onnxc.syntax.parsing.lalr import Driver
from onnxc.syntax.parsing.lexer import STRAY, Token, next_token

# How many tokens a repair is tried on, and how many must fit for it to be believed.
_TRIED = 24
_CONVINCING = 4
_INSERTED = (")", ",", "}", ">", "]", "=", "=>", "{", ":", "(")
_SWAPPED = {
    **{"=": ("=>", ":"), ":": ("=",), "=>": ("=", ">="), "==": ("=",)},
    **{closer: tuple(other for other in ")]}>" if other != closer) for closer in ")]}>"},
}
_RESUME_POINTS = {
    "BROKEN_STATEMENT": r"\n|(?=\})",
    "BROKEN_DECLARATION": r"(?=[,>)])",
    "BROKEN_ITEM": r"\n(?=\S)",
}
_FARTHEST_DECLARATION_END = 4096
_FARTHEST_CLOSER = 400


def finish(driver: Driver, misfit: Token | None) -> list[ast.Item]:
    """Parses the rest of the text, from the token that did not fit."""
    if syntax_errors.is_protobuf_text(driver.text):
        raise syntax_errors.protobuf_text()
    resumed_at = -1
    while misfit is not None:
        if len(driver.problems) >= limits.SYNTAX_ERRORS:
            place = Span(misfit[1], misfit[2])
            raise Problem("limit", place, f"stopped after {limits.SYNTAX_ERRORS} syntax errors")
        is_stuck = misfit[1] <= resumed_at
        resumed_at = max(resumed_at, misfit[1])
        foreign = None if is_stuck else foreign_syntax.find(driver, misfit)
        is_repaired = not is_stuck and not foreign and _repair(driver, misfit)
        if not is_repaired and not _skip(driver, misfit, is_stuck, foreign):
            return [ast.Broken(0, len(driver.text), ())]
        misfit = driver.run()
    return damage.marked(driver.values[-1], driver.problems)


def _reach(text: str, states: list[int] | None, position: int, counted_from: int = 0) -> int:
    """How many of the next tokens fit."""
    fitted = 0
    while states and fitted < _TRIED:
        terminal, start, position = next_token(text, position, states, [])
        if terminal == STRAY and (pasted := syntax_errors.pasted(text, start)):
            terminal, position = pasted.terminal, pasted.end
        states = after(states, terminal) if terminal else states
        if states and terminal == END:
            return _TRIED
        fitted += bool(states) and start >= counted_from
    return fitted


def _repair(driver: Driver, misfit: Token) -> bool:
    terminal, start, end = misfit
    if pasted := syntax_errors.pasted(driver.text, start):
        fits = not pasted.terminal or after(driver.states, pasted.terminal)
        if fits or terminal == STRAY:
            driver.problems.append(pasted.problem)
            if pasted.terminal and fits:
                driver.feed(pasted.terminal, start, pasted.end, pasted.replacement)
            driver.position = pasted.end
            return True
    if syntax_errors.open_string(driver, misfit):
        return False
    if _close_before_statement(driver):
        return True
    candidates = [(added, start) for added in _INSERTED]
    if terminal != END:
        candidates += [(added, end) for added in ("", *_SWAPPED.get(terminal, ()))]

    def outcome(candidate: tuple[str, int]) -> int:
        added, resume = candidate
        states = _after_repair(driver.states, added) if added else driver.states
        return _reach(driver.text, states, resume)

    added, resume = best = max(candidates, key=outcome)
    if outcome(best) < _TRIED and _close_earlier(
        driver, misfit, max(outcome(best), _CONVINCING - 1)
    ):
        return True
    if outcome(best) < _CONVINCING:
        return False
    driver.problems.append(syntax_errors.repaired(driver, misfit, added, removes=resume > start))
    position = driver.position
    if added:
        driver.feed(added, position, position, added)
    driver.position = resume if resume > start else position
    return True


def _close_earlier(driver: Driver, misfit: Token, to_beat: int) -> bool:
    """A missing closer may show only later, since the text after it reads as more of the list."""
    earliest = max(misfit[1] - _FARTHEST_CLOSER, *(p.place.end for p in driver.problems[-1:]), 0)
    for depth in range(len(driver.states) - 1, 0, -1):
        start = driver.starts[depth]
        if start <= earliest:
            break
        for closer in "})>]":
            states = _after_repair(driver.states[:depth], closer)
            if _reach(driver.text, states, start, counted_from=misfit[1]) > to_beat:
                return _close_at(driver, depth, closer)
    return False


def _close_before_statement(driver: Driver) -> bool:
    """After a call that lacks its `)`, the next statement reads as a named operand."""
    for depth in range(len(driver.states) - 1, 0, -1):
        if driver.values[depth] == "(":
            indent = _indent(driver.text, driver.starts[depth])
            for inner in range(depth + 1, len(driver.states)):
                start = driver.starts[inner]
                if _is_statement_at(driver.text, start, indent):
                    closed = after(driver.states[:inner], ")")
                    is_right = _reach(driver.text, closed, start) == _TRIED
                    return is_right and _close_at(driver, inner, ")")
            break
    return False


def _indent(text: str, offset: int) -> int:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return len(line) - len(line.lstrip())


def _is_statement_at(text: str, offset: int, indent: int) -> bool:
    """Whether an assignment begins a line here that is indented no further than given."""
    lead = text[max(offset - indent - 1, 0) : offset]
    begins_line = lead.rstrip(" \t").endswith("\n")
    return begins_line and bool(re.compile(r'(?:\w+|"[^"]*") *=(?!=)').match(text, offset))


def _close_at(driver: Driver, depth: int, closer: str) -> bool:
    start = driver.starts[depth]
    driver.rewind(depth)
    token = next_token(driver.text, start, driver.states, [])
    driver.problems.append(syntax_errors.repaired(driver, token, closer, removes=False))
    return driver.feed(closer, driver.position, driver.position, closer)


def _after_repair(states: list[int], added: str) -> list[int] | None:
    """A repair never makes a comparison, or a statement with no target, out of a mistake."""
    mended = after(states, added)
    if mended is None:
        return None
    is_comparison = added == ">" and "~" in ACTIONS[mended[-1]]
    begins_statement = added in ("=", ",") and ACTIONS[mended[-2]].get("BROKEN_STATEMENT", -1) >= 0
    return None if is_comparison or begins_statement else mended


def _skip(
    driver: Driver, misfit: Token, is_stuck: bool, foreign: foreign_syntax.ForeignSyntax | None
) -> bool:
    """Gives up the innermost construct after which parsing can resume."""
    problem = (
        syntax_errors.open_string(driver, misfit)
        or (foreign.problem if foreign else None)
        or syntax_errors.unexpected(driver, misfit)
    )
    if not is_stuck:
        driver.problems.append(problem)
    earliest = min(misfit[1], problem.place.start) + is_stuck
    if foreign:
        earliest = max(earliest, foreign.end)
    for depth, terminal in _constructs(driver, problem.place.start):
        states = after(driver.states[:depth], terminal)
        start = driver.starts[depth] if depth < len(driver.starts) else misfit[1]
        for resume in _resume_points(driver.text, terminal, start, earliest):
            if _reach(driver.text, states, resume) >= _CONVINCING:
                del driver.states[depth:], driver.values[depth:], driver.starts[depth:]
                names = damage.names_in(driver.text[start:resume], terminal == "BROKEN_STATEMENT")
                return driver.feed(terminal, start, resume, ast.Broken(start, resume, names))
    return False


def _constructs(driver: Driver, offset: int) -> Iterator[tuple[int, str]]:
    """The stack depths at which a broken construct can stand, innermost first."""
    for depth in range(len(driver.states), 0, -1):
        if driver.starts[depth - 1] <= offset:
            actions = ACTIONS[driver.states[depth - 1]]
            yield from ((depth, each) for each in _RESUME_POINTS if actions.get(each, -1) >= 0)


def _resume_points(text: str, terminal: str, start: int, earliest: int) -> Iterator[int]:
    is_declaration = terminal == "BROKEN_DECLARATION"
    # The misfit may itself begin the next line's statement.
    line_start = text.rfind("\n", start, earliest)
    if not is_declaration and line_start >= 0 and not text[line_start:earliest].strip():
        earliest = line_start
    end = earliest + _FARTHEST_DECLARATION_END if is_declaration else len(text)
    depth, counted_to = 0, start
    for found in re.compile(_RESUME_POINTS[terminal]).finditer(text, earliest, end):
        # What lies in braces that the broken construct opened is part of it.
        depth += text.count("{", counted_to, found.end()) - text.count("}", counted_to, found.end())
        counted_to = found.end()
        if depth <= 0:
            yield found.end()
        if depth < 0:
            return
    if not is_declaration:
        yield len(text)
