"""Finds the steps that an operator's symbol, an index, a list or a block says exactly."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence

from onnxc.analysis.reshapes import swap_of_last_axes
from onnxc.decompile import literals, naming, symbolic_sizes
from onnxc.decompile.flow import Body, Literal, Operand, Sizes, Step, Value, Weight, is_private
from onnxc.ir.graph import Attribute, Op
from onnxc.ir.tensors import Tensor
from onnxc.ir.types import UNKNOWN, Type
from onnxc.lift.context import Lifting
from onnxc.tensors.elements import BOOL, BY_NAME, BY_NUMBER, INT64

_SYMBOLS = {
    **{"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "MatMul": "@", "Equal": "=="},
    **{"Less": "<", "Greater": ">", "LessOrEqual": "<=", "GreaterOrEqual": ">="},
}
_LOGICAL = {"And": "&", "Or": "|", "Xor": "^", "Not": "~"}
_LAST = (1 << 63) - 1
_FURTHEST_AXIS = 4
# From here on, operators broadcast as NumPy does; and indexing is written with inputs.
_SYMBOL_OPSET, _INDEX_OPSET = 7, 11
# A block may need an Identity, which from here on takes sequences and optionals.
_ANY_COPY_OPSET = 16


def shorten(
    main: Body,
    opset: int,
    lifting: Lifting,
    *,
    has_blocks: bool,
    drops_copies: bool,
    infers_sizes: bool,
) -> dict[Value, str]:
    """Gives each step its form and its text. The result is the values that a size's name gives."""
    steps = sorted(main.all_steps(), key=lambda each: each.position)
    sizes, replaced = _Sizes(main), dict[Value, Value]()
    outputs = {each for body in main.all_bodies() for each in body.results}
    # A value of the interface keeps its name, even one that hides a word of the language.
    hidden = {*main.graph.bound_names(), *main.graph.output_names}
    symbols = (
        sizes.symbols - main.graph.loose_symbols()
        if infers_sizes and opset >= _INDEX_OPSET
        else None
    )
    if symbols is not None:  # whatever served only to compute a size is to go
        for value in (
            each for step in steps for each in step.values if each.step and not each.step.blocks
        ):
            value.step.is_absorbed = True  # type: ignore[union-attr]
    for step in steps:
        step.operands = [replaced.get(each, each) for each in step.operands]  # type: ignore[arg-type]
        if not (step.op.standard_name and step.signature and step.operands):
            continue
        if step.blocks and has_blocks and opset >= _INDEX_OPSET:
            _as_block(step, opset)
        if step.blocks or len(step.outputs) != 1 or None in (*step.outputs, *step.operands[:2]):
            continue
        (result,) = filter(None, step.outputs)
        same = None
        if result not in outputs:
            same = None if symbols is None else symbolic_sizes.by_symbols(result, symbols)
            same = same or sizes.find(step) or _as_literal(step)
        if same is None:
            if step.op.name == "Reshape" and symbols is not None:
                _as_one_transpose(step)
            if not (step.op.name == "Unsqueeze" and "None" in hidden):
                _as_expression(step, opset)
            same = _copied(step) if drops_copies and result not in outputs else None
        if same:
            replaced[result], step.is_absorbed = same, True
    if drops_copies:
        main.results = list(map(_without_copies, main.results))
    _count_uses(main, steps)
    for step in sorted(main.all_steps(), key=lambda each: each.position):
        _spell(step, lifting, not hidden.isdisjoint(("true", "false")))
    return {value: name for name, value in sizes.found.items()}


def _as_expression(step: Step, opset: int) -> None:
    form = _FORMS.get(step.op.name) if opset >= _INDEX_OPSET or step.op.name == "Gather" else None
    if not _as_symbol(step, opset) and form:
        form(step)


def _copied(step: Step) -> Value | None:
    """The operand, if the step gives just that."""
    source, name = step.values[0], step.op.name
    if BY_NUMBER.get(source.type.element) == BY_NAME["float16"]:
        return None  # onnxruntime computes these as floats, and rounds where one is copied
    is_same_type = name == "Cast" and step.op.get("to") == source.type.element
    is_whole = step.form == "index" and set(step.layout) <= {":", "..."}
    is_lone = name == "Identity" or (
        name == "Concat" and len(step.operands) == 1 and step.form == "call"
    )
    return source if is_lone or is_same_type or is_whole else None


