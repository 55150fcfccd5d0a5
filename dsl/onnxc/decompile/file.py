"""The whole file: header, import, main graph and defs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

from onnxc.analysis.checkpoint import Provenance
from onnxc.analysis.modules import ModuleTree, module_tree
from onnxc.analysis.scopes import Path
from onnxc.decompile import (
    checkpoint_names,
    closing,
    expressions,
    families,
    forms,
    headings,
    hints,
    literals,
    naming,
    reading,
    sharing,
)
from onnxc.decompile.checkpoint_names import CheckpointNames
from onnxc.decompile.flow import Body, Step, Value, Weight
from onnxc.decompile.ordering import reorder
from onnxc.decompile.outline import Definition, Outline
from onnxc.decompile.repeats import Group, Repeats, weights_of
from onnxc.decompile.source_map import Written
from onnxc.decompile.statements import Tree, Writer, member_name
from onnxc.decompile.weights import Layouts, OwnLayouts, shared_weights
from onnxc.ir.graph import Model
from onnxc.ir.tensors import Tensor
from onnxc.lift.context import Lifting, bare, items
from onnxc.operators import registry
from onnxc.source import Source
from onnxc.support.records import NamedTuple
from onnxc.syntax import ast
from onnxc.tensors.elements import BY_NUMBER

# From these IR versions, an initializer need not be an input, and a model may have functions.
_FREE_INITIALIZERS, _FUNCTIONS = 4, 8
# From this opset a Constant can take a function's attribute that is a number.
_NUMBER_ATTRIBUTES = 12
# Fewer uses of a weight may all be within one layer.
_COMMON_USES = 4


class Liberties(NamedTuple):
    """`functions` allows the defs that take no tree, and so stay functions in the model."""

    tree: bool = True
    functions: bool = True
    defs: bool = True
    blocks: bool = True
    modules: bool = True
    renames_weights: bool = True


class Readable(NamedTuple):
    """`weights` is what the tree must hold, by key. A checkpoint can replace a `swappable` one."""

    items: Sequence[ast.Item]
    weights: dict[str, Tensor]
    alias: ast.Name
    is_swappable: bool
    bodies: Sequence[Written]

    def file(self, weight_file: str, digest: str | None) -> ast.File:
        header, *rest = self.items
        if self.weights:
            lifting, option = Lifting(), "written" if self.is_swappable else "checksum"
            target = ast.Name(*lifting.string(weight_file))
            options = [expressions.attribute(option, lifting.string(digest))] if digest else []
            rest.insert(0, ast.Import(0, 0, target, self.alias, items(options)))
        return ast.File(Source(""), [header, *rest])


class Misnamed(Exception):
    """A weight would have the name that another has in the model or in its checkpoint."""


class Decompiler:
    """The model's types must be up to date. Raises `reading.Unprintable`."""

    def __init__(
        self, model: Model, provenance: Provenance, lifting: Lifting, liberties: Liberties
    ) -> None:
        self._model, self._lifting = model, lifting
        tree = module_tree(model, provenance)
        has_names = liberties.tree and checkpoint_names.applies(model, tree, provenance)
        self._names = CheckpointNames(model, tree, provenance) if has_names else None
        self.main = main = reading.read(model, tree, self._names)
        self._originals = {
            name for graph in model.graph.all_graphs() for name in graph.defined_names()
        }
        by_modules = liberties.modules and bool(tree.root.children)
        opset = model.opsets.get("", 0)
        self._sizes = forms.shorten(
            main,
            opset,
            lifting,
            has_blocks=liberties.blocks,
            drops_copies=liberties.tree,
            infers_sizes=by_modules,
        )
        self._families = families.mark(main, self._originals) if liberties.modules else set()
        if by_modules:
            sharing.hoist(main)
        if not (by_modules and tree.root.kind):  # that exporter's order is the author's
            for body in list(main.all_bodies()):
                reorder(body)
        steps = main.all_steps()
        hints.note_roles(steps)
        self._weights = shared_weights(main) + [each for step in steps for each in weights_of(step)]
        self._has_tree = liberties.tree and bool(self._weights)
        for weight in self._weights:
            weight.is_common = self._has_tree and weight.uses >= _COMMON_USES
        self._is_swappable = bool(self._names and self._names.can_be_swapped)
        keeps_paths = (
            self._is_swappable
            or bool(self._names and tree.root.kind)
            or not liberties.renames_weights
        )
        self.outline = self._outline_of(tree, liberties, by_modules, keeps_paths and self._has_tree)
        operators = {*registry.names_in(""), *(each.op.name for each in steps)}
        operators |= {each.key[1] for each in model.functions} | {model.graph.name or ""}
        self._definitions = self.outline.name_definitions(main, operators)
        self._layouts = self._layouts_of(keeps_paths) if self._has_tree else None
        self._module_ends = _module_ends(main)
        self._bodies: list[Written] = []

    def _layouts_of(self, keeps_paths: bool) -> Layouts | OwnLayouts:
        if keeps_paths:
            return OwnLayouts(self.outline, self.main)
        return Layouts(self.outline, self.main, self._is_anothers)

    @cached_property
    def _taken_keys(self) -> set[str]:
        if not self._names:
            return self._originals
        owned = {".".join((*each.module, each.role)) for each in self._weights}
        return self._originals | owned | self._names.keys

    def _is_anothers(self, weight: Weight, path: Path) -> bool:
        key = ".".join(path)
        is_own = key == weight.name or (self._names and path == (*weight.module, weight.role))
        return key in self._taken_keys and not is_own

    def _outline_of(
        self, tree: ModuleTree, liberties: Liberties, by_modules: bool, keeps_paths: bool
    ) -> Outline:
        model, repeats = self._model, Repeats(self.main)
        modules = {
            path if self._names else naming.plain_path(path): each
            for path, each in tree.modules.items()
        }
        if liberties.defs:
            repeats.search(partial(closing.close, modules) if by_modules else None)
        # Where a tree makes defs possible, they are not worth a newer IR version.
        is_new_enough = (model.ir_version or 0) >= _FUNCTIONS and model.opsets.get(
            "", 0
        ) >= _NUMBER_ATTRIBUTES
        return Outline(
            repeats,
            {path: each.kind for path, each in modules.items() if each.kind},
            has_tree=self._has_tree,
            has_functions=liberties.functions and (is_new_enough or not self._has_tree),
            keeps_paths=keeps_paths,
        )

    def lift(self) -> Readable:
        """Raises `Misnamed`."""
        main, graph = self.main, self._model.graph
        kept = [*main.inputs, *main.declared]
        taken = [
            *(each.name for each in kept),
            *graph.output_names,
            *graph.input_symbols(),
            *self._families,
        ]
        namer = naming.Namer(taken, originals=self._originals)
        alias = bare(namer.new("w"))
        tree = Tree(alias, self._layouts.main) if self._layouts else None
        writer = Writer(
            self.outline, self._lifting, namer, tree, lambda unit: self._stem([unit], [0])
        )
        writer.known |= {each: self._lifting.name(each.name) for each in kept}
        writer.known |= {value: bare(name) for value, name in self._sizes.items()}
        self._declare_constants(writer, namer)
        heading = self._heading(writer.known)
        writer.known |= {each: families.written(each.member) for each in main.inputs if each.member}
        outputs = [
            member_name(value.member)
            if value.member and ".".join(value.member) == name
            else self._lifting.name(name)
            for value, name in zip(main.results, graph.output_names, strict=True)
        ]
        lines = writer.body(self.outline.units_of(main), main.results, outputs)
        self._bodies.append(Written(writer.marks))
        definitions = [self._definition(each, alias.value) for each in self._definitions]
        header, functions = headings.surroundings(self._model, self._lifting, self._ir_version())
        whole = [header, heading._replace(body=items(lines)), *definitions, *functions]
        weights = self._stored(tree.layout.keys if tree else {})
        return Readable(whole, weights, alias, self._is_swappable, self._bodies)

    def _declare_constants(self, writer: Writer, namer: naming.Namer) -> None:
        used = {each for step in self.main.all_steps() for each in step.values}
        for buffer in (
            each for each in (self._names.buffers if self._names else ()) if each in used
        ):
            word = buffer.name.rpartition(".")[2]
            writer.known[buffer] = bare(
                namer.new(word if naming.is_plain_word(word) else "table", buffer.name)
            )
            self.main.declared[buffer] = buffer.tensor
        if not self._has_tree:
            for weight in self._weights:
                name = "_".join((*weight.module, weight.role))
                writer.known[weight] = bare(
                    namer.new(name if name[0].isalpha() else f"w_{name}", weight.name)
                )
                self.main.declared[weight] = weight.tensor

    def _heading(self, known: Mapping[Value, ast.Expression]) -> ast.Graph:
        outputs = list(map(self._lifting.name, self.main.graph.output_names))
        heading = headings.heading_of(self.main, self._lifting, known, outputs)
        members = {
            ".".join(each.member) for each in (*self.main.inputs, *self.main.results) if each.member
        }
        if not members:
            return heading
        inputs = heading.inputs and families.folded(heading.inputs, members)
        return heading._replace(inputs=inputs, outputs=families.folded(heading.outputs, members))

    def _stored(self, keys: Mapping[Weight, Path]) -> dict[str, Tensor]:
        stored: dict[str, Weight] = {}
        for weight, path in keys.items():
            first = stored.setdefault(".".join(path), weight)
            if self._is_anothers(weight, path) or first.tensor is not weight.tensor:
                raise Misnamed
        return {
            key: each.tensor.transposed() if each.is_transposed else each.tensor
            for key, each in stored.items()
        }

    def _is_function(self, definition: Definition) -> bool:
        return not ((self._has_tree and definition.reads_tree) or definition.reads_main)

    def _ir_version(self) -> int:
        own = self._model.ir_version or 0
        if any(map(self._is_function, self._definitions)):
            return max(own, _FUNCTIONS)
        has_constants = any(each.initializers for each in self._model.graph.all_graphs())
        is_old = self._model.opsets.get("", 0) < 9  # where a literal is an initializer
        return max(own, _FREE_INITIALIZERS) if has_constants or self._weights or is_old else own

    def _stem(self, units: Sequence[Group], depths: Sequence[int]) -> str:
        """For the result of one unit, in each call of the def that it is in.

        `depths` has the length of each call's own module path, which tells nothing within it.
        """
        unit = units[0]
        if unit.root.hint and len(unit.outputs) == 1:
            return unit.root.hint
        words = {self._module_word(each) for each in units}
        if len(words) == 1 and (unit.parts or len(unit.outputs) == 1) and (word := words.pop()):
            return word
        definition = self.outline.definitions.get(unit.pattern)
        if definition and unit.parts:
            return naming.snake(definition.name)
        noun = naming.noun_of(unit.root)
        words = {
            naming.last_word(each.root.module[depth:])
            for each, depth in zip(units, depths, strict=True)
        }
        is_vague = noun in ("sum", "product", "ratio") and len(words) == 1
        word = words.pop() if is_vague else ""
        return naming.snake(word) if word and word != "self" else noun

    def _module_word(self, unit: Group) -> str:
        """Of the module that a unit gives the result of."""
        result = unit.outputs[0] if unit.outputs else None
        word = naming.last_word(
            self._module_ends.get(result.step if result and result.step else unit.root, ())
        )
        return (
            naming.snake(word if word in ("o_proj", "out_proj") else word.removesuffix("_proj"))
            if word and word != "self"
            else ""
        )

    def _definition(self, definition: Definition, alias: str) -> ast.Graph:
        symbols = self._model.graph.input_symbols() if definition.reads_main else ()
        example, namer = definition.example, naming.Namer([alias, *symbols])
        rows = {row[0]: row for row in self.outline.rows(definition)}
        depths = [len(each.module) for each in definition.calls]
        tree = None
        if self._layouts and definition.weight_count:
            tree = Tree(bare(namer.new("p")), self._layouts.of(definition))
        writer = Writer(
            self.outline, self._lifting, namer, tree, lambda unit: self._stem(rows[unit], depths)
        )
        writer.example, settings = example, example.settings()
        writer.parameters = {
            settings[place]: each.name for each in definition.parameters for place in each.places
        }
        inputs = self._inputs(definition, writer, namer.new) + (
            [_parameter(tree.root)] if tree else []
        )
        if self._layouts:
            whole, values = (
                Tree(bare(alias), self._layouts.main),
                (v for s in example.steps() for v in s.values),
            )
            writer.known |= {
                each: whole.read(each)
                for each in values
                if isinstance(each, Weight) and each.is_common
            }
        results = [each for each in example.outputs if each]
        outputs = [bare(namer.new(naming.result_name(each, len(results) == 1))) for each in results]
        attributes = [
            expressions.attribute(each.name, literals.as_value(literals.as_argument(each.default)))
            if each.default
            else expressions.attribute(each.name, None, settings[each.places[0]].kind)
            for each in definition.parameters
        ]
        lines = writer.body(list(rows), results, outputs)
        self._bodies.append(Written(writer.marks, definition.calls, rows))
        heading = bare(definition.name), items(inputs), items(list(map(_parameter, outputs)))
        return ast.Graph(0, 0, *heading, None, None, items(lines), items(attributes), True)

    def _inputs(
        self, definition: Definition, writer: Writer, new: Callable[[str], str]
    ) -> list[ast.Declaration]:
        """Also tells the writer what each value is called in the def."""
        example, bundled = (
            definition.example,
            {slot for each in definition.bundles for slot in each},
        )
        columns = zip(*(each.inputs for each in definition.calls), strict=True)
        given = {
            column[0]: bare(new(naming.parameter_name(column, len(example.inputs) == 1)))
            for slot, column in enumerate(columns)
            if slot not in bundled
        }
        bundles = [bare(new("cache")) for _ in definition.bundles]
        for name, slots in zip(bundles, definition.bundles, strict=True):
            members = (example.inputs[slot] for slot in slots)
            writer.known |= {each: expressions.member(name, each.member[-1:]) for each in members}
        weights = (
            {}
            if self._has_tree
            else {each: bare(new(naming.snake(each.role))) for each in example.weights()}
        )
        writer.known.update([*given.items(), *weights.items()])
        is_typed = self._is_function(definition)
        first, last = (
            [_parameter(name, value if is_typed else None) for value, name in each.items()]
            for each in (given, weights)
        )
        return [*first, *map(_parameter, bundles), *last]


def _parameter(name: ast.Name, value: Value | None = None) -> ast.Declaration:
    """A function states its inputs' elements, so that its literals need no cast."""
    is_typed = value is not None and value.type.kind == "tensor" and value.type.element
    type = (
        ast.TensorType(0, 0, BY_NUMBER[value.type.element].name, ()) if value and is_typed else None
    )
    return ast.Declaration(0, 0, type, name)


def _module_ends(main: Body) -> dict[Step, Path]:
    """For each step that is the last of a module, the innermost such module."""
    last = {}
    for step in sorted(main.all_steps(), key=lambda each: each.position):
        for length in range(1, len(step.module) + 1):
            last[step.module[:length]] = step
    ends: dict[Step, Path] = {}
    for module in sorted(last, key=len):
        ends[last[module]] = module
    return ends
