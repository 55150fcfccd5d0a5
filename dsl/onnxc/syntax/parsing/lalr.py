"""Runs the LALR tables over a text, building the AST as it reduces."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from onnxc.diagnostics import Problem
from onnxc.source import Span
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parsing import fast_declarations, fast_nodes, fast_numbers, fast_phrases
from onnxc.syntax.parsing.automaton import ACTIONS, CHAINS, END, END_STATES, RULES
from onnxc.syntax.parsing.lexer import SPECIAL_WORDS, Token, match_simple_token, next_token

# Gives the statements that an earlier parse found at an offset, if they can be stepped over.
KnownRuns = Callable[[int], ast.NodeRun | None]

_OPENERS = frozenset(("(", "[", "{", "<", "@{"))
# The shortcuts that can begin with each terminal.
_SHORTCUTS = {
    "NAME": {"PLAIN_NODES", "PLAIN_DECLARATIONS", "attribute"},
    "STRING": {"PLAIN_NODES"},
    "[": {"PLAIN_NODES", "NUMBER_LIST"},
    "{": {"NUMBER_BLOCK"},
    "_DATA": {"NUMBER_BLOCK"},
}


@cache
def _fast_path_starts(state: int) -> frozenset[str]:
    """The terminals that may begin a shortcut in a state."""
    expected = ACTIONS[state].keys()
    return frozenset(each for each, wanted in _SHORTCUTS.items() if not expected.isdisjoint(wanted))


# Brackets are counted only when the stack is deep enough to hold too many.
_SHALLOW_STACK = limits.BRACKET_DEPTH
# Unary operators, `**` and `else if` nest with no bracket.
_DEEPEST_STACK = limits.BRACKET_DEPTH * 8


def is_less(value: object, state: int) -> bool:
    """Whether an entry of the stack is a `<` that compares, so that an operand comes next."""
    return value == "<" and "NUMBER" in ACTIONS[state]


class Driver:
    """The parser's stacks. `run` stops at a syntax error, and goes on once it has been mended."""

    def __init__(
        self,
        text: str,
        start_state: int,
        position: int = 0,
        parse_head: Callable[[str], ast.Call | None] | None = None,
    ) -> None:
        """Shortcuts are taken only if `parse_head` is given."""
        self.text = text
        self.position = position  # the end of the last token read
        self.states = [start_state]
        self.values: list[Any] = [None]
        self.starts = [position]
        self.comments: list[Span] = []
        self.problems: list[Problem] = []
        self.known: KnownRuns | None = None
        self._parse_head = parse_head
        self._calls: dict[str, ast.Call] = {}
        self._last_run: ast.NodeRun | None = None

    def run(self, stop: int = -1) -> Token | None:
        """Parses to the end, or up to `stop`; returns the token that does not fit, if any."""
        text, states, comments, feed = self.text, self.states, self.comments, self.feed
        takes_fast_paths = self._parse_head is not None
        while True:
            position = self.position
            found = match_simple_token(text, position) if position != stop else None
            if found and (value := found[1] or found[2]) not in SPECIAL_WORDS:
                terminal, end = "NAME" if found[1] else value, found.end()
                start = end - len(value)
            elif position == stop:
                terminal, start, end, value = END, stop, stop, ""
            else:
                terminal, start, end = next_token(text, position, states, comments)
                value = text[start:end]
            may_cut_short = takes_fast_paths and terminal in _fast_path_starts(states[-1])
            is_read = may_cut_short and self._take_fast_path(terminal, start)
            if not is_read and not feed(terminal, start, end, value):
                return terminal, start, end
            if terminal == END:
                return None
            if len(states) > _SHALLOW_STACK:
                self._limit_depth(Span(start, end))

    def feed(self, terminal: str, start: int, end: int, value: Any) -> bool:
        """Reduces as far as a token asks, then shifts it. False if it does not fit."""
        states, values, starts = self.states, self.values, self.starts
        state = states[-1]
        while (action := ACTIONS[state].get(terminal)) is not None:
            if action >= 0:
                states.append(action)
                values.append(value)
                starts.append(start)
                self.position = end
                return True
            name, length, build, pick = RULES[action]
            if length == 1:
                state, chain = CHAINS[states[-2], state, terminal]
                for build in chain:
                    try:
                        values[-1] = build(starts[-1], self.position, values[-1])
                    except Problem as problem:
                        values[-1] = self._stand_in(problem, build.__name__, starts[-1])
            else:
                if not length:  # an empty rule gets a place on the stacks too
                    states.append(0)
                    values.append(None)
                    starts.append(start)
                base = len(states) - (length or 1)
                values += starts[base], self.position, None
                try:
                    values[base] = build(*pick(values)) if build else pick(values)
                except Problem as problem:
                    values[base] = self._stand_in(problem, name, starts[base])
                above = base + 1
                del states[above:], values[above:], starts[above:]
                state = ACTIONS[states[-2]][name]
            states[-1] = state
            if terminal == END and state in END_STATES:
                return True
        return False

    def _stand_in(self, problem: Problem, rule: str, start: int) -> object:
        """Notes why a builder refused, and gives something to go on with."""
        if problem.code == "limit":
            raise problem
        self.problems.append(problem)
        empty = (ast.String if rule == "string" else ast.Name)(start, self.position, '""', "")
        if rule == "family_member" and isinstance(empty, ast.Name):
            return ast.MemberTarget(start, self.position, None, empty, empty)
        return empty

    def _take_fast_path(self, terminal: str, start: int) -> bool:
        text, expected = self.text, ACTIONS[self.states[-1]]
        if "PLAIN_NODES" in expected and text[start] != "{":
            if run := (self.known and self.known(start)) or self._plain_nodes(start):
                return self.feed("PLAIN_NODES", start, run.end, run)
            return self._take_opening(start)
        if "attribute" in expected and terminal == "NAME":
            if attribute := fast_phrases.attribute(text, start, self._plain_nodes):
                return self.feed("attribute", start, attribute.end, attribute)
        elif "PLAIN_DECLARATIONS" in expected and terminal == "NAME":
            if declarations := fast_declarations.scan(text, start):
                return self.feed("PLAIN_DECLARATIONS", start, declarations[-1].end, declarations)
        elif text[start] in "{[":
            fast_path = "NUMBER_LIST" if terminal == "[" else "NUMBER_BLOCK"
            if fast_path in expected and (numbers := fast_numbers.scan(text, start)):
                return self.feed(fast_path, start, numbers.end, numbers)
        return False

    def _plain_nodes(self, start: int) -> ast.NodeRun | None:
        """The last run is kept, since a graph that is plain only at first is read again."""
        if self._parse_head and not (self._last_run and self._last_run.start == start):
            self._last_run = fast_nodes.scan(self.text, start, self._calls, self._parse_head)
        return self._last_run

    def _take_opening(self, start: int) -> bool:
        phrase = fast_phrases.opening(self.text, start)
        # An empty run ends the statement before, and the phrase then takes its place.
        if not phrase or not self.feed("PLAIN_NODES", start, start, None):
            return False
        states, values, starts = self.states, self.values, self.starts
        del states[-1], values[-1], starts[-1]
        symbols, self.position = phrase
        for symbol, start, value in symbols:
            states.append(ACTIONS[states[-1]][symbol])
            values.append(value)
            starts.append(start)
        return True

    def rewind(self, depth: int) -> None:
        """Forgets the stack from a depth on, so that its text is read again."""
        position = self.starts[depth]
        del self.states[depth:], self.values[depth:], self.starts[depth:]
        while True:
            while position and self.text[position - 1].isspace():
                position -= 1
            if not self.comments or self.comments[-1].end < position:
                break
            position = min(position, self.comments.pop().start)
        self.position = position

    def open_brackets(self) -> list[Span]:
        """The brackets that are not closed yet, outermost first."""
        return [
            Span(start, start + len(value))
            for start, value, state in zip(self.starts, self.values, self.states, strict=True)
            if isinstance(value, str) and value in _OPENERS and not is_less(value, state)
        ]

    def _limit_depth(self, place: Span) -> None:
        is_opener = self.text[place.start : place.end] in _OPENERS
        too_many = is_opener and len(self.open_brackets()) > limits.BRACKET_DEPTH
        if too_many or len(self.states) > _DEEPEST_STACK:
            message = f"this is nested more than {limits.BRACKET_DEPTH} levels deep"
            raise Problem("limit", place, message, help="name some of the inner parts")
