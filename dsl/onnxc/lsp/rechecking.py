"""Checks a long text again after an edit, with no checker of its own.

The whole file is lowered as always, but for the main graph's statements whose outcome is known: one
of the same form, over values of the same types, has been lowered and gave nothing to report. All
problems are thus found afresh, in their new places.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from onnxc.driver import compiling
from onnxc.ir.graph import Node
from onnxc.ir.types import Type
from onnxc.lower.state.context import Unit
from onnxc.lower.state.options import Options
from onnxc.lower.state.scope import Scope
from onnxc.lower.state.symbol_table import SymbolTable
from onnxc.lsp.index import Index
from onnxc.lsp.reparsing import Reparser
from onnxc.lsp.rows import Row
from onnxc.source import Source
from onnxc.support import limits
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.syntax.parser import parse

# A shorter text is checked from scratch in a few milliseconds.
FEWEST_LINES = 200
_OUTCOMES_FOR_A_LINE = 8


class _Outcome(NamedTuple):
    types: tuple[Type, ...]
    fresh_names: int


# By a statement's form, and the type of each of its words that is a value.
_Outcomes = dict[tuple[object, ...], _Outcome]


class Rechecker:
    """For the versions of one text."""

    def __init__(self) -> None:
        self._reparser = Reparser()
        self._outcomes: _Outcomes = {}
        self._surroundings: object = None

    def check(self, source: Source, options: Options) -> Index:
        lines, table = source.text.count("\n"), SymbolTable(source)
        if len(self._outcomes) > lines * _OUTCOMES_FOR_A_LINE:
            self._outcomes.clear()
        with limits.room_to_work:
            is_long = lines >= FEWEST_LINES and options.checks
            file = self._reparser.parse(source) if is_long else parse(source)
            options = options._replace(
                symbol_table=table, recall=partial(self._unknown_rows, _Check())
            )
            return Index(file, table, compiling.lower(file, options).problems)

    def _unknown_rows(self, check: _Check, scope: Scope, nodes: ast.NodeRun) -> Iterator[int]:
        """Defines what the known rows give, and yields each other one for the caller to lower."""
        if check.own_words is None:
            check.own_words = _own_words(scope.unit)
            self._forget_unless(_surroundings(scope.unit, check.own_words))
        run, lasting, passing = self._reparser.runs[nodes.start], self._outcomes, check.outcomes
        key_of_all, before_all, all_last = _key(scope, run.whole), _Marks.of(scope), True
        if known := lasting.get(key_of_all):
            _apply(scope, run.whole, known)
            return
        for index, row in enumerate(run.rows):
            key = _key(scope, row)
            if known := lasting.get(key):
                _apply(scope, row, known)
            elif known := passing.get(key):
                _apply(scope, row, known)
                all_last = False
            else:
                before = _Marks.of(scope)
                yield index
                made = scope.graph.nodes[before.nodes :]
                lasts = check.own_words.isdisjoint(row.words) and _are_standard(scope.unit, made)
                if key and _is_all_it_did(scope, row, before):
                    (lasting if lasts else passing)[key] = _outcome(scope, row, before)
                all_last = all_last and key in lasting
        if key_of_all and all_last:
            lasting[key_of_all] = _outcome(scope, run.whole, before_all)

    def _forget_unless(self, surroundings: object) -> None:
        if surroundings != self._surroundings:
            self._outcomes.clear()
            self._surroundings = surroundings


class _Check:
    """What rests on a def, a const or an import, which may be edited, lasts for one check."""

    def __init__(self) -> None:
        self.outcomes: _Outcomes = {}
        self.own_words: set[str] | None = None


class _Marks(NamedTuple):
    """How far the lowering had come. No outcome can repeat other `effects`."""

    nodes: int
    used: int
    fresh_names: int
    effects: object

    @staticmethod
    def of(scope: Scope) -> _Marks:
        unit = scope.unit
        effects = unit.snapshot(), len(scope.names.bindings)
        return _Marks(len(scope.graph.nodes), len(scope.used), unit.fresh_names.made, effects)


def _key(scope: Scope, row: Row) -> tuple[object, ...]:
    """Empty if a word is more than the name of a value, or a target has a declared type."""
    names, words = scope.names, row.words
    is_direct = names.bindings.keys().isdisjoint(words) and names.body.varying.isdisjoint(words)
    # The symbol table needs to follow each path into a tree of weights.
    is_direct = is_direct and scope.unit.module.trees.keys().isdisjoint(words)
    if is_direct and scope.declared.keys().isdisjoint(row.targets):
        return (row.form, *map(scope.types.get, words))
    return ()


def _apply(scope: Scope, row: Row, outcome: _Outcome) -> None:
    scope.types.update(zip(row.targets, outcome.types, strict=True))
    scope.used += row.operands
    scope.unit.fresh_names.skip(outcome.fresh_names)


def _outcome(scope: Scope, row: Row, before: _Marks) -> _Outcome:
    types = tuple(scope.types[name] for name in row.targets)
    return _Outcome(types, scope.unit.fresh_names.made - before.fresh_names)


def _is_all_it_did(scope: Scope, row: Row, before: _Marks) -> bool:
    """Whether the row did nothing but use its operands and define its targets."""
    nodes, used = scope.graph.nodes[before.nodes :], set(scope.used[before.used :])
    return (
        _Marks.of(scope).effects == before.effects
        and bool(nodes)
        and tuple(nodes[-1].outputs) == row.targets
        and all(name in used and name in scope.types for name in row.operands)
    )


def _are_standard(unit: Unit, nodes: list[Node]) -> bool:
    """Whether they are all of ONNX's own operators, and were found faultless."""
    found = (unit.caches.operations.get(node.op) for node in nodes if not node.op.domain)
    return sum(1 for each in found if each and not each[0].function) == len(nodes)


def _own_words(unit: Unit) -> set[str]:
    module = unit.module
    groups = module.consts.items, module.defs, module.libraries, module.models
    return module.broken_imports.union(*groups)


def _surroundings(unit: Unit, own_words: set[str]) -> object:
    """All else that the meaning of a standard operator's name rests on."""
    opsets, catalog = unit.opsets, unit.catalog
    versions = dict(opsets.stated), opsets.is_listed, unit.compilation.ir_version
    names = own_words, set(catalog.functions), set(catalog.externs)
    return versions, names, unit.session.open_sizes
