"""Each transform, on a random model. `python tests/random_transforms.py COUNT [FIRST]` tries many."""

import faulthandler
import random
import re
import sys
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import onnx
import onnxruntime

import onnxc
from onnxc import testing
from onnxc.support.processes import Child, Lost, Parent, core_count

SIZES = [{"N": 2, "M": 3}, {"N": 1, "M": 1}, {"N": 0, "M": 2}, {"N": 3, "M": 0}, {"N": 4, "M": 4}]
# onnxruntime itself crashes where these get an empty tensor.
CRASH_IF_EMPTY = re.compile(r"= (GRU|LSTM|RNN|Scan|Unique)\b")
SPECIALS = [-0.0, 0.0, -1.5]
# Few operators meet each other far more often, and the optimiser looks for such neighbours.
NEIGHBOURS = [
    "Transpose Reshape Flatten Squeeze Unsqueeze Slice Concat Split Gather Expand Relu Add Identity",
    "Shape Gather Concat Reshape Slice Cast Mul Div Add Sub Equal Where ConstantOfShape Expand Range Size",
    "Conv ConvTranspose Gemm MatMul BatchNormalization Add Sub Mul Div Pad Transpose",
    "If Loop Add Mul Neg Abs Cast Not Where Dropout Clip Relu Max Min Identity Constant",
]


class Refused(Exception):
    pass


class Unjudged(Exception):
    pass


