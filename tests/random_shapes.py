"""Random nodes that lean towards the edges of what operators do with sizes, in onnx's own text."""

import json

INT32_MAX, INT64_MAX = 2**31 - 1, 2**63 - 1


class Step:
    """Writes one more tensor, `result`, from the tensors so far, whose ranks are known."""

    def __init__(self, random, ranks, result, opset):
        self.random, self.ranks, self.result, self.opset = random, ranks, result, opset
        self.lines = []
        self.x = self.pick(*ranks, *list(ranks)[-1:] * 3)
        self.rank = ranks[self.x]

    def text(self):
        last = self.pick(*MAKERS)(self)
        return "\n".join([*self.lines, f"{self.result} = Identity({last})"])

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, count, *choices):
        return self.random.choices(choices, k=count)

    def node(self, operator, *inputs, outputs=1, **attributes):
        names = [f"{self.result}_{len(self.lines)}_{index}" for index in range(outputs)]
        given = ", ".join(f"{name} = {json.dumps(value)}" for name, value in attributes.items())
        given = f"<{given}>" if given else ""
        self.lines.append(f"{', '.join(names)} = {operator} {given} ({', '.join(inputs)})")
        return self.pick(*names)

    def integers(self, *values):
        return self.node("Constant", value_ints=values)

    def other(self):
        return self.pick(*self.ranks)

    def axis(self):
        return self.random.randrange(-self.rank, self.rank) if self.rank else 0

    def axes(self):
        chosen = self.random.sample(range(self.rank), self.random.randint(0, self.rank)) or [0]
        return [axis - self.pick(0, self.rank) for axis in chosen]

    def size(self, *numbers, depth=2):
        """A list of one integer: one of these, or something computed from a shape."""
        kind = self.random.random()
        if kind < 0.35:
            return self.integers(self.pick(*numbers))
        if kind < 0.7 or not depth:
            name = self.pick(self.x, self.other())
            axis = self.random.randrange(self.ranks[name] or 1)
            return self.node("Gather", self.node("Shape", name), self.integers(axis))
        first, second = (self.size(-2, -1, 1, 2, 3, depth=depth - 1) for _ in range(2))
        if kind < 0.85:
            return self.node(self.pick("Add", "Sub", "Mul", "Max", "Min"), first, second)
        if kind < 0.9:  # never by 0, which kills some processes
            return self.node(self.pick("Div", "Mod"), first, self.integers(self.pick(-2, 2, 3)))
        if kind < 0.94:
            test = self.node(self.pick("Equal", "Less", "GreaterOrEqual"), first, second)
            return self.node("Where", test, self.integers(1), first)
        if kind < 0.96:
            return self.node(self.pick("Neg", "Abs"), first)
        return self.node("Cast", self.node("Cast", first, to=self.pick(1, 2, 6, 9)), to=7)

    def sizes(self, count, *numbers):
        return self.node("Concat", *(self.size(*numbers) for _ in range(count or 1)), axis=0)

    def scalar(self, *numbers):
        return self.node("Squeeze", self.size(*numbers))

    def filled(self, *shape):
        return self.node("ConstantOfShape", self.integers(*shape))

    def window(self, count):
        attributes = {"strides": self.some(count, 1, 2, 2, 3)}
        if self.random.random() < 0.3:
            attributes["dilations"] = self.some(count, 1, 2)
        if self.random.random() < 0.3:
            return attributes | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        return attributes | {"pads": self.some(2 * count, 0, 0, 1)}

    def image(self):
        """With one channel, and one or two spatial axes."""
        count = min(max(self.rank - 1, 1), 2)
        flat = self.x if self.rank in (2, 3) else self.node("Flatten", self.x, axis=self.axis())
        return self.node("Unsqueeze", flat, self.integers(1)), count if self.rank < 4 else 1


def reshape(step):
    wanted = step.sizes(step.pick(1, 2, 2, 3), -1, -1, -1, 0, 0, 1, 2)
    return step.node("Reshape", step.x, wanted, allowzero=step.pick(0, 0, 1))


def reshape_to_own_sizes(step):
    order = step.random.sample(range(step.rank), step.rank) or [0]
    wanted = step.node("Gather", step.node("Shape", step.x), step.integers(*order))
    if step.pick(True, False):
        front, back = (
            step.node("Slice", wanted, step.integers(start), step.integers(end))
            for start, end in ((0, 2), (2, 9))
        )
        merged = step.pick(step.node("ReduceProd", front), step.integers(-1))
        wanted = step.node("Concat", *step.pick((merged, back), (back, merged)), axis=0)
    return step.node("Reshape", step.x, wanted, allowzero=step.pick(0, 0, 1))


def slice_(step):
    axes = step.axes()
    edges = (0, 0, 1, 2, -1, -1, -2, 7, -7, INT32_MAX, INT64_MAX, -INT64_MAX)
    starts, ends = (step.sizes(len(axes), *edges) for _ in range(2))
    steps = step.integers(*step.some(len(axes), 1, 1, 2, 3, -1, -2))
    return step.node("Slice", step.x, starts, ends, step.integers(*axes), steps)


