"""The drop-ins give what onnx.parser gives, and our tables agree with what is installed."""

import onnx
import onnx.parser
import pytest

import onnxc
from onnxc.operators import versions
from onnxc.syntax import generate as tables
from onnxc.tensors.elements import BY_NUMBER
from onnxc.wire import schema
from support import ONNX_RELEASE, RELU, ROOT, essence, node_cases

MODELS = [
    RELU,
    '<ir_version: 7, opset_import: ["" : 10, "a.b" : 2], producer_name: "p", producer_version: "1", domain: "d", model_version: 3, doc_string: "x\\"y", metadata_props: ["k": "v"]> g () => () {}',
    'g (seq(float[N]) a, map(int64, seq(string)) b, optional(seq(float[])) c, sparse_tensor(float[?, 2]) d, e) => (float "x y") {}',
    'g (float[2] a = {1, 2}) => (b) <int64 k = {-3}, float[N] b, string[1] s = {"t"}> { b = Relu(a) }',
    'g () => () <float[2] w = ["location": "nowhere.bin", "offset": "4"]> {}',
    "g () => () <float16[2] a = {15360, 1}, uint8[1] b = {300}, float[3] c = {1}, bool[2] d = {1, 0}, uint64 e = {18446744073709551615}> {}",
    'g () => () { [n] a, , c = d.e.Op:over <i = 1, f = -1.5e3, s = "", is = [1, 2], fs = [1.0, 2], ss = ["a"], none: ints = []> (x, , z) }',
    "g () => () { a = Op (x) <t = float[2] named {1, 2}, u = int64 {1}, v: float = 3, w = inf, tp = float[N]> b = LeakyRelu <alpha = 3> (a) }",
    "g () => () { = Op() y = If (c) <then_branch = t () => (float[N] r) { r = Neg(x) }, else_branch = e => (r) {}> }",
    'g () => () {} <domain: "f", overload: "o", opset_import: ["" : 18], doc_string: "d"> F <a, b: int = 2> (float[N] x, y) => (z) <float w> { z = Op <k: int = @a, l = @b> (x) }',
    "test (float import, float def) => (float extern) { as = Add(import, true) float = Neg(inf) extern = Neg(float) }",
    "def (float x) => (float y) { y = Relu(x) = Sink(y) } # the end",
]


def parsed_upstream(text):
    """Old releases of onnx.parser leave the 3 of `v: float = 3` in the field for integers."""
    model = onnx.parser.parse_model(text)
    for attribute in (each for node in model.graph.node for each in node.attribute):
        if attribute.type == attribute.FLOAT and attribute.HasField("i"):
            attribute.f = attribute.i
            attribute.ClearField("i")
    return model


@pytest.mark.parametrize("text", MODELS)
def test_same_model(text):
    assert essence(onnxc.parse_model(text)) == essence(parsed_upstream(text))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("graph", RELU),
        (
            "function",
            '<domain: "d", opset_import: ["" : 14]> F <a> (x) => (y) { y = Elu <alpha: float = @a> (x) }',
        ),
        ("function", "F (x) => (y) { y = Relu(x) }"),
        ("node", "y = Relu(x)"),
        ("node", "[n] a, b = d.Op <k = 1> (x)"),
    ],
)
def test_same_part(kind, text):
    ours, theirs = (
        getattr(each, f"parse_{kind}")(**{f"{kind}_text": text}) for each in (onnxc, onnx.parser)
    )
    assert essence(ours) == essence(theirs)
    assert essence(getattr(onnxc, f"parse_{kind}")(onnxc.to_text(ours))) == essence(ours)


def test_no_check_is_the_drop_in(onnxc_cli):
    assert onnxc_cli("-", "--no-check", "-o", "m.onnx", stdin=MODELS[7]).status == 0
    assert essence(onnx.load("m.onnx")) == essence(parsed_upstream(MODELS[7]))


@pytest.mark.parametrize(
    "text", ["", "<ir_version: 8>", "g (float x) => (", "g (flaot x) => () {}"]
)
def test_upstreams_error_class_catches_ours(text):
    with pytest.raises(onnx.parser.ParseError):
        onnxc.parse_model(text)


def test_onnxs_own_models_as_upstream_prints_them():
    for case in node_cases()[::7]:
        text = onnx.printer.to_text(case.model)
        assert essence(onnxc.parse_model(text)) == essence(parsed_upstream(text)), case.name
        codes = {each.code for each in onnxc.check(text) if each.severity == "error"}
        # The oldest printer does not escape a backslash, which its own parser then drops.
        assert codes <= ({"plain_escape"} if ONNX_RELEASE == (1, 19) else set()), case.name


def test_the_schema_has_every_field_of_the_installed_onnx():
    def name_of(descriptor):
        return descriptor.full_name.removeprefix("onnx.").replace("Proto", "")

    seen, pending = set(), [onnx.ModelProto.DESCRIPTOR]
    while pending:
        message = pending.pop()
        seen.add(message)
        ours = {
            (f.number, f.name, f.is_repeated, f.in_oneof, f.is_message and f.kind)
            for f in schema.fields_of(name_of(message)).values()
        }
        theirs = {
            (
                f.number,
                f.name,
                f.is_repeated,
                bool(f.containing_oneof),
                bool(f.message_type) and name_of(f.message_type),
            )
            for f in message.fields
        }
        assert ours == theirs
        pending += {field.message_type for field in message.fields} - seen - {None}
    assert schema.ENUMS["AttributeType"] == dict(onnx.AttributeProto.AttributeType.items())


def test_element_types_and_versions_are_the_installed_ones():
    assert {(name.lower(), n) for name, n in onnx.TensorProto.DataType.items()} <= {
        (e.name, n) for n, e in BY_NUMBER.items()
    }
    for opset in range(7, onnx.defs.onnx_opset_version() + 1):
        if needed := onnx.helper.OP_SET_ID_VERSION_MAP.get(("ai.onnx", opset)):
            assert versions.ir_version_for("", opset) == needed


def test_the_parse_tables_are_the_grammars():
    assert (ROOT / "dsl/onnxc/syntax/parsing/tables.py").read_text() == tables.tables_source()
