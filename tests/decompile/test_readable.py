"""`--readable`: the text is pinned, and compiles to a model that gives the same bits."""

import random
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

import onnxc
from onnxc.decompile import driver
from support import floats, node_cases, write

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
HEADER = '<ir_version: 8, opset_import: ["" : 17]>\n'


@pytest.fixture(autouse=True)
def first_attempt_only(monkeypatch):
    """A retreat to fewer short forms would hide a fault in them."""
    monkeypatch.setattr(driver, "_RETREATS", driver._RETREATS[:1])


def bits(value):
    if isinstance(value, list):
        return list(map(bits, value))
    if isinstance(value, np.ndarray):
        return (
            value.dtype,
            value.shape,
            value.tolist() if value.dtype == object else value.tobytes(),
        )
    return value


def results(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return bits(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds))


def compiled(text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return onnxc.compile(text)


def self_contained(model):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # such as that of giving up
        text = onnxc.to_text(model, readable=True)
    assert onnxc.format_source(text) == text
    return text


def through_files(onnxc_cli, model):
    write("m.onnx", model)
    assert onnxc_cli("m.onnx", "--readable", "-o", "r.onnxtxt") == (0, "", "")
    assert onnxc_cli("r.onnxtxt", "-o", "again.onnx").status == 0
    text = Path("r.onnxtxt").read_text()
    assert onnxc.format_source(text) == text
    return text, onnx.load("again.onnx")


def signature(model):
    stored = {each.name for each in model.graph.initializer if model.ir_version < 4}
    inputs = [each for each in model.graph.input if each.name not in stored]
    opsets = {each.domain: each.version for each in model.opset_import if each.domain != "local"}
    return inputs, list(model.graph.output), opsets, list(model.metadata_props), model.doc_string


def assert_same(model, again, *feeds):
    assert signature(again) == signature(model)
    for each in feeds:
        assert results(again, each) == results(model, each)


class Builder:
    """Names nodes and weights as PyTorch's exporter does, or else by number alone."""

    def __init__(self, has_names, seed=0):
        self.has_names, self.seed = has_names, seed
        self.nodes, self.weights = [], []

    def weight(self, name, *shape):
        name = name if self.has_names else f"const_{len(self.weights)}"
        data = floats(*shape, seed=self.seed + len(self.weights)) / 4
        self.weights.append(numpy_helper.from_array(data, name))
        return name

    def __call__(self, module, operator, *operands, **attributes):
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        number = len(self.nodes)
        path = module.replace(".", "/").replace("layers/", "layers.")
        output = f"/{path}/{operator}_{number}_output_0" if self.has_names else str(number)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value):
        array = np.array(value, np.float32 if isinstance(value, float) else np.int64)
        return self("", "Constant", value=numpy_helper.from_array(array))

    def linear(self, module, x):
        weight = self.weight(f"onnx::MatMul_{len(self.nodes)}", 8, 8)
        return self(
            module, "Add", self.weight(f"{module}.bias", 8), self(module, "MatMul", x, weight)
        )

    def norm(self, module, x):
        centered = self(module, "Sub", x, self(module, "ReduceMean", x, axes=[-1], keepdims=1))
        variance = self(module, "ReduceMean", self(module, "Pow", centered, 2.0), axes=[-1])
        root = self(module, "Sqrt", self(module, "Add", variance, 1e-5))
        scaled = self(
            module, "Mul", self(module, "Div", centered, root), self.weight(f"{module}.weight", 8)
        )
        return self(module, "Add", scaled, self.weight(f"{module}.bias", 8))

    def model(self, last):
        self.nodes.append(helper.make_node("Identity", [last], ["y"]))
        x, y = (helper.make_tensor_value_info(name, 1, ["N", 8]) for name in "xy")
        graph = helper.make_graph(self.nodes, "net", [x], [y], self.weights, doc_string="a net")
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(model, {"licence": "MIT"})
        return model


def stack(has_names, slopes=(0.5,) * 4, seed=0):
    add = Builder(has_names, seed)
    h = add.norm("first_norm", "x")
    for number, slope in enumerate(slopes):
        layer = f"layers.{number}"
        up = add(layer, "LeakyRelu", add.linear(f"{layer}.up", h), alpha=slope)
        h = add.norm(f"{layer}.norm", add(layer, "Add", h, add.linear(f"{layer}.down", up)))
    return add.model(h)


