"""A model as the IR, with where it came from; and binary models, decoded and checked."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING

from onnxc.checker.messages.operand_errors import words_for
from onnxc.checker.model import check_model, infer_types
from onnxc.codec.decode import Decoder, Printed
from onnxc.diagnostics import NOWHERE, Problem, Refusal, quoted, refusal
from onnxc.driver import printing
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.ir.graph import Model, Node
from onnxc.ir.origins import site_of
from onnxc.lift.context import Lifting
from onnxc.source import LateSource, Source
from onnxc.support import limits
from onnxc.syntax.parser import parse

if TYPE_CHECKING:
    from onnxc.lower.state.options import TestCase


class Loaded:
    """`source` is the text that the model's origins point into."""

    def __init__(self, origin: Source | Binary, source: Source, model: Model) -> None:
        self.origin, self.name, self.source, self.model = origin, origin.name, source, model
        self.warnings: list[Problem] = []
        self.files: list[str] = []
        self.tests: Sequence[TestCase] = ()
        self.waived_codes: Collection[str] = ()
        # For each rule that was applied, its matches and a line that tells of them.
        self.rule_counts: list[tuple[int, str]] = []
        self.remarks: list[str] = []
        self.had_external_data = False
        self.is_checked = self.is_transformed = False

    @property
    def missing_data(self) -> list[Problem]:
        return [each for each in self.warnings if each.code in ("external_data", "path_outside")]

    @property
    def all_remarks(self) -> list[str]:
        return [*(line for _, line in self.rule_counts), *self.remarks]

    def check(self, with_warnings: bool = True) -> list[Problem]:
        """Also brings the types up to date."""
        with limits.room_to_work:
            problems = check_model(
                self.model,
                self.source,
                waives=lambda each: each.code in self.waived_codes,
                gives_warnings=with_warnings,
            )
        if isinstance(self.origin, Binary):
            _name_nodes(problems)
        return problems

    def errors(self) -> list[Problem]:
        """Those that compiling has not looked for."""
        if self.is_checked:
            return []
        return [each for each in self.check(with_warnings=False) if each.is_error]

    def infer_types(self) -> None:
        with limits.room_to_work:
            infer_types(self.model, self.source, trusts_declarations=True)

    def refusal(
        self, code: str, message: str, node: Node | None = None, help: str | None = None
    ) -> Refusal:
        with limits.room_to_work:
            site = site_of(node.origin) if node else None
        if site is None:
            return refusal(code, self.name, message, help)
        return Refusal(
            [Problem(code, site.place, message, help=help, labels=site.trail, source=site.source)]
        )


def describe(node: Node | None) -> str:
    if node is None:
        return "the model"
    if node.name:
        return f"the {node.op.name} node {quoted(node.name)}"
    return words_for(node) or f"the {node.op.name} that gives {quoted(node.first_output)}"


def _name_nodes(problems: list[Problem]) -> None:
    """A binary model has no lines to go by, so a message says which node it is about."""
    for problem in problems:
        problem.fix = None  # there is no text to apply it to
        node = problem.subject
        if problem.is_error and isinstance(node, Node) and (node.name or node.first_output):
            which = quoted(node.name) if node.name else f"that gives {quoted(node.first_output)}"
            problem.message += f" (in the node {which})"


def load_binary(
    binary: Binary, settings: Settings, needs_data: bool = True, is_placed: bool = True
) -> Loaded:
    """Lines and columns are those of the text that `onnxc model.onnx` prints.

    Unless it `is_placed`, its problems have none, and so that text is never made for them.
    """
    data = printing.ExternalData(binary, settings, needs_data)
    find = data.find if binary.folder else None

    def text() -> str:
        return printing.to_text(binary, Lifting(summarises=True, find_data=find))[0]

    source = LateSource(text, binary.name, binary.folder)
    printing.refuse_other_bytes(binary)
    printed = Printed(source, cache(lambda: parse(source).items)) if is_placed else None
    with printing.decoding(binary):
        model = Decoder(find, printed).model(binary.data)
    loaded = Loaded(binary, source, model)
    loaded.warnings, loaded.files = list(data.problems.values()), list(data.files.used)
    loaded.had_external_data, loaded.waived_codes = bool(loaded.files), settings.allowed_codes
    return loaded


def check_binary(binary: Binary, settings: Settings) -> list[Problem]:
    try:
        loaded = load_binary(binary, settings, needs_data=False)
        for problem in loaded.warnings:  # external data that is missing
            problem.severity = "error"
        if loaded.model.graph.origin is None:
            return [
                Problem(
                    "no_graph", NOWHERE, "the model has no graph", source=Source("", binary.name)
                )
            ]
        return loaded.warnings + loaded.check()
    except Refusal as refused:
        return refused.problems
