"""Properties that hold of any input. `python tests/fuzz.py MINUTES [SEED]` tries them at length."""

import math
import random
import re
import sys
import time
import traceback
import warnings
from contextlib import redirect_stderr, suppress
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import lark
import onnx
import onnx.parser
from google.protobuf.message import DecodeError

import exported
import onnxc
import random_inputs
from onnxc import cli
from onnxc.codec.decode import Decoder
from onnxc.codec.encode import encoded
from onnxc.diagnostics import Refusal
from onnxc.diagnostics.render import render_all
from onnxc.driver import compiling, printing
from onnxc.driver.loaded import check_binary
from onnxc.driver.reading import Binary
from onnxc.driver.settings import Settings
from onnxc.ir.origins import site_of
from onnxc.lift.context import Lifting
from onnxc.source import Source
from onnxc.syntax.generate import grammar_parser
from onnxc.syntax.keywords import CONTROL_WORDS, KEYWORDS
from onnxc.syntax.parser import parse
from onnxc.syntax.printer import print_file
from onnxc.wire import decode as wire
from onnxc.wire.encode import joined
from support import ONNX_RELEASE, ROOT, essence, messages_in, node_cases

# Where docs/upstream.md says that we do not follow onnx.parser.
DEPARTURES = re.compile(
    r"=\s*[(.]|=\s*>|\.\s*[.(<]|:\s*[(<]|\b(to|dtype|precision|\w+_type)\s*=\s*[a-z]"
    r"|=\s*\[\s*[A-Za-z_@]|int[24]\b|float[46]e|float8e8|-\s+\w|\d[A-Za-df-z_]|\d[eE](?![-+]?\d)"
)
_REWRITTEN = """g (float[N, 4] x, float[4] scale, float[4] bias) => (y) {
  centred = x - ReduceMean(x, [-1])
  normed = centred / Sqrt(ReduceMean(centred ** 2, [-1]) + 1e-5) * scale + bias
  h = normed * (Erf(normed / 1.4142135) + 1) * 0.5
  y = h * Sigmoid(h)
}"""


@cache
def _reference_parser():
    return grammar_parser()


@cache
def _small_models():
    return [case.model for case in node_cases() if 0 < case.model.ByteSize() < 1500]


def attempt(job, *arguments):
    try:
        return job(*arguments)
    except onnx.parser.ParseError:
        return None


def fast_paths_agree(text):
    """Each fast path gives what the general one does."""
    quick, slow = (parse(Source(text), fast_paths=each) for each in (True, False))
    assert bool(quick.problems) == bool(slow.problems)
    if quick.problems:
        return
    assert print_file(quick) == print_file(slow)
    for checks in (True, False):
        first, second = (
            compiling.lower(each, compiling.options_of(Settings(checks))) for each in (quick, slow)
        )
        assert render_all(first.problems) == render_all(second.problems)
        if not any(each.is_error for each in first.problems):
            assert joined(encoded(first.result or b"")) == joined(encoded(second.result or b""))


def grammar_agrees(text):
    if re.search(r"\S[ \t]*//", text):
        return  # Lark's lexer cannot ask whether an operand stands on the same line
    try:
        is_accepted = bool(_reference_parser().parse(text, start="file"))
    except lark.LarkError:
        is_accepted = False
    found = parse(Source(text)).problems
    problems = [each for each in found if each.code not in ("bad_escape", "bad_type")]
    problems = [each for each in problems if not re.search("an index, or|a family", each.message)]
    # Lark's lexer takes a keyword wherever its state has one, even if no parse can use it.
    assert is_accepted == (not problems) or (
        not problems and re.search(rf"\b({'|'.join(KEYWORDS | CONTROL_WORDS)})\b", text)
    )


def text_holds(text):
    list(map(str, onnxc.check(text)))
    grammar_agrees(text)
    fast_paths_agree(text)
    model, formatted = attempt(onnxc.parse_model, text), attempt(onnxc.format_source, text)
    assert (formatted is None) == bool(parse(Source(text)).problems)
    if formatted is not None:
        assert onnxc.format_source(formatted) == formatted
    if model is not None:
        assert onnxc.parse_model(formatted).SerializeToString() == model.SerializeToString()
        model_holds(model)
    try:
        theirs = onnx.parser.parse_model(text)
    except Exception:
        return
    if not DEPARTURES.search(text):
        assert model is not None, "upstream reads it"
        assert essence(model) == essence(theirs)


def model_holds(model):
    text = onnxc.to_text(model)
    assert essence(onnxc.parse_model(text)) == essence(model)
    assert onnxc.format_source(text) == text
    assert (
        printing.to_text(Binary(model.SerializeToString()), Lifting(takes_fast_paths=False))[0]
        == text
    )
    through_the_ir = joined(encoded(Decoder().model(model.SerializeToString())))
    if model.HasField("graph"):
        assert essence(onnx.ModelProto.FromString(through_the_ir)) == essence(model)
    list(map(str, onnxc.check(model)))
    plain_holds(model)


