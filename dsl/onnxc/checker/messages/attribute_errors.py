"""The wording of mistakes with attributes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from onnxc.checker.context import Callee, Unit
from onnxc.checker.messages import foreign_names
from onnxc.diagnostics import Fix, Problem, listed, quoted, shorten
from onnxc.diagnostics.spelling import misspelt
from onnxc.operators import registry
from onnxc.operators.signature import Signature
from onnxc.syntax import ast
from onnxc.tensors import values
from onnxc.tensors.elements import BY_NAME, ELEMENT_ATTRIBUTES

_EXAMPLES = {"int": "0", "float": "1.0", "string": '""', "ints": "[0]", "floats": "[1.0]"}
_NAMED_EXAMPLES = {"to": "float", "kernel_shape": "[2, 2]", "equation": '"ij,jk->ik"'}
# How many numbers these have for each spatial axis.
_PER_AXIS = {"pads": 2, "strides": 1, "dilations": 1, "kernel_shape": 1, "output_padding": 1}
# Attributes that took another name when they became inputs.
_INPUT_NAMES = {("Pad", "value"): "constant_value", ("TopK", "k"): "K"}


def with_article(kind: str) -> str:
    if kind.endswith("s"):
        return f"a list of {kind}"
    return f"an {kind}" if kind == "int" else f"a {kind.removesuffix('_proto')}"


def unknown_reference(given: ast.Reference, known: Mapping[str, str], in_function: bool) -> Problem:
    name = given.name.value
    if not in_function:
        message = (
            f"`@{shorten(name)}` refers to a function's attribute, but this is not in a function"
        )
        return Problem("unknown_attribute", given, message, help="write the value itself")
    message = f"this function has no attribute {quoted(name)}"
    problem = misspelt("unknown_attribute", given.name, message, name, known)
    problem.help = problem.help or f"declare it after the function's name: <{shorten(name)}>"
    return problem


def unknown_attribute(unit: Unit, callee: Callee, call: ast.Call, given: ast.Attribute) -> Problem:
    name, signature = given.name.value, callee.signature
    assert signature is not None
    message = f"{signature.name} has no attribute {quoted(name)}"
    if signature.origin == "onnx" and (problem := _in_another_opset(unit, callee, call, given)):
        return problem
    problem = misspelt("unknown_attribute", given.name, message, name, signature.attributes)
    advice = foreign_names.for_keyword(signature.name, name, [])
    problem.help = advice or problem.help or f"{signature.name} takes no attributes"
    # These are accepted by onnx's checker and by onnxruntime, which ignore them.
    if signature.origin == "function" or signature.title == "LayerNormalization":
        problem.severity = "warning"
    return problem


def _in_another_opset(
    unit: Unit, callee: Callee, call: ast.Call, given: ast.Attribute
) -> Problem | None:
    assert callee.signature is not None
    name, domain, operator = given.name.value, callee.signature.domain, callee.signature.name
    history = [registry.find(domain, operator, v) for v in registry.versions_of(domain, operator)]
    having = [each.since for each in history if each and name in each.attributes]
    problem = Problem("unknown_attribute", given.name, "", labels=unit.opsets.labels(domain))
    if later := [since for since in having if since > callee.opset]:
        problem.message = f"{operator}'s attribute {quoted(name)} needs opset {later[0]}"
        problem.help = f"this is opset {callee.opset}; raise it, or do without the attribute"
        return problem
    index = _input_index(callee, name)
    gone = [each.since for each in history if each and having and each.since > having[-1]]
    if index is not None:
        since = f" since opset {gone[0]}" if gone else ""
        problem.message = f"{quoted(name)} is an input of {operator}{since}, not an attribute"
        rewritten = _with_attributes_as_inputs(unit, callee, call)
        problem.help = f"write {shorten(rewritten, 200)}" if rewritten else "pass it as an input"
        problem.fix = Fix(call, rewritten, is_safe=True) if rewritten else None
        return problem
    if gone:
        problem.message = f"{operator} has had no attribute {quoted(name)} since opset {gone[0]}"
        problem.help = f"see `onnxc explain {operator} --opset {callee.opset}`"
    return problem if gone else None


def _input_index(callee: Callee, attribute: str) -> int | None:
    assert callee.signature is not None
    names = [each.name for each in callee.signature.inputs]
    name = _INPUT_NAMES.get((callee.signature.name, attribute), attribute)
    return names.index(name) if name in names else None


def _with_attributes_as_inputs(unit: Unit, callee: Callee, call: ast.Call) -> str | None:
    excerpt = unit.source.excerpt
    inputs = dict(enumerate(excerpt(each) or '""' for each in call.arguments.items))
    kept = []
    for attribute in ast.items_of(call.attributes):
        index = _input_index(callee, attribute.name.value)
        if index is None or attribute.value is None:
            kept.append(excerpt(attribute))
        elif inputs.get(index, '""') != '""':
            return None
        else:
            text = excerpt(attribute.value)
            is_vector = attribute.name.value in ("k", "axes") and values.as_number(attribute.value)
            inputs[index] = f"[{text}]" if is_vector else text
    arguments = ", ".join(inputs.get(index, '""') for index in range(max(inputs, default=-1) + 1))
    attributes = f" <{', '.join(kept)}> " if kept else ""
    return f"{call.operator.text}{attributes}({arguments})"


def missing_attributes(signature: Signature, call: ast.Call, names: Sequence[str]) -> Problem:
    specs = signature.attributes
    examples = ", ".join(
        f"{name} = {_NAMED_EXAMPLES.get(name) or _EXAMPLES.get(specs[name].kind, '...')}"
        for name in names
    )
    noun = "attribute" if len(names) == 1 else "attributes"
    message = f"{signature.name} needs the {noun} {listed(map(quoted, names))}"
    help = f"for example: {call.operator.text} <{examples}> (...)"
    return Problem("missing_attribute", call.operator, message, help=help)


def wrong_kind(
    unit: Unit, signature: Signature, given: ast.Attribute, kind: str, rank: int | None
) -> Problem:
    """`rank` is that of the first input."""
    wanted, value = signature.attributes[given.name.value].kind, given.value
    message = (
        f"{signature.name}'s {quoted(given.name.value)} must be {with_article(wanted)}, "
        f"but this is {with_article(kind)}"
    )
    problem = Problem("bad_attribute", value or given, message)
    if value and not given.kind and not isinstance(value, (ast.Reference, ast.Graph)):
        mended = _as_kind(unit.source.excerpt(value), value, wanted)
        name = given.name.value
        if name in ELEMENT_ATTRIBUTES and isinstance(value, ast.String):
            mended = value.value if value.value in BY_NAME else None
        elif mended and kind == "int" and wanted == "ints" and signature.origin == "onnx":
            mended, problem.help = _one_as_list(signature, name, mended[1:-1], rank)
        problem.fix = Fix(value, mended, is_safe=wanted != "tensor") if mended else None
        problem.help = problem.help or (f"write {shorten(mended)}" if mended else None)
    return problem


def _one_as_list(
    signature: Signature, name: str, number: str, rank: int | None
) -> tuple[str | None, str | None]:
    """The list that one number stands for, as it does in PyTorch, and what to say of it."""
    if name == "perm" and (number, rank) != ("0", 1):
        return None, "list every axis in its new order, as in [0, 2, 1]"
    if name not in _PER_AXIS:
        return f"[{number}]", None
    is_windowed = "strides" in signature.attributes and signature.name != "Col2Im"
    need = (
        "a start for each spatial axis, and then an end for each"
        if name == "pads"
        else "a number for each spatial axis"
    )
    if not (is_windowed and rank and rank > 2):
        return None, f"it needs {need}" if is_windowed else None
    listing = f"[{', '.join([number] * _PER_AXIS[name] * (rank - 2))}]"
    return listing, f"write {listing}: it needs {need}"


def _as_kind(text: str, value: ast.Value, wanted: str) -> str | None:
    bare = text.strip("[]").strip()
    if wanted.startswith(("int", "float")):
        bare = bare.replace('"', "")
    if wanted.startswith("int"):
        bare = re.sub(r"\.0*(?!\d)", "", bare)
    item = {"int": r"-?\d+", "float": r"-?[\d.]+(e-?\d+)?", "string": r'"[^"]*"'}
    pattern = item.get(wanted.removesuffix("s"))
    if wanted == "tensor" and bare in values.TRUTH_WORDS:
        return f"bool[1] {{{bare}}}"
    if wanted == "tensor" and (values.as_number(value) or isinstance(value, ast.Numbers)):
        element = "float" if re.search("[.e]", bare) else "int64"
        return f"{element}[{bare.count(',') + 1}] {{{bare}}}"
    if pattern and wanted.endswith("s") and re.fullmatch(rf"{pattern}(\s*,\s*{pattern})*", bare):
        return f"[{bare}]"
    return bare if pattern and re.fullmatch(pattern, bare) else None