def _count_uses(main: Body, steps: list[Step]) -> None:
    """Also drops the steps that short forms have left with nothing to do."""
    bodies = list(main.all_bodies())
    for value in (each for body in bodies for each in body.results):
        value.uses += 2  # so that a weight is not taken for one step's own
    for value in (each for step in steps for each in step.values):
        value.uses += 1
    gone = set()
    for step in reversed(steps):
        if step.is_absorbed and not any(each and each.uses for each in step.outputs):
            gone.add(step)
            for value in step.values:
                value.uses -= 1
    for body in bodies:
        body.steps = [each for each in body.steps if each not in gone]


def _spell(step: Step, lifting: Lifting, hides_truth: bool) -> None:
    for slot, operand in enumerate(step.operands):
        if hides_truth and isinstance(operand, Literal) and operand.type.element == BOOL:
            step.operands[slot] = literals.typed(operand.tensor)
        elif isinstance(operand, Weight) and not operand.role:
            naming.place_weight(operand, step, slot)
        elif (maker := _made_by(operand, "ConstantOfShape")) and is_private(maker.operands[0]):
            # It stands in for a weight, so it belongs where that would.
            naming.place_weight(maker.operands[0], step, slot)  # type: ignore[arg-type]
            maker.module = step.module
    if step.form == "call":
        literals.spell_attributes(step, lifting)
    if step.form not in ("if", "loop"):
        literals.spell_operands(step)
    step.operands = [
        symbolic_sizes.spelt(each) if isinstance(each, Sizes) else each for each in step.operands
    ]


class _Sizes:
    """A size's name means its first place among the inputs, whatever is fed to the others."""

    def __init__(self, main: Body) -> None:
        self._names: dict[tuple[Value, int], str] = {}
        self.found: dict[str, Value] = {}
        declared = {each.name: each.type for each in main.graph.inputs}
        seen = {*declared, *main.graph.output_names, *(each.name for each in main.declared)}
        # In a subgraph that declares the same name, it would mean that graph's own input.
        inner = [each for graph in [*main.graph.all_graphs()][1:] for each in graph.inputs]
        seen.update(dim for each in inner for dim in each.type.shape or () if isinstance(dim, str))
        for value in main.inputs:
            type = declared[value.name]
            for axis, dim in enumerate(type.shape or () if type.kind == "tensor" else ()):
                if isinstance(dim, str) and dim not in seen and naming.is_size_word(dim):
                    self._names[value, axis] = dim
                    seen.add(dim)

    @property
    def symbols(self) -> set[str]:
        return set(self._names.values())

    def find(self, step: Step) -> Value | None:
        if step.op.name != "Gather" or len(step.operands) != 2:
            return None
        shape, index = _made_by(step.operands[0], "Shape"), _integers(step.operands[1], rank=0)
        if shape is None or shape.op.attributes or index is None or not shape.values:
            return None
        name = self._names.get((shape.values[0], index[0]))
        if name is None:
            return None
        shape.is_absorbed = True
        return self.found.setdefault(name, Value(name, _integer(0).type._replace(data=(name,))))


def _made_by(value: Operand, operator: str) -> Step | None:
    step = value.step if isinstance(value, Value) else None
    return step if step and step.op.standard_name == operator else None


def _integers(value: Operand, rank: int = 1) -> tuple[int, ...] | None:
    if not isinstance(value, Literal) or len(value.tensor.dims) != rank:
        return None
    return value.type.integers if BY_NUMBER[value.type.element].kind == "int" else None


def _integer(number: int) -> Literal:
    return Literal(Tensor(INT64, (), [struct.pack("<q", number)]))


def _axes(step: Step) -> Sequence[int] | None:
    axes: Sequence[int] | None = step.op.get("axes")
    return _integers(step.operands[1]) if len(step.operands) > 1 else axes


def _as_literal(step: Step) -> Literal | None:
    """Exporters build even a constant shape from its numbers."""
    first = step.operands[0]
    if step.op.name == "Unsqueeze" and isinstance(first, Literal) and first.type.shape == ():
        return Literal(first.tensor._replace(dims=(1,))) if _axes(step) == (0,) else None
    if step.op.name != "Concat" or step.op.get("axis") not in (0, -1):
        return None
    parts = list(map(_integers, step.operands))
    if None in parts or any(each.type.element != INT64 for each in step.values):
        return None
    numbers = [each for part in parts for each in part or ()]
    if len(numbers) > 16:
        return None
    return Literal(Tensor(INT64, (len(numbers),), [struct.pack(f"<{len(numbers)}q", *numbers)]))


