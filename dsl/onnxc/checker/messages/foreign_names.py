"""What to write for the things that NumPy, PyTorch and onnxscript call by other names."""

from __future__ import annotations

WORDS = {"True": "true", "False": "false", "Inf": "inf", "NaN": "nan"}
NAMES = {
    "None": "`None` is no value: it adds an axis in an index, and leaves out an operand of a call",
    "pi": "there is no such constant; add `const pi = 3.141592653589793` above the graph",
}
_FROM_NN = "SiLU Linear MLP RMSNorm SwiGLU GeluTanh MultiHeadAttention ScaledDotProductAttention"
# By the name in lower case, without underscores.
_OPERATORS = {
    **{name.lower(): f"add `import nn`, and call nn.{name}" for name in _FROM_NN.split()},
    "swish": "add `import nn`, and call nn.SiLU; the operator Swish needs opset 24",
    "rsqrt": "write 1 / Sqrt(x)",
    **{f"log{base}": f"write Log(x) / Log({base}.0)" for base in (2, 10)},
    "exp2": "write 2 ** x",
    "expm1": "write Exp(x) - 1",
    "square": "write x * x",
    "embedding": "index the table: table[tokens]",
    "stack": "write Concat <axis = 0> (a[None], b[None])",
    "zeros": "write ConstantOfShape([2, 3])",
    "ones": "write Expand(1.0, [2, 3])",
    "not": "write ~x",
    "range": "`range` is for a `for` loop; the operator is Range(start, limit, step)",
}
_RENAMED = """cat=Concat concatenate=Concat view=Reshape permute=Transpose swapaxes=Transpose
    layernorm=LayerNormalization batchnorm=BatchNormalization groupnorm=GroupNormalization
    instancenorm=InstanceNormalization conv1d=Conv conv2d=Conv conv3d=Conv maxpool2d=MaxPool
    avgpool2d=AveragePool avgpool=AveragePool clamp=Clip arange=Range expanddims=Unsqueeze
    maximum=Max minimum=Min amax=ReduceMax amin=ReduceMin power=Pow multiply=Mul subtract=Sub
    divide=Div dot=MatMul bmm=MatMul astype=Cast to=Cast interpolate=Resize broadcastto=Expand
    maskedfill=Where"""
RENAMED = dict(each.split("=") for each in _RENAMED.split())
# As functions and methods these reduce, and as operators they work element by element.
REDUCTIONS = {name.lower(): f"Reduce{name}" for name in ("Sum", "Mean", "Max", "Min", "Prod")}
MODULES = ("op", "ops", "onnx", "np", "numpy", "torch", "F", "tf", "jnp")
_KEYWORDS = {
    **dict.fromkeys(("dim", "dims", "axis", "axes"), ("axis", "axes", "perm")),
    **{"keepdim": ("keepdims",), "eps": ("epsilon",), "dtype": ("to",), "padding": ("pads",)},
}
_MEMBERS = {
    "T": "Transpose({})",
    "mT": 'Einsum <equation = "...ij->...ji"> ({})',
    "shape": "Shape({})",
    "size": "Size({})",
    "ndim": "Size(Shape({}))",
    "dtype": "CastLike(other, {}) to give another value its type",
}


def _folded(name: str) -> str:
    return name.lower().replace("_", "")


def for_operator(name: str) -> str | None:
    folded = _folded(name)
    return f"ONNX calls it {RENAMED[folded]}" if folded in RENAMED else _OPERATORS.get(folded)


def operator_for(name: str, operators: list[str]) -> str | None:
    """The operator that another library's function or method stands for."""
    folded = _folded(name)
    if name in operators:
        return name
    by_spelling = {each.lower(): each for each in operators}
    return REDUCTIONS.get(folded) or RENAMED.get(folded) or by_spelling.get(folded)


def for_member(name: str, owner: str) -> str | None:
    return f"write {_MEMBERS[name].format(owner)}" if name in _MEMBERS else None


def to_reduce(operator: str) -> str:
    return f"{operator} works element by element; to reduce, write Reduce{operator}(x, [-1])"


def for_keyword(operator: str, name: str, known: list[str]) -> str | None:
    if name in ("dim", "axis", "axes", "keepdims") and operator.lower() in REDUCTIONS:
        return to_reduce(operator)
    meant = next((each for each in _KEYWORDS.get(name, ()) if each in known), None)
    if meant == "axes":
        return "ONNX calls it `axes`, and it is a list, as in axes = [0]"
    return meant and f"ONNX calls it `{meant}`"
