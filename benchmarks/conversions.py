"""Converts and optimises onnx's node test cases, beside onnx.version_converter.

Only cases that onnxruntime gets right as they are count. Each result is run on the case's own
inputs. Exits 1 if onnxc gives a wrong result or misses its targets.
"""

import sys
import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import defs, numpy_helper, version_converter
from onnx.backend.test.case.node import collect_testcases

import onnxc

OLD, NEW = 13, 28


def as_value(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data


def feeds_of(case):
    values = map(as_value, case.data_sets[0][0])
    return {
        each.name: np.asarray(value) if isinstance(value, np.generic) else value
        for each, value in zip(case.model.graph.input, values, strict=False)
    }


def is_close(actual, expected, case):
    if isinstance(expected, list):
        pairs = zip(actual, expected, strict=False)
        return len(actual) == len(expected) and all(is_close(*pair, case) for pair in pairs)
    actual, expected = np.asarray(actual), np.asarray(as_value(expected))
    if actual.shape != expected.shape or actual.dtype.kind != "f":
        return np.array_equal(actual, expected)
    rtol, atol = (1e-2, 1e-3) if actual.dtype == np.float16 else (case.rtol, max(case.atol, 1e-5))
    return np.allclose(actual, expected, rtol, atol, equal_nan=True)


def outcome(model, case, feeds):
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString())
        results = session.run(None, feeds)
    except Exception as error:
        return "without a kernel" if "NOT_IMPLEMENTED" in str(error) else "does not run"
    return "right" if is_close(results, list(case.data_sets[0][1]), case) else "wrong"


def with_onnxc(model, opset, optimises=False):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return onnxc.transform(model, opset=opset, optimize=optimises)


def all_nodes(graph):
    for node in graph.node:
        yield node
        for each in node.attribute:
            yield from all_nodes(each.g)


def constraint(type):
    """As ONNX's signatures spell it; None if it is not known."""
    kind = type.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        inner = constraint(getattr(type, kind).elem_type)
        return inner and f"{'seq' if kind == 'sequence_type' else 'optional'}({inner})"
    element = type.tensor_type.elem_type
    return f"tensor({onnx.TensorProto.DataType.Name(element).lower()})" if element else None


def with_constant_inputs(case):
    """So that folding has something to do."""
    model, feeds = onnx.ModelProto.FromString(case.model.SerializeToString()), feeds_of(case)
    for each in list(model.graph.input):
        if isinstance(feeds.get(each.name), np.ndarray):
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(each.name), each.name))
            model.graph.input.remove(each)
    model.ir_version = max(model.ir_version, 4)
    return model, feeds


def exists_at(model, opset):
    """Whether its operators, their attributes and their types all exist at an opset."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {
        each.name: constraint(each.type)
        for each in (*graph.input, *graph.value_info, *graph.output)
    }
    for node in (each for each in all_nodes(graph) if not each.domain):
        if not defs.has(node.op_type, opset):
            return False
        schema = defs.get_schema(node.op_type, opset)
        allowed = {each for formal in (*schema.inputs, *schema.outputs) for each in formal.types}
        used = {types.get(name) for name in (*node.input, *node.output)} - {None}
        used -= {"tensor(int64)"} if node.op_type.startswith("Reduce") else set()  # the axes
        if {each.name for each in node.attribute} - set(schema.attributes) or used - allowed:
            return False
    return True


def tally(title, cases, transform, is_verbose):
    counts = Counter()
    for case in cases:
        model, feeds = with_constant_inputs(case) if "-O" in title else (case.model, feeds_of(case))
        try:
            result = reason = outcome(transform(model), case, feeds)
        except (
            onnxc.CompileError,
            RuntimeError,
            version_converter.ConvertError,
            onnx.shape_inference.InferenceError,
        ) as error:
            result, reason = "refused", str(error).partition("\n")[0]
        counts[result] += 1
        if is_verbose and result != "right":
            print(f"    {case.name}: {reason}")
    print(
        f"{title}: {len(cases)} cases; "
        + ", ".join(f"{n} {what}" for what, n in counts.most_common())
    )
    return counts


def main():
    onnxruntime.set_default_logger_severity(4)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    cases = [case for case in cases if outcome(case.model, case, feeds_of(case)) == "right"]
    newer = [
        case
        for case in cases
        if any(not each.domain and each.version > OLD for each in case.model.opset_import)
    ]
    possible = [case for case in newer if exists_at(case.model, OLD)]
    others = [case for case in newer if not exists_at(case.model, OLD)]
    is_verbose = "-v" in sys.argv
    up = tally(f"onnxc up to {NEW}", cases, lambda m: with_onnxc(m, NEW), is_verbose)
    down = tally(f"onnxc down to {OLD}", possible, lambda m: with_onnxc(m, OLD), is_verbose)
    rest = [
        tally(
            f"onnxc down to {OLD}, newer operators",
            others,
            lambda m: with_onnxc(m, OLD),
            is_verbose,
        ),
        tally("onnxc down to 9", cases, lambda m: with_onnxc(m, 9), False),
        tally(
            f"onnxc down to 9 and up to {NEW}",
            cases,
            lambda m: with_onnxc(with_onnxc(m, 9), NEW),
            False,
        ),
        tally("onnxc -O", cases, lambda m: with_onnxc(m, None, optimises=True), is_verbose),
    ]
    tally(f"onnx up to {NEW}", cases, lambda m: version_converter.convert_version(m, NEW), False)
    tally(
        f"onnx down to {OLD}", possible, lambda m: version_converter.convert_version(m, OLD), False
    )
    tally(
        f"onnx down to {OLD}, newer operators",
        others,
        lambda m: version_converter.convert_version(m, OLD),
        False,
    )
    has_wrong = any(counts["wrong"] for counts in (up, down, *rest))
    return (
        has_wrong
        or up["right"] + up["without a kernel"] < len(cases)
        or down["right"] < 0.9 * len(possible)
    )


if __name__ == "__main__":
    sys.exit(main())
