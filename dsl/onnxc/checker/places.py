"""The parts of a node or a declaration as syntax. What no text shows is made up from the IR."""

from __future__ import annotations

from onnxc.diagnostics import NOWHERE
from onnxc.ir.graph import Declared, Node
from onnxc.ir.origins import NO_TEXT, Declaration, Site, declaration_of, site_of
from onnxc.ir.tensors import Tensor
from onnxc.source import Placed
from onnxc.syntax import ast
from onnxc.syntax.strings import spell_name


def name_at(place: Placed, value: str) -> ast.Name:
    return ast.Name(place.start, place.end, spell_name(value), value)


def declaration(owner: Declared | Tensor) -> Declaration:
    found = declaration_of(owner.origin)
    return found or ast.Declaration(*NOWHERE, None, name_at(NOWHERE, owner.name or ""))


def declared_name(owner: Declared | Tensor) -> ast.Name:
    found = declaration(owner)
    return found.name or name_at(found, owner.name or "")


def site(node: Node) -> Site:
    return site_of(node.origin) or Site(NO_TEXT.source, NOWHERE)


def call(node: Node) -> ast.Call:
    found = site(node)
    if found.call:
        return found.call
    start, end, op = found.place.start, found.place.end, node.op
    text = f"{op.domain}.{op.name}".removeprefix(".")
    operator = ast.Operator(start, end, text, op.domain, op.name, op.overload)
    arguments = [name_at(found.place, name) for name in node.inputs]
    return ast.Call(start, end, operator, None, ast.Items(start, end, arguments))


def attribute(node: Node, index: int) -> ast.Attribute:
    written, name = call(node), node.op.attributes[index].name
    turn = sum(each.name == name for each in node.op.attributes[:index])
    found = [each for each in ast.items_of(written.attributes) if each.name.value == name]
    if turn < len(found):
        return found[turn]
    return ast.Attribute(written.start, written.end, name_at(written, name), None, None, None, None)


def operand(node: Node, index: int) -> Placed:
    """The name or the expression that gives an input."""
    found = site(node)
    if len(found.operands) == len(node.inputs):
        return found.operands[index]
    return name_at(found.place, node.inputs[index])


def target(node: Node, index: int) -> ast.Name:
    found = site(node)
    if len(found.targets) == len(node.outputs):
        return found.targets[index]
    return name_at(found.place, node.outputs[index])
