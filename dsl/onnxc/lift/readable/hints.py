"""What an exporter's names tell of modules, and names for values and defs where they tell nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from onnxc.ir.graph import Node
from onnxc.lift.readable.flow import Path, Step, Value, Weight
from onnxc.syntax.lexer import CONTROL_WORDS, KEYWORDS
from onnxc.tensors.elements import BY_NAME

_KEYWORDS = frozenset((*KEYWORDS, *CONTROL_WORDS))
_TAKEN = _KEYWORDS | {*BY_NAME, "true", "false", "inf", "nan", "None", "none", "e", "_"}
_BUILT_IN = frozenset(("range", "len", "given"))
_LONGEST_NAME = 28
_DEEPEST_MODULE = 12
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
    **dict.fromkeys(("And", "Or", "Xor", "Not"), "mask"),
}
_ROLES = {"Mul": "weight", "MatMul": "weight", "Gather": "weight", "Add": "bias"}
_SCHEMA_ROLES = {"w": "weight", "b": "bias", "input_mean": "mean", "input_var": "var"}
# The first whose operators a def has, with none of its exceptions, names it.
_KNOWN_DEFS = (
    ("Layer", "Softmax MatMul Erf", ""),
    ("Layer", "Softmax MatMul Sqrt", ""),
    ("SelfAttention", "Softmax MatMul", ""),
    ("FeedForward", "MatMul Erf", ""),
    ("Heads", "MatMul Reshape Transpose", "Conv"),
    ("DenseNorm", "MatMul ReduceMean Sqrt", ""),
    ("LayerNorm", "ReduceMean Sub Sqrt", "Conv"),
    ("RmsNorm", "ReduceMean Sqrt", "Conv"),
    ("ErfGelu", "Erf", "Conv"),
    ("Linear", "MatMul Add", "Conv"),
    ("QuantizedLinear", "MatMulInteger", "Softmax Erf"),
)
_PLUMBING = frozenset(
    "Shape Gather Unsqueeze Squeeze Concat Reshape Cast ConstantOfShape Identity Transpose".split()
)


def module_of(node: Node) -> Path:
    """PyTorch and TensorFlow both name a node `module/module/operator`."""
    label = node.name if node.name and "/" in node.name else node.first_output
    return _module(label.partition(";")[0].rpartition("/")[0])


@lru_cache(maxsize=4096)
def _module(folder: str) -> Path:
    path: list[str] = []
    for level in folder.split("/")[:_DEEPEST_MODULE]:
        parts = path_of(level)
        # A Sequential's items repeat its name: `layer1/layer1.0`.
        repeated = next(n for n in range(len(parts))[::-1] or [0] if _ends(path, parts[:n]))
        path += parts[repeated:]
    return tuple(path)


def _ends(path: list[str], ending: Path) -> bool:
    return not ending or tuple(path[-len(ending) :]) == ending


def path_of(dotted: str) -> Path:
    return tuple(_part(each) for each in dotted.split(".") if each)


def _part(text: str) -> str:
    if re.fullmatch("0|[1-9][0-9]{0,8}", text):
        return text
    part = re.sub("[^A-Za-z0-9]+", "_", text).strip("_")[: 2 * _LONGEST_NAME] or "part"
    return f"n{part}" if part[0].isdigit() else f"{part}_" if part in _KEYWORDS else part


def place_weight(weight: Weight, user: Step, slot: int) -> None:
    """By its own name if a person chose that, and else by where it is used."""
    name = weight.name.removesuffix("__SHAPE")
    name = name if user.module else name.rpartition("/")[2]
    path = path_of(name)
    if path and not re.search(r"[:/]|^[_0-9]|^(?i:const|val_|initializer)", name):
        weight.module, weight.role = path[:-1], path[-1]
    else:
        weight.module, weight.role = user.module, role_of(user, slot)


def role_of(user: Step, slot: int) -> str:
    name = user.op.name
    if name in _ROLES:
        return _ROLES[name]
    if name in ("Gemm", "MatMulInteger", "MatMulNBits") and slot == 1:
        return "weight"
    return "bias" if (name, slot) == ("Gemm", 2) else input_name(user, slot, _SCHEMA_ROLES)


def input_name(step: Step, slot: int, better: dict[str, str] = {}) -> str:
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
    name = value.name
    is_chosen = re.fullmatch("[A-Za-z][A-Za-z_]*[0-9]?", name) and "__" not in name
    return name if is_chosen and len(name) <= _LONGEST_NAME else ""


def noun_of(step: Step) -> str:
    name, first = step.op.name, next(iter(step.values), None)
    source = first.step.op.name if first and first.step else ""
    if step.form == "list":
        return "shape"
    if name in ("Gather", "Slice") and source == "Shape":
        return "size"
    if name == "Sub" and any(each.step and _is_mean(each.step) for each in step.values[1:]):
        return "centered"
    return _NOUNS.get(name) or snake(name)


def _is_mean(step: Step) -> bool:
    return step.op.name in ("ReduceMean", "GlobalAveragePool")


def def_name(modules: Sequence[Path], operators: Sequence[str]) -> str:
    """`modules` has, for each call, the module that it is all of, if any."""
    words = Counter(re.sub("[_0-9]+$", "", last_word(each)) for each in modules)
    word, times = words.most_common(1)[0]
    if len(word) > 1 and word != "self" and 2 * times > len(modules):
        is_listed = modules[0][-1:] and modules[0][-1].isdigit()
        word = word.removesuffix("s") if is_listed and not word.endswith("ss") else word
        return "".join(each[:1].upper() + each[1:] for each in word.split("_"))
    present = set(operators)
    for name, needed, exceptions in _KNOWN_DEFS:
        if present.issuperset(needed.split()) and present.isdisjoint(exceptions.split()):
            return name
    if operators.count("Conv") > 1:
        ending = present.intersection(operators[-2:])
        is_residual = bool(ending & {"Add", "Sum"})
        return "Residual" if is_residual else "Branches" if "Concat" in ending else "Convs"
    telling = [each for each in operators if each not in _PLUMBING] or operators
    short = [each.replace("Normalization", "Norm") for each in dict.fromkeys(telling)]
    name = "".join(short if len(short) <= 3 else [short[0], short[-1]])
    return re.sub("[^A-Za-z]", "", name) or "Block"


class Namer:
    """Gives names that are new, and that the language has no other use for."""

    def __init__(self, taken: Iterable[str] = (), separator: str = "_") -> None:
        self._taken = {*_TAKEN, *_BUILT_IN, *taken}
        self._counts: Counter[str] = Counter()
        self._separator = separator

    def new(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}{self._separator}{self._counts[stem] + 1}"
        self._taken.add(name)
        return name


def is_plain_word(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name not in _TAKEN


def shared_name(value: Value) -> str:
    """For a value that all calls of a def are given, as an attention mask is."""
    if isinstance(value, Weight):
        return snake(value.role)
    source, name = value, own_name(value)
    for _ in range(8):
        if name or source.step is None or not source.step.values:
            break
        source = source.step.values[0]
        name = "mask" if "mask" in source.name.lower() or _noun_is(source, "mask") else ""
    return name or (noun_of(value.step) if value.step else "x")


def _noun_is(value: Value, noun: str) -> bool:
    return value.step is not None and _NOUNS.get(value.step.op.name) == noun
