"""Operators and indexing give what NumPy gives, in onnxruntime."""

import random

import numpy as np
import onnx
import pytest

import onnxc
from support import in_onnxruntime, operators

OPSETS = [11, 13, 21]
TYPES = {"float32": "float", "float64": "double"}


def evaluated(expression, arrays, opset, sizes="fixed", in_def=False):
    def declared(name, array):
        dims = [
            str(each) if sizes == "fixed" else f"{name}{at}" for at, each in enumerate(array.shape)
        ]
        return f"{TYPES.get(array.dtype.name, array.dtype.name)}{f'[{chr(44).join(dims)}]' if dims else ''} {name}"

    names, inputs = ", ".join(arrays), ", ".join(map(declared, arrays, arrays.values()))
    body = f"y = F({names}) }} def F ({names}) => (y) {{ " if in_def else ""
    model = onnxc.compile(
        f'<opset_import: ["" : {opset}]> g ({inputs}) => (y) {{ {body} y = {expression} }}'
    )
    onnx.checker.check_model(model, full_check=True)
    (found,) = in_onnxruntime(model, **arrays)
    claimed = model.graph.output[0].type.tensor_type.shape.dim
    assert len(claimed) == found.ndim, expression
    assert all(
        dim.dim_value == size
        for dim, size in zip(claimed, found.shape, strict=True)
        if dim.HasField("dim_value")
    )
    return found


def number(pick, depth, is_float):
    if depth == 0:
        return pick.choice("ab")
    left, right = number(pick, depth - 1, is_float), number(pick, depth - 1, is_float)
    forms = [
        "{} + {}",
        "{} - {}",
        "{} * {}",
        "({}) % b",
        "{} % -3",
        "7 % b - {}",
        "-({})",
        "2 * {}",
        "-a ** 2 + {}",
    ]
    forms += (
        ["{} / b", "{} % 1.5"]
        if is_float
        else ["({} & {})", "({} | {})", "({} ^ {})", "~({})", "(5 & {})"]
    )
    return pick.choice(forms).format(left, right)


def truth(pick, depth, is_float):
    if depth == 0:
        symbol = pick.choice(["==", "!=", "<", "<=", ">", ">="])
        return f"({number(pick, 1, is_float)} {symbol} {pick.choice(['b', '2', '-a'])})"
    forms = ["{} & {}", "{} | {}", "{} ^ {}", "~({})", "(({}) == ({}))", "(({}) != ({}))"]
    return pick.choice(forms).format(
        truth(pick, depth - 1, is_float), truth(pick, depth - 1, is_float)
    )


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("element", [np.float32, np.int32, np.int64])
def test_operators(opset, element):
    pick, is_float = random.Random(opset), element is np.float32
    arrays = {"a": np.arange(-4, 5).astype(element)[:, None], "b": element([-4, -2, -1, 1, 2, 8])}
    for turn in range(30):
        expression = (truth if turn % 2 else number)(pick, 2, is_float)
        found, expected = (
            evaluated(expression, arrays, opset, in_def=turn % 3 == 0),
            eval(expression, {}, arrays),
        )
        assert found.dtype == expected.dtype, expression
        np.testing.assert_array_equal(found, expected, expression)


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("symbol", ["==", "!=", "<", "<=", ">", ">="])
def test_comparisons_with_nan(opset, symbol):
    arrays = {"a": np.float32([[np.nan], [1], [np.inf]]), "b": np.float32([np.nan, 1, -np.inf])}
    np.testing.assert_array_equal(
        evaluated(f"a {symbol} b", arrays, opset), eval(f"a {symbol} b", {}, arrays)
    )


