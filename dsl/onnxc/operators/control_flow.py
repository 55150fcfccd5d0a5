"""How If, Loop, Scan and SequenceMap pass types into their bodies and take them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxc.diagnostics import counted
from onnxc.ir.types import UNKNOWN, Dim, Type, better_dim, differ, either, merged, tensor
from onnxc.operators.operation import Mismatch, Use, operand
from onnxc.tensors.elements import BOOL, INT64

# A body's outputs, each with its name.
BodyOutputs = Sequence[tuple[str, Type]]


def is_control_flow(use: Use) -> bool:
    is_standard = use.signature.origin == "onnx" and not use.signature.domain
    if use.name == "Scan":  # a reference may hide the counts
        values = (each.value for name, each in use.operation.attributes.items() if name != "body")
        return is_standard and None not in values
    return is_standard and use.name in ("If", "Loop", "SequenceMap")


def body_inputs(use: Use) -> list[Type]:
    if use.name == "If":
        _require_one_element(use, 0)
        return []
    if use.name == "Loop":
        _require_one_element(use, 0)
        _require_one_element(use, 1)
        # What a loop carries may change its shape from one turn to the next.
        return [tensor(INT64), tensor(BOOL), *(each.without_shape() for each in use.inputs[2:])]
    if use.name == "SequenceMap":
        return [each.inner or UNKNOWN if each.kind == "seq" else each for each in use.inputs]
    use = _without_batch(use)
    states = _state_count(use)
    slices = [_scan_slice(use, index, states)[0] for index in range(states, len(use.inputs))]
    return [*(each.without_data() for each in use.inputs[:states]), *slices]


def is_dead_branch(use: Use, attribute: str) -> bool:
    return use.name == "If" and use.inputs[0].data == (int(attribute == "else_branch"),)


def results(use: Use, bodies: Mapping[str, BodyOutputs]) -> list[Type]:
    extra = 1 if use.name == "Loop" else 0
    for name, outputs in bodies.items():
        if len(outputs) != len(use.outputs) + extra:
            message = (
                f"{use.name} has {counted(len(use.outputs), 'output')} here, "
                f"but its {name} gives {len(outputs)}"
            )
            help = "a Loop's body gives the condition, then one value for each output"
            raise Mismatch("body_signature", message, help if extra else None)
    if use.name == "If":
        return list(map(_either_branch, bodies["then_branch"], bodies["else_branch"]))
    if use.name == "SequenceMap":
        return [Type("seq", inner=type.without_data()) for _, type in bodies["body"]]
    if use.name == "Loop":
        return _loop_results(use, bodies["body"])
    scanned = _scan_results(_without_batch(use), bodies["body"])
    batch = (use.shape(1) or (None,))[:1] if use.signature.since == 8 else ()
    return [
        each if each.shape is None else each._replace(shape=batch + each.shape) for each in scanned
    ]


def _without_batch(use: Use) -> Use:
    """At opset 8, Scan took the sequences' lengths first, and all else had a batch axis."""
    if use.signature.since > 8:
        return use
    inputs = [tensor(each.element, each.shape and each.shape[1:]) for each in use.inputs[1:]]
    return Use(use.operation, use.signature, inputs, use.outputs)


def _require_one_element(use: Use, index: int) -> None:
    if any(differ(dim, 1) for dim in use.shape(index) or ()):
        message = f"{use.name} needs a single element here, not {operand(index)}"
        raise Mismatch("shape_mismatch", message)


def _either_branch(first: tuple[str, Type], second: tuple[str, Type]) -> Type:
    common = either(first[1], second[1])
    if common is None:
        message = (
            f"If's then_branch gives {first[0]}: {first[1]}, "
            f"but its else_branch gives {second[0]}: {second[1]}"
        )
        raise Mismatch("body_signature", message, "both branches must give the same type")
    return common


def _loop_results(use: Use, body: BodyOutputs) -> list[Type]:
    name, condition = body[0]
    if merged(tensor(BOOL), condition) is None:
        message = f"the first output of Loop's body is its condition, but {name} is {condition}"
        raise Mismatch("body_signature", message, "the condition must be bool")
    carried = _carried(use, body[1:], range(2, len(use.inputs)), keeps_shape=False)
    return carried + [_stacked(use, output, 0, None) for output in body[1 + len(carried) :]]


def _carried(use: Use, outputs: BodyOutputs, indices: range, keeps_shape: bool) -> list[Type]:
    if len(outputs) < len(indices):
        message = (
            f"{use.name} carries {counted(len(indices), 'value')}, but gives only {len(outputs)}"
        )
        raise Mismatch("body_signature", message, "each carried value needs an output")
    carried = []
    for index, (name, output) in zip(indices, outputs, strict=False):
        start = use.inputs[index]
        if start.kind == "optional" and output.kind != "optional":
            start = start.inner or UNKNOWN
        common = merged(start.without_data() if keeps_shape else start.without_shape(), output)
        if common is None:
            message = (
                f"{use.name} carries {operand(index)}, but its body gives back {name}: {output}"
            )
            raise Mismatch("body_signature", message)
        carried.append(common.without_data() if keeps_shape else common.without_shape())
    return carried


def _stacked(use: Use, output: tuple[str, Type], axis: int, length: Dim) -> Type:
    name, type = output
    if type.inner is not None:
        raise Mismatch(
            "body_signature", f"{use.name} cannot stack {name}: {type}, which is no tensor"
        )
    if type.shape is None:
        return type.without_data()
    rank = len(type.shape) + 1
    if not -rank <= axis < rank:
        raise Mismatch("bad_axis", f"{use.name} cannot stack {name}: {type} along axis {axis}")
    return tensor(type.element, (*type.shape[: axis % rank], length, *type.shape[axis % rank :]))


def _state_count(use: Use) -> int:
    scanned: int = use.attribute("num_scan_inputs")
    if not 1 <= scanned <= len(use.inputs):
        message = f"num_scan_inputs is {scanned}, but Scan has {counted(len(use.inputs), 'input')}"
        raise Mismatch("body_signature", message)
    return len(use.inputs) - scanned


def _scan_axes(use: Use, attribute: str, count: int) -> Sequence[int]:
    axes: Sequence[int] = use.attribute(attribute, [0] * count)
    if len(axes) != count:
        message = f"{attribute} has {counted(len(axes), 'value')}, but Scan needs {count}"
        raise Mismatch("body_signature", message)
    return axes


def _scan_slice(use: Use, index: int, states: int) -> tuple[Type, Dim]:
    """One step's share of a scanned input, and the number of steps."""
    whole = use.inputs[index]
    axis = _scan_axes(use, "scan_input_axes", len(use.inputs) - states)[index - states]
    if whole.shape is None:
        return whole, None
    axis = use.axis(axis, len(whole.shape), index)
    return tensor(whole.element, whole.shape[:axis] + whole.shape[axis + 1 :]), whole.shape[axis]


def _scan_results(use: Use, body: BodyOutputs) -> list[Type]:
    states = _state_count(use)
    length: Dim = None
    for index in range(states, len(use.inputs)):
        steps = _scan_slice(use, index, states)[1]
        if differ(length, steps):
            message = (
                f"Scan takes {length} steps over earlier inputs, but {steps} over {operand(index)}"
            )
            raise Mismatch("shape_mismatch", message)
        length = better_dim(length, steps)
    carried = _carried(use, body, range(states), keeps_shape=True)
    axes = _scan_axes(use, "scan_output_axes", len(body) - states)
    pairs = zip(body[states:], axes, strict=True)
    return carried + [_stacked(use, output, axis, length) for output, axis in pairs]
