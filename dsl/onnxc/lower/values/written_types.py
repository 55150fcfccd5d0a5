"""Types as the text spells them."""

from __future__ import annotations

from functools import lru_cache

from onnxc.diagnostics import Fix, Problem, quoted
from onnxc.diagnostics.spelling import nearest
from onnxc.ir.types import UNKNOWN, Dim, Type, tensor
from onnxc.source import Placed, Span
from onnxc.support import limits
from onnxc.syntax import ast
from onnxc.syntax.strings import value_of
from onnxc.tensors.elements import BY_NAME
from onnxc.tensors.literals import is_integer

_OTHER_SPELLINGS = {
    **dict.fromkeys(("float32", "f32", "fp32"), "float"),
    **dict.fromkeys(("float64", "f64", "fp64"), "double"),
    **dict.fromkeys(("half", "f16", "fp16"), "float16"),
    **dict.fromkeys(("int", "long", "i64"), "int64"),
    **{"i32": "int32", "bf16": "bfloat16", "str": "string", "boolean": "bool"},
}
# Before an assignment, such a word reads as the type of its target.
_NOT_STATEMENTS = {
    "const": "a const stands outside the graph and the defs",
    "return": "there is no `return`; assign the outputs by name",
    **dict.fromkeys(("break", "continue"), "end a loop with `for i in range(n) while going`"),
}
# The messages from a model down to a dimension of a value in its main graph.
_DIMENSION_DEPTH = 6


def written_type(type: ast.Type | None, depth: int = 0) -> Type:
    """`depth` is that of the scope, since protobuf limits graphs and types together."""
    if type is None:
        return UNKNOWN
    if depth + _DIMENSION_DEPTH > limits.MESSAGE_DEPTH:
        help = f"protobuf loads {limits.TYPE_DEPTH} nested types, and fewer inside subgraphs"
        raise Problem("limit", type, "this type is nested too deeply", help=help)
    if isinstance(type, ast.ComposedType):
        return _composed(type, depth)
    try:
        return _tensor_type(type.element, type.dims)
    except KeyError:
        raise unknown_element(type) from None
    except Problem as problem:
        raise Problem(problem.code, type, problem.message) from None


def type_variable(type: ast.Type | None) -> str:
    """In an extern or a def, an element type that starts with a capital stands for any."""
    is_variable = isinstance(type, ast.TensorType) and type.element[0].isupper()
    return type.element if is_variable and type.element.lower() not in BY_NAME else ""  # type: ignore[union-attr]


def pattern(type: ast.Type | None) -> Type:
    """As `written_type`, with an unknown element for a type variable."""
    if isinstance(type, ast.TensorType) and type_variable(type):
        return written_type(type._replace(element="undefined"))
    return written_type(type)


@lru_cache(maxsize=8192)
def _tensor_type(element: str, dims: tuple[str, ...] | None) -> Type:
    if element == ast.UNTYPED:
        return UNKNOWN
    shape = () if dims is None else tuple(map(dimension, dims)) or None
    return tensor(BY_NAME[element].number, shape)


def dimension(text: str) -> Dim:
    if text == "?":
        return None
    if text == "...":
        raise Problem("bad_type", Span(0, 0), "`...` can only open the shape of a rule's parameter")
    if text[0] not in "-.0123456789" and not text.startswith("nan:"):
        return value_of(text)
    if is_integer(text) and len(text) < 100 and -(1 << 63) <= int(text) < 1 << 63:
        return int(text)
    raise Problem("bad_type", Span(0, 0), f"{quoted(text)} is not a size that fits in an int64")


def unknown_element(type: ast.TensorType) -> Problem:
    word = type.element
    place: Placed = Span(type.start, min(type.start + len(word), type.end))
    meant = _OTHER_SPELLINGS.get(word.lower()) or nearest(word, BY_NAME)
    # `int` is 64 bits wide to NumPy, and 32 to PyTorch.
    is_sure = word.lower() in (*_OTHER_SPELLINGS, *BY_NAME) and word.lower() != "int"
    help = "the common ones are float, double, float16, int64, int32, bool and string"
    if word in _NOT_STATEMENTS:
        meant, help = None, _NOT_STATEMENTS[word]
    return Problem(
        "unknown_type",
        place,
        f"{quoted(word)} is not a type",
        help=f"did you mean `{meant}`?" if meant else help,
        fix=Fix(place, meant, is_sure) if meant else None,
    )


def _composed(type: ast.ComposedType, depth: int) -> Type:
    kind, arguments = type.constructor, list(type.arguments)
    if kind == "opaque" and len(arguments) <= 2:
        words = [ast.word_of(each) if each else '""' for each in arguments]
        if all(words):
            return Type(kind, shape=("", "", *(value_of(str(word)) for word in words))[-2:])
    elif kind == "map" and len(arguments) == 2 and ast.word_of(arguments[0]):
        value = written_type(arguments[1], depth + 2) if arguments[1] else None
        return Type(kind, written_type(arguments[0]).element, inner=value)
    elif kind in ("seq", "optional") and len(arguments) <= 1:
        return Type(kind, inner=written_type(arguments[0], depth + 2) if any(arguments) else None)
    elif kind == "sparse_tensor" and [*map(_is_tensor, arguments)] == [True]:
        return written_type(arguments[0], depth)._replace(kind=kind)
    example = {"map": "int64, float[N]", "opaque": "my.domain, Name"}.get(kind, "float[N]")
    message = f"`{kind}` does not take these arguments"
    raise Problem("bad_type", type, message, help=f"for example: {kind}({example})")


def _is_tensor(type: ast.Type | None) -> bool:
    return isinstance(type, ast.TensorType)
