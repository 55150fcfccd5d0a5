"""Writes `parsing/tables.py` from the grammar: `python -m onnxc.syntax.generate`.

Importing Lark and building its tables would take many times longer than a small compilation, so
they are built ahead, and a test fails when they are stale.
"""

from __future__ import annotations

import keyword
from importlib.resources import files
from pathlib import Path
from typing import Any

from lark import Lark
from lark.grammar import Rule
from lark.parsers.lalr_analysis import LALR_Analyzer, Shift

START_RULES = ["file", "statements", "input_value"]


def grammar_parser() -> Lark:
    """The grammar under Lark's own lexer and driver: slow, and the reference for ours."""
    grammar = files("onnxc.grammar").joinpath("onnx.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", start=START_RULES, maybe_placeholders=True)


def tables_source() -> str:
    lark = grammar_parser()
    # Lark settles a shift/reduce conflict in silence unless it is strict.
    analyzer = LALR_Analyzer(lark.parser.parser_conf, strict=True)
    analyzer.compute_lalr()  # type: ignore[no-untyped-call]
    table: Any = analyzer.parse_table
    spelling = {
        each.name: each.pattern.value for each in lark.terminals if each.pattern.type == "str"
    }
    patterns = {
        each.name: each.pattern.value for each in lark.terminals if each.name not in spelling
    }
    numbers = _state_numbers(table)
    rules: dict[Rule, int] = {}
    states = [_row(table.states[state], numbers, rules, spelling) for state in numbers]
    starts = {name: numbers[table.start_states[name]] for name in START_RULES}
    return "\n".join(
        [
            '"""Generated from grammar/onnx.lark by `python -m onnxc.syntax.generate`."""\n',
            f"PUNCTUATION = {sorted(spelling.values(), key=lambda text: (-len(text), text))!r}",
            f"PATTERNS = {dict(sorted(patterns.items()))!r}",
            f"START_STATES = {starts!r}",
            f"END_STATES = {sorted(numbers[state] for state in table.end_states.values())!r}",
            "# The terminals that carry a statement on after an operand.",
            f"CONTINUATIONS = {sorted(spelling.get(each, each) for each in _continuations(table))}",
            "# A rule's name, length and builder, and which symbols that takes (-1 for None).",
            _listing("RULES: tuple[tuple[str, int, str, tuple[int, ...]], ...]", map(_rule, rules)),
            "# For each state, `action symbol...;`: a state to go to, or the complement of a rule.",
            _listing("STATES", states),
        ]
    )


def _continuations(table: Any) -> set[str]:
    _, after_equals = table.states[table.start_states["statements"]]["EQUAL"]
    operands = [to for symbol, (_, to) in table.states[after_equals].items() if symbol.islower()]
    return {
        str(symbol)
        for state in operands
        for symbol, (action, _) in table.states[state].items()
        if action is Shift and symbol.isupper() and symbol != "NUMBER_BLOCK"
    }


def _listing(name: str, rows: Any) -> str:
    return f"{name} = (\n" + "".join(f"    {row!r},\n" for row in rows) + ")\n"


def _state_numbers(table: Any) -> dict[int, int]:
    """Lark's numbers differ from run to run; these follow a walk in a fixed order."""
    order = [table.start_states[name] for name in START_RULES]
    for state in order:
        for _, (action, target) in sorted(table.states[state].items()):
            if action is Shift and target not in order:
                order.append(target)
    return {state: number for number, state in enumerate(order)}


def _row(
    actions: dict[str, Any],
    numbers: dict[int, int],
    rules: dict[Rule, int],
    spelling: dict[str, str],
) -> str:
    symbols: dict[int, list[str]] = {}
    for symbol, (action, target) in sorted(actions.items()):
        code = numbers[target] if action is Shift else ~rules.setdefault(target, len(rules))
        symbols.setdefault(code, []).append(spelling.get(symbol, str(symbol)))
    return ";".join(f"{code} {' '.join(names)}" for code, names in symbols.items())


def _rule(rule: Rule) -> tuple[str, int, str, tuple[int, ...]]:
    symbols = iter(enumerate(rule.expansion))
    slots = []
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_absent:
            slots.append(-1)
        elif not getattr((symbol := next(symbols))[1], "filter_out", False):
            slots.append(symbol[0])
    builder = str(rule.alias or rule.options.template_source or rule.origin.name)
    if rule.options.expand1 and not rule.alias:
        builder = ""  # the rule's value is its one symbol's
    elif keyword.iskeyword(builder):
        builder += "_"
    return str(rule.origin.name), len(rule.expansion), builder, tuple(slots)


if __name__ == "__main__":
    (Path(__file__).parent / "parsing/tables.py").write_text(tables_source(), "utf-8")
