import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

import onnxc
from support import errors

ELEMENTS = [
    name.lower() for name, _ in TensorProto.DataType.items() if name not in ("UNDEFINED", "STRING")
]


def constant(declaration):
    (tensor,) = onnxc.compile(f"g () => (k) <{declaration}> {{}}").graph.initializer
    return numpy_helper.to_array(tensor)


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("count", [1, 5, 5000])
def test_every_element_type(element, count):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, element.upper()))
    is_float = "float" in element or element == "double"
    cycle = [1.0, 2.0, 0.5] if is_float else [1, 0, 1] if element[0] in "ub" else [1, -2, 0]
    values = (cycle * count)[:count]
    written = [part for each in values for part in ((each, 3) if "complex" in element else (each,))]
    expected = np.array(values) + 3j if "complex" in element else np.array(values)
    assert (
        constant(f"{element}[{count}] k = {{{str(written)[1:-1]}}}").tobytes()
        == expected.astype(dtype).tobytes()
    )
    one = ", ".join(map(str, written[: len(written) // count]))
    assert (
        constant(f"{element}[{count}] k = {{{one}, ...}}").tobytes()
        == np.full(count, expected[0]).astype(dtype).tobytes()
    )


@pytest.mark.parametrize("count", [1, 20_000])
@pytest.mark.parametrize(
    ("text", "bits"),
    [
        ("7.038531e-26", 0x15AE43FD),
        ("-0", 0x80000000),
        ("1.", 0x3F800000),
        ("01", 0x3F800000),
        ("-inf", 0xFF800000),
        ("1e-45", 1),
        ("16777217", 0x4B800000),
        ("1.00000005960464478", 0x3F800001),
    ],
)
def test_float32_is_correctly_rounded(text, bits, count):
    values = constant(f"float[{count}] k = {{{', '.join([text] * count)}}}")
    assert set(values.view(np.uint32).tolist()) == {bits}


@pytest.mark.filterwarnings("ignore:.*underflow")
@given(st.floats(-65504, 65504))
def test_float16_rounds_as_numpy_does(value):
    assert constant(f"float16 k = {{{value:.25e}}}").tobytes() == np.float16(value).tobytes()


@pytest.mark.parametrize(
    "declaration",
    [
        "int2 k = {2}",
        "uint4 k = {-1}",
        "bool k = {2}",
        "int64 k = {9223372036854775808}",
        "float k = {1e39}",
        "float16 k = {70000.0}",
        "float8e4m3fn k = {inf}",
    ],
)
def test_out_of_range(declaration):
    assert [each.code for each in errors(f"g () => (k) <{declaration}> {{}}")] == ["out_of_range"]


def test_strings():
    model = onnxc.compile(r'g () => (k) <string[3] k = {"an\"", e"a\n\xff\u{e9}", "é"}> {}')
    assert list(model.graph.initializer[0].string_data) == [
        b'an"',
        b"a\n\xff\xc3\xa9",
        "é".encode(),
    ]


def test_an_attribute_takes_its_kind_from_the_operator():
    model = onnxc.compile("""g (float x) => (y) { y = my.F <a = 2> (Transpose <perm = []> (Elu <alpha = 3> (x))) }
        <domain: "my"> F <a> (p) => (q) { q = Elu <alpha = @a> (p) }""")
    attributes = [node.attribute[0] for node in (*model.graph.node, *model.functions[0].node)]
    assert [each.AttributeType.Name(each.type) for each in attributes] == [
        "FLOAT",
        "INTS",
        "FLOAT",
        "FLOAT",
    ]


@pytest.mark.parametrize(
    ("indices", "codes"),
    [
        ("int64[1] {5}", []),
        ("int64[1] {6}", ["bad_index"]),
        ("int64[1, 2] {1, 2}", []),
        ("int64[1, 2] {2, 1}", ["bad_index"]),
    ],
)
def test_the_indices_of_a_sparse_tensor(indices, codes):
    sparse = f"sparse_tensor(float[2, 3]) _s = {{values: float[1] {{2}}, indices: {indices}}}"
    assert [
        each.code for each in onnxc.check(f"g (float x) => (y) <{sparse}> {{ y = x }}")
    ] == codes
