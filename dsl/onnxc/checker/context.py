"""The state of a check: of the whole of it, and of the main graph or one function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

from onnxc.checker.opsets import Opsets
from onnxc.checker.state import Caches, Findings, Needs
from onnxc.diagnostics import Label, Problem
from onnxc.ir.graph import Attribute, Function, FunctionKey
from onnxc.ir.types import POISONED, UNKNOWN, Type
from onnxc.operators.signature import Signature
from onnxc.source import Source
from onnxc.support.records import NamedTuple

# Each suggestion searches every name, so only the first problems get one.
_MOST_SUGGESTIONS = 100
_MOST_LABELS = 8
# No node means what such a text says.
_NEVER_WAIVED = "integer_division"


class Session:
    """`waives` tells the findings that the user has allowed.

    Unless it `trusts_declarations`, declared shapes are ignored, but for the main graph's inputs.
    What it then finds holds of every run, so a pass may rely on it.
    """

    def __init__(
        self,
        source: Source,
        opsets: Opsets,
        waives: Callable[[Problem], bool] = lambda _: False,
        trusts_declarations: bool = True,
    ) -> None:
        self.source = source
        self.opsets = opsets
        self.waives = waives
        self.trusts_declarations = trusts_declarations
        self.gives_warnings = True
        self.ir_version: int | None = None
        self.open_sizes: set[str] = set()  # the symbols of the main graph's inputs
        self.problems: list[Problem] = []
        self.waived_codes: set[str] = set()
        self.open_functions: list[Definition] = []
        self.checked_call_nodes = 0
        self._suggestions = 0

    def may_suggest(self) -> bool:
        self._suggestions += 1
        return self._suggestions <= _MOST_SUGGESTIONS


class Catalog:
    """What the operators of one file stand for, besides ONNX's own."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.functions: dict[FunctionKey, Definition] = {}
        self.imported: dict[FunctionKey, Definition] = {}
        # None stands for an extern whose mistake has been reported.
        self.externs: dict[tuple[str, str], Signature | None] = {}
        self.models: dict[str, Signature] = {}
        self.function_domains: set[str] = set()
        # The defs that each prefix gives, for suggestions. The file's own have the prefix "".
        self.def_names: dict[str, Collection[str]] = {}
        self.is_damaged = False


class Definition:
    """A function as its callers see it. `build` checks it, and fills in the later fields."""

    def __init__(self, function: Function, catalog: Catalog, opsets: Opsets | None) -> None:
        self.function, self.catalog, self.opsets = function, catalog, opsets
        self.unit: Unit | None = None
        self.signature: Signature | None = None
        self.attribute_kinds: dict[str, str] = {}
        self.depth = 1
        self.is_broken = False
        # A def that needs what only a call can tell is lowered anew at each, and is no function.
        self.is_expanded = False
        self.calls: dict[Any, tuple[Sequence[Type], Problem | None]] = {}
        # What its CastLike nodes make of doubles, over all calls with known types; 0 is unknown.
        self.doubles_cast_to: set[int] = set()

    def build(self, session: Session) -> Unit:
        raise NotImplementedError


class Callee(NamedTuple):
    """What an operator's name stands for. A broken one has a mistake, here or in its body."""

    signature: Signature | None = None
    opset: int = 1
    function: Definition | None = None
    is_broken: bool = False


class Unit:
    """The main graph or one function, with all the subgraphs in it.

    A function is checked alone, and again for each kind of call; `arguments` then holds the call's
    attributes.
    """

    # No other field can be added: what a unit learns belongs in a group of `state.py`.
    __slots__ = (
        *("session", "function", "arguments", "opsets"),  # what is being checked
        *("catalog", "source", "trail"),  # the text at hand
        *("findings", "needs", "caches"),
    )

    def __init__(
        self,
        session: Session,
        catalog: Catalog,
        function: Definition | None = None,
        arguments: dict[str, Attribute] | None = None,
    ) -> None:
        self.session, self.function, self.arguments = session, function, arguments
        self.opsets = (function and function.opsets) or session.opsets
        self.catalog, self.source = catalog, catalog.source
        self.trail: Sequence[Label] = ()
        self.findings, self.needs, self.caches = Findings(), Needs(), Caches()

    def report(self, problem: Problem) -> Type:
        """Records a finding, and gives the type of a value that it spoils."""
        self.findings.count += 1
        problem = problem.found_in(self.source)
        if problem.code != _NEVER_WAIVED and self.session.waives(problem):
            if problem.is_error:
                self.findings.waived_count += 1
                self.session.waived_codes.add(problem.code)
            return UNKNOWN
        self._record(problem)
        return POISONED if problem.is_error else UNKNOWN

    def fail(self, problem: Problem) -> None:
        """Records a problem that cannot be waived, since there is no model without it."""
        self.findings.count += 1
        self._record(problem.found_in(self.source))

    def _record(self, problem: Problem) -> None:
        self.findings.error_count += problem.is_error
        problem.labels += self.trail[:_MOST_LABELS]
        self.findings.problems.append(problem)
