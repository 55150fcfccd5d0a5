"""Seeded graphs for the optimiser's tests. Each function writes one of a kind that a pass is for."""

import numpy as np

SIZES = [{"N": 2, "M": 3}, {"N": 1, "M": 1}, {"N": 0, "M": 2}, {"N": 3, "M": 0}, {"N": 4, "M": 4}]
END = 2**63 - 1


def tensor(array, element="float"):
    array = np.asarray(array)
    dims = f"[{','.join(map(str, array.shape))}]" if array.ndim else ""
    return f"{element}{dims} {{{','.join(map(str, array.ravel().tolist()))}}}"


def ints(values):
    return tensor(np.array(values, np.int64), "int64")


class Chain:
    """Statements that each read the value before them. A few are outputs too."""

    def __init__(self, random, opset, inputs):
        self.random, self.opset, self.inputs = random, opset, inputs
        self.lines, self.last, self.outputs = [], "x", []

    def add(self, expression):
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {expression.replace('$', self.last)}")
        self.last = name
        if self.random.random() < 0.1:
            self.outputs.append(name)
        return name

    def with_axes(self, operator, axes):
        if self.opset < 13:
            return self.add(f"{operator} <axes = {axes}> ($)")
        return self.add(f"{operator}($, {ints(axes)})")

    def weights(self, *shape, low=-1.0):
        values = [round(self.random.uniform(low, 2), 3) for _ in range(int(np.prod(shape)))]
        return tensor(np.reshape(values, shape))

    def text(self):
        outputs = ", ".join(dict.fromkeys([*self.outputs, self.last]))
        body = "\n".join(self.lines)
        return (
            f'<opset_import: ["" : {self.opset}]>\ng ({self.inputs}) => ({outputs}) {{\n{body}\n}}'
        )


def _start(random, more=""):
    dims = [random.choice(["N", "M", "?", 1, 1, 2, 3]) for _ in range(random.randint(1, 4))]
    inputs = f"float[{','.join(map(str, dims))}] x{more}"
    return Chain(random, random.choice([11, 13, 18, 21]), inputs), len(dims)


def layout(random):
    chain, rank = _start(random)
    for _ in range(random.randint(2, 5)):
        axis = random.randrange(-rank, rank)
        match random.randrange(8):
            case 0 | 1:
                chain.add(f"Transpose <perm = {random.sample(range(rank), rank)}> ($)")
            case 2:
                chain.with_axes("Unsqueeze", [axis])
                rank += 1
                if random.random() < 0.4:
                    chain.with_axes("Squeeze", [axis])
                    rank -= 1
            case 3:
                target = random.choice([[-1], [0, -1], [1, -1], [-1, 1], [0, 1, -1], [0] * rank])
                chain.add(f"Reshape($, {ints(target)})")
                rank = len(target)
            case 4:
                chain.add(f"Flatten <axis = {axis}> ($)")
                rank = 2
            case 5 | 6:
                cut = random.choice(
                    [(0, END, 1), (1, END, 1), (0, 2, 1), (-1, -END, -1), (0, 9, 2)]
                )
                start, end, step = cut
                chain.add(f"Slice($, [{start}], [{end}], [{axis}], [{step}])")
            case 7:
                chain.add(f"Concat <axis = {random.choice([0, axis])}> ($, $)")
    return chain.text()


def idle(random):
    chain, rank = _start(random)
    ones = [1] * random.randint(1, 4)
    elements = ["bool", "int8", "uint8", "int32", "int64", "double", "float"]
    for _ in range(random.randint(1, 5)):
        number = random.choice(["0.0", "-0.0", "1.0", "2.0"])
        constant = random.choice([f"float {{{number}}}", f"float[1] {{{number}}}"])
        casts = "Min(Abs(Floor($ * 90.0)), 127.0)"
        for element in (*random.choices(elements, k=3), "float"):
            casts = f"Cast <to = {element}> ({casts})"
        choices = [
            *(f"{name}($)" for name in ("Identity", "Dropout", "Neg", "Relu", "Abs", "Sum", "Max")),
            *(f"{name}($, {constant})" for name in ("Add", "Sub", "Mul", "Div")),
            *(f"{name}({constant}, $)" for name in ("Add", "Sub", "Mul")),
            *("Neg(Neg($))", "Expand($, Shape($))", "Concat <axis = 0> ($)", casts, casts),
            f"Tile($, {ints(random.choices([1, 1, 2], k=rank))})",
            f"Pad($, {ints(random.choices([0, 0, 0, 1], k=2 * rank))})",
            f"Where(bool {{{random.randint(0, 1)}}}, $, -$)",
        ]
        chain.add(random.choice(choices))
    chain.add(random.choice([f"Expand($, {ints(ones)})", f"$ * {tensor(np.ones(ones))}"]))
    return chain.text()


