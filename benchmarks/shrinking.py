"""`onnxc shrink` beside `polygraphy debug reduce`, with one check and one model for both.

python benchmarks/shrinking.py    # needs polygraphy and onnx-graphsurgeon
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

import onnxc

# The fault is a Sin that feeds a Cos. Each run adds a byte to a file, which counts the tries.
CHECK = """
import sys, onnx
path, counter, status_of_the_fault = sys.argv[1:]
open(counter, "a").write(".")
nodes = onnx.load(path).graph.node
sines = {node.output[0] for node in nodes if node.op_type == "Sin"}
is_there = any(node.op_type == "Cos" and node.input[0] in sines for node in nodes)
sys.exit(int(is_there == (status_of_the_fault == "1")))
"""


def needle_in_a_haystack(count, first, second):
    """Node `first` is a Sin, and feeds the Cos that is node `second`. Many nodes have two inputs."""
    chooser, rows = random.Random(0), []
    for index in range(count):
        last, earlier = f"v{index}", f"v{chooser.randint(max(index - 8, 0), index)}"
        usual = [
            f"Tanh({last})",
            f"Neg({last})",
            f"Add({last}, {earlier})",
            f"Max({last}, {earlier})",
        ]
        call = {first: f"Sin({last})", second: f"Cos(v{first + 1})"}.get(
            index, chooser.choice(usual)
        )
        if index == second + 1:  # so that the nodes between the two are needed
            call = f"Add({last}, v{second})"
        rows.append(f"v{index + 1} = {call}")
    body = "\n".join(rows)
    return onnxc.compile(f"g (float[8, 16] v0) => (v{count}) {{\n{body}\n}}")


def measure(folder, command):
    Path(folder, "tries").write_text("")
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], cwd=folder, check=True, capture_output=True)
    seconds, result = time.perf_counter() - start, onnx.load(Path(folder, "out.onnx"))
    tries = len(Path(folder, "tries").read_text())
    return f"{len(result.graph.node)} | {tries} | {seconds:.0f}"


def main():
    check = [sys.executable, "check.py"]
    ours = ["-m", "onnxc", "shrink", "m.onnx", "-o", "out.onnx"]
    ours += ["--check", f"'{sys.executable}' check.py {{}} tries 0"]
    theirs = ["-c", "import sys; from polygraphy.tools import main; sys.exit(main())"]
    theirs += ["debug", "reduce", "m.onnx", "-o", "out.onnx", "--mode", "bisect"]
    theirs += ["--check", *check, "polygraphy_debug.onnx", "tries", "1"]
    print("| the two are nodes | tool | nodes left | tries | seconds |")
    for pair in ((311, 312), (40, 460)):
        for tool, command in (("onnxc", ours), ("polygraphy", theirs)):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "check.py").write_text(CHECK)
                onnx.save(needle_in_a_haystack(500, *pair), Path(folder, "m.onnx"))
                print(
                    f"| {pair[0]} and {pair[1]} | {tool} | {measure(folder, command)} |", flush=True
                )


if __name__ == "__main__":
    main()
