"""Seeded texts for the benchmarks."""

import random

HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'


def exporter_style(node_count, seed=0):
    """Labelled nodes with quoted names, in layers of five whose widths vary."""
    rng, width, value = random.Random(seed), 16, "X"
    weights, nodes = [], []
    for layer in range(node_count // 5):
        path, following = f"/encoder/layer.{layer}", rng.randrange(8, 512)
        weight, bias = f'"encoder.layer.{layer}.weight"', f'"encoder.layer.{layer}.bias"'
        weights += [f"float[{width},{following}] {weight}", f"float[{following}] {bias}"]
        last = rng.choice(["Softmax <axis = -1>", "LeakyRelu <alpha = 0.1>", "Tanh", "Relu"])
        for operator, inputs in [
            ("MatMul", [value, weight]),
            ("Add", [f'"{path}/MatMul_output_0"', bias]),
            ("Sigmoid", [f'"{path}/Add_output_0"']),
            ("Mul", [f'"{path}/Add_output_0"', f'"{path}/Sigmoid_output_0"']),
            (last, [f'"{path}/Mul_output_0"']),
        ]:
            name = f"{path}/{operator.split()[0]}"
            value = f'"{name}_output_0"'
            nodes.append(f'   ["{name}"] {value} = {operator} ({", ".join(inputs)})\n')
        width = following
    signature = (
        f"(float[batch,seq,16] X, {', '.join(weights)}) => (float[batch,seq,{width}] {value})"
    )
    return f"{HEADER}main {signature} {{\n{''.join(nodes)}}}\n"


def literal(element_count):
    rng = random.Random(0)
    pool = [f"{rng.gauss(0, 0.05):.7g}" for _ in range(100_003)]
    numbers = ",".join(rng.choices(pool, k=element_count))
    tensor = f"float[{element_count}]"
    return f"{HEADER}main ({tensor} X) => ({tensor} Y) <{tensor} W = {{{numbers}}}> {{ Y = Add(X, W) }}\n"


def _chain(lines, count, after=""):
    return (
        f"{HEADER}main (float[2] v0, bool c) => (float[2] v{count}) {{\n{''.join(lines)}}}\n{after}"
    )


def subgraphs(count):
    """The attributes vary, so that no result of inference can be used again."""

    def node(i):
        branches = (
            f"{branch}_branch = {branch} () => (float[2] {branch}{i}) {{ {branch}{i} = {op}(v{i}) }}"
            for branch, op in (("then", f"LeakyRelu <alpha = 0.{i}1> "), ("else", "Neg"))
        )
        return f"  v{i + 1} = If (c) <{', '.join(branches)}>\n"

    return _chain(map(node, range(count)), count)


def expressions(count, spelt_out=False):
    """Four nodes to a line; `spelt_out` gives the same model in the syntax that upstream reads."""
    short = "  v{j} = Relu(v{i} * 0.5 + v{i})\n"
    long = "  k{i} = Constant <value = float {{0.5}}> ()\n  m{i} = Mul(v{i}, k{i})\n  a{i} = Add(m{i}, v{i})\n  v{j} = Relu(a{i})\n"
    return _chain(
        ((long if spelt_out else short).format(i=i, j=i + 1) for i in range(count)), count
    )


def errors(count):
    return _chain((f"  v{i + 1} = Relu(missing{i})\n" for i in range(count)), count)


def calls(count):
    definitions = "".join(
        f"def F{i} (x) => (y) {{ y = x * {i} + x }}\n" for i in range(count // 10)
    )
    return _chain((f"  v{i + 1} = F{i // 10}(v{i})\n" for i in range(count)), count, definitions)


def comments(count):
    return _chain(
        (f"  # step {i}\n  v{i + 1} = Relu(v{i})  # trailing\n" for i in range(count)), count
    )


def long_names(length):
    name = "n" * length
    return _chain([f"  {name} = Relu(v0)\n", f"  v1 = Neg({name})\n"], 1)


def blocks(count):
    line = "  v{j} = v{i}\n  for _ in range(2) {{ if c {{ v{j} += v{i}[::-1] }} }}\n"
    return _chain((line.format(i=i, j=i + 1) for i in range(count)), count)


def unrolled(count):
    loop = f"  v1 = v0\n  static for i in range({count}) {{ v1 = Step <by = i> (v1) }}\n"
    step = (
        "def Step <by: int> (x) => (y) { static if @by % 2 == 0 { y = x + @by } else { y = -x } }"
    )
    return _chain([loop], 1, step)


def gelus(count):
    """Layers that `--readable` can fold and the rules of `fuse` match, with a Sin in the middle."""
    line = "  v{j} = {op}(v{i} * (Erf(v{i} / 1.4142135) + 1) * 0.5)\n"
    return _chain(
        (line.format(i=i, j=i + 1, op="Sin" if i == count // 2 else "Tanh") for i in range(count)),
        count,
    )


def noted(count):
    """Each node has a stack trace of 1 KB, as PyTorch's exporter leaves it."""
    line = '  v{j} = Relu(v{i}) @{{metadata_props: ["stack_trace": "{trace}"]}}\n'
    frame = "File model.py, line {}, in forward; "
    return _chain(
        (line.format(i=i, j=i + 1, trace=frame.format(i) * 28) for i in range(count)), count
    )


def weights(count):
    stored = ", ".join(
        f'float[512, 512] w{i} = {{random: "normal", std: 0.04}}' for i in range(count)
    )
    layers = "".join(f"  v{i + 1} = Tanh(v{i} @ w{i})\n" for i in range(count))
    return f"{HEADER}main (float[1, 512] v0) => (v{count}) <{stored}> {{\n{layers}}}\n"


def fixture_program(count):
    texts = [exporter_style(10, seed) for seed in range(count)]
    return f"import onnxc\nfor text in {texts!r}:\n    onnxc.compile(text)\n"