@pytest.mark.parametrize("has_names", [True, False])
def test_layers_become_a_loop_over_a_tree(onnxc_cli, snapshot, has_names):
    model = stack(has_names, slopes=(0.5, 0.25, 0.5, 0.125))
    text, again = through_files(onnxc_cli, model)
    snapshot(f"readable/stack_{'named' if has_names else 'nameless'}.onnxtxt", text)
    assert_same(model, again, {"x": floats(3, 8)})
    assert_same(model, compiled(self_contained(model)), {"x": floats(3, 8)})


def test_the_text_does_not_grow_with_the_layers(onnxc_cli):
    few, many = (through_files(onnxc_cli, stack(False, (0.5,) * n))[0] for n in (5, 60))
    changed = set(many.splitlines()) - set(few.splitlines())
    assert len(changed) == 2 and any("range(60)" in each for each in changed)


def test_an_edit_changes_few_lines(onnxc_cli):
    before, after = (
        through_files(onnxc_cli, stack(True, slopes))[0].splitlines()[2:]
        for slopes in ((0.5, 0.5, 0.25, 0.5), (0.5, 0.125, 0.25, 0.5))
    )
    assert len(before) == len(after) and sum(map(str.__ne__, before, after)) <= 2


def test_layers_that_share_their_weights(onnxc_cli, snapshot):
    add, h = Builder(True), "x"
    up, down = add.weight("shared.up", 8, 8), add.weight("shared.down", 8, 8)
    for _ in range(5):
        h = add("", "Add", h, add("", "MatMul", add("", "Tanh", add("", "MatMul", h, up)), down))
    model = add.model(h)
    text, again = through_files(onnxc_cli, model)
    snapshot("readable/shared.onnxtxt", text)
    assert len(again.graph.initializer) == 2
    assert_same(model, again, {"x": floats(3, 8)})


def test_weights_that_a_tree_cannot_hold(onnxc_cli):
    """One can be fed, and safetensors has no type for the other."""
    graph = onnx.parser.parse_graph(
        """g (float[4096] x, float[4096] bias) => (float[4096] y) {
          scale = Constant <value_float = 0.5> ()
          wide = DequantizeLinear(packed, scale)
          y = Sum(x, bias, wide, plain)
        }"""
    )
    graph.initializer.extend(numpy_helper.from_array(floats(4096), n) for n in ("bias", "plain"))
    packed = bytes(range(256)) * 8
    graph.initializer.append(helper.make_tensor("packed", TensorProto.INT4, [4096], packed, True))
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    text, again = through_files(onnxc_cli, model)
    assert text.count("r.onnxtxt.data") == 2 and "w.plain" in text
    x = floats(4096, seed=1)
    assert_same(model, again, {"x": x}, {"x": x, "bias": x})


def test_functions_of_the_model_are_kept():
    model = compiled(
        HEADER + "g (float[N, 4] x) => (y) { y = Twice(Twice(x) + 1) }\n"
        "def Twice (v) => (r) { r = v + v }"
    )
    text = self_contained(model)
    assert "y = local.Twice(local.Twice(x) + 1)" in text
    assert_same(model, compiled(text), {"x": floats(3, 4)})


def test_standard_output_shows_the_tree_and_writes_nothing(onnxc_cli):
    model = stack(True)
    model.graph.initializer.append(numpy_helper.from_array(floats(999), "large"))
    outcome = onnxc_cli(write("m.onnx", model), "--readable")
    assert 'import "m.safetensors"' in outcome.out and "w.layers[i]" in outcome.out
    assert [each.name for each in Path().iterdir()] == ["m.onnx"]


def test_the_weight_file_is_safetensors_with_the_modules_names(onnxc_cli):
    model = stack(True)
    through_files(onnxc_cli, model)
    stored = load_file("r.safetensors")
    given = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    assert len(stored) == len(given) and "layers.3.up.weight" in stored
    assert all((stored[name] == each).all() for name, each in given.items() if "::" not in name)


def test_the_text_refuses_other_weights(onnxc_cli):
    text, _ = through_files(onnxc_cli, stack(True))
    through_files(onnxc_cli, stack(True, seed=1))
    outcome = onnxc_cli("check", write("old.onnxtxt", text))
    assert outcome.status == 1 and "does not hold the weights" in outcome.err


def test_a_checkpoint_of_the_same_name_survives(onnxc_cli):
    write("m.onnx", stack(True))
    checkpoint = write("m.safetensors", b"\2\0\0\0\0\0\0\0{}")
    outcome = onnxc_cli("m.onnx", "--readable", "-o", "m.onnxtxt")
    assert outcome.status == 1 and "onnxc did not write this file" in outcome.err
    assert len(checkpoint.read_bytes()) == 10 and not Path("m.onnxtxt").exists()