def broadcast(step):
    return step.node(step.pick("Add", "Max", "MatMul", "PRelu"), step.x, step.other())


def einsum(step):
    equation = step.pick("...i,...i->...", "ij,ij->ji", "...,...", "ij,jk")
    return step.node("Einsum", step.x, step.other(), equation=equation)


def expand(step):
    return step.node("Expand", step.x, step.sizes(step.pick(1, 2, 3), 0, 1, 1, 1, 2))


def concat(step):
    axis = step.axis()
    end = step.size(0, 1, -1)
    part = step.node("Slice", step.x, step.integers(0), end, step.integers(axis))
    return step.node("Concat", step.pick(part, step.x), step.x, axis=axis)


def split(step):
    count, axis = step.pick(2, 3), step.axis()
    if step.pick(True, False):
        equal = {"num_outputs": count} if step.opset >= 18 else {}
        return step.node("Split", step.x, outputs=count, axis=axis, **equal)
    first = step.size(0, 1, 2)
    whole = step.node("Gather", step.node("Shape", step.x), step.integers(axis))
    lengths = step.node("Concat", first, step.node("Sub", whole, first), axis=0)
    return step.node("Split", step.x, lengths, outputs=2, axis=axis)


def pad(step):
    widths = step.sizes(2 * step.rank, 0, 0, 1, 2)
    if step.pick(True, False):  # as PyTorch orders them
        pairs = step.node("Reshape", widths, step.integers(-1, 2))
        bounds = map(step.integers, (-1, -INT64_MAX, 0, -1))
        turned = step.node("Transpose", step.node("Slice", pairs, *bounds), perm=[1, 0])
        widths = step.node("Reshape", turned, step.integers(-1))
    return step.node("Pad", step.x, widths)


def tile(step):
    return step.node("Tile", step.x, step.sizes(step.rank, 0, 1, 1, 2))


def range_(step):
    delta = step.node("Constant", value_int=step.pick(1, 1, 2, -1, -3))
    bounds = step.scalar(0, 0, 1, 5), step.scalar(0, -2, 7), delta
    return step.node("Cast", step.node("Range", *bounds), to=1)


def constant_of_shape(step):
    return step.node("ConstantOfShape", step.sizes(step.pick(1, 2, 3), 0, 1, 4))


def squeeze(step):
    empty = step.node("Slice", step.integers(1), step.integers(0), step.integers(0))
    return step.node("Squeeze", step.x, *step.pick((), (empty,), (step.integers(step.axis()),)))


def rearrange(step):
    operator = step.pick("Flatten", "Transpose", "Softmax", "Trilu")
    attributes = {"axis": step.axis()} if operator == "Flatten" else {}
    return step.node(operator, step.x, **attributes)


def reduce(step):
    axes = step.pick((), (step.integers(*step.axes()),), (step.size(0, -1),))
    flags = {"keepdims": step.pick(0, 1), "noop_with_empty_axes": step.pick(0, 1)}
    return step.node("ReduceSum", step.x, *axes, **flags)


def top_k(step):
    either = step.node("TopK", step.x, step.size(1, 2), outputs=2, axis=step.axis())
    return step.node("Cast", either, to=1)


def convolve(step):
    image, count = step.image()
    kernel = step.filled(1, 1, *step.some(count, 1, 2, 3))
    operator, window = step.pick("Conv", "ConvTranspose"), step.window(count)
    if operator == "ConvTranspose" and step.pick(True, False):
        window["output_padding"] = [step.random.randrange(each) for each in window["strides"]]
    return step.node("Squeeze", step.node(operator, image, kernel, **window), step.integers(1))


def pool(step):
    image, count = step.image()
    operator = step.pick("MaxPool", "AveragePool", "LpPool") if step.opset >= 19 else "MaxPool"
    window = step.window(count) | {"kernel_shape": step.some(count, 1, 2, 2, 3)}
    pooled = step.node(operator, image, ceil_mode=step.pick(0, 1), **window)
    return step.node("Squeeze", pooled, step.integers(1))


def resize(step):
    if step.pick(True, False):
        scales = step.some(step.rank or 1, 1.0, 1.0, 2.0, 0.5, 1.5, 0.7, 0.9, 1 / 3)
        return step.node("Resize", step.x, '""', step.node("Constant", value_floats=scales))
    policy = step.pick("stretch", "stretch", "not_larger", "not_smaller")
    attributes = {"keep_aspect_ratio_policy": policy} if step.opset >= 18 else {}
    return step.node("Resize", step.x, '""', '""', step.sizes(step.rank, 1, 2, 5), **attributes)


MAKERS = [
    *(reshape, reshape_to_own_sizes, slice_, broadcast, convolve, pool) * 2,
    *(einsum, expand, concat, split, pad, tile, range_, constant_of_shape),
    *(squeeze, rearrange, reduce, top_k, resize),
]
