"""Constants and attributes as they are written, and which of them need no type, or no mention."""

from __future__ import annotations

from functools import lru_cache

from onnxc.codec.decode import Decoder
from onnxc.codec.encode import Encoder
from onnxc.decompile import naming
from onnxc.decompile.flow import Fixed, Literal, Setting, Step, Value, Weight
from onnxc.ir.graph import Attribute
from onnxc.ir.tensors import Tensor
from onnxc.lift import nodes, tensors
from onnxc.lift.context import Lifting, number
from onnxc.operators import native
from onnxc.operators.signature import parameter_at
from onnxc.syntax import ast
from onnxc.syntax.printer import print_expression
from onnxc.tensors.elements import BOOL, BY_NUMBER, FLOAT, INT64
from onnxc.tensors.spelling import spelled
from onnxc.tensors.storage import element_count
from onnxc.wire.encode import joined

_WINDOWED = frozenset(
    ["Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "MaxPool", "AveragePool", "LpPool"]
)
# Their schemas give these defaults only in words.
_WINDOW_DEFAULTS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_SETTING_NAMES = {
    "Mul": "scale",
    "Div": "divisor",
    "Add": "offset",
    "Sub": "offset",
    "Pow": "power",
}


def numbers_of(tensor: Tensor) -> tuple[str, ...]:
    count = element_count(tensor.dims)
    text = spelled(BY_NUMBER[tensor.element], joined(tensor.raw or ()), count)
    return tuple(text.split(",")) if count else ()


def _are_finite(numbers: tuple[str, ...]) -> bool:
    return not any("n" in each for each in numbers)


def expression_of(setting: Setting) -> ast.Expression:
    numbers = setting.numbers
    if setting.has_peer:
        numbers = tuple(each if each == "-0.0" else each.removesuffix(".0") for each in numbers)
    return _listed(numbers, setting.kind.endswith("s"))


def as_argument(setting: Setting) -> ast.Expression:
    return _listed(setting.numbers, setting.kind.endswith("s"))


def _listed(numbers: tuple[str, ...], is_list: bool) -> ast.Expression:
    return ast.Array(0, 0, list(map(number, numbers))) if is_list else number(numbers[0])


def as_value(expression: ast.Expression) -> ast.Value:
    """The same, where an attribute's value stands."""
    if isinstance(expression, ast.Array):
        return ast.ListValue(0, 0, list(map(as_value, expression.items)))
    is_simple = isinstance(expression, (ast.Number, ast.Reference))
    return expression if is_simple else ast.Parenthesized(0, 0, expression)  # type: ignore[return-value]


def typed(tensor: Tensor) -> Fixed:
    encoded = joined(Encoder().tensor(Tensor(tensor.element, tensor.dims, tensor.raw)))
    syntax = tensors.tensor(Lifting(), encoded, 0)
    return Fixed(print_expression(syntax), syntax)


def untyped(tensor: Tensor, name: str) -> Setting | Fixed:
    """For a place that gives the literal its element type."""
    element, numbers = BY_NUMBER[tensor.element], numbers_of(tensor)
    is_usual = element.parts == 1 and (element.bits > 8 or element.kind != "float")
    if len(tensor.dims) > 1 or not (numbers and is_usual and _are_finite(numbers)):
        return typed(tensor)
    if tensor.element == FLOAT or element.kind == "int":
        return Setting(name, element.kind + "s" * len(tensor.dims), numbers)
    if tensor.element == BOOL:
        numbers = tuple("false" if each == "0" else "true" for each in numbers)
    syntax = _listed(numbers, bool(tensor.dims))
    return Fixed(f"{element.name} {print_expression(syntax)}", syntax)


def alone(tensor: Tensor) -> ast.Expression:
    """For a place that gives it no type."""
    found = untyped(tensor, "") if tensor.element in (INT64, FLOAT, BOOL) else typed(tensor)
    return expression_of(found) if isinstance(found, Setting) else found.syntax


def spell_operands(step: Step) -> None:
    """Replaces each literal among a step's operands by its text."""
    given = list(step.operands)
    peers = [each for each in given if isinstance(each, Value) and not isinstance(each, Literal)]
    known = {
        parameter_at(step.signature.inputs, slot).variable
        for slot, each in enumerate(given)
        if step.signature and step.signature.inputs and isinstance(each, Value)
        if each.type.kind == "tensor" and each.type.element and not isinstance(each, Literal)
    }
    for slot, operand in enumerate(given):
        if not isinstance(operand, Literal):
            continue
        tensor, name = operand.tensor, _setting_name(step, slot)
        if step.form == "call":
            has_peer, is_implied = _typing_in_call(step, slot, tensor.element, known)
        elif step.form in ("index", "list"):
            has_peer, is_implied = False, tensor.element == INT64
        else:
            has_peer = is_implied = any(each.type.element == tensor.element for each in peers)
        step.operands[slot] = spelt = untyped(tensor, name) if is_implied else typed(tensor)
        if isinstance(spelt, Setting):
            spelt.has_peer = has_peer


def _typing_in_call(step: Step, slot: int, element: int, known: set[str]) -> tuple[bool, bool]:
    """Whether another operand gives a literal its type, and whether anything does."""
    signature = step.signature
    if signature is None or not signature.inputs or step.op.name == "Pow" or step.blocks:
        return False, False
    if step.op.name in ("Cast", "CastLike") and element == FLOAT and not slot:
        # A bare number would be rounded straight to the result's type.
        return False, all(each and each.type.element == FLOAT for each in step.outputs)
    parameter = parameter_at(signature.inputs, slot)
    if parameter.variable and parameter.variable in known:
        return True, True
    own = f"tensor({BY_NUMBER[element].name})"
    allowed = parameter.allowed or ()
    return False, own in allowed and (len(allowed) == 1 or element in (INT64, FLOAT, BOOL))


def _setting_name(step: Step, slot: int) -> str:
    if step.form in ("list", "index"):
        return "size" if step.form == "list" else "index"
    return _SETTING_NAMES.get(step.op.name) or naming.input_name(step, slot)


def spell_attributes(step: Step, lifting: Lifting) -> None:
    given = {each.name: each for each in (*_window_defaults(step), *step.op.attributes)}
    for _, attribute in sorted(given.items()):
        if attribute.graphs or _is_implied(step, attribute):
            continue
        encoded = joined(Encoder().attribute(attribute._replace(extra=b"")))
        is_standard = bool(step.op.standard_name)
        (syntax,) = nodes.attributes(lifting, [encoded], 2, names_elements=is_standard)
        # onnx's checker cannot expand a MeanVarianceNormalization that leaves out its axes.
        is_default = _is_default(step, attribute) and step.op.name != "MeanVarianceNormalization"
        if setting := _as_setting(attribute, syntax):
            setting.is_default = is_default
            step.attributes.append(setting)
        elif not is_default:
            if isinstance(syntax.value, ast.Tensor):
                syntax = syntax._replace(value=syntax.value._replace(name=None))
            step.attributes.append(syntax)


def _window_defaults(step: Step) -> list[Attribute]:
    """So that a convolution which leaves them out can share a def with one that gives them."""
    weight = step.operands[1] if step.op.standard_name == "Conv" and step.operands[1:] else None
    if not isinstance(weight, Value) or step.op.get("auto_pad", "NOTSET") != "NOTSET":
        return []
    rank = len(weight.type.shape or ()) - 2
    sizes = {"strides": (1,) * rank, "dilations": (1,) * rank, "pads": (0, 0) * rank}
    found = [Attribute(name, "ints", value) for name, value in sizes.items() if value]
    return [*found, Attribute("group", "int", 1)]


def _as_setting(attribute: Attribute, syntax: ast.Attribute) -> Setting | None:
    value, kind = syntax.value, attribute.kind
    if kind not in ("int", "ints", "float", "floats") or not naming.is_plain_word(attribute.name):
        return None
    if isinstance(value, ast.Number):
        numbers: tuple[str, ...] = (value.text,)
    elif isinstance(value, ast.Numbers) and 0 < len(attribute.value) <= 16:
        numbers = tuple(each.strip() for each in value.buffer[1:-1].split(","))
    else:
        return None
    return Setting(attribute.name, kind, numbers) if _are_finite(numbers) else None


def _is_implied(step: Step, attribute: Attribute) -> bool:
    """A convolution's kernel has the shape of its weight."""
    if attribute.name != "kernel_shape" or step.op.standard_name not in ("Conv", "ConvTranspose"):
        return False
    weight = step.operands[1] if len(step.operands) > 1 else None
    if not isinstance(weight, Value) or weight.type.shape is None:
        return False
    is_fixed = isinstance(weight, Weight) or weight.step is not None
    return is_fixed and weight.type.shape[2:] == attribute.value


def _is_default(step: Step, attribute: Attribute) -> bool:
    signature, name = step.signature, attribute.name
    if signature is None or not signature.schema or name not in signature.attributes:
        return False
    if step.op.standard_name in _WINDOWED and name in _WINDOW_DEFAULTS:
        return attribute.kind == "ints" and set(attribute.value) == {_WINDOW_DEFAULTS[name]}
    default = _default(signature.domain, signature.name, signature.since, name)
    return default.value is not None and repr(default[1:3]) == repr(attribute[1:3])


@lru_cache(maxsize=1024)
def _default(domain: str, operator: str, since: int, name: str) -> Attribute:
    schema = native.find_schema(domain, operator, since)
    return Decoder().attribute(native.default_of(schema, name))