def test_the_weights_that_the_input_reads_survive(onnxc_cli):
    through_files(onnxc_cli, stack(True))
    outcome = onnxc_cli("r.onnxtxt", "--readable", "-o", "r.onnxtext")
    assert outcome.status == 1 and "the input itself reads this file" in outcome.err


@pytest.mark.parametrize("flags", [["-o", "m2.onnx"], ["--plain"], ["--types"]])
def test_flags_that_do_not_go_with_it(onnxc_cli, flags):
    outcome = onnxc_cli(write("m.onnx", stack(True)), "--readable", *flags)
    assert outcome.status == 2 and "--readable" in outcome.err


def test_only_a_model_has_a_readable_form():
    with pytest.raises(TypeError, match="only a model"):
        onnxc.to_text(stack(True).graph, readable=True)


def test_a_model_with_an_error_is_printed_losslessly():
    model = onnxc.parse_model(
        HEADER + "g (float[2] x, int64[2] n) => (float[2] y) { y = Add(x, n) }"
    )
    with pytest.warns(onnxc.CompileWarning, match="lossless"):
        assert onnxc.to_text(model, readable=True) == onnxc.to_text(model)


X = {"x": floats(3, 4)}
TURNS = [X | {"n": np.array(n)} for n in (0, 1, 3)]
SOURCES = {
    "operators": (
        """g (float[N, 4] x) => (a, b, c, d, e) {
          a = (x - (x - 1)) / (x * (2 / x)) - -x ** 2 + (-x) ** 2 + (-2) ** Floor(x)
          b = ~(x < 0) & ((x >= 1) | (x == 0.5)) ^ (x <= -0.0)
          c = Cast <to = int32> (x * 9) % -4 + 1
          d = Mod <fmod = 1> (x, 0.7) + Pow(x, int64 {2}) + Max(x, float {-inf})
          e = Cast <to = double> (x) * 0.1 + Add(double {1}, double {2})
        }""",
        [X],
    ),
    "indices": (
        """g (float[N, 4] x, int64 n) => (a, b, c, d, e, f) {
          a = x[1:, ::2][::-1, None]
          b = Slice(x, [2], [0], [0], [-1])
          c = Reshape(x[:n], [-1, 2, Shape(x)[1] // 2])[..., -1]
          d = Gather <axis = -2> (x, int32[2] {2, 0}) + Gather(float[2] {1, 2}, n % 2)
          e = Slice(x, [0, 1], [2, 3], [-1, 0])
          f = Expand(x[0, 0], [N, n])
        }""",
        TURNS,
    ),
    "blocks": (
        """g (float[N, 4] x, int64 n) => (a, b, steps, count) {
          a = x
          b = x + 1
          for i in range(n) {
            old = a
            if i == 0 { a = b } else if i == 1 { a = -b } else { a = a * b }
            b = old + b
            yield steps = ReduceSum <keepdims = 0> (old)
          }
          count = 0
          while count * count < n { count += 1 }
        }""",
        TURNS,
    ),
    "subgraphs": (
        """g (float[N, 4] x) => (total, rows) {
          half = x[0] / 2
          total, rows = Scan(x[0], x) <
            num_scan_inputs = 1,
            body = step (float[4] so_far, float[4] row) => (float[4] next, float[4] out) {
              next = so_far + row * half
              out = Identity(so_far)
            }
          >
        }""",
        [X],
    ),
    "names": (
        """g (float[N, 4] x, float[4] "w", float[4] "a/b", float "inf")
          => (float[N, 4] x, "if", "y 1", float[2] k, bool[N, 4] t)
        <float[4] "a/b" = {1, 2, 3, 4}, float[2] k = {5, 6}, float[4] "0.for" = {1, 3, 5, 7}>
        {
          "if" = x * w + "a/b" + "0.for" + "inf"
          "y 1" = Identity("if")
          t = Or(x > 0, bool {1})
        }""",
        [X | {"w": floats(4), "inf": np.array(2, np.float32)}],
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_short_forms(onnxc_cli, snapshot, name):
    source, feeds = SOURCES[name]
    model = compiled(HEADER + source)
    text = self_contained(model)
    snapshot(f"readable/{name}.onnxtxt", text)
    assert_same(model, compiled(text), *feeds)
    assert_same(model, through_files(onnxc_cli, model)[1], *feeds)


@pytest.mark.parametrize("liberties", driver._RETREATS[1:])
def test_each_retreat_keeps_the_results(monkeypatch, liberties):
    monkeypatch.setattr(driver, "_RETREATS", [liberties])
    for model, feeds in (
        (compiled(HEADER + SOURCES["blocks"][0]), TURNS),
        (stack(True), [{"x": floats(3, 8)}]),
    ):
        assert_same(model, compiled(self_contained(model)), *feeds)


def random_model(seed):
    """A few random blocks, repeated with other weights and numbers, and with values that escape."""
    pick = random.Random(seed)
    add, values = Builder(pick.random() < 0.5), ["x"]
    kinds = ["Add", "Sub", "Mul", "Max", "Tanh", "Neg", "Elu", "scale", "linear", "norm", "flip"]
    blocks = [
        [(pick.choice(kinds), pick.randint(1, 3)) for _ in range(pick.randint(2, 7))]
        for _ in range(3)
    ]
    for number in range(pick.randint(3, 7)):
        block = pick.choice(blocks)
        for turn in range(pick.choice([1, 2, 3, 5])):
            own = [values[-1]] * 2 + [pick.choice(["x", "x", "x", values[-1]])] * (seed % 2)
            own.append(values[-1])
            for at, (kind, back) in enumerate(block):
                module = f"part{number % 3}.layers.{turn}.{kind}{at}_{number}"
                own.append(random_step(add, pick, module, kind, own[-1], own[-back]))
            values.append(add(f"part{number % 3}.layers.{turn}", "Tanh", own[-1]))
    return add.model(add("", "Sum", values[-1], pick.choice(values)))


def random_step(add, pick, module, kind, last, other):
    if kind in ("linear", "norm"):
        return getattr(add, kind)(module, last)
    if kind == "scale":
        return add(module, "Mul", last, pick.choice([0.5, 2.0, -1e-3]))
    if kind == "flip":
        return add(module, "Gather", last, pick.sample(range(8), 8), axis=1)
    if kind == "Elu":
        return add(module, kind, last, alpha=pick.choice([1.0, 0.3]))
    return add(module, kind, *([last] if kind in ("Tanh", "Neg") else [other, last]))


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 60))]
)
def test_random_repeats(onnxc_cli, seed):
    model, feeds = random_model(seed), {"x": floats(2, 8)}
    assert_same(model, through_files(onnxc_cli, model)[1], feeds)
    assert_same(model, compiled(self_contained(model)), feeds)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50", "densenet121", "inception_v1", "inception_v2"])
