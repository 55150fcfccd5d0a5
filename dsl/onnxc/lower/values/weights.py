"""Weight files that are imported as trees. A tensor enters the model when it is first used."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from onnxc.diagnostics import Problem, listed, quoted
from onnxc.diagnostics.spelling import misspelt, nearest
from onnxc.ir.tensors import Tensor
from onnxc.lower.state import nodes
from onnxc.lower.state.context import Compilation, Unit
from onnxc.lower.state.scope import Scope, Value
from onnxc.lower.values import families
from onnxc.source import Placed, Source
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_string
from onnxc.tensors import digests, rounding, values
from onnxc.tensors.elements import BY_NAME, Element
from onnxc.tensors.storage import element_count
from onnxc.tensors.trees import Converted, Imported, Tree

_OPTIONS = ("to", "checksum", "written")


def load(compilation: Compilation, source: Source, item: ast.Import, alias: str) -> Tree:
    """Reads the names alone."""
    from onnxc.tensors.weight_files import is_ours

    options = {}
    for each in ast.items_of(item.attributes):
        if each.name.value not in _OPTIONS or each.value is None:
            message = f"a weight file has no option {quoted(each.name.value)} of this form"
            raise misspelt("import", each.name, message, each.name.value, _OPTIONS)
        options[each.name.value] = each.value
    location = item.target.value
    folders = [source.folder, *compilation.options.include_folders]
    folder = next((each for each in folders if os.path.isfile(os.path.join(each, location))), None)
    path = compilation.data_files.find(source, location, item.target, folder)
    for option in options.keys() & {"checksum", "written"}:
        # A checkpoint may take the place of a file that was `written`, but another model's may not.
        is_held = option == "checksum" or is_ours(path)
        if is_held and not digests.matches(digests.whole(path), values.string(options[option])):
            raise digests.stale(path, item, f'delete the "{option}"')
    file = Imported(path, alias, _float_type(options["to"]) if "to" in options else None)
    return Tree.of(file, compilation.weight_files.keys(path, item.target))


def divided(
    given: Mapping[str, Tensor | Mapping[str, Tensor]], text: str
) -> tuple[dict[str, Tensor], dict[str, Tree]]:
    """What a program gives, as the main graph's initializers and as trees.

    A dotted name is a path into a tree, unless the text quotes it or never names its root.
    """
    words, plain, dotted, trees = set(re.findall(r"\w+", text)), {}, {}, {}
    for name, each in given.items():
        root, dot, _ = name.partition(".")
        if not isinstance(each, Tensor):
            trees[name] = Tree.of(Imported(f"<{name}>", name, None, each), each)
        elif dot and root in words and root not in given and spell_string(name) not in text:
            dotted[name] = each
        else:
            plain[name] = each
    return plain, Tree.of(Imported("<tensors>", "", None, dotted), dotted).children | trees


def giving_way(unit: Unit, syntax: ast.Graph) -> ast.Graph:
    """Without the data that a program's tensors replace, which a misspelt one would leave."""
    given, text = unit.module.bound_tensors, unit.source.text
    if syntax.locals is None:
        return syntax
    stored = {each.name.value: each.name for each in ast.initializers_of(syntax.locals)}
    left, words = [name for name in stored if name not in given], set(re.findall(r"\w+", text))
    for name in (each for each in given if each not in words and spell_string(each) not in text):
        if meant := nearest(name, left):
            message = f"`tensors` gives {quoted(name)}, which the text never names"
            help = f"did you mean {quoted(meant)}?"
            unit.report(Problem("undefined_name", stored[meant], message, help=help))
    items = [
        each._replace(data=None)
        if isinstance(each, ast.Declaration) and each.name.value in given
        else each
        for each in syntax.locals.items
    ]
    return syntax._replace(locals=syntax.locals._replace(items=items))


def _is_convertible(element: Element | None) -> bool:
    return (
        element is not None and element.kind == "float" and element.bits >= 8 and element.parts == 1
    )


