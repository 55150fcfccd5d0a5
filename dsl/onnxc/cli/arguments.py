"""Every command's flags. docs/cli.md is their manual."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from functools import partial

from onnxc import __version__

_OVERVIEW = """\
Compiles ONNX's textual syntax, and prints models as text. The extensions say from what to what:

  onnxc model.onnxtxt -o model.onnx     compile
  onnxc model.onnx -o model.onnxtxt     print
  onnxc model.onnx -o model.html        draw; also .svg, .dot and .mmd
  onnxc model.onnx -o model.py          write a program that builds it
"""
# With a width of its own, argparse does not import shutil to ask for the terminal's.
_FORMATTER = partial(RawDescriptionHelpFormatter, width=100)
_Add = Callable[..., object]


def _group(parser: ArgumentParser, title: str) -> _Add:
    """--help shows the flags of one job together."""
    return parser.add_argument_group(title).add_argument


def _search_flags(parser: ArgumentParser) -> _Add:
    add = partial(_group(parser, "reading sources"), action="append", default=[])
    add("-I", dest="include", metavar="DIR", help="also look for imports here")
    add("--allow-dir", metavar="DIR", help="let weights be read from this folder too")
    return add


def _text_flags(parser: ArgumentParser) -> None:
    _search_flags(parser)("-D", dest="define", metavar="NAME=VALUE", type=_pair, help="set a const")


def _warning_flags(parser: ArgumentParser) -> _Add:
    _text_flags(parser)
    add = _group(parser, "checking")
    add("--strict", action="store_true", help="treat warnings as errors")
    help = "silence a warning, or waive an error of the checker"
    add("--allow", metavar="CODE", action="extend", type=_codes, default=[], help=help)
    return add


def _codes(text: str) -> list[str]:
    from onnxc.driver.reference import code_manuals

    codes = text.split(",")
    if unknown := [code for code in codes if code not in code_manuals()]:
        raise ArgumentTypeError(f"there is no code {unknown[0]!r}")
    return codes


def _natural(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError("write NAME=VALUE")
    return name, value


def _dimension(text: str) -> tuple[str, int]:
    name, equals, size = text.rpartition("=")
    if not equals:
        raise ArgumentTypeError("write NAME=SIZE, as in N=4")
    return name, _natural(size)


def _shape(text: str) -> tuple[str, tuple[int | str, ...]]:
    name, _, sizes = text.rpartition("=")
    if not name:
        raise ArgumentTypeError("write INPUT=SIZES, as in x=N,3,224,224")
    words = [each.strip() for each in sizes.strip(" []()").split(",") if sizes.strip(" []()")]
    return name, tuple(int(each) if each.removeprefix("-").isdecimal() else each for each in words)


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not (old and new):
        raise ArgumentTypeError("write OLD=NEW")
    return old, new


def _cut_flags(parser: ArgumentParser) -> None:
    group = _group(parser, "cutting, renaming and sizes")
    add = partial(group, action="append", default=[], metavar="NAME")
    add("--from", dest="inputs", help="start at this value or module")
    add("--to", dest="outputs", help="end at this value or module")
    add("--expose", help="add this value, or those that leave this module, to the outputs")
    add("--rename", metavar="OLD=NEW", type=_renaming, help="rename a value or a symbolic size")
    add("--dim", metavar="N=4", type=_dimension, help="fix a symbolic size")
    add("--shape", metavar="x=N,3", type=_shape, help="fix, name or open the sizes of an input")


def _writing_flags(parser: ArgumentParser) -> None:
    add = _group(parser, "writing")
    add("-o", "--output", metavar="OUT", help="the file to write, or - for standard output")
    switch = partial(add, action="store_true")
    switch("--readable", help="print source as a person would write it")
    switch("--plain", help="print only what onnx.parser reads")
    switch("--types", help="print or store each value's inferred type")
    switch("--external-data", help="keep large tensors in a file beside the output")
    add("--style", choices=("helper", "light", "builder"), help="of a .py output (default: helper)")
    add("--depfile", metavar="F", help="write a rule for make or ninja")


def _transform_flags(parser: ArgumentParser) -> None:
    add = _group(parser, "transforming")
    add("--opset", metavar="N", type=_natural, help="convert to this opset")
    add_level = partial(add, dest="optimise", action="store_const", default=0)
    add_level("-O", const=1, help="simplify, without changing the arithmetic")
    add_level("-O2", const=2, help="also fuse where only rounding changes")
    help = "apply the rules in a file or a standard module"
    add("--rewrite", metavar="RULES", action="append", default=[], help=help)
    add("--inline", action="store_true", help="replace calls by their functions' nodes")
    add("--strip", action="store_true", help="drop stack traces, doc strings and other notes")


def _precision_flags(parser: ArgumentParser) -> None:
    from onnxc.driver.settings import PRECISIONS

    add = _group(parser, "lowering the precision")
    add("--precision", choices=PRECISIONS, help="compute and store in this type, where it is safe")
    add("--precision-io", action="store_true", help="convert the inputs and outputs too")
    help = "leave this operator or module in its type"
    add("--keep", metavar="NAME", action="append", default=[], help=help)


def _convert(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="a .onnxtxt, .onnxtext or .onnx file, or - for standard input")
    add("--version", action="version", version=f"onnxc {__version__}")
    _writing_flags(parser)
    _transform_flags(parser)
    _precision_flags(parser)
    _cut_flags(parser)
    help = "compile what is written, valid or not"
    _warning_flags(parser)("--no-check", action="store_true", help=help)


def _check(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help="text, .onnx or .py files, folders, or -"
    )
    parser.add_argument("--format", choices=("text", "json", "github"), default="text")
    parser.add_argument(
        "--fix", action="store_true", help="first apply the fixes that cannot change what was meant"
    )
    parser.add_argument(
        "--upgrade",
        action="store_true",
        help="first rewrite what is an error only since format 2, so that it keeps its meaning",
    )
    _warning_flags(parser)


def _fmt(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="text or .py files, folders, or -")
    parser.add_argument(
        "--check", action="store_true", help="write nothing; exit 1 if a file would change"
    )
    parser.add_argument("--diff", action="store_true", help="as --check, and show the changes")


def _amount(text: str) -> float:
    try:
        if 0 <= float(text) < 1e9:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number of 0 or more")


def _backend_flags(parser: ArgumentParser, seconds: float) -> None:
    add = _group(parser, "the backend")
    help = (
        "onnxruntime (the default), reference, both, or any with onnx's prepare(model).run(inputs)"
    )
    add("--backend", metavar="MODULE[:NAME]", default="onnxruntime", help=help)
    help = "a shared library, onnxruntime_extensions, or a Python file that uses its onnx_op"
    add("--custom-ops", metavar="LIBRARY", action="append", default=[], help=help)
    help = "onnxruntime's graph optimisations, which are off unless this is given"
    add("--ort-optimize", choices=("none", "basic", "extended", "all"), default="none", help=help)
    help = "an execution provider of onnxruntime, such as CUDA; may be repeated (default: CPU)"
    add("--provider", metavar="NAME", action="append", default=[], help=help)
    help = f"for each run of the backend, or of a check; 0 is no limit (default: {seconds})"
    add("--timeout", metavar="SECONDS", type=_amount, default=seconds, help=help)


def _running_flags(parser: ArgumentParser, seconds: float = 0) -> None:
    _backend_flags(parser, seconds)
    _warning_flags(parser)


def _input_flags(parser: ArgumentParser) -> None:
    add = _group(parser, "inputs")
    help = "a literal, or a .npy, .npz or .pb file"
    add("--input", metavar="NAME=VALUE", action="append", default=[], help=help)
    help = "a symbolic size"
    add("--dim", metavar="N=4", action="append", type=_dimension, default=[], help=help)
    _seed_flag(add)


def _seed_flag(add: _Add) -> None:
    add("--seed", type=_natural, default=0, help="of the inputs that are not given")


def _tolerance_flags(parser: ArgumentParser) -> None:
    add = _group(parser, "tolerances")
    add("--rtol", type=_amount, help="relative tolerance (default: by type)")
    add("--atol", type=_amount, help="absolute tolerance (default: by type)")


def _run(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE")
    _input_flags(parser)
    add("--profile", action="store_true", help="show onnxruntime's time by module and by operator")
    add("--trace", action="store_true", help="show every value beside its line")
    add("-o", "--output", metavar="OUT.npz", help="save the outputs, or all that is traced")
    _running_flags(parser)


def _test(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="text files or folders")
    parser.add_argument("--line", metavar="N", type=_natural, help="only the test on this line")
    parser.add_argument(
        "--update", action="store_true", help="first write the results into the tests"
    )
    parser.add_argument("--export", metavar="DIR", help="also write ONNX's backend test data")
    _seed_flag(parser.add_argument)
    _running_flags(parser, seconds=60)


def _shrink(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE")
    add("-o", "--output", metavar="OUT", required=True, help="a .onnxtxt or a .onnx file")
    help = "exits 0 while the model at {} has the fault (default: look for a fault of the backend)"
    add("--check", metavar="'COMMAND {}'", help=help)
    _input_flags(parser)
    _tolerance_flags(parser)
    _running_flags(parser, seconds=60)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _fuzz(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", required=True, help="the folder for the faults")
    add("--count", metavar="N", type=_natural, default=1000, help="of models (default: 1000)")
    add("--seed", type=_natural, default=0, help="of the models")
    add("--ops", metavar="A,B", action="extend", type=_names, help="use only these operators")
    add("--opset", metavar="N", type=_natural, default=21, help="of the models (default: 21)")
    _tolerance_flags(parser)
    _backend_flags(parser, seconds=10)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="A")
    parser.add_argument("second", metavar="B")
    _input_flags(parser)
    _tolerance_flags(parser)
    _running_flags(parser)


def _info(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    add = parser.add_argument
    add("--modules", action="store_true", help="also show the tree of modules with their costs")
    add("--depth", metavar="N", type=_natural, help="of the tree")
    add(
        "--dim", metavar="N=4", action="append", type=_dimension, default=[], help="a symbolic size"
    )
    _text_flags(parser)


def _diff(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="A")
    parser.add_argument("second", metavar="B")
    parser.add_argument(
        "--ignore-names", action="store_true", help="of inner values and of nodes, and their order"
    )
    _text_flags(parser)


def _view(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE")
    add("other", metavar="OTHER", nargs="?", help="a newer model, to show what has changed")
    add(
        "-o", "--output", metavar="OUT.html", help="where to write it (default: a temporary folder)"
    )
    add("--no-browser", action="store_true", help="only write the page")
    _warning_flags(parser)


def _explain(parser: ArgumentParser) -> None:
    parser.add_argument("what", metavar="WHAT", help="such as Conv, nn.RMSNorm or undefined_name")
    parser.add_argument("--opset", metavar="N", type=_natural)


def _lsp(parser: ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for editors that pass it")
    _search_flags(parser)


COMMANDS: dict[str, tuple[Callable[[ArgumentParser], None], str]] = {
    "check": (_check, "report errors and warnings"),
    "fmt": (_fmt, "format sources in place"),
    "run": (_run, "run a model and show its outputs"),
    "test": (_test, "run the test blocks of sources"),
    "info": (_info, "show a model's signature, opsets, operators and size"),
    "view": (_view, "show a model, or what differs between two, in the browser"),
    "compare": (_compare, "run two models, and show where their values part"),
    "shrink": (_shrink, "reduce a model to the least that still shows a fault"),
    "fuzz": (_fuzz, "look for a backend's faults with random models"),
    "diff": (_diff, "show what differs between two models"),
    "explain": (_explain, "describe an operator, a library function or a diagnostic code"),
    "lsp": (_lsp, "serve editors on standard input and output"),
}


def command_of(argv: Sequence[str]) -> str:
    return argv[0] if argv and argv[0] in COMMANDS else "convert"


def parser_of(command: str) -> ArgumentParser:
    """No flag may be abbreviated, or each new one could break a script."""
    if command in COMMANDS:
        add_flags, summary = COMMANDS[command]
        parser = ArgumentParser(
            f"onnxc {command}",
            description=f"{summary.capitalize()}.",
            formatter_class=_FORMATTER,
            allow_abbrev=False,
        )
    else:
        rows = "".join(f"\n  onnxc {name:<10}{summary}" for name, (_, summary) in COMMANDS.items())
        epilog = f"other commands, each with its own --help:{rows}"
        add_flags = _convert
        parser = ArgumentParser(
            "onnxc",
            usage="onnxc IN [-o OUT] [FLAG...]\n       onnxc COMMAND ...",
            description=_OVERVIEW,
            epilog=epilog,
            formatter_class=_FORMATTER,
            allow_abbrev=False,
        )
    add_flags(parser)
    parser.set_defaults(usage_error=parser.error)
    return parser


def parse(argv: Sequence[str]) -> tuple[str, Namespace]:
    command = command_of(argv)
    parser, rest = parser_of(command), argv[command in COMMANDS :]
    # Flags may stand between paths. That way of parsing is slower, and mishandles `--`.
    if command in ("check", "fmt", "test") and len(rest) > 2 and "--" not in rest:
        return command, parser.parse_intermixed_args(rest)
    return command, parser.parse_args(rest)