def _as_symbol(step: Step, opset: int) -> bool:
    name, values = step.op.name, step.values
    elements = [each.type.element for each in values]
    if opset < _SYMBOL_OPSET or step.op.attributes or len(values) != len(step.operands):
        return False
    if all(isinstance(each, Literal) for each in values):
        return False
    if len(values) != (1 if name in ("Neg", "Not") else 2):
        return False
    kinds = {BY_NUMBER[each].kind for each in elements if each in BY_NUMBER}
    if name == "Div" and kinds != {"float"}:
        step.form = "//" if all(each.type.is_never_negative for each in values) else "call"
    elif name in _SYMBOLS or name == "Neg":
        step.form = _SYMBOLS.get(name, "neg")
    elif name in _LOGICAL and set(elements) == {BOOL}:
        step.form = _LOGICAL[name]
    elif name == "Pow" and kinds == {"float"} and elements[0] == elements[1]:
        step.form = "**"
    elif name == "Mod" and kinds <= {"int", "uint"}:
        step.form = "%"
    return step.form != "call"


def _single(value: Operand) -> list[Operand] | None:
    """The single values that a vector of int64 is made of, where they can be told."""
    if not isinstance(value, Value) or value.type.element != INT64:
        return None
    if (numbers := _integers(value)) is not None:
        return list(map(_integer, numbers))
    if isinstance(value, Sizes) and value.type.shape:
        return list(symbolic_sizes.items_of(value))
    if value.step and value.step.form == "list":
        value.step.is_absorbed = True
        return list(value.step.operands)
    return [value] if value.type.shape == (1,) and value.step else None


def _concat(step: Step) -> None:
    if step.op.get("axis") not in (0, -1):
        return
    parts = list(map(_single, step.operands))
    items = [each for part in parts for each in part or ()]
    if None not in parts and not all(isinstance(each, Literal) for each in items):
        step.form, step.operands = "list", items


def _as_one_transpose(step: Step) -> None:
    middle = _made_by(step.operands[0], "Transpose")
    first = middle and _made_by(middle.operands[0], "Reshape")
    if not (middle and first and first.form == "call" and step.outputs[0]):
        return
    source, shapes = first.values[0], (middle.values[0].type.shape, step.outputs[0].type.shape)
    if perm := swap_of_last_axes(source.type.shape, shapes[0], middle.op.get("perm"), shapes[1]):
        step.op, step.signature = (
            Op("Transpose", [Attribute("perm", "ints", tuple(perm))]),
            middle.signature,
        )
        step.operands, first.is_absorbed, middle.is_absorbed = [source], True, True


def _reshape(step: Step) -> None:
    if step.op.attributes and 0 not in (_integers(step.operands[-1]) or (0,)):
        step.op = step.op.with_attributes(())  # `allowzero` says nothing of such a shape
    if len(step.operands) == 2 and _integers(step.operands[1]) == (1,):
        _as_list_of_one(step)


def _as_list_of_one(step: Step) -> bool:
    first = step.values[0]
    if first.type[:3] != ("tensor", INT64, ()) or isinstance(first, Literal):
        return False
    step.form, step.operands = "list", [first]
    return True


def _unsqueeze(step: Step) -> None:
    axes = _axes(step)
    inner = _made_by(step.operands[0], "Unsqueeze")
    if inner and inner.form == "index" and "..." not in inner.layout and axes and min(axes) >= 0:
        words = [*inner.layout, *[":"] * (max(axes) + 1)]
        for axis in sorted(axes):
            words.insert(axis, "None")
        both = [axis for axis, word in enumerate(words) if word == "None"]
        if both[-1] <= _FURTHEST_AXIS:
            step.operands, axes, inner.is_absorbed = [inner.operands[0]], both, True
    if axes and not (tuple(axes) in ((0,), (-1,)) and _as_list_of_one(step)):
        _index(step, [(axis, "None", []) for axis in axes])


def _gather(step: Step) -> None:
    if len(step.operands) == 2:
        _index(step, [(step.op.get("axis", 0), "i", step.operands[1:])])


def _slice(step: Step) -> None:
    _, starts, ends, given_axes, given_steps = [*step.operands, None, None, None][:5]
    lower, upper = _bounds(starts), _bounds(ends)
    if lower is None or upper is None:
        return
    axes = _integers(given_axes) if given_axes else tuple(range(len(lower)))
    strides = _integers(given_steps) if given_steps else (1,) * len(lower)
    if not axes or not strides or not len(lower) == len(upper) == len(axes) == len(strides):
        return
    items: list[tuple[int, str, list[Operand]]] = []
    for axis, start, end, stride in zip(axes, lower, upper, strides, strict=True):
        first, last = (_integers(each, rank=0) for each in (start, end))
        if stride > 0:
            bounds = [None if first == (0,) else start, None if last == (_LAST,) else end]
            word = ":".join("i" if each else "" for each in bounds)
            word += f":{stride}" if stride > 1 else ""
            items.append((axis, word, [each for each in bounds if each]))
        elif stride < 0 and first == (-1,) and last and last[0] <= -_LAST:
            items.append((axis, f"::{stride}", []))
        else:
            return
    _index(step, items)


