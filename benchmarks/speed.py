"""Times whole processes beside upstream's, in turns, and prints ours / peer as Markdown.

Usage: speed.py [compile] [fmt] [print] [opset] [fixtures] [growth] [models] [EXPORT.onnx]
The default is all but the last two.
docs/performance.md has the method.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import inputs

import onnxc

SIZES = (5, 2_000, 20_000, 200_000)
ONNXC = [shutil.which("onnxc", path=os.path.dirname(sys.executable))]
PARSE = "import onnx, sys; m = onnx.parser.parse_model(open(sys.argv[1]).read()); "
WRITE_TEXT = "open(sys.argv[2], 'w').write(onnx.printer.to_text(m))"
PEERS = {
    "compile": PARSE + "onnx.checker.check_model(m, full_check=True); onnx.save(m, sys.argv[2])",
    "fmt": PARSE + WRITE_TEXT,
    "print": "import onnx, sys; m = onnx.load(sys.argv[1]); " + WRITE_TEXT,
    "print, in full": "import onnx, sys; m = onnx.load(sys.argv[1]); " + WRITE_TEXT,
    "run": "import sys, numpy, onnxruntime; s = onnxruntime.InferenceSession(sys.argv[1]); "
    "print(s.run(None, {each.name: numpy.ones((1, 1), 'int64') for each in s.get_inputs()}))",
    "opset": "import onnx, sys; m = onnx.load(sys.argv[1]); "
    "onnx.save(onnx.version_converter.convert_version(m, 21), sys.argv[2])",
}
IN_FULL = (
    "import onnx, onnxc, sys; open(sys.argv[2], 'w').write(onnxc.to_text(onnx.load(sys.argv[1])))"
)
# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss / 1024} {status}")
"""


def measure(command, stdin=os.devnull, may_fail=False):
    """Seconds and peak megabytes."""
    with open(stdin) as source, open("stdout", "w") as sink, open("stderr", "w") as errors:
        launch = [sys.executable, "-S", "-c", LAUNCHER, "usage", *map(str, command)]
        subprocess.run(launch, stdin=source, stdout=sink, stderr=errors, check=True)
    seconds, megabytes, status = map(float, Path("usage").read_text().split())
    if status and not may_fail:
        sys.exit(f"{command} failed:\n{Path('stderr').read_text()[:2000]}")
    return seconds, megabytes


def compare(job, title, path, peers_path=None):
    ours = {
        "compile": [*ONNXC, path, "-o", "ours.onnx"],
        "fmt": [*ONNXC, "fmt", "-"],
        "print": [*ONNXC, path, "-o", "ours.onnxtxt"],
        "print, in full": [sys.executable, "-c", IN_FULL, path, "ours.onnxtxt"],
        "run": [*ONNXC, "run", path],
        "opset": [*ONNXC, path, "--opset", "21", "-o", "ours.onnx"],
    }[job]
    peer = [sys.executable, "-c", PEERS[job], peers_path or path, "peer.out"]
    rounds = 3 if os.path.getsize(path) > 10_000_000 and job != "run" else 9
    pairs = [(measure(ours, path), measure(peer)) for _ in range(rounds)]
    (time_a, memory_a), (time_b, memory_b) = (
        map(statistics.median, zip(*side, strict=True)) for side in zip(*pairs, strict=True)
    )
    ratios = f"**{time_a / time_b:.2f}** | {memory_a / memory_b:.2f}"
    print(f"| {job} | {title} | {time_a:.3f} | {time_b:.3f} | {ratios} |", flush=True)


def saved(name, text):
    Path(name).write_text(text)
    return name


def light_model(name):
    import onnx

    return Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"


def texts():
    import onnx

    for size in SIZES:
        yield f"{size:,} nodes", saved(f"{size}.onnxtxt", inputs.exporter_style(size))
    for name in ("resnet50", "densenet121"):
        yield name, saved(f"{name}.onnxtxt", onnx.printer.to_text(onnx.load(light_model(name))))
    yield "10 million elements", saved("literal.onnxtxt", inputs.literal(10_000_000))
    yield "2,000 Ifs", saved("subgraphs.onnxtxt", inputs.subgraphs(2_000))


def text_job(job):
    for title, path in texts():
        compare(job, title, path)
    short = saved("short.onnxtxt", inputs.expressions(2_000))
    compare(job, "2,000 expressions", short, saved("long.onnxtxt", inputs.expressions(2_000, True)))


def print_job():
    for title, path in texts():
        measure([*ONNXC, path, "-o", "model.onnx"])
        compare("print", title, "model.onnx")
        if "elements" in title:
            compare("print, in full", title, "model.onnx")


def models():
    import real_models

    for name, path in real_models.download().items():
        compare("print", name, shutil.copy(path, "model.onnx"))
        small = shutil.copy(real_models.without_weights(path)[1], "small.onnxtxt")
        compare("compile", f"{name}, weights as inputs", small)
        compare("fmt", f"{name}, weights as inputs", small)
        if name == "MiniLM":
            compare("run", name, "model.onnx")


