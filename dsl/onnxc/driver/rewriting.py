"""Reads rules for `--rewrite` and `-O2`, and words what became of them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from onnxc.checker import places
from onnxc.checker.rewrite_rules import Rule
from onnxc.diagnostics import NOWHERE, Label, Problem, Refusal, refusal, refuse_errors
from onnxc.diagnostics.spelling import misspelt
from onnxc.driver import compiling, reading
from onnxc.driver.imports import standard_file, standard_modules
from onnxc.driver.loaded import Loaded, describe
from onnxc.driver.settings import Settings
from onnxc.lower.toplevel.rewrite_rules import RuleFile, lower_file
from onnxc.operators import registry
from onnxc.passes.job import Job, Pass
from onnxc.passes.rewriting.applying import Unfit
from onnxc.passes.rewriting.rewriter import Outcome, Rewriter
from onnxc.source import Source
from onnxc.syntax import ast
from onnxc.syntax.parser import parse

# The modules whose rules change only rounding.
_OPTIMISING = ("fuse", "gemm")
# onnxruntime runs it only at the opset that added it.
_NEVER_MADE = {"Swish"}


def _file_of(given: str | Source) -> ast.File:
    """A string is a module of the standard library, or else a path."""
    if isinstance(given, Source):
        return parse(given)
    if given in standard_modules():
        return standard_file(standard_modules()[given])
    if given.isidentifier() and not os.path.exists(given):
        message = f"there is no such file, and the standard library has no module `{given}`"
        problem = misspelt("import", NOWHERE, message, given, standard_modules())
        problem.fix = None
        raise Refusal([problem.found_in(Source("", given))])
    return parse(reading.read_source(given))


class _RuleSet:
    """The rules of one file, which is read at the opsets of each body that it is applied to."""

    def __init__(self, file: ast.File, settings: Settings) -> None:
        self.file = file
        own = compiling.with_defines_among(settings, compiling.const_names(file))
        self._settings = own._replace(checks=True)
        self._lowered: dict[object, Sequence[Rule]] = {}
        self.files: dict[str, None] = {}

    def at(self, opsets: Mapping[str, int]) -> Sequence[Rule]:
        key = frozenset(opsets.items())
        if key not in self._lowered:
            self._lowered[key] = self._usable(self._lower(opsets))
        return self._lowered[key]

    def _lower(self, opsets: Mapping[str, int]) -> RuleFile:
        options = compiling.options_of(self._settings)
        lowered = lower_file(self.file, options, opsets)
        self.files |= getattr(options.loader, "used", {})
        return lowered

    def _usable(self, lowered: RuleFile) -> Sequence[Rule]:
        """An error that the file does not have at its own opset is only that rule's obstacle."""
        errors = [each for each in lowered.problems if each.is_error]
        if errors:
            own = self._lower({})
            both = (pair for pair in zip(own.rules, lowered.rules, strict=True))
            is_wrong = any(first.obstacle and second.obstacle for first, second in both)
            if is_wrong or not any(each.obstacle for each in lowered.rules):
                refuse_errors(own.problems)
                refuse_errors(errors)
        if not lowered.states_opset:
            return lowered.rules
        opset = lowered.opsets.version_of("")
        return [_where_standard(each, opset) for each in lowered.rules]


def _where_standard(rule: Rule, opset: int) -> Rule:
    """onnxruntime has a few of ONNX's operators at older opsets too, where nothing else does."""
    for node in () if rule.obstacle else rule.replacement.function.body.all_nodes():
        name = node.op.standard_name
        if name and not _is_standard(name, opset) and (versions := registry.versions_of("", name)):
            message = f"{name} needs opset {min(versions)}, but this is opset {opset}"
            rule = rule._replace(obstacle=Problem("needs_opset", NOWHERE, message))
    return rule._replace(fails_at_match=False)


def rewriting(given: Sequence[str | Source], loaded: Loaded, settings: Settings) -> Pass:
    sets = [_RuleSet(_file_of(each), settings) for each in given]
    for each in sets:
        refuse_errors(each.file.problems)
        if not any(isinstance(item, ast.Rule) for item in each.file.items):
            raise refusal("bad_rule", each.file.source.name, "there is no rule in this file")

    def run(job: Job) -> bool:
        rewriter = Rewriter(job, lambda at, _: [rule for each in sets for rule in each.at(at)])
        try:
            has_changed = rewriter.run()
        except Unfit as unfit:
            raise _refusal(unfit, loaded) from None
        loaded.rule_counts += _report(rewriter.outcomes)
        loaded.files += (each.file.source.name for each in sets if each.file.source.folder)
        loaded.files += (path for each in sets for path in each.files)
        return has_changed

    return Pass("cannot rewrite {}", run)


