"""A small decoder with a cache, with the notes and the folded weights of PyTorch's exporter."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from support import floats

WIDTH, HIDDEN, WORDS, LAYERS = 24, 40, 50, 4
SCOPES = "pkg.torch.onnx.name_scopes"
_CLASSES = {
    **{"": "Decoder", "embed": "Embedding", "attn": "Attention", "mlp": "MLP"},
    **dict.fromkeys(("norm", "final_norm"), "LayerNorm"),
}


def checkpoint(seed=0):
    shapes = {"embed.weight": (WORDS, WIDTH), "head.weight": (WORDS, WIDTH)}
    for layer in range(LAYERS):
        parts = {f"attn.{each}_proj.weight": (WIDTH, WIDTH) for each in "qkv"}
        parts |= {"mlp.up.weight": (HIDDEN, WIDTH), "mlp.down.weight": (WIDTH, HIDDEN)}
        parts |= {"norm.weight": (WIDTH,)}
        shapes |= {f"layers.{layer}.{key}": shape for key, shape in parts.items()}
    pairs = enumerate(shapes.items(), 100 * seed)
    return {key: floats(*shape, seed=each) / 4 for each, (key, shape) in pairs}


def feeds():
    keys = (f"past.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value"))
    past = {key: floats(2, 5, WIDTH, seed=each) for each, key in enumerate(keys)}
    return {"ids": np.int64([[1, 7, 3], [49, 0, 3]]), **past}


class _Exporter:
    def __init__(self, weights):
        self.weights, self.nodes, self.stored, self.infos = weights, [], [], []

    def node(self, module, operator, *inputs, output=None, **attributes):
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        node = helper.make_node(operator, inputs, [output], f"node_{output}", **attributes)
        parts = module.split(".")
        paths = [
            "",
            *(".".join(parts[: end + 1]) for end, each in enumerate(parts) if each != "layers"),
        ]
        last = (path.rpartition(".")[2] for path in paths)
        kinds = ["Block" if each.isdigit() else _CLASSES.get(each, "Linear") for each in last]
        aten = (
            "aten.linear.default" if kinds[-1] == "Linear" else f"aten.{operator.lower()}.default"
        )
        notes = {
            "pkg.torch.onnx.class_hierarchy": str([*(f"my.{each}" for each in kinds), aten]),
            SCOPES: str([*paths, output]),
            "pkg.torch.onnx.stack_trace": f'File "decoder.py", in forward\n  {operator}\n' * 8,
        }
        helper.set_metadata_props(node, notes)
        self.nodes.append(node)
        return output

    def weight(self, module):
        self.stored.append(
            numpy_helper.from_array(self.weights[f"{module}.weight"], f"{module}.weight")
        )
        return f"{module}.weight"

    def linear(self, module, x, output=None):
        name, matrix = f"val_{len(self.nodes)}", self.weights[f"{module}.weight"].T
        self.stored.append(numpy_helper.from_array(matrix, name))
        self.infos.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, matrix.shape))
        source = {"pkg.onnxscript.optimizer.folded_from": f"['{module}.weight']"}
        helper.set_metadata_props(self.infos[-1], source)
        return self.node(module, "MatMul", x, name, output=output)

    def attention(self, module, x, layer):
        query, *new = (self.linear(f"{module}.{each}_proj", x) for each in "qkv")
        key, value = (
            self.node(
                module,
                "Concat",
                f"past.{layer}.{part}",
                each,
                output=f"present.{layer}.{part}",
                axis=1,
            )
            for part, each in zip(("key", "value"), new, strict=True)
        )
        scores = self.node(
            module, "MatMul", query, self.node(module, "Transpose", key, perm=[0, 2, 1])
        )
        return self.node(module, "MatMul", self.node(module, "Softmax", scores), value)

    def block(self, layer, x):
        module = f"layers.{layer}"
        normed = self.node(f"{module}.norm", "LayerNormalization", x, self.weight(f"{module}.norm"))
        x = self.node(module, "Add", x, self.attention(f"{module}.attn", normed, layer))
        hidden = self.node(f"{module}.mlp", "Relu", self.linear(f"{module}.mlp.up", x))
        return self.node(module, "Add", x, self.linear(f"{module}.mlp.down", hidden))


def decoder(weights=None):
    made = _Exporter(weights or checkpoint())
    x = made.node("embed", "Gather", made.weight("embed"), "ids")
    for layer in range(LAYERS):
        x = made.block(layer, x)
    made.linear("head", x, output="logits")

    def declared(name, *shape, element=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, element, ["batch", *shape])

    past = [*feeds()][1:]
    inputs = [declared("ids", "seq", element=TensorProto.INT64)]
    inputs += [declared(each, "cached", WIDTH) for each in past]
    outputs = [declared("logits", "seq", WORDS)]
    outputs += [declared(each.replace("past", "present"), "cached + seq", WIDTH) for each in past]
    graph = helper.make_graph(
        made.nodes, "main_graph", inputs, outputs, made.stored, value_info=made.infos
    )
    signature = "".join(f"p: PARAMETER target='{key}'\n" for key in made.weights)
    helper.set_metadata_props(
        graph, {"pkg.torch.export.ExportedProgram.graph_signature": signature}
    )
    opsets = [helper.make_opsetid("", 20)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="pytorch")


def without_notes(model):
    """Nothing tells its modules any more."""
    for node in model.graph.node:
        node.ClearField("metadata_props")
    model.graph.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    model.ClearField("producer_name")
    return model