def export(path):
    """Each side compiles the text that it printed itself."""
    import real_models

    binary, theirs = real_models.without_weights(path)
    measure([*ONNXC, binary, "-o", "export.onnxtxt"])
    compare("print", f"{path.stem}, weights as inputs", binary)
    compare("compile", f"{path.stem}, weights as inputs", "export.onnxtxt", theirs)


def fixtures():
    import onnx

    def peer(text):
        onnx.checker.check_model(onnx.parser.parse_model(text), full_check=True)

    totals = {onnxc.compile: 0.0, peer: 0.0}
    for batch in range(11):
        batch_texts = [inputs.exporter_style(10, seed=batch * 200 + each) for each in range(200)]
        for job in totals:
            start = time.perf_counter()
            for text in batch_texts:
                job(text)
            totals[job] += (time.perf_counter() - start) / 2000 * bool(batch)  # the first warms up
    ours, theirs = totals.values()
    print(
        f"| compile in process | 10 nodes | {ours:.6f} | {theirs:.6f} | **{ours / theirs:.2f}** | |"
    )


def compile_and_format(path):
    return [measure([*ONNXC, path], may_fail="errors" in path), measure([*ONNXC, "fmt", "-"], path)]


def with_flags(*flags):
    return lambda path: [measure([*ONNXC, path, *flags])]


def compiled(path):
    measure([*ONNXC, path, "-o", "grown.onnx"])
    return "grown.onnx"


def print_and_compile(path):
    printing = measure([*ONNXC, compiled(path), "-o", "grown.onnxtxt"])
    return [printing, measure([*ONNXC, "grown.onnxtxt", "-o", "out.onnx"])]


def on_the_binary(*words):
    return lambda path: [measure([*ONNXC, *(compiled(path) if w == "IN" else w for w in words)])]


def shrink(path):
    return [measure([*ONNXC, "shrink", path, "-o", "small.onnxtxt", "--check", "grep -q Sin {}"])]


GROWN = {
    "nodes": (inputs.exporter_style, 20_000, compile_and_format),
    "errors": (inputs.errors, 5_000, compile_and_format),
    "subgraphs": (inputs.subgraphs, 2_000, compile_and_format),
    "expressions": (inputs.expressions, 2_000, compile_and_format),
    "subgraphs, for printing and compiling": (inputs.subgraphs, 2_000, print_and_compile),
    "nodes with an exporter's notes, the same": (inputs.noted, 2_500, print_and_compile),
    "layers of 1 MiB, for `run`": (inputs.weights, 20, on_the_binary("run", "IN")),
    "layers of 1 MiB, for `check`": (inputs.weights, 20, on_the_binary("check", "IN")),
    "layers of 1 MiB, for `diff`": (inputs.weights, 20, on_the_binary("diff", "IN", "IN")),
    "layers of 1 MiB, for `view`": (
        inputs.weights,
        20,
        on_the_binary("view", "IN", "--no-browser", "-o", "out.html"),
    ),
    "fixtures in one process": (
        inputs.fixture_program,
        500,
        lambda path: [measure([sys.executable, path])],
    ),
    "function calls": (inputs.calls, 5_000, compile_and_format),
    "comments": (inputs.comments, 10_000, compile_and_format),
    "length of a name": (inputs.long_names, 2_000_000, compile_and_format),
    "blocks, with indexing": (inputs.blocks, 500, compile_and_format),
    "unrolled turns, each with an expanded def": (inputs.unrolled, 2_000, compile_and_format),
    "layers, for `--readable`": (inputs.gelus, 500, with_flags("--readable", "-o", "out.onnxtxt")),
    "matches, for `--rewrite`": (
        inputs.gelus,
        500,
        with_flags("--rewrite", "fuse", "-o", "out.onnx"),
    ),
    "layers, for `-O2`": (inputs.gelus, 500, with_flags("-O2", "-o", "out.onnx")),
    "layers, for `shrink`": (inputs.gelus, 100, shrink),
}


def growth():
    print("\n| ten times the | from | time | memory |\n|---|---|---|---|")
    for title, (make, size, job) in GROWN.items():
        runs = [job(saved(f"{make.__name__}.onnxtxt", make(size * times))) for times in (1, 10)]
        totals = [(sum(each[0] for each in run), max(each[1] for each in run)) for run in runs]
        ratios = " | ".join(f"{large / small:.1f}" for small, large in zip(*totals, strict=True))
        print(f"| {title} | {size:,} | {ratios} |", flush=True)


JOBS = {
    "compile": lambda: text_job("compile"),
    "fmt": lambda: text_job("fmt"),
    "print": print_job,
    "opset": lambda: compare("opset", "densenet121", light_model("densenet121")),
    "fixtures": fixtures,
    "models": models,
    "growth": growth,
}

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    compileall.compile_dir(os.path.dirname(onnxc.__file__), quiet=1)  # as installing does
    print("| job | input | ours, s | peer, s | time | memory |\n|---|---|---|---|---|---|")
    wanted = [each if each in JOBS else Path(each).resolve() for each in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for each in wanted or [name for name in JOBS if name != "models"]:
            JOBS[each]() if each in JOBS else export(each)
