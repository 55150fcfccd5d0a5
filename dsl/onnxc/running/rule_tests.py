"""Runs both bodies of a rule on the same random inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, product
from typing import Any, NamedTuple

from onnxc.analysis.arrays import attribute_of
from onnxc.checker.context import Definition
from onnxc.checker.rewrite_rules import Rule
from onnxc.checker.versions import lowest_ir_version
from onnxc.diagnostics import Problem, Refusal, listed, quoted, refuse_errors
from onnxc.driver import compiling
from onnxc.driver.loaded import Loaded
from onnxc.driver.settings import Settings
from onnxc.ir.graph import Attribute, Declared, Graph, Header, Model, has_default
from onnxc.ir.types import ANY_AXES, Shape, Type
from onnxc.lower.toplevel.rewrite_rules import lower_file
from onnxc.passes.job import Untransformable
from onnxc.passes.rewriting.comparing import fits
from onnxc.passes.rewriting.forms import forms_of
from onnxc.passes.rewriting.patterns import inner_types
from onnxc.passes.rewriting.replacing import Template, settled
from onnxc.running import verdicts
from onnxc.running.backends import RunFailure
from onnxc.running.requests import RunSettings
from onnxc.running.test_runner import Verdict
from onnxc.running.verdicts import Side
from onnxc.source import Source
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.parser import parse
from onnxc.tensors.elements import FLOAT

_RANKS = (2, 3, 4, 1)
# A symbol's size is the next of these, so that two axes are not mistaken for each other.
_SIZES = (5, 3, 7, 4, 6, 2)
# What is tried for an attribute with no default.
_SETTINGS: dict[str, list[Any]] = {"float": [0.3, 1.7], "int": [0, 1], "ints": [[0], [1], [1, 0]]}
_MOST_SETTINGS = 8


class RuleCase(NamedTuple):
    rule: Rule
    opsets: Mapping[str, int]
    source: Source
    warnings: Sequence[Problem] = ()

    @property
    def title(self) -> str:
        return f"rule {self.rule.name}"

    @property
    def line(self) -> int:
        return self.source.position(self.rule.syntax.start)[0]


def rules_in(source: Source) -> list[ast.Rule]:
    with limits.room_to_work:
        return [item for item in parse(source).items if isinstance(item, ast.Rule)]


def cases_in(source: Source, settings: Settings) -> list[RuleCase]:
    """Raises `Refusal`."""
    if "rule" not in source.text or not rules_in(source):
        return []
    with limits.room_to_work:
        lowered = lower_file(parse(source), compiling.options_of(settings))
    refuse_errors(lowered.problems)
    warnings = settings._replace(is_strict=False).judged(lowered.problems)
    opsets = {"": lowered.opsets.version_of(""), **lowered.opsets.stated}
    return [RuleCase(each, opsets, source, warnings) for each in lowered.rules]


def judge(case: RuleCase, how: RunSettings) -> Verdict:
    """Raises `RunFailure` only if the backend cannot be started at all."""
    rule = case.rule
    if untyped := [quoted(each.name) for each in rule.inputs if each.pattern.kind != "tensor"]:
        return Verdict("skipped", [_problem(case, f"there is no tensor type on {listed(untyped)}")])
    tried, reason = 0, "no value can be made up for its attributes; give them defaults"
    unproven = None
    try:
        forms, replacement = forms_of(rule.pattern), forms_of(rule.replacement)[0]
    except Untransformable as obstacle:
        return Verdict("failed", [_problem(case, obstacle.reason)])
    for form, (types, attributes) in product(forms, _variants(rule)):
        try:
            problem = _Trial(case, how, form, types, attributes).difference(replacement)
        except _Untried as untried:
            reason = f"its pattern does not run on the inputs that were made up: {untried}"
        except _Unproven as lack:
            unproven = lack.problem
        except RunFailure as failure:
            if failure.kind == "setup":
                raise
            status = "unsupported" if failure.kind in ("unsupported", "unloaded") else "failed"
            return Verdict(status, [_problem(case, failure.problems[0].message)])
        else:
            if problem:
                return Verdict("failed", [problem])
            tried += 1
    if unproven and not tried:
        return Verdict("failed", [unproven])
    return Verdict("passed") if tried else Verdict("skipped", [_problem(case, reason)])


def _problem(case: RuleCase, message: str) -> Problem:
    return Problem("test_failed", case.rule.syntax.pattern.name, message, source=case.source)


def _variants(rule: Rule) -> Iterator[tuple[dict[str, Type], dict[str, Attribute]]]:
    is_open = any(
        each.pattern.shape is None or ANY_AXES in each.pattern.shape for each in rule.inputs
    )
    has_unnamed = any(None in (each.pattern.shape or ()) for each in rule.inputs)
    kinds = rule.pattern.attribute_kinds
    unset = [each.name for each in rule.pattern.function.attributes if not has_default(each)]
    for _, values in zip(
        range(_MOST_SETTINGS),
        product(*(_SETTINGS.get(kinds[name], ()) for name in unset)),
        strict=False,
    ):
        attributes = {
            name: attribute_of(name, each) for name, each in zip(unset, values, strict=True)
        }
        for rank in _RANKS if is_open else _RANKS[:1]:
            # Open sizes are first all different, and then all the first, for those that must agree.
            for is_varied in (True, False) if is_open or has_unnamed else (True,):
                yield _types(rule, rank, is_varied), attributes


def _types(rule: Rule, rank: int, is_varied: bool) -> dict[str, Type]:
    numbers = count()
    symbols: dict[str, int] = {}

    def size(dim: int | str | None) -> int:
        if isinstance(dim, int) or not is_varied:
            return dim if isinstance(dim, int) else _SIZES[0]
        fresh = _SIZES[next(numbers) % len(_SIZES)]
        return fresh if dim is None else symbols.setdefault(dim, fresh)

    open_shape = _SIZES[:rank][::-1] if is_varied else _SIZES[:1] * rank

    def shape(wanted: Shape | None) -> Shape:
        if wanted is None:
            return open_shape
        last = tuple(size(dim) for dim in wanted if dim is not ANY_AXES)
        return open_shape[: -len(last)] + last if ANY_AXES in wanted else last

    return {
        each.name: each.pattern._replace(
            element=each.pattern.element or FLOAT, shape=shape(each.pattern.shape)
        )
        for each in rule.inputs
    }


class _Untried(Exception):
    """The pattern is at fault, or the inputs are: no model has it so."""


class _Unproven(Exception):
    """Both bodies run, and give no numbers to compare."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class _Trial:
    def __init__(
        self,
        case: RuleCase,
        how: RunSettings,
        form: Graph,
        types: dict[str, Type],
        attributes: dict[str, Attribute],
    ) -> None:
        """An attribute or a parameter that this form of the pattern lacks is left out."""
        self._case, self._how, self._form = case, how, form
        read = {name for node in form.nodes for name in node.inputs}
        bound = {each.reference for node in form.nodes for each in node.op.attributes}
        self._types = {name: each for name, each in types.items() if name in read}
        self._attributes = {name: each for name, each in attributes.items() if name in bound}
        self._variables: dict[tuple[str, str], Any] = {}

    def difference(self, body: Graph) -> Problem | None:
        """`body` is the replacement's."""
        rule, how = self._case.rule, self._how._replace(dims={})
        try:
            pattern = Side.of(self._loaded(rule.pattern, self._form, self._attributes), how)
        except Problem as error:
            raise _Untried(error.message) from None
        try:
            attributes = settled(rule, self._attributes, self._variables)
            replacement = Side.of(self._loaded(rule.replacement, body, attributes), how)
        except Problem as error:
            self._outcome(pattern, pattern)
            return self._failure(f"its replacement does not run: {error.message}")
        outcome = self._outcome(pattern, replacement._replace(drawn={}))
        if outcome.failure:
            return self._failure(f"its replacement does not run: {_message_of(outcome.failure)}")
        for name, text in outcome.differences.items():
            return self._failure(f"in its replacement, {name} {text}", outcome.circumstances)
        if outcome.unproven:
            raise _Unproven(self._failure(outcome.lack_of_proof))
        return None

    def _outcome(self, pattern: Side, replacement: Side) -> verdicts.Outcome:
        question = verdicts.Question(pattern._replace(drawn={}), replacement, is_oracle=True)
        try:
            return verdicts.decide(question, {})
        except verdicts.NoExpectation as lack:
            raise _Untried(_message_of(lack.failure)) from None
        except Refusal as error:
            raise _Untried(_message_of(error)) from None

    def _loaded(
        self, definition: Definition, body: Graph, attributes: Mapping[str, Attribute | None]
    ) -> Loaded:
        case, outputs = self._case, [each.name for each in self._case.rule.outputs]
        with limits.room_to_work:
            template = Template(definition, body, case.opsets)
            if not template.holds(attributes):
                raise _Untried("a condition fails")
            inputs = [each.name * (each.name in self._types) for each in case.rule.inputs]
            graph = template.instance(inputs, outputs, attributes, "rule")
            template.check(graph, self._types)
        if body is self._form:
            self._bind_sizes(graph)
        graph.name, graph.value_infos = case.rule.name, []
        graph.inputs = [Declared(name, type) for name, type in self._types.items()]
        graph.outputs = [Declared(name, graph.types[name].without_data()) for name in outputs]
        model = Model(graph, Header())
        model.opsets = {**template.domains, **case.opsets}
        model.ir_version = lowest_ir_version(model)
        loaded = Loaded(case.source, case.source, model)
        loaded.infer_types()
        return loaded

    def _bind_sizes(self, pattern: Graph) -> None:
        rule, types = self._case.rule, self._types | pattern.types
        named = {each.name: each for each in (*rule.inputs, *rule.outputs)}
        named |= {
            f"rule/{name}": each
            for name, each in inner_types([*rule.inputs, *rule.outputs], self._form).items()
        }
        for name, parameter in named.items():
            if name in types and not fits(parameter, types[name], self._variables):
                raise _Untried(f"{quoted(parameter.name)} is {types[name]}")

    def _failure(self, reason: str, circumstances: str = "") -> Problem:
        case = self._case
        problem = _problem(case, f"rule {quoted(case.rule.name)} fails: {reason}")
        given = [f"{name}: {type}" for name, type in self._types.items()]
        given += (f"{name} = {_shown(each.value)}" for name, each in self._attributes.items())
        expected = f"the expected values are the pattern's {circumstances}".strip()
        problem.help = f"{expected}, with {listed(given)}"
        return problem


def _shown(value: Any) -> str:
    return (
        f"{value:.7g}"
        if isinstance(value, float)
        else str(list(value) if isinstance(value, tuple) else value)
    )


def _message_of(error: Refusal) -> str:
    """A backend that cannot start, or lacks an operator, says nothing of the rule."""
    if isinstance(error, RunFailure) and error.kind != "error":
        raise error
    return error.problems[0].message