def test_onnx_light_models(onnxc_cli, name):
    model = onnx.load(LIGHT / f"light_{name}.onnx")
    text, again = through_files(onnxc_cli, model)
    assert 6 * text.count("\n") <= onnxc_cli("m.onnx").out.count("\n")
    assert_same(model, again, {again.graph.input[0].name: floats(1, 3, 224, 224)})


def as_fed(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


@pytest.mark.slow
@pytest.mark.parametrize("has_constants", [False, True])
def test_onnx_node_tests(has_constants):
    """With `has_constants`, all inputs but the first are initializers, and so become literals."""
    compared = 0
    for case in node_cases():
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        names = [each.name for each in model.graph.input]
        feeds = dict(zip(names, map(as_fed, case.data_sets[0][0]), strict=False))
        for each in list(model.graph.input[1:]) if has_constants and model.ir_version > 3 else ():
            if each.type.HasField("tensor_type") and each.name in feeds:
                model.graph.initializer.append(
                    numpy_helper.from_array(feeds.pop(each.name), each.name)
                )
                model.graph.input.remove(each)
        if any(each.severity == "error" for each in onnxc.check(model)):
            continue
        again = compiled(self_contained(model))
        assert signature(again) == signature(model), case.name
        try:
            expected = results(model, feeds)
        except Exception:  # onnxruntime lacks the operator or the type
            continue
        if expected == results(model, feeds):
            assert results(again, feeds) == expected, case.name
            compared += 1
    assert compared > 1000


def test_a_weight_is_not_given_the_name_of_another_value(onnxc_cli):
    model = compiled("""g (float[2, 32] x) => (y) <float[32, 32] "1" = {0.5, ...}> {
      weight = Relu(x)  y = MatMul(weight, "1") }""")
    text, again = through_files(onnxc_cli, model)
    assert "w.weight_2" in text
    assert_same(model, again, {"x": floats(2, 32)})
