"""Nodes left and time taken by `-O` and `-O2`, beside onnxslim and onnxsim.

Usage: optimiser.py [MODEL.onnx...]. Constant nodes are left out, and subgraphs' nodes counted. Each
time is of one call on a loaded model, after one on a tiny model, and is the best of three.
It is CPU time, with that of any process that the tool starts, so that other load matters less.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnx
import psutil
import real_models
from huggingface_hub import hf_hub_download

WARM_UP = """<ir_version: 8, opset_import: ["": 17]>
g (float[N] x) => (float[N] y) <float c = {2}> { d = Sqrt(c)  y = Add(x, d) }"""


def first_level(model):
    import onnxc

    return onnxc.transform(model, optimize=1)


def second_level(model):
    import onnxc

    return onnxc.transform(model, optimize=2)


def slim(model):
    import onnxslim

    return onnxslim.slim(model)


def simplify(model):
    import onnxsim

    return onnxsim.simplify(model)[0]


def count(graph):
    inner = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count, inner))


def cpu_seconds():
    own = psutil.Process()
    running = (each.cpu_times()[:4] for each in own.children(recursive=True))
    return time.process_time() + sum(own.cpu_times()[2:4]) + sum(map(sum, running))


def measure(tool, path):
    tool(onnx.parser.parse_model(WARM_UP))  # so that no import is timed
    model = onnx.load(path)
    start = cpu_seconds()
    result = tool(model)
    return count(result.graph), cpu_seconds() - start


def best_of_three(tool, path):
    """Each in a new process, where no tool remembers anything of the model."""
    runs = []
    for _ in range(3):
        with ProcessPoolExecutor(1) as pool:
            runs.append(pool.submit(measure, tool, path).result())
    return min(runs)


def default_models():
    john = hf_hub_download("rhasspy/piper-voices", "en/en_US/john/medium/en_US-john-medium.onnx")
    return {"MiniLM": real_models.download()["MiniLM"], "Piper, john-medium": john}


def main():
    paths = {Path(each).stem: each for each in sys.argv[1:]} or default_models()
    print(
        "| model | nodes | `-O` | `-O2` | onnxslim | onnxsim | s: `-O2` | onnxslim | onnxsim | ratio |"
    )
    print("|---" * 10 + "|")
    for name, path in paths.items():
        tools = first_level, second_level, slim, simplify
        nodes, seconds = zip(*(best_of_three(tool, path) for tool in tools), strict=True)
        cells = [f"{each:,}" for each in (count(onnx.load(path).graph), *nodes)]
        cells += [f"{each:.2f}" for each in (*seconds[1:], seconds[1] / min(seconds[2:]))]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
