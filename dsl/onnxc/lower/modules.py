"""What a file defines and imports."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from onnxc import limits
from onnxc.diagnostics import Label, Problem, Refusal, quoted
from onnxc.ir.types import Type
from onnxc.lower import headers, signatures
from onnxc.lower.context import Compilation, Unit
from onnxc.lower.fresh_names import taken_numbers
from onnxc.lower.opsets import Opsets
from onnxc.lower.options import ImportedModel
from onnxc.lower.scope import Scope
from onnxc.operators.operation import AttributeValue
from onnxc.operators.registry import canonical_domain
from onnxc.operators.signature import Signature
from onnxc.source import Placed, Span
from onnxc.syntax import ast
from onnxc.syntax.strings import is_bare

LOCAL_DOMAIN = "local"


class Function:
    """A function or a def. The fields after `opsets` are filled in when it is lowered."""

    def __init__(self, module: Module, graph: ast.Graph, header: ast.Header | None) -> None:
        self.module, self.graph, self.header = module, graph, header
        self.domain = module.domain if graph.is_def else headers.string(header, "domain")
        self.overload = headers.string(header, "overload")
        self.opsets: Opsets | None = None
        if (opsets := headers.opsets(header, module.source)).field:
            self.opsets = opsets
        self.unit: Unit | None = None
        self.encoded = b""
        self.signature: Signature | None = None
        self.attribute_kinds: dict[str, str] = {}
        self.defaults: dict[str, AttributeValue] = {}
        self.outputs: Sequence[Type] = ()
        self.depth = 1
        self.is_broken = False
        self.calls: dict[Any, Sequence[Type] | Problem] = {}


class Module:
    def __init__(self, compilation: Compilation, file: ast.File, domain: str) -> None:
        self.compilation, self.domain = compilation, domain
        self.file, self.source = file, file.source
        self.header: ast.Header | None = None
        self.main: ast.Graph | None = None
        self.all_functions: list[Function] = []
        self.defs: dict[str, Function] = {}
        self.functions: dict[tuple[str, str, str], Function] = {}
        self.function_domains: set[str] = set()
        self.externs: dict[tuple[str, str], Signature | None] = {}
        self.extern_places: dict[tuple[str, str], tuple[Module, ast.Extern]] = {}
        self.libraries: dict[str, Module] = {}
        self.models: dict[str, tuple[ImportedModel, Signature]] = {}
        self.broken_imports: set[str] = set()
        # After text that could not be parsed at all, nothing tells what the items are.
        broken = [index for index, item in enumerate(file.items) if isinstance(item, ast.Broken)]
        self.items = file.items[: broken[0]] if broken else file.items
        self.is_damaged = bool(broken)
        self.unit = Unit(compilation, self)

    @cached_property
    def taken_numbers(self) -> set[str]:
        return taken_numbers(self.source.text, self.compilation.options.tensors)

    @property
    def has_own_operators(self) -> bool:
        return bool(self.functions or self.externs or self.models or self.broken_imports)

    def collect_definitions(self, has_main: bool = True) -> None:
        """With no main graph, the file is read as `parse_function` reads it."""
        pending: ast.Header | None = None
        for item in self.items:
            if isinstance(item, ast.Header):
                if has_main and not (self.header or self.main or self.all_functions):
                    self.header = item
                else:
                    self._refuse_stray(pending)
                    pending = item
            elif isinstance(item, ast.Graph) and has_main and not (item.is_def or self.main):
                self._refuse_stray(pending)
                self.main, pending = item, None
            elif isinstance(item, ast.Graph):
                self._refuse_stray(pending if item.is_def else None)
                self._add_function(Function(self, item, None if item.is_def else pending))
                pending = None
        self._refuse_stray(None if self.is_damaged else pending)

    def _refuse_stray(self, header: ast.Header | None) -> None:
        if header:
            help = "the model's header comes first, and a function's just before it; a def has none"
            self.unit.fail(Problem("syntax", header, "this header belongs to nothing", help=help))

    def _add_function(self, function: Function) -> None:
        name = function.graph.name
        key = canonical_domain(function.domain), name.value, function.overload
        first = self.functions.setdefault(key, function)
        if first is not function:
            self.unit.report(_defined_twice(name.value, name, first.graph.name))
        elif function.graph.is_def:
            self.defs[name.value] = function
        self.all_functions.append(function)
        if not function.graph.is_def:
            self.function_domains.add(key[0])

    def load_imports(self, chain: Sequence[Label] = ()) -> None:
        """Also reads the externs. `chain` is the imports that led to this file."""
        seen: dict[str, ast.Import] = {}
        for item in self.items:
            if isinstance(item, ast.Extern):
                self._add_extern(item)
            elif isinstance(item, ast.Import):
                alias = alias_of(item)
                if seen.setdefault(alias, item) is not item or alias in self.defs:
                    first = self.defs[alias].graph.name if alias in self.defs else seen[alias]
                    self.unit.fail(_defined_twice(alias, item, first))
                elif problems := list(self._import(item, alias, chain)):
                    self.broken_imports.add(alias)
                    self.compilation.problems += problems

    def _add_extern(self, extern: ast.Extern) -> None:
        key = canonical_domain(extern.operator.domain), extern.operator.name
        owner, first = self.extern_places.get(key, (None, extern))
        if owner is self:
            self.unit.fail(_defined_twice(key[1], extern.operator, first.operator))
        self.extern_places[key] = self, extern
        self.externs[key] = signatures.of_extern(Scope(self.unit, None), extern)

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
        path = loader.find(self.source, item)
        if self.source is compilation.source and (notes := compilation.options.notes):
            notes.imports[alias] = path
        file = loader.library(path)
        if file is None:
            if path not in compilation.models:
                opsets = {"": compilation.opsets.version_of(""), **compilation.opsets.stated}
                compilation.models[path] = loader.model(path, opsets)
            model = compilation.models[path]
            self.models[alias] = model, signatures.of_model(alias, model)
            return
        _refuse_cycle(item, file, chain)
        if path not in compilation.libraries:
            compilation.libraries[path] = self._library(item, file, chain)
        self.libraries[alias] = library = compilation.libraries[path]
        for key, signature in library.externs.items():
            if self.externs.setdefault(key, signature) is signature:
                self.extern_places[key] = library.extern_places[key]

    def _library(self, item: ast.Import, file: ast.File, chain: Sequence[Label]) -> Module:
        compilation = self.compilation
        stem = os.path.splitext(os.path.basename(file.source.name))[0]
        domain = f"onnxc.{stem}" if is_bare(item.target.text) else f"{LOCAL_DOMAIN}.{stem}"
        taken = compilation.library_domains
        domain = f"{domain}.{len(taken)}" if domain in taken else domain
        taken.add(domain)
        library = Module(compilation, file, domain)
        library.collect_definitions()
        library.load_imports(chain)
        compilation.problems += [*file.problems, *library.unit.problems]
        return library


def alias_of(item: ast.Import) -> str:
    return (
        item.alias.value if item.alias else os.path.splitext(os.path.basename(item.target.value))[0]
    )


def _refuse_cycle(item: ast.Import, file: ast.File, chain: Sequence[Label]) -> None:
    names = [label.source.name for label in chain if label.source]
    if os.path.realpath(file.source.name) in map(os.path.realpath, names):
        path = " -> ".join(map(os.path.basename, [*names, file.source.name]))
        raise Problem("import_cycle", item, f"these files import each other: {path}")
    if len(chain) > limits.IMPORT_DEPTH:
        raise Problem("limit", item, f"imports are nested more than {limits.IMPORT_DEPTH} deep")


def _defined_twice(name: str, place: Placed, first: Placed) -> Problem:
    labels = [Label(first, "also defined here")]
    return Problem("duplicate", place, f"{quoted(name)} is defined twice", labels=labels)