def _float_type(value: ast.Value) -> Element:
    element = BY_NAME.get(ast.word_of(value) or "")
    if element is None or not _is_convertible(element):
        help = (
            "`to` converts the floats and leaves integers alone; write float, float16 or the like"
        )
        raise Problem(
            "import", value, f"expected a float type, found {values.described(value)}", help=help
        )
    return element


def tensor_of(unit: Unit, tree: Tree, place: Placed) -> Tensor:
    """With its data unread, unless it is converted."""
    from onnxc.tensors.weight_files import Later

    if not tree.is_tensor:
        children = listed(quoted(each.key.rpartition(".")[2]) for each in tree.in_order())
        help = f"it holds {children or 'nothing'}"
        raise Problem(
            "weight_file", place, f"{quoted(tree.title)} is a group of tensors, not one", help=help
        )
    if tree.file.given is not None:
        given: Tensor = tree.file.given[tree.key]
        return given._replace(name=None, form="linked")
    path, to = tree.file.path, tree.file.to
    stored = unit.compilation.weight_files.find(path, tree.key, place)
    element = BY_NAME.get(stored.element)
    if element is None or not element.bits or min(stored.shape, default=0) < 0:
        raise Problem(
            "weight_file",
            place,
            f"{quoted(tree.title)} is of {quoted(stored.element)}, which is no ONNX type",
        )
    size = element.byte_count(element_count(stored.shape))
    data = Later(size, stored.data, unit.source) if path.lower().endswith(".npz") else stored.data()
    if len(data) != size:
        raise Problem(
            "weight_file", place, f"{quoted(tree.title)} has the wrong size for its shape"
        )
    if to and to != element and _is_convertible(element):
        data, element = (converted := Converted(data, element, to)), to
        _warn_of_losses(unit, tree, converted, place)
    return Tensor(element.number, stored.shape, [data], form="linked")


def _warn_of_losses(unit: Unit, tree: Tree, converted: Converted, place: Placed) -> None:
    """Once for each file and kind of loss."""
    said, path = unit.compilation.totals.lossy_files, tree.file.path
    if not unit.session.gives_warnings or tree.file.to is None:
        return
    for number in converted.lost_numbers((path, tree.key, *digests.version_of(path))):
        problem = rounding.lost(tree.file.to, ast.Number(place.start, place.end, number))
        problem.message = f"in {quoted(tree.title)}, {problem.message}"
        if (path, problem.code) not in said:
            said.add((path, problem.code))
            unit.report(problem)


def value_of(scope: Scope, tree: Tree, place: Placed, is_transposed: bool = False) -> Value:
    """A transposed matrix is a tensor of its own, whose name ends in `.T`."""
    if isinstance(tree, families.FamilyTree):
        return families.value_of(scope, tree, place)
    unit, key = scope.unit, (tree.file.path, tree.key, tree.file.to, is_transposed)
    if unit.function:  # which has no initializers
        unit.needs_call()
        return nodes.value(
            scope, nodes.constant_op(_laid_out(unit, tree, place, is_transposed)), [], place
        )
    if key not in unit.emitted.weights:
        tensor = _laid_out(unit, tree, place, is_transposed)
        unit.emitted.weights[key] = name = _free_name(scope, tree, ".T" * is_transposed)
        unit.emitted.hoisted.append(tensor._replace(name=name))
        scope.hoist(name, tensor.type)
    return Value(unit.emitted.weights[key], scope.types[unit.emitted.weights[key]], place)


def _laid_out(unit: Unit, tree: Tree, place: Placed, is_transposed: bool) -> Tensor:
    tensor = tensor_of(unit, tree, place)
    return tensor.transposed() if is_transposed else tensor


def can_transpose(scope: Scope, tree: Tree, place: Placed) -> bool:
    """Whether it is a stored matrix of whole bytes."""
    if isinstance(tree, families.FamilyTree) or not tree.is_tensor:
        return False
    return tensor_of(scope.unit, tree, place).is_matrix


def _free_name(scope: Scope, tree: Tree, ending: str) -> str:
    """The tensor's own, unless the text or another file has taken that."""
    module = scope.unit.compilation.main
    for name in (tree.key + ending, tree.title + ending):
        if name and name not in scope.types and not module.mentions(name):
            return name
    return scope.unit.fresh_names.new(tree.key)