def plain_holds(model):
    """Upstream reads `--plain` text, and all of the model is in it, unless a warning says not."""
    try:
        text, notices = printing.to_text(Binary(model.SerializeToString()), Lifting(is_plain=True))
    except Refusal as refused:
        assert [each.code for each in refused.problems] == ["not_plain"]
        return
    if ONNX_RELEASE < (1, 24):
        return  # its parser lacks the forms that some invalid models need
    dropped = {each.message.removeprefix("--plain drops ") for each in notices}
    expected = essence(_without(model, dropped))
    assert essence(_without(onnxc.parse_model(text), dropped)) == expected
    try:
        is_read = essence(_without(onnx.parser.parse_model(text), dropped)) == expected
    except (onnx.parser.ParseError, UnicodeDecodeError):
        is_read = False
    assert is_read != any(
        "cannot read" in each and "older releases" not in each for each in dropped
    )


def _without(model, dropped):
    """A copy that lacks what the warnings name, and nothing else."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for message in list(messages_in(copy)):
        for field, value in message.ListFields():
            if f"{message.DESCRIPTOR.name}.{field.name}" in dropped or (
                field.name == "denotation" and "denotations" in dropped
            ):
                message.ClearField(field.name)
            elif field.type == field.TYPE_STRING and any("NUL" in each for each in dropped):
                if not field.is_repeated:
                    text = value.decode(errors="replace") if isinstance(value, bytes) else value
                    setattr(message, field.name, text.replace("\0", "\ufffd"))
            elif field.name in ("g", "t") and any("need quotes" in each for each in dropped):
                value.ClearField("name")
        if "NaN payloads" in dropped:
            _clear_nan_payloads(message)
    return copy


def _clear_nan_payloads(message):
    if isinstance(message, onnx.AttributeProto):
        message.floats[:] = [math.nan if each != each else each for each in message.floats]
        if message.f != message.f:
            message.f = math.nan
    elif isinstance(message, onnx.TensorProto) and message.data_type != message.STRING:
        with suppress(ValueError, TypeError, KeyError):  # its data does not fit its type
            array = onnx.numpy_helper.to_array(message).copy()
            array[array != array] = math.nan
            message.CopyFrom(onnx.numpy_helper.from_array(array, message.name))


def forms_hold(text):
    """A statement that is copied from an earlier one gives what lowering it would, in its own places."""

    def outcome():
        lowered = compiling.lower(Source(text), compiling.options_of(Settings()))
        nodes = lowered.result.all_nodes() if hasattr(lowered.result, "graph") else []
        sites = [site_of(node.origin) for node in nodes]
        places = [
            [each[:2] for each in (site.place, *site.operands, *site.targets)]
            for site in sites
            if site
        ]
        has_errors = any(each.is_error for each in lowered.problems)
        data = has_errors or joined(encoded(lowered.result or b""))
        return render_all(lowered.problems), data, places, [(n.inputs, n.outputs) for n in nodes]

    with mock.patch("onnxc.lower.stmts.fast_forms._key", lambda *_: ((), [])):
        expected = outcome()
    assert outcome() == expected


def decoders_agree(data):
    def outcome():
        try:
            return joined(encoded(Decoder().model(data)))
        except (wire.DecodeError, wire.TooDeep):
            return None

    with (
        mock.patch("onnxc.codec.fast_messages.node", lambda _: None),
        mock.patch("onnxc.codec.fast_messages.value_info", lambda _: None),
    ):
        expected = outcome()
    assert (found := outcome()) == expected or _parsed(found) == _parsed(expected) is not None


def _parsed(data):
    with suppress(DecodeError, TypeError):
        return onnx.ModelProto.FromString(data).SerializeToString()


def export_holds(data):
    """Through a text whose notes are in a side file."""
    decoders_agree(data)
    with TemporaryDirectory() as folder, redirect_stderr(StringIO()) as said:
        given, text, again = (f"{folder}/{name}" for name in ("a.onnx", "m.onnxtxt", "b.onnx"))
        Path(given).write_bytes(data)
        if cli.execute(*cli.arguments.parse([given, "-o", text])) or said.getvalue():
            return
        assert not cli.execute(*cli.arguments.parse([text, "-o", again, "--no-check"]))
        if _parsed(data):
            assert essence(onnx.load(again)) == essence(onnx.ModelProto.FromString(data))


def binary_holds(data):
    decoders_agree(data)
    check_binary(Binary(data), Settings())
    try:
        text, _ = printing.to_text(Binary(data), Lifting())
        model = onnx.ModelProto.FromString(data)
    except (Refusal, DecodeError):
        return
    assert essence(onnxc.parse_model(text)) == essence(model)


def language_holds(text):
    """What compiles with no warning is valid, and stays so when it is printed readably."""
    text_holds(text)
    if all(each.code == "unused" for each in onnxc.check(text)):
        model = attempt(onnxc.compile, text)
        if model is not None:
            onnx.checker.check_model(model)
            readable_holds(model)


def readable_holds(model):
    if not model.HasField("graph") or "data_location: EXTERNAL" in str(model):
        return
    text = onnxc.to_text(model, readable=True)
    assert onnxc.format_source(text) == text
    if not any(each.severity == "error" for each in onnxc.check(model)):
        assert len(onnxc.compile(text).graph.output) == len(model.graph.output)


def rules_hold(text):
    """Rules are refused, or leave a valid model."""
    model = attempt(lambda: onnxc.transform(_REWRITTEN, rewrite=text))
    if model is not None:
        assert not [each for each in onnxc.check(model) if each.severity == "error"]


def shrinking_holds(text):
    """Every candidate is valid, and the last still has the operator that was asked for."""
    model = onnxc.compile(text)
    wanted = model.graph.node[len(model.graph.node) // 2].op_type

    def has_it(candidate):
        onnx.checker.check_model(candidate, full_check=True)
        return any(node.op_type == wanted for node in candidate.graph.node)

    assert has_it(onnxc.shrink(model, has_it))


@cache
def _export():
    return exported.decoder().SerializeToString()


def _rule(rng):
    rules = re.findall(r"(?ms)^rule .*?^}$", (ROOT / "stdlib/fuse.onnxtxt").read_text())
    return random_inputs.mutated_text(rng.choice(rules), rng)


def _blocks(rng):
    return f"g (int64 n) => (p, q, r) {{ p = n q = n + 1 r = 1 static if true {{ {random_inputs.program(rng, 2, [])[0]} }} }}"


def _mutated_model(model, rng):
    return (
        attempt(onnxc.parse_model, random_inputs.mutated_text(onnxc.to_text(model), rng)) or model
    )


def one_round(seed):
    rng = random.Random(seed)
    model = rng.choice(_small_models())
    kinds = [
        lambda: (
            text_holds,
            random_inputs.mutated_text(rng.choice(random_inputs.seed_texts()), rng),
        ),
        lambda: (text_holds, random_inputs.mutated_text(onnx.printer.to_text(model), rng)),
        lambda: (text_holds, random_inputs.from_grammar(rng)),
        lambda: (model_holds, random_inputs.random_model(rng)),
        lambda: (binary_holds, random_inputs.mutated_bytes(model.SerializeToString(), rng)),
        lambda: (
            language_holds,
            random_inputs.mutated_text(rng.choice(random_inputs.documented_texts()), rng),
        ),
        lambda: (language_holds, random_inputs.mutated_text(_blocks(rng), rng)),
        lambda: (readable_holds, _mutated_model(model, rng)),
        lambda: (readable_holds, random_inputs.random_model(rng)),
        lambda: (rules_hold, _rule(rng)),
        lambda: (forms_hold, random_inputs.repeated_forms(rng)),
        lambda: (text_holds, random_inputs.mutated_text(random_inputs.BRANCHES, rng)),
    ]
    if seed % 23 == 22:  # it takes ten times as long
        kinds = [lambda: (export_holds, random_inputs.mutated_bytes(_export(), rng))]
    if seed % 101 == 100:  # it takes a hundred times as long
        kinds = [lambda: (shrinking_holds, _blocks(rng))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        holds, subject = kinds[seed % len(kinds)]()
    try:
        with (
            warnings.catch_warnings(),
            mock.patch("onnxc.fixtures.callers.placed_in_caller", lambda _, found: found),
        ):
            warnings.simplefilter("ignore")
            holds(subject)
    except Exception as error:
        error.add_note(
            f"seed {seed}: {subject if isinstance(subject, str) else ascii(subject)[:300]}"
        )
        raise


if __name__ == "__main__":
    deadline, faults = time.monotonic() + 60 * float(sys.argv[1]), {}
    first = seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    while time.monotonic() < deadline:
        try:
            one_round(seed)
        except Exception as error:
            kind = (
                type(error),
                str(error)[:25],
                tuple(traceback.extract_tb(error.__traceback__)[-1])[:2],
            )
            faults[kind] = faults.get(kind, 0) + 1
            if faults[kind] <= 2:
                print("".join(traceback.format_exception(error, limit=-3))[-1800:], flush=True)
        seed += 1
    print(f"{seed - first:,} inputs, {sum(faults.values())} faults of {len(faults)} kinds")
    sys.exit(bool(faults))