def session_of(model):
    """With prepacking, a product with a constant is summed in another order."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def feeds_of(model, sizes):
    feeds = {}
    for seed, each in enumerate(model.graph.input):
        tensor = each.type.tensor_type
        dims = enumerate(tensor.shape.dim)
        shape = [dim.dim_value or sizes.get(dim.dim_param, at % 2 + 1) for at, dim in dims]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        numbers = np.array(np.random.default_rng(seed).standard_normal(shape))
        if dtype.kind == "f":
            numbers.flat[:3] = SPECIALS[: numbers.size]
        feeds[each.name] = np.array(numbers if dtype.kind == "f" else abs(numbers) * 2 // 1, dtype)
    return feeds


def results_of(model, all_sizes=SIZES):
    """At each of the sizes that onnxruntime takes: the sizes, the inputs and the outputs."""
    session, quiet = session_of(model), onnxruntime.RunOptions()
    quiet.log_severity_level = 4
    for sizes in all_sizes:
        feeds = feeds_of(model, sizes)
        try:
            yield sizes, feeds, session.run(None, feeds, quiet)
        except Exception:  # such as a Reshape that does not fit these sizes
            continue


def assert_same_bits(changed, model, all_sizes=SIZES):
    """Gives the number of sizes at which the model runs."""
    session, runs = session_of(changed), list(results_of(model, all_sizes))
    for sizes, feeds, expected in runs:
        for want, got in zip(expected, session.run(None, feeds), strict=True):
            assert bits_of(got) == bits_of(want), f"at {sizes}, {got!r} is not {want!r}"
    return len(runs)


def bits_of(value):
    if isinstance(value, list):
        return list(map(bits_of, value))
    return value.shape, value.dtype, np.where(value != value, np.nan, value).tobytes()


def assert_equivalent(changed, model, **tolerances):
    try:
        testing.assert_equivalent(changed, model, **tolerances)
    except AssertionError as error:
        # An output that is NaN on both sides proves nothing, but differs in nothing either.
        if not str(error).startswith("nothing is proven"):
            raise


@lru_cache(1)
def text_of(data):
    return onnxc.to_text(onnxc.transform(onnx.ModelProto.FromString(data), types=True))


def assert_kept(changed, model, is_exact):
    onnx.checker.check_model(changed, full_check=True)
    text = text_of(model.SerializeToString())
    # onnxruntime computes a run of float16 nodes in float, so the bits depend on the neighbours.
    if "float16" in text:
        assert_equivalent(changed, model, rtol=1e-2)
    elif is_exact:
        assert assert_same_bits(changed, model, SIZES[:2] if CRASH_IF_EMPTY.search(text) else SIZES)
    else:
        assert_equivalent(changed, model)


def simplified(model, rng):
    changed = onnxc.transform(model, optimize=1)
    assert_kept(changed, model, is_exact=True)
    return changed


def fused(model, rng):
    changed = onnxc.transform(model, optimize=2)
    assert_kept(changed, model, is_exact=False)
    return changed


def converted(model, rng):
    try:
        changed = onnxc.transform(model, opset=rng.randint(11, 23))
    except onnxc.CompileError as error:
        assert [each.code for each in error.diagnostics] == ["transform"]
        raise Refused from None
    if changed.opset_import[0].version >= 22 and re.search("GlobalLpPool|RoiAlign", str(changed)):
        raise Unjudged  # onnxruntime has no kernel for their newest version
    assert_kept(changed, model, is_exact=False)
    return changed


def readable(model, rng):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "(?s).*not_readable")
        changed = onnxc.compile(onnxc.to_text(model, readable=True))
    assert_kept(changed, model, is_exact=True)
    return changed


def typed(model, rng):
    """Each value has the type and the sizes that are written for it."""
    changed = onnxc.transform(model, types=True)
    onnx.checker.check_model(changed, full_check=True)
    exposed = onnx.ModelProto.FromString(changed.SerializeToString())
    stacks = {name for each in model.graph.node if each.op_type == "Loop" for name in each.output}
    exposed.graph.output.extend(changed.graph.value_info)
    for sizes, _, values in results_of(exposed, [SIZES[0], SIZES[1], SIZES[4]]):
        for declared, value in zip(exposed.graph.output, values, strict=True):
            tensor = declared.type.tensor_type
            if tensor.HasField("shape"):
                assert value.dtype == onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
                written = [size_of(dim, sizes) for dim in tensor.shape.dim]
                if declared.name in stacks and value.shape[:1] == (0,):
                    continue  # ONNX leaves open the other sizes of a stack with no turn
                for size, found in zip(written, value.shape, strict=True):
                    assert size in (found, None), f"{declared.name} at {sizes}"
    return changed


def size_of(dim, sizes):
    if dim.dim_param:
        return eval(dim.dim_param, {"min": min, "max": max}, sizes)
    return dim.dim_value if dim.HasField("dim_value") else None


def narrowed(model, rng):
    """On inputs that the type holds, so that a comparison of two of them stays as it was."""
    name, tolerance = rng.choice([("float16", 0.02), ("float16", 0.02), ("bfloat16", 0.1)])
    try:
        changed = onnxc.transform(model, precision=name)
    except onnxc.CompileError as error:
        assert "needs opset 13" in str(error)
        raise Refused from None
    onnx.checker.check_model(changed, full_check=True)
    assert changed.graph.input == model.graph.input and changed.graph.output == model.graph.output
    feeds = {
        name: np.asarray(np.round(each * 16) / 16, each.dtype) if each.dtype.kind == "f" else each
        for name, each in feeds_of(model, SIZES[0]).items()
    }
    before, after = (session_of(each).run(None, feeds) for each in (model, changed))
    for want, got in zip(before, after, strict=True):
        if isinstance(want, np.ndarray) and want.dtype.kind == "f":
            scale = abs(want[np.isfinite(want)]).max(initial=1)
            assert got.shape == want.shape
            # A few elements may be near a pole or a jump, where any rounding shows.
            assert (~np.isclose(got, want, 0, tolerance * scale, True)).sum() <= want.size / 10
    return changed


def opened(model, rng):
    """With a batch of 1 baked in by `-O` and opened again, each row gives what it gave alone."""
    dims = {dim.dim_param for each in model.graph.input for dim in each.type.tensor_type.shape.dim}
    sizes = {name: size for name, size in {"N": 1, "M": 1}.items() if name in dims}
    try:
        fixed = onnxc.transform(model, dims=sizes, optimize=1)
        alone, rows = session_of(fixed), [feeds_of(fixed, {}) for _ in range(3)]
        ones = [
            (name, at)
            for name, x in rows[0].items()
            for at in np.flatnonzero(np.array(x.shape) == 1)
        ]
        name, axis = min(ones, key=lambda each: (each[1] > 0, rng.random()))
        for number, row in enumerate(rows):
            row[name] = np.roll(row[name], number) if number < 2 else row[name][..., ::-1].copy()
        wanted = [alone.run(None, row) for row in rows]
    except Exception:  # it has no size of 1, or does not run with one
        raise Unjudged from None
    shape = ["B" if at == axis else size for at, size in enumerate(rows[0][name].shape)]
    try:
        changed = onnxc.transform(fixed, shapes={name: shape})
    except onnxc.CompileError:
        raise Refused from None
    onnx.checker.check_model(changed, full_check=True)
    batch = rows[0] | {name: np.concatenate([row[name] for row in rows], axis)}
    for got, *each in zip(session_of(changed).run(None, batch), *wanted, strict=True):
        if isinstance(got, np.ndarray) and got.dtype.kind != "O":
            assert any(is_near(got, whole) for whole in batched(each, got.shape))
    return changed


def batched(rows, shape):
    """Each way to put three rows together, where the batch may be merged with other sizes."""
    old = rows[0].shape
    if shape == old:
        yield from rows[:1] * all(is_near(rows[0], each) for each in rows)
    for axis in np.flatnonzero(np.array(shape) != old):
        for outer in (each for each in range(1, old[axis] + 1) if old[axis] % each == 0):
            parted = [each.reshape(*old[:axis], outer, -1, *old[axis + 1 :]) for each in rows]
            yield np.stack(parted, axis + 1).reshape(shape)


def is_near(first, second):
    return np.allclose(first.astype(float), second.astype(float), 1e-2, 1e-3, equal_nan=True)


TRANSFORMS = [simplified, fused, converted, readable, typed, narrowed, opened]


def model_of(seed):
    rng = random.Random(seed)
    ops = rng.choice(NEIGHBOURS).split() if seed % 3 == 2 else None
    opset = rng.choice([11, 12, 13, 14, 17, 18, 19, 20, 21, 21, 23, 23])
    return testing.random_model(seed, ops, opset, rng.choice([4, 8, 12]))


def runs(model):
    try:
        return bool(list(results_of(model, SIZES[:1])))
    except Exception:  # onnxruntime has no kernel
        return False


def outcomes_of(seed):
    model, found = model_of(seed), []
    for transform in TRANSFORMS if runs(model) else []:
        try:
            with warnings.catch_warnings(action="ignore"):
                changed = transform(model, random.Random(seed))
            found.append((transform.__name__, "same" if changed == model else "changed"))
        except (Refused, Unjudged) as outcome:
            found.append((transform.__name__, type(outcome).__name__.lower()))
        except Exception as error:
            found.append((transform.__name__, "FAULT"))
            text = " ".join("".join(traceback.format_exception_only(error)).split())
            print(f"seed {seed}, {transform.__name__}: {text[:400]}", flush=True)
    return found or [("model", "does not run")]


def serve():
    parent = Parent()
    faulthandler.enable()
    while True:
        parent.send(outcomes_of(parent.receive()))


def tally_of(seeds):
    """In another process, since onnxruntime crashes on some valid models."""
    tally, child = Counter(), None
    for seed in seeds:
        child = child if child and child.is_alive else Child("random_transforms", is_quiet=False)
        child.send(seed)
        try:
            tally.update(child.receive(60))
        except Lost as lost:
            tally["model", "FAULT"] += 1
            print(f"seed {seed}: {'hangs' if lost.is_timeout else 'crashes'}", flush=True)
    return tally


if __name__ == "__main__":
    first, cores = int(sys.argv[2]) if len(sys.argv) > 2 else 0, core_count()
    seeds = range(first, first + int(sys.argv[1]))
    with ThreadPoolExecutor(cores) as threads:
        tally = sum(threads.map(tally_of, (seeds[at::cores] for at in range(cores))), Counter())
    print(*(f"{name} {word}: {count:,}" for (name, word), count in sorted(tally.items())), sep="\n")
    sys.exit(any(word == "FAULT" for _, word in tally))
