"""Runs the LALR tables over a text, building the AST as it reduces."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxc import limits
from onnxc.diagnostics import Problem
from onnxc.source import Span
from onnxc.syntax import ast, number_lists, plain_declarations, plain_nodes
from onnxc.syntax.automaton import ACTIONS, END, END_STATES, PASSED_ON, RULES
from onnxc.syntax.lexer import Token, next_token

_OPENERS = frozenset(("(", "[", "{", "<", "@{"))
# The shortcuts that can begin with each terminal.
_SHORTCUTS = {
    "NAME": {"PLAIN_NODES", "PLAIN_DECLARATIONS"},
    "STRING": {"PLAIN_NODES"},
    "[": {"PLAIN_NODES", "NUMBER_LIST"},
    "{": {"NUMBER_BLOCK"},
    "_DATA": {"NUMBER_BLOCK"},
}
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
        self._parse_head = parse_head
        self._calls: dict[str, ast.Call] = {}

    def run(self, stop: int = -1) -> Token | None:
        """Parses to the end, or up to `stop`; returns the token that does not fit, if any."""
        text, states, comments, feed = self.text, self.states, self.comments, self.feed
        takes_shortcuts = self._parse_head is not None
        while True:
            if self.position == stop:
                token = END, stop, stop
            else:
                token = next_token(text, self.position, states, comments)
            terminal, start, end = token
            wanted = takes_shortcuts and _SHORTCUTS.get(terminal)
            may_cut_short = wanted and not ACTIONS[states[-1]].keys().isdisjoint(wanted)
            is_read = may_cut_short and (shortcut := self._shortcut(token)) and feed(*shortcut)
            if not is_read and not feed(terminal, start, end, text[start:end]):
                return token
            if terminal == END:
                return None
            if len(states) > _SHALLOW_STACK:
                self._limit_depth(Span(start, end))

    def feed(self, terminal: str, start: int, end: int, value: Any) -> bool:
        """Reduces as far as a token asks, then shifts it. False if it does not fit."""
        states, values, starts = self.states, self.values, self.starts
        while (action := ACTIONS[states[-1]].get(terminal)) is not None:
            if action >= 0:
                states.append(action)
                values.append(value)
                starts.append(start)
                self.position = end
                return True
            name, length, build, pick = RULES[action]
            if length == 1 and build is None:
                states[-1] = PASSED_ON[states[-2], states[-1], terminal]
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
                states[base] = ACTIONS[states[base - 1]][name]
                del values[base + 1 :]
                if length > 1:
                    del states[base + 1 :], starts[base + 1 :]
            if terminal == END and states[-1] in END_STATES:
                return True
        return False

    def _stand_in(self, problem: Problem, rule: str, start: int) -> ast.Name | ast.String:
        """Notes why a builder refused, and gives something to go on with."""
        if problem.code == "limit":
            raise problem
        self.problems.append(problem)
        return (ast.String if rule == "string" else ast.Name)(start, self.position, '""', "")

    def _shortcut(self, token: Token) -> tuple[str, int, int, Any] | None:
        terminal, start, _ = token
        expected = ACTIONS[self.states[-1]]
        if "PLAIN_NODES" in expected and self.text[start] != "{" and self._parse_head:
            if run := plain_nodes.scan(self.text, start, self._calls, self._parse_head):
                return "PLAIN_NODES", start, run.end, run
        elif "PLAIN_DECLARATIONS" in expected and terminal == "NAME":
            if declarations := plain_declarations.scan(self.text, start):
                return "PLAIN_DECLARATIONS", start, declarations[-1].end, declarations
        elif self.text[start] in "{[":
            shortcut = "NUMBER_LIST" if terminal == "[" else "NUMBER_BLOCK"
            if shortcut in expected and (numbers := number_lists.scan(self.text, start)):
                return shortcut, start, numbers.end, numbers
        return None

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