def _refusal(unfit: Unfit, loaded: Loaded) -> Refusal:
    message = f"cannot rewrite {describe(unfit.node)}: {unfit.reason}"
    refused, rule = loaded.refusal("transform", message, unfit.node), unfit.rule
    source = rule.pattern.catalog.source
    refused.problems[0].labels += [Label(rule.syntax.pattern.name, "this is the rule", source)]
    return refused


def _report(outcomes: Sequence[Outcome]) -> Iterator[tuple[int, str]]:
    """A count and a line for each name. Rules that share one are forms of one rule."""
    forms: dict[str, list[Outcome]] = {}
    for each in outcomes:
        forms.setdefault(each.rule.name, []).append(each)
    for name, group in forms.items():
        count = sum(each.matches for each in group)
        words = f"{count} {'match' if count == 1 else 'matches'}"
        yield count, f"{name}: {words}" if count else f"{name}: {words}; {_why_none(group)}"


def _why_none(group: Sequence[Outcome]) -> str:
    misses = [(each.miss, each.rule) for each in group if each.miss]
    if misses:
        miss, rule = max(misses, key=lambda pair: pair[0].progress)
        source = rule.pattern.catalog.source
        line, column = source.position(places.site(miss.wanted).place.start)
        return (
            f"the nearest miss stops at {describe(miss.found)}: {miss.reason} "
            f"({source.name}:{line}:{column})"
        )
    if tried := [each for each in group if each.last_operator]:
        return f"the model has no {tried[0].last_operator}"
    obstacle = group[0].rule.obstacle
    return f"it does not apply at this opset: {obstacle.message if obstacle else ''}"


def optimising_rules(opsets: Mapping[str, int], operators: set[str]) -> list[Rule]:
    """Only those are lowered that could match, which for most models is few."""
    opset, present, rules = opsets.get("", 0), set(operators), list[Rule]()
    for module in _OPTIMISING:
        for position, (needed, made) in enumerate(_operators_of(module)):
            is_expressed = all(_is_standard(name, opset) for name in made)
            if needed <= present and not made & _NEVER_MADE and is_expressed:
                rules += _standard_rule(module, position, opset)
                present |= made
    return rules


def _is_standard(operator: str, opset: int) -> bool:
    signature = registry.find("", operator, opset)
    return signature is not None and signature.origin == "onnx"


def _rules_in(module: str) -> tuple[ast.File, list[ast.Rule]]:
    file = standard_file(standard_modules()[module])
    return file, [item for item in file.items if isinstance(item, ast.Rule)]


@lru_cache
def _operators_of(module: str) -> list[tuple[set[str], set[str]]]:
    """For each rule, the operators of its pattern and its replacement, less plain arithmetic.

    What is in a def or a choice is left out, so a pattern may need more than these.
    """

    def called(body: object) -> set[str]:
        choices = (each for each in ast.walk(body) if isinstance(each, ast.Call))
        chosen = {
            part
            for each in choices
            if each.operator.name == "Either"
            for part in map(id, ast.walk(each))
        }
        parts = [each for each in ast.walk(body) if id(each) not in chosen]
        runs = (each for each in parts if isinstance(each, ast.NodeRun))
        calls = [*parts, *(run.calls[head] for run in runs for head in run.heads)]
        steps = (step for each in parts if isinstance(each, ast.Chain) for step in each.steps)
        products = {"MatMul" for step in steps if step.symbol == "@"}
        names = {each.operator.text for each in calls if isinstance(each, ast.Call)}
        return products | {name for name in names if registry.versions_of("", name)}

    return [(called(each.pattern.body), called(each.replacement)) for each in _rules_in(module)[1]]


@lru_cache
def _standard_rule(module: str, position: int, opset: int) -> list[Rule]:
    file, rules = _rules_in(module)
    alone = file._replace(
        items=[
            each for each in file.items if each is rules[position] or not isinstance(each, ast.Rule)
        ]
    )
    lowered = lower_file(alone, compiling.options_of(Settings()), {"": opset})
    return [each for each in lowered.rules if not each.obstacle]