def _bounds(value: Operand) -> list[Operand] | None:
    numbers = _integers(value)
    return _single(value) if numbers is None else list(map(_integer, numbers))


def _index(step: Step, items: list[tuple[int, str, list[Operand]]]) -> None:
    """Each item is an axis, its word, and the operands that the word stands for."""
    base, words = step.operands[0], {axis: word for axis, word, _ in items}
    low, high = min(words), max(words)
    is_too_far = high > _FURTHEST_AXIS or low < -_FURTHEST_AXIS
    if isinstance(base, Literal) or len(words) < len(items) or low < 0 <= high or is_too_far:
        return
    axes = range(low, 0) if low < 0 else range(high + 1)
    step.form = "index"
    step.layout = ("...",) * (low < 0) + tuple(words.get(axis, ":") for axis in axes)
    ordered = sorted(items, key=lambda each: each[0])
    step.operands = [base, *(each for _, _, operands in ordered for each in operands)]


_FORMS: dict[str, Callable[[Step], None]] = {
    "Concat": _concat,
    "Reshape": _reshape,
    "Unsqueeze": _unsqueeze,
    "Gather": _gather,
    "Slice": _slice,
}


def _as_block(step: Step, opset: int) -> None:
    are_tensors = all(each and each.type.kind == "tensor" for each in step.outputs)
    if not are_tensors and opset < _ANY_COPY_OPSET:
        return
    if None in step.outputs or any(each.declared for each in step.blocks.values()):
        return
    if step.op.name == "If" and not isinstance(step.operands[0], Literal):
        step.form = "if"
    elif step.op.name == "Loop" and len(step.operands) >= 2:
        _as_loop(step, step.blocks["body"])
    if step.form != "call":
        for block in step.blocks.values():
            block.results = list(map(_without_copies, block.results))


def _without_copies(value: Value) -> Value:
    while (copy := _made_by(value, "Identity")) is not None:
        copy.is_absorbed, value = True, copy.values[0]
    return value


def _is_true(value: Operand) -> bool:
    is_flag = isinstance(value, Literal) and value.type.element == BOOL
    return is_flag and literals.numbers_of(value.tensor) == ("1",)  # type: ignore[union-attr]


def _keeps_empty_stacks(step: Step, body: Body) -> bool:
    """After no turn a stack has the sizes that are declared, and a block declares the inferred."""
    count, condition = step.operands[:2]
    is_counted = count is None or (_integers(count, rank=0) or (0,))[0] > 0
    if is_counted and (condition is None or _is_true(condition)):
        return True

    def numbers(type: Type) -> list[int] | None:
        return (
            None
            if type.shape is None
            else [each if isinstance(each, int) else 0 for each in type.shape]
        )

    items = body.graph.outputs[len(step.operands) - 1 :]
    return all(
        numbers(each.type) == numbers(body.graph.types.get(each.name, UNKNOWN)) for each in items
    )


def _as_loop(step: Step, body: Body) -> None:
    """Afterwards a loop with no condition has None for it, and none among its body's results."""
    count, condition = step.operands[:2]
    turn, going = body.inputs[:2]
    if any(each.type.kind == "optional" for each in step.values):
        return  # a turn may give back what it holds, and a name cannot change its type
    if any(each.type.shape for each in body.graph.inputs[:2]):
        return  # onnxruntime gives these the rank that is declared
    if not _keeps_empty_stacks(step, body):
        return
    used = {each for inner in body.all_steps() for each in inner.values}
    used.update(each for inner in body.all_bodies() for each in inner.results)
    if (count is None and turn in used) or len(step.outputs) != len(body.results) - 1:
        return
    last = _without_copies(body.results[0])
    is_endless = (condition is None or _is_true(condition)) and (last is going or _is_true(last))
    if is_endless and count is not None and not _reads_condition(body):
        step.form, step.operands[1], body.results = "loop", None, body.results[1:]
    elif condition is not None:
        step.form = "loop"


def _reads_condition(body: Body) -> bool:
    """Whether a Loop's body does more with its condition than to copy it for the next turn."""
    copies = {body.inputs[1]}
    for step in body.all_steps():
        if not copies.isdisjoint(step.values):
            if step.op.standard_name != "Identity":
                return True
            copies.update(filter(None, step.outputs))
    inner = (each for nested in [*body.all_bodies()][1:] for each in nested.results)
    return not copies.isdisjoint([*body.results[1:], *inner])
