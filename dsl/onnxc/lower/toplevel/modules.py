"""What a file defines and imports."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from onnxc.checker.context import Catalog, Definition
from onnxc.checker.functions import defined_twice, register
from onnxc.diagnostics import Label, Problem, Refusal
from onnxc.ir.fresh_names import numbers_in
from onnxc.ir.graph import FunctionKey, Model, canonical_domain
from onnxc.ir.tensors import Tensor
from onnxc.lower.consteval import substitution
from onnxc.lower.consteval.consts import Consts
from onnxc.lower.state.bindings import Const, assigned_in
from onnxc.lower.state.context import Abandoned, Compilation, Unit
from onnxc.lower.state.scope import Scope
from onnxc.lower.toplevel import misreadings
from onnxc.lower.toplevel.functions import Function
from onnxc.lower.values import signatures
from onnxc.source import Span
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.ast import code_of
from onnxc.syntax.parsing import tables
from onnxc.syntax.strings import is_bare, value_of
from onnxc.tensors.trees import TREE_EXTENSIONS, Tree

LOCAL_DOMAIN = "local"


class Module:
    def __init__(self, compilation: Compilation, file: ast.File, domain: str) -> None:
        self.compilation, self.domain = compilation, domain
        self.file, self.source = file, file.source
        self.header: ast.Header | None = None
        self.main: ast.Graph | None = None
        self.all_functions: list[Function] = []
        self.defs: dict[str, Function] = {}
        self.catalog = Catalog(file.source)
        self.catalog.imported = compilation.linked
        self.consts = Consts(
            self, compilation.options.defines if file.source is compilation.source else {}
        )
        self.trees: dict[str, Tree] = {}
        self.bound_tensors: dict[str, Tensor] = {}
        if compilation.options.tensors and file.source is compilation.source:
            from onnxc.lower.values.weights import divided

            self.bound_tensors, self.trees = divided(compilation.options.tensors, file.source.text)
        self.extern_places: dict[tuple[str, str], tuple[Module, ast.Extern]] = {}
        self.libraries: dict[str, Module] = {}
        self.models: dict[str, Model] = {}
        self.broken_imports: set[str] = set()
        # After text that could not be parsed at all, nothing tells what the items are.
        broken = [index for index, item in enumerate(file.items) if isinstance(item, ast.Broken)]
        self.items = file.items[: broken[0]] if broken else file.items
        self.catalog.is_damaged = bool(broken)
        self.unit = Unit(compilation, self)

    @cached_property
    def is_alone(self) -> bool:
        """Whether it is the main file, and defines and imports nothing besides its graph."""
        others = (each for each in self.items if each is not self.main)
        return self is self.compilation.main and all(
            isinstance(each, (ast.Header, ast.Test)) for each in others
        )

    @cached_property
    def taken_numbers(self) -> set[str]:
        return _taken_numbers(self.file, self.compilation.options.tensors)

    def static(self, name: str) -> Const | Tree | None:
        """A const or a tree of weights. Raises `Abandoned` for one that has a mistake."""
        if name in self.consts.items:
            return self.consts.get(name)
        if name in self.broken_imports:
            raise Abandoned
        if name not in self.trees and name in self._weight_files:
            self._load_weights(self._weight_files[name], name)
            return self.static(name)
        return self.trees.get(name)

    @cached_property
    def _weight_files(self) -> dict[str, ast.Import]:
        imports = (each for each in self.items if isinstance(each, ast.Import))
        return {alias_of(each): each for each in imports if _is_weight_file(each)}

    def _load_weights(self, item: ast.Import, alias: str) -> None:
        """A const may need the weights before the other imports are loaded."""
        from onnxc.lower.values import weights

        with self.unit.reading(self, (), is_indexed=True):
            try:
                options = [
                    each._replace(value=substitution.value(Scope(self.unit), each.value))
                    for each in ast.items_of(item.attributes)
                ]
                settled = item._replace(attributes=ast.Items(0, 0, options))
                self.trees[alias] = tree = weights.load(
                    self.compilation, self.source, settled, alias
                )
                if self.unit.symbol_table:
                    self.unit.symbol_table.tree(item, alias, tree)
            except (Problem, Abandoned) as problem:
                self.broken_imports.add(alias)
                if isinstance(problem, Problem):
                    self.unit.fail(problem)

    def mentions(self, name: str) -> bool:
        """Whether the text may give this name to something of its own."""
        return name in self._own_names

    @cached_property
    def _own_names(self) -> set[str]:
        names = {*self.consts.items, *self._weight_files, *self.bound_tensors}
        for graph in (each for each in ast.walk(self.main) if isinstance(each, ast.Graph)):
            groups = (graph.inputs, graph.outputs, graph.locals)
            names.update(each.name.value for group in groups for each in ast.declarations_of(group))
            names.update(each.value for each in assigned_in(graph.body.items))
        return names

    def definition_of(
        self, key: FunctionKey, function: Definition | None
    ) -> tuple[ast.File, ast.Graph | ast.Extern] | None:
        if isinstance(function, Function):
            return function.module.file, function.syntax
        found = self.extern_places.get(key[:2])
        return found and (found[0].file, found[1])

    def collect_definitions(self, has_main: bool = True) -> None:
        """With no main graph, the file is read as `parse_function` reads it."""
        for item in self.items:
            if isinstance(item, ast.Const):
                self.consts.add(item)
        pending: ast.Header | None = None
        for item in self.items:
            if self.unit.symbol_table and isinstance(item, (ast.Graph, ast.Extern)):
                self.unit.symbol_table.definition(item)
            if isinstance(item, ast.Header):
                if has_main and not (self.header or self.main or self.all_functions):
                    self.header = self._worked_out(item)
                else:
                    self._refuse_stray(pending)
                    pending = self._worked_out(item)
            elif isinstance(item, ast.Graph) and has_main and not (item.is_def or self.main):
                self._refuse_stray(pending)
                self.main, pending = item, None
            elif isinstance(item, ast.Graph):
                self._refuse_stray(pending if item.is_def else None)
                self._add_function(Function(self, item, None if item.is_def else pending))
                pending = None
        self._refuse_stray(None if self.catalog.is_damaged else pending)

    def _worked_out(self, header: ast.Header) -> ast.Header:
        """What cannot be is reported when the header is encoded."""
        if self.consts.items:
            with suppress(Problem, Abandoned):
                scope = Scope(self.unit)
                fields = [
                    each._replace(value=substitution.value(scope, each.value))
                    for each in header.items
                ]
                return header._replace(items=fields)
        return header

    def _refuse_stray(self, header: ast.Header | None) -> None:
        if header:
            help = "the model's header comes first, and a function's just before it; a def has none"
            self.unit.fail(Problem("syntax", header, "this header belongs to nothing", help=help))

    def _add_function(self, function: Function) -> None:
        if register(self.catalog, function, self.unit.report) and function.syntax.is_def:
            self.defs[function.syntax.name.value] = function
            self.catalog.def_names[""] = self.defs
        self.all_functions.append(function)

    def load_imports(self, chain: Sequence[Label] = ()) -> None:
        """Also reads the externs. `chain` is the imports that led to this file."""
        seen: dict[str, ast.Import] = {}
        for item in self.items:
            if isinstance(item, ast.Extern):
                self._add_extern(item)
            elif isinstance(item, ast.Import):
                alias = alias_of(item)
                if (
                    seen.setdefault(alias, item) is not item
                    or alias in self.defs
                    or alias in self.consts.items
                ):
                    first = self.defs[alias].syntax.name if alias in self.defs else seen[alias]
                    self.unit.fail(defined_twice(alias, item, first))
                elif _is_weight_file(item):
                    with suppress(Abandoned):
                        self.static(alias)
                elif problems := list(self._import(item, alias, chain)):
                    self.broken_imports.add(alias)
                    self.compilation.problems += problems
        self.consts.check_all()

    def _add_extern(self, extern: ast.Extern) -> None:
        key = canonical_domain(extern.operator.domain), extern.operator.name
        owner, first = self.extern_places.get(key, (None, extern))
        if owner is self:
            self.unit.fail(defined_twice(key[1], extern.operator, first.operator))
        self.extern_places[key] = self, extern
        self.catalog.externs[key] = signatures.of_extern(Scope(self.unit), extern)

    def _import(self, item: ast.Import, alias: str, chain: Sequence[Label]) -> Iterator[Problem]:
        here = Label(item, "imported here", self.source)
        try:
            self._load(item, alias, [*chain, here])
        except Problem as problem:
            problem.place = problem.place if problem.place.end else Span(item.start, item.end)
            problem.labels += chain[-8:]
            yield problem.found_in(self.source)
        except Refusal as refusal:
            for each in refusal.problems:
                if each.is_error:
                    each.labels += [here] if len(each.labels) < 8 else []
                    yield each

    def _load(self, item: ast.Import, alias: str, chain: Sequence[Label]) -> None:
        compilation, loader = self.compilation, self.compilation.options.loader
        assert loader is not None
        if not is_bare(alias) and not item.alias:
            raise Problem(
                "import", item, "this file's name cannot be used as a name", help="add `as name`"
            )
        if item.attributes:
            raise Problem("import", item.attributes, "only a weight file is imported with options")
        path = loader.find(self.source, item)
        if self.unit.symbol_table:
            self.unit.symbol_table.imported(item, alias, path)
        file = loader.library(path)
        if file is None:
            self.add_model(alias, path)
            return
        _refuse_cycle(item, file, chain)
        if path not in compilation.libraries:
            compilation.libraries[path] = self._library(item, file, chain)
        self.libraries[alias] = library = compilation.libraries[path]
        self.catalog.def_names[alias] = library.defs
        for key, signature in library.catalog.externs.items():
            if self.catalog.externs.setdefault(key, signature) is signature:
                self.extern_places[key] = library.extern_places[key]

    def add_model(self, alias: str, path: str) -> None:
        compilation, loader = self.compilation, self.compilation.options.loader
        assert loader is not None
        if path not in compilation.models:
            opsets = {"": compilation.opsets.version_of(""), **compilation.opsets.stated}
            compilation.models[path] = loader.model(path, opsets)
        self.models[alias] = model = compilation.models[path]
        self.catalog.models[alias] = signatures.of_model(alias, model)

    def _library(self, item: ast.Import, file: ast.File, chain: Sequence[Label]) -> Module:
        compilation = self.compilation
        stem = os.path.splitext(os.path.basename(file.source.name))[0]
        domain = f"onnxc.{stem}" if is_bare(item.target.text) else f"{LOCAL_DOMAIN}.{stem}"
        taken = compilation.library_domains
        domain = f"{domain}.{len(taken)}" if domain in taken else domain
        taken.add(domain)
        compilation.waivers.add(file)
        library = Module(compilation, file, domain)
        library.collect_definitions()
        library.load_imports(chain)
        if compilation.options.checks and not is_bare(item.target.text):
            for problem in misreadings.find(file):
                library.unit.report(problem)
        compilation.problems += [*file.problems, *library.unit.findings.problems]
        return library


def alias_of(item: ast.Import) -> str:
    name = os.path.basename(item.target.value).removesuffix(".index.json")
    return item.alias.value if item.alias else os.path.splitext(name)[0]


def _refuse_cycle(item: ast.Import, file: ast.File, chain: Sequence[Label]) -> None:
    names = [label.source.name for label in chain if label.source]
    if os.path.realpath(file.source.name) in map(os.path.realpath, names):
        path = " -> ".join(map(os.path.basename, [*names, file.source.name]))
        raise Problem("import_cycle", item, f"these files import each other: {path}")
    if len(chain) > limits.IMPORT_DEPTH:
        raise Problem("limit", item, f"imports are nested more than {limits.IMPORT_DEPTH} deep")


def _is_weight_file(item: ast.Import) -> bool:
    return item.target.value.lower().endswith(TREE_EXTENSIONS) and item.target.text.endswith('"')


def _taken_numbers(file: ast.File, other_names: Iterable[str]) -> set[str]:
    """Those that no fresh name may have. Comments do not count, and escapes do."""
    texts = list(map(file.source.excerpt, code_of(file)))
    if "\\" in file.source.text:
        strings = re.compile(rf"(?:\be)?{tables.PATTERNS['STRING']}").findall
        for token in [each for text in texts for each in strings(text) if "\\" in each]:
            with suppress(Problem):
                texts.append(value_of(token))
    return numbers_in((*texts, *other_names))
