"""The whole file: header, import, main graph and defs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnxc.decompile import expressions, forms, headings, literals, naming, reading
from onnxc.decompile.flow import Body, Path, Step, Value, Weight
from onnxc.decompile.ordering import reorder
from onnxc.decompile.outline import Definition, Outline
from onnxc.decompile.repeats import Group, Repeats, weights_of
from onnxc.decompile.statements import Tree, Writer
from onnxc.decompile.weights import Layouts, shared_weights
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


class Readable(NamedTuple):
    """`weights` is what the tree must hold, by key."""

    items: Sequence[ast.Item]
    weights: dict[str, Tensor]
    alias: ast.Name

    def file(self, weight_file: str, checksum: str | None) -> ast.File:
        header, *rest = self.items
        if self.weights:
            lifting = Lifting()
            target = ast.Name(*lifting.string(weight_file))
            options = (
                [expressions.attribute("checksum", lifting.string(checksum))] if checksum else []
            )
            rest.insert(0, ast.Import(0, 0, target, self.alias, items(options)))
        return ast.File(Source(""), [header, *rest])


def lift(model: Model, lifting: Lifting, liberties: Liberties) -> Readable:
    """The model's types must be up to date. Raises `reading.Unprintable`."""
    return _File(model, lifting, liberties).lift()


class _File:
    def __init__(self, model: Model, lifting: Lifting, liberties: Liberties) -> None:
        self._model, self._lifting = model, lifting
        self._main = main = reading.read(model)
        opset = model.opsets.get("", 0)
        self._sizes = forms.shorten(main, opset, lifting, liberties.blocks, liberties.tree)
        for body in list(main.all_bodies()):
            reorder(body)
        steps = main.all_steps()
        self._weights = shared_weights(main) + [each for step in steps for each in weights_of(step)]
        self._has_tree = liberties.tree and bool(self._weights)
        for weight in self._weights:
            weight.is_common = self._has_tree and weight.uses >= _COMMON_USES
        repeats = Repeats(main)
        if liberties.defs:
            repeats.search()
        # Where a tree makes defs possible, they are not worth a newer IR version.
        is_new_enough = (model.ir_version or 0) >= _FUNCTIONS and opset >= _NUMBER_ATTRIBUTES
        has_functions = liberties.functions and (is_new_enough or not self._has_tree)
        self._outline = Outline(repeats, self._has_tree, has_functions)
        operators = {*registry.names_in(""), *(each.op.name for each in steps)}
        operators |= {each.key[1] for each in model.functions} | {model.graph.name or ""}
        self._definitions = self._outline.name_definitions(main, operators)
        self._layouts = Layouts(self._outline, main) if self._has_tree else None
        self._module_ends = _module_ends(main)

    def lift(self) -> Readable:
        main, graph = self._main, self._model.graph
        dims = {
            dim for each in graph.inputs for dim in each.type.shape or () if isinstance(dim, str)
        }
        kept = [*main.inputs, *main.declared]
        namer = naming.Namer([*(each.name for each in kept), *graph.output_names, *dims])
        alias = bare(namer.new("w"))
        tree = Tree(alias, self._layouts.main) if self._layouts else None
        writer = Writer(
            self._outline, self._lifting, namer, tree, lambda unit: self._stem([unit], [0])
        )
        writer.known |= {each: self._lifting.name(each.name) for each in kept}
        writer.known |= {value: bare(name) for value, name in self._sizes.items()}
        if not tree:
            for weight in self._weights:
                name = "_".join((*weight.module, weight.role))
                writer.known[weight] = bare(namer.new(name if name[0].isalpha() else f"w_{name}"))
                main.declared[weight] = weight.tensor
        outputs = list(map(self._lifting.name, graph.output_names))
        heading = headings.heading_of(main, self._lifting, writer.known, outputs)
        lines = writer.body(self._outline.units_of(main), main.results, outputs)
        definitions = [self._definition(each, alias.value) for each in self._definitions]
        header, functions = headings.surroundings(self._model, self._lifting, self._ir_version())
        keys = tree.layout.keys if tree else {}
        weights = {".".join(path): weight.tensor for weight, path in keys.items()}
        whole = [header, heading._replace(body=items(lines)), *definitions, *functions]
        return Readable(whole, weights, alias)

    def _is_function(self, definition: Definition) -> bool:
        return not (self._has_tree and definition.reads_tree)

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
        words = {self._module_word(each) for each in units}
        if len(words) == 1 and len(unit.root.outputs) == 1 and (word := words.pop()):
            return word
        definition = self._outline.definitions.get(unit.pattern)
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
        word = naming.last_word(self._module_ends.get(unit.root, ()))
        return naming.snake(word) if word and word != "self" else ""

    def _definition(self, definition: Definition, alias: str) -> ast.Graph:
        example, namer = definition.example, naming.Namer([alias])
        rows = {row[0]: row for row in self._outline.rows(definition)}
        depths = [len(each.module) for each in definition.calls]
        is_function = self._is_function(definition)
        tree = None
        if self._layouts and definition.weight_count:
            tree = Tree(bare(namer.new("p")), self._layouts.of(definition))
        writer = Writer(
            self._outline, self._lifting, namer, tree, lambda unit: self._stem(rows[unit], depths)
        )
        writer.example, settings = example, example.settings()
        writer.parameters = {
            settings[place]: each.name for each in definition.parameters for place in each.places
        }
        given = self._inputs(definition, namer.new)
        if not tree:
            given |= {each: bare(namer.new(naming.snake(each.role))) for each in example.weights()}
        writer.known |= given
        if self._layouts:
            paths, values = self._layouts.main.paths, (v for s in example.steps() for v in s.values)
            common = [each for each in values if isinstance(each, Weight) and each.is_common]
            writer.known |= {each: expressions.member(bare(alias), paths[each]) for each in common}
        inputs = [_parameter(name, value if is_function else None) for value, name in given.items()]
        inputs += [_parameter(tree.root)] if tree else []
        results = [each for each in example.root.outputs if each]
        outputs = [bare(namer.new("y")) for _ in results]
        attributes = [
            expressions.attribute(each.name, literals.as_value(literals.as_argument(each.default)))
            if each.default
            else expressions.attribute(each.name, None, settings[each.places[0]].kind)
            for each in definition.parameters
        ]
        lines = writer.body(list(rows), results, outputs)
        heading = bare(definition.name), items(inputs), items(list(map(_parameter, outputs)))
        return ast.Graph(0, 0, *heading, None, None, items(lines), items(attributes), True)

    def _inputs(self, definition: Definition, new: Callable[[str], str]) -> dict[Value, ast.Name]:
        columns = zip(*(each.inputs for each in definition.calls), strict=True)
        is_alone = len(definition.example.inputs) == 1
        return {each[0]: bare(new(naming.parameter_name(each, is_alone))) for each in columns}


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
