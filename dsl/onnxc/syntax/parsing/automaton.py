"""The grammar's LALR tables, unpacked as they are needed, and questions to ask of them."""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from onnxc.syntax.parsing import builders, tables

END = "$END"
END_STATES = frozenset(tables.END_STATES)


class _Actions(dict[int, dict[str, int]]):
    """For each state and symbol, the state to go to or the complement of the rule to reduce."""

    def __missing__(self, state: int) -> dict[str, int]:
        row: dict[str, int] = {}
        for group in filter(None, tables.STATES[state].split(";")):
            action, *symbols = group.split()
            row.update(dict.fromkeys(symbols, int(action)))
        self[state] = row
        return row


ACTIONS = _Actions()


# Picks a builder's arguments from the stack of values, on which the rule's start, its end and a
# None have been put.
Picker = Callable[[list[Any]], Any]
Rule = tuple[str, int, Callable[..., Any] | None, Picker]


class _Rules(dict[int, Rule]):
    """For each action that reduces: the rule's name, length, builder and picker.

    With no builder, the rule's value is that of the one symbol that is picked.
    """

    def __missing__(self, action: int) -> Rule:
        name, length, builder, slots = tables.RULES[~action]
        places = [slot - length - 3 if slot >= 0 else -1 for slot in slots]
        if builder:
            rule: Rule = name, length, getattr(builders, builder), itemgetter(-3, -2, *places)
        else:
            rule = name, length, None, itemgetter(places[0])
        self[action] = rule
        return rule


RULES = _Rules()


Builder = Callable[[int, int, Any], Any]


class _Chains(dict[tuple[int, int, str], tuple[int, tuple[Builder, ...]]]):
    """The top state once all rules of one symbol are reduced, and their builders in turn.

    The key is the top two states and the next terminal. An operand passes through a rule for each
    level of precedence, and this makes one step of them.
    """

    def __missing__(self, key: tuple[int, int, str]) -> tuple[int, tuple[Builder, ...]]:
        below, state, terminal = key
        chain = []
        while (action := ACTIONS[state].get(terminal, 0)) < 0:
            name, length, build, pick = RULES[action]
            if length != 1:
                break
            if build:
                takes_symbol_alone = tables.RULES[~action][3] == (0,)
                chain.append(build if takes_symbol_alone else _with_picker(build, pick))
            state = ACTIONS[below][name]
        self[key] = state, tuple(chain)
        return self[key]


def _with_picker(build: Callable[..., Any], pick: Picker) -> Builder:
    return lambda start, end, value: build(*pick([value, start, end, None]))


CHAINS = _Chains()


def after(states: list[int], terminal: str) -> list[int] | None:
    """The stack of states once a terminal is read, or None if it cannot come next."""
    states = states[:]
    while (action := ACTIONS[states[-1]].get(terminal)) is not None:
        if action >= 0:
            return [*states, action]
        name, length, _, _ = RULES[action]
        if length == 1:
            states[-1] = CHAINS[states[-2], states[-1], terminal][0]
        else:
            del states[len(states) - length :]
            states.append(ACTIONS[states[-1]][name])
        if terminal == END and states[-1] in END_STATES:
            return states
    return None