def subscripts(pick, shape):
    def bound():
        return pick.choice(
            ["", "", "i", "j", "-i", "i + 1", *map(str, range(-6, 7, 2)), "-1", "99", "-99"]
        )

    def item(size):
        if pick.random() < 0.55 or not size:
            return f"{bound()}:{bound()}{pick.choice(['', '', ':2', ':-1', ':-2', ':i', ':j'])}"
        return pick.choice([*map(str, range(-size, size)), "i", "j", *unused_tensor])

    unused_tensor, items = [pick.choice(["t", "t[0]", "[1, 0, -1]"])] * 4, []
    for size in shape:
        items.append(item(size))
        unused_tensor = [] if items[-1] in unused_tensor else unused_tensor
    start, end = sorted(pick.randint(0, len(shape)) for _ in range(2))
    items[start:] = pick.choice([["...", *items[end:]], items[start : start + 1], items[start:]])
    for _ in range(pick.choice([0, 0, 1, 2])):
        items.insert(pick.randint(0, len(items)), "None")
    return ", ".join(items) or "..."


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("sizes", ["fixed", "symbolic"])
def test_indexing(opset, sizes):
    pick = random.Random(f"{opset} {sizes}")
    for turn in range(100):
        shape = [pick.choice([2, 3, 4, 5]) for _ in range(pick.randint(1, 4))]
        arrays = {"x": np.arange(np.prod(shape), dtype=np.float32).reshape(shape)}
        arrays |= {"i": np.array(1), "j": np.array(-2, np.int32), "t": np.int64([[0, -1], [1, 1]])}
        expression = f"x[{subscripts(pick, shape)}]"
        found, expected = (
            evaluated(expression, arrays, opset, sizes, turn % 4 == 0),
            eval(expression, {}, arrays),
        )
        np.testing.assert_array_equal(found, expected, expression, strict=True)


@pytest.mark.parametrize(
    ("expression", "nodes"),
    [
        ("x[:, 4:]", ["Slice"]),
        ("x[1:, ::-1]", ["Slice"]),
        ("x[:, -1]", ["Gather"]),
        ("x[None, ..., None]", ["Unsqueeze"]),
        ("x ** 2", ["Pow"]),
        ("x <= 1", ["LessOrEqual"]),
    ],
)
def test_the_nodes_are_those_that_a_person_would_write(expression, nodes):
    graph = onnxc.compile(f"g (float[N, 8] x) => (y) {{ y = {expression} }}").graph
    assert [each for each in operators(graph) if each != "Constant"] == nodes


@pytest.mark.parametrize("opset", [11, 13, 21])
@pytest.mark.parametrize("base", ["0.5", "(1 / 2)"])
def test_a_fraction_to_an_integer_power_is_a_float(base, opset):
    text = f'<opset_import: ["" : {opset}]> g (int64 n) => (y) {{ y = {base} ** n }}'
    assert in_onnxruntime(onnxc.compile(text), n=np.array(3))[0] == 0.125


@pytest.mark.parametrize(
    "body", ["y = n ** (1 / 2)", "y = F(n) } def F (a) => (b) { b = a ** (1 / 2)"]
)
def test_the_root_of_an_integer_is_refused(body):
    with pytest.raises(onnxc.CompileError, match="would be cut to an integer"):
        onnxc.compile(f"g (int64 n) => (y) {{ {body} }}")


@pytest.mark.parametrize(
    ("operand", "result", "expected"),
    [("i", "a ** 2", 1), ("i", "x[a]", 7), ("SplitToSequence(x)", "a[1]", [7])],
)
def test_a_def_takes_narrow_integers_and_sequences(operand, result, expected):
    model = onnxc.compile(
        f"""g (float[2] x, uint8 i) => (y) {{ y = Outer(x, {operand}) }}
        def Outer (x, a) => (b) {{ b = Inner(x, a) }}
        def Inner (x, a) => (b) {{ b = {result} }}"""
    )
    (found,) = in_onnxruntime(model, x=np.float32([5, 7]), i=np.array(1, np.uint8))
    assert found.tolist() == expected


def test_a_constant_expression_in_a_list_takes_its_neighbours_type():
    model = onnxc.compile("g (float x) => (y) { y = [x, 1 / 2] }")
    assert in_onnxruntime(model, x=np.array(2, np.float32))[0].tolist() == [2, 0.5]
