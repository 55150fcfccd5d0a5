"""Names for values, weights and defs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from onnxc.analysis.scopes import Path, path_of
from onnxc.decompile.flow import Buffer, Step, Value, Weight
from onnxc.ir.types import UNKNOWN
from onnxc.syntax.keywords import CONTROL_WORDS, KEYWORDS
from onnxc.tensors.elements import BY_NAME, INT64

_KEYWORDS = frozenset((*KEYWORDS, *CONTROL_WORDS))
_TAKEN = _KEYWORDS | {*BY_NAME, "true", "false", "inf", "nan", "None", "none", "e", "_"}
_BUILT_IN = frozenset(("range", "len", "given"))
_LONGEST_NAME = 28
_GENERATED = r"[:/]|^[_0-9]|^(?i:const|val_|initializer|helper)|^[A-Za-z]_?[0-9]{2,}$|^t[0-9]$"
_MOST_NAMING_OPERATORS = 5
_LONGEST_TRAIL = 8
# What these give is the same thing as what they take, to a reader.
REARRANGING = frozenset(
    ["Cast", "Reshape", "Transpose", "Unsqueeze", "Squeeze", "Expand", "Flatten", "Identity"]
)
_NOUNS = {
    **{"Add": "sum", "Sum": "sum", "Sub": "difference", "Mul": "product", "Div": "ratio"},
    **{"MatMul": "product", "Gemm": "dense", "Pow": "power", "Sqrt": "root", "Neg": "negated"},
    **{"Reshape": "reshaped", "Transpose": "transposed", "Concat": "joined", "Split": "part"},
    **{"Slice": "part", "Unsqueeze": "unsqueezed", "Squeeze": "squeezed", "Expand": "expanded"},
    **{"Where": "chosen", "Pad": "padded", "Range": "positions", "Softmax": "probabilities"},
    **{"ReduceMean": "mean", "ReduceSum": "total", "ReduceMax": "highest", "ReduceMin": "lowest"},
    **{"ConstantOfShape": "filled", "NonZero": "indices", "If": "result", "Loop": "state"},
    **{"BatchNormalization": "norm", "LayerNormalization": "norm", "Identity": "copy"},
    **dict.fromkeys(("Gather", "GatherND", "GatherElements"), "picked"),
    **dict.fromkeys(("ScatterND", "ScatterElements"), "updated"),
    **dict.fromkeys(("MaxPool", "AveragePool", "GlobalAveragePool"), "pooled"),
    **dict.fromkeys(("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"), "mask"),
    **dict.fromkeys(("QuantizeLinear", "DynamicQuantizeLinear"), "quantized"),
    **dict.fromkeys(("RandomNormalLike", "RandomUniformLike"), "noise"),
    **{"DequantizeLinear": "dequantized", "MatMulInteger": "product"},
    **dict.fromkeys(("And", "Or", "Xor", "Not"), "mask"),
}
_TELLING_NOUNS = {
    "angles",
    "cos",
    "sin",
    "mask",
    "shape",
    "size",
    "indices",
    "positions",
    "scale",
    "zero_point",
}
_SYNONYMS = {"h": "hidden", "cos": "cosines", "sin": "sines"}
_MOST_NAMED_OUTPUTS = 8
_ROLES = {"Mul": "weight", "MatMul": "weight", "Gather": "weight", "Add": "bias"}
_SCHEMA_ROLES = {
    **dict.fromkeys(("w", "x", "data", "input", "inputs"), "weight"),
    **{"b": "bias", "input_mean": "mean", "input_var": "var"},
}
# A def has the first name whose operators it has, if it has no more steps that compute than this.
_KNOWN_DEFS = (
    ("Heads", "MatMul Reshape Transpose", 2),
    ("Linear", "MatMul Add", 2),
    ("RotaryHeads", "Reshape Transpose Slice Neg Concat Mul Add", 9),
    ("Rotary", "Slice Neg Concat Mul Add", 6),
    ("QuantizedHeads", "MatMulInteger Reshape Transpose", 5),
    ("QuantizedLinear", "MatMulInteger", 5),
    ("QuantizedConv", "ConvInteger", 7),
    ("ErfGelu", "Erf", 5),
    ("FeedForward", "MatMul Erf", 10),
    ("LayerNorm", "ReduceMean Sub Sqrt", 10),
    ("RmsNorm", "ReduceMean Sqrt", 8),
    ("Layer", "Softmax MatMul Erf", 200),
    ("Layer", "Softmax MatMul Sqrt ReduceMean", 200),
    ("SelfAttention", "Softmax MatMul", 30),
    ("Pads", "Reshape Slice Transpose", 1),
    ("Padded", "Reshape Slice Transpose Pad", 3),
)
_PLUMBING = frozenset(
    [
        "Shape",
        "Gather",
        "Unsqueeze",
        "Squeeze",
        "Concat",
        "Reshape",
        "Cast",
        "ConstantOfShape",
        "Identity",
        "Transpose",
    ]
)


@lru_cache(maxsize=4096)
def plain_path(path: Path) -> Path:
    """With parts that need no quotes."""
    return tuple(map(_part, path))


def is_chosen(name: str) -> bool:
    """Whether a person gave a weight this name."""
    return not re.search(_GENERATED, name) and "_output_" not in name


def _part(text: str) -> str:
    if re.fullmatch("0|[1-9][0-9]{0,8}", text):
        return text
    part = re.sub("[^A-Za-z0-9]+", "_", text).strip("_")[: 2 * _LONGEST_NAME] or "part"
    return f"n{part}" if part[0].isdigit() else f"{part}_" if part in _KEYWORDS else part


def place_weight(weight: Weight, user: Step, slot: int) -> None:
    """By its own name if a person chose that, and else by where it is used."""
    weight.use, name = (user, slot), weight.name.removesuffix("__SHAPE")
    name = name if user.module else name.rpartition("/")[2]
    path = plain_path(path_of(name))
    if path and is_chosen(name):
        weight.module, weight.role = path[:-1], path[-1]
    else:
        ending = re.search("_(scale|zero_point)$", name)
        weight.module, weight.role = user.module, ending[1] if ending else role_of(user, slot)


def role_of(user: Step, slot: int) -> str:
    name = user.op.name
    if name in _ROLES:
        return _ROLES[name]
    if name in ("Gemm", "MatMulInteger", "MatMulNBits") and slot == 1:
        return "weight"
    return "bias" if (name, slot) == ("Gemm", 2) else input_name(user, slot, _SCHEMA_ROLES)


def input_name(step: Step, slot: int, better: Mapping[str, str] = {}) -> str:
    inputs = step.signature.inputs if step.signature else ()
    name = snake(inputs[min(slot, len(inputs) - 1)].name) if inputs else "value"
    return better.get(name, name)


def snake(name: str) -> str:
    words = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    word = re.sub("[^a-z0-9]+", "_", words).strip("_")[:_LONGEST_NAME]
    return word if word[:1].isalpha() else f"v{word}"


def last_word(module: Path) -> str:
    return next((each for each in reversed(module) if not each.isdigit()), "")


def own_name(value: Value) -> str:
    """Its name in the model, unless that looks generated."""
    name, step = value.name, value.step
    is_exported = step and step.node and b"name_scopes" in step.node.extra
    if is_exported or name.endswith("_Output"):  # it is named after its operator
        return ""
    is_plain = re.fullmatch("[A-Za-z]|[A-Za-z][A-Za-z_]+[0-9]?", name) and "__" not in name
    return name if is_plain and len(name) <= _LONGEST_NAME else ""


def noun_of(step: Step) -> str:
    name, first = step.op.name, next(iter(step.values), None)
    type = next((each.type for each in step.outputs if each), UNKNOWN)
    if step.hint:
        return step.hint
    if step.form == "list":
        return "shape"
    if type.element == INT64 and type.shape == () and not step.blocks:
        return "size"
    if name == "Slice" and first and first.step and first.step.op.name == "Shape":
        return "sizes"
    if name == "Sub" and any(each.step and _is_mean(each.step) for each in step.values[1:]):
        return "centered"
    if is_mask(step):
        return "mask"
    if (source := _rearranged_source(step).op.name) in ("Cos", "Sin", "Range"):
        return _NOUNS.get(source, source.lower())
    return _NOUNS.get(name) or snake(name)


def _rearranged_source(step: Step) -> Step:
    """The step whose result this one only rearranges or scales."""
    for _ in range(_LONGEST_TRAIL):
        earlier = step.values[0].step if len(step.values) == 1 else None
        if earlier is None or not (step.op.name in REARRANGING or step.op.name == "Mul"):
            break
        step = earlier
    return step


def is_noun(stem: str) -> bool:
    """Whether it tells only of an operator."""
    return stem in _NOUNS.values() or stem in ("cast", "flatten")


def is_mask(step: Step) -> bool:
    """Whether it only converts, scales or rearranges a comparison or an input called a mask."""
    for _ in range(_LONGEST_TRAIL):
        if _NOUNS.get(step.op.name) == "mask":
            return True
        is_alone = len(step.values) == 1 and step.op.name in ("Mul", "Sub")
        is_alone |= len(step.values) == 1 and step.op.name == "Where"
        if not step.values or not (is_alone or step.op.name in REARRANGING):
            return False
        source = step.values[0]
        if source.step is None:
            return "mask" in source.name.lower()
        step = source.step
    return False


def _is_mean(step: Step) -> bool:
    return step.op.name in ("ReduceMean", "GlobalAveragePool")


def def_name(modules: Sequence[Path], owners: Sequence[Path], operators: Sequence[str]) -> str:
    """For each call, `modules` has the one that it is all of, and `owners` that of its weights."""
    present = set(operators)
    telling = [each for each in operators if each not in _PLUMBING]
    known = (
        name
        for name, needed, most in _KNOWN_DEFS
        if present.issuperset(needed.split()) and len(telling) <= most
    )
    by_owner = _usual_name(owners) if len(telling) > 3 else ""
    return _usual_name(modules) or next(known, "") or by_owner or _by_operators(operators, telling)


def _usual_name(modules: Sequence[Path]) -> str:
    words = Counter(re.sub("[_0-9]+$", "", last_word(each)) for each in modules)
    word, times = words.most_common(1)[0]
    if len(word) < 2 or word == "self" or 2 * times <= len(modules):
        return ""
    is_listed = any(each[-1].isdigit() for each in modules if each)
    word = word.removesuffix("s") if is_listed and not word.endswith("ss") else word
    return "".join(each[:1].upper() + each[1:] for each in word.split("_"))


def _by_operators(operators: Sequence[str], telling: Sequence[str]) -> str:
    if operators.count("Conv") > 1:
        ending = set(operators[-2:])
        return (
            "Residual" if ending & {"Add", "Sum"} else "Branches" if "Concat" in ending else "Convs"
        )
    if len(set(telling)) > _MOST_NAMING_OPERATORS:
        return "Block"
    if operators[-1] == "Conv" and len(telling) == 1:
        return "Convolution"
    words = [*dict.fromkeys(_shortened(each) for each in telling or operators)]
    name = "".join(words if len(words) <= 3 and telling else dict.fromkeys([words[0], words[-1]]))
    return re.sub("[^A-Za-z]", "", name) or "Block"


def _shortened(operator: str) -> str:
    return re.sub("alization$|^Dynamic|(?<=uantize)Linear$", "", operator)


class Namer:
    """Gives names that are new, and that the language has no other use for."""

    def __init__(
        self, taken: Iterable[str] = (), separator: str = "_", originals: Collection[str] = ()
    ) -> None:
        """Each of the `originals` is given only to the value that has it in the model."""
        self._taken, self._originals = set(taken), originals
        self._has_blank = "_" not in self._taken
        self._taken |= _TAKEN | _BUILT_IN
        self._counts: Counter[str] = Counter()
        self._separator = separator

    def unused(self) -> str:
        """For a result that nothing reads."""
        return "_" if self._has_blank else self.new("_unused")

    def new(self, stem: str, own: str = "") -> str:
        name = stem
        if stem in self._originals and stem != own:
            name = _SYNONYMS.get(stem, f"{stem}_")
        while name in self._taken or (name in self._originals and name != own):
            self._counts[stem] += 1
            name = f"{stem}{self._separator}{self._counts[stem] + 1}"
        self._taken.add(name)
        return name


def is_plain_word(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name not in _TAKEN


def is_size_word(name: str) -> bool:
    """`seq` names a type only before a bracket, where no size stands."""
    return name == "seq" or is_plain_word(name)


def parameter_name(given: Sequence[Value], is_alone: bool) -> str:
    """`x`, unless the values that the calls give have more in common, as masks do."""
    first = given[0]
    if len(set(given)) == 1 and not is_alone:
        name = snake(first.role) if isinstance(first, Weight) else own_name(first)
        if name:
            return name
    if all(isinstance(each, Weight) for each in given):
        return "weight"
    if isinstance(first, Buffer) or first.member:
        return snake(first.name.rpartition(".")[2])
    nouns = {output_name(each, noun_of(each.step)) if each.step else "" for each in given}
    return nouns.pop() if len(nouns) == 1 and nouns <= _TELLING_NOUNS else "x"


def output_name(value: Value | None, stem: str) -> str:
    """One of several outputs is named as the operator's signature names it."""
    step = value.step if value else None
    if step is None or step.signature is None or not 1 < len(step.outputs) <= _MOST_NAMED_OUTPUTS:
        return stem
    at, outputs = step.outputs.index(value), step.signature.outputs
    is_named = 0 < at < len(outputs) and outputs[at].option != "variadic"
    return snake(outputs[at].name.removeprefix("y_")) if is_named else stem


def is_telling(noun: str) -> bool:
    return noun in _TELLING_NOUNS


def result_name(value: Value, is_alone: bool) -> str:
    """Of a def."""
    if value.member and not value.member[-1].isdigit():
        return value.member[-1]
    noun = noun_of(value.step) if value.step and not is_alone else ""
    return noun if is_telling(noun) else "y"