def shapes(random):
    chain, rank = _start(random, ", float[N,M] other")

    def size():
        source, count = random.choice([("$", rank), ("$", rank), ("other", 2)])
        one = f"Gather(Shape({source}), {ints(random.randrange(count))})"
        one = random.choice([one, one, one, f"{one} * 2", f"{one} + 1", f"Div({one}, 2)"])
        return random.choice([f"Reshape({one}, [1])"] * 5 + ["[1]", "[2]"])

    for _ in range(random.randint(1, 3)):
        count = random.randint(1, 3)
        parts = [size() for _ in range(count)]
        match random.randrange(3):
            case 0:
                parts[random.randrange(count)] = "[-1]"
                flag = random.choice(["", "<allowzero = 1>"]) if chain.opset > 13 else ""
                chain.add(f"Reshape {flag} ($, Concat <axis = 0> ({', '.join(parts)}))")
                rank = count
            case 1:
                order = random.sample(range(rank), rank)
                parts = [f"Gather(Shape($), [{axis}])" for axis in order]
                flag = random.choice(["", "<allowzero = 1>"]) if chain.opset > 13 else ""
                chain.add(f"Reshape {flag} ($, Concat <axis = 0> ({', '.join(parts)}))")
            case 2:
                pads = ", ".join(random.choice([size(), "[0]", "[0]"]) for _ in range(2 * rank))
                pairs = f"Reshape(Concat <axis = 0> ({pads}), [-1, 2])"
                chain.add(f"Pad($, Reshape(Transpose({pairs}), [-1]))")
    return chain.text()


def _arithmetic(random, names):
    first, second = random.choice(names), random.choice(names)
    slope = random.choice([0.1, 0.2])
    return random.choice(
        [
            *(f"{first} {symbol} {second}" for symbol in "+-*"),
            f"LeakyRelu <alpha = {slope}> ({first})",
            f"{first} + Sqrt(float {{{random.choice([4, 9])}}})",
        ]
    )


def repeats(random):
    """In the main graph, in branches and in a def."""
    chain = Chain(random, 18, "float[N,2] x, float[N,2] other")
    names = ["x", "other"]
    for _ in range(8):
        first, second = _arithmetic(random, names[:3]), _arithmetic(random, names[-2:])
        condition = random.choice(["bool {1}", "bool {0}", "ReduceSum <keepdims = 0> (x) > 0"])
        branches = (
            f"then_branch = a () => (p) {{ p = {first} }}, "
            f"else_branch = b () => (p) {{ p = {second} }}"
        )
        call = f"F({random.choice(names[:2])}, x)"
        names.append(
            chain.add(random.choice([first, first, call, f"If({condition}) <{branches}>"]))
        )
    chain.outputs += names[2:]
    one, two = (_arithmetic(random, ["a", "b"]) for _ in range(2))
    return chain.text() + f"\ndef F (a, b) => (c) {{ c = ({one}) * ({two}) + ({one}) }}"


def constants(random):
    chain = Chain(random, 18, "float x")
    chain.add(chain.weights(2, 1, 3))
    for _ in range(4):
        choices = [
            f"Transpose <perm = {random.sample(range(3), 3)}> ($)",
            "Transpose($)",
            f"Concat <axis = {random.randrange(-3, 3)}> ($, $)",
            f"Gather <axis = {random.randrange(-3, 3)}> ($, [-1, 0])",
            "Reshape($, [1, 0, -1])",
            "Expand(Reshape($, [1, 1, -1]), [2, 1, 1])",
            "$ + ConstantOfShape <value = float[1] {0.3}> (Shape($))",
            "Tanh($)",
        ]
        chain.add(random.choice(choices))
    chain.add("$ * x")
    return chain.text()


def weights(random):
    """Four channels throughout, and as many columns, so that a wrong axis would fit too."""
    is_image = random.random() < 0.65
    chain = Chain(random, random.choice([11, 15]), f"float[N,4{',4,4' * is_image}] x")
    draw = chain.weights
    for _ in range(random.randint(2, 6)):
        group, bias = random.choice([1, 2, 4]), random.choice(["", f", {draw(4)}"])
        shape = random.choice([(), (1,), *([(4, 1, 1), (1, 4, 1, 1)] if is_image else [(1, 4)])])
        constant = draw(*random.choice([shape] * 5 + [(4,)]), low=0.5)
        choices = [
            *(f"$ {symbol} {constant}" for symbol in "+-*/"),
            *(f"{constant} {symbol} $" for symbol in "+-*"),
            f"BatchNormalization <epsilon = 0.1> ($, {draw(4)}, {draw(4)}, {draw(4)}, "
            f"{draw(4, low=0.1)})",
        ]
        padding = random.choice(["pads = [1, 1, 1, 1]", 'auto_pad = "SAME_UPPER"'])
        fill = random.choice(["", "", ", float {1}"])
        kernel = f"{draw(4, 4 // group, 3, 3)}{bias}"
        image_layers = [
            f"Conv <group = {group}, {padding}> ($, {kernel})",
            f"Conv <group = {group}> ($, {draw(4, 4 // group, 1, 1)}{bias})",
            f"Conv <group = {group}> (Pad($, [0, 0, 2, 1, 0, 0, 0, 1]{fill}), {kernel})",
            f"ConvTranspose <group = {group}, pads = [1, 1, 1, 1]> ($, {kernel})",
        ]
        flags = f"alpha = 0.5, beta = {random.choice([1.0, 2.0])}, transB = {random.randint(0, 1)}"
        matrix_layers = [
            f"$ @ {draw(4, 4)}",
            f"Gemm <{flags}> ($, {draw(4, 4)}{bias})",
            f"Gemm <transA = 1> (Transpose($), {draw(4, 4)}{bias})",
        ]
        chain.add(random.choice(choices + 2 * (image_layers if is_image else matrix_layers)))
    return chain.text()
