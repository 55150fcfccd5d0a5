"""The shapes of ai.onnx.ml's and onnxruntime's own operators, held to onnxruntime."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import onnxc
from onnxc.operators import microsoft
from support import RUNTIME_RELEASE, errors, floats, in_onnxruntime, write

SCALARS = "float s = {0.5}, uint8 z = {1}, int8 i = {0}, int32 two = {2}"
TREE = "nodes_nodeids = [0, 1, 2], nodes_treeids = [0, 0, 0], nodes_featureids = [1, 0, 0], nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], nodes_values = [0.5, 0.0, 0.0], nodes_modes = ['BRANCH_LEQ', 'LEAF', 'LEAF']"
SVM = "kernel_type = 'RBF', kernel_params = [1.0, 0.0, 3.0]"
FOUR = f"{SVM}, classlabels_ints = [0, 1, 2, 3], vectors_per_class = [1, 1, 1, 1], support_vectors = {[1.0] * 8}, coefficients = {[1.0] * 12}, rho = {[0.0] * 6}"

# Each line is a graph's inputs and its one node.
ML = f"""
float[5,3] x | y = Scaler <offset = [0.0, 1.0, 2.0], scale = [1.0, 2.0, 3.0]> (x)
int64[3] x | y = Scaler <offset = [0.0], scale = [2.0]> (x)
float[5,3] x | y = Imputer <imputed_value_floats = [0.0], replaced_value_float = 1.0> (x)
double[5,3] x | y = Normalizer <norm = 'L2'> (x)
float[5,3,2] x | y = Binarizer(x)
int64[5,3] x | y = CategoryMapper <cats_int64s = [1], cats_strings = ['a']> (x)
int64[5,3] x | y = LabelEncoder <keys_int64s = [1], values_floats = [2.0]> (x)
int64[5,3] x | y = OneHotEncoder <cats_int64s = [1, 2]> (x)
float[5,3] x, int64[2,2] k | y = ArrayFeatureExtractor(x, k)
float[3] x, int64[2] k | y = ArrayFeatureExtractor(x, k)
map(int64, float) x | y = DictVectorizer <int64_vocabulary = [1, 2, 3]> (x)
map(int64, float) x | y = CastMap <map_form = 'SPARSE', max_map = 4> (x)
float[5,3] x, float[5,1] w | y = FeatureVectorizer <inputdimensions = [3, 2]> (x, w)
float[3] x | y = FeatureVectorizer <inputdimensions = [3]> (x)
float[5,2] x | y = LinearRegressor <coefficients = {[1.0] * 6}, intercepts = [0.0, 0.0, 0.0], targets = 3> (x)
float[2] x | y = LinearRegressor <coefficients = [1.0, 2.0], intercepts = [0.0]> (x)
float[5,2] x | y, p = LinearClassifier <coefficients = [1.0, 2.0], intercepts = [0.0], classlabels_ints = [0, 1]> (x)
float[2] x | y, p = LinearClassifier <coefficients = {[1.0] * 6}, intercepts = [0.0, 0.0, 0.0], classlabels_strings = ['a', 'b', 'c']> (x)
float[5,2] x | y = SVMRegressor <{SVM}, n_supports = 1, support_vectors = [1.0, 2.0], coefficients = [1.0], rho = [0.0]> (x)
float[5,2] x | y, p = SVMClassifier <{FOUR}> (x)
float[5,2] x | y, p = SVMClassifier <{FOUR}, prob_a = {[1.0] * 6}, prob_b = {[1.0] * 6}> (x)
float[2] x | y, p = SVMClassifier <{SVM}, classlabels_ints = [0, 1], vectors_per_class = [1, 1], support_vectors = {[1.0] * 4}, coefficients = [1.0, 1.0], rho = [0.0]> (x)
float[5,2] x | y = TreeEnsembleRegressor <{TREE}, n_targets = 3, target_ids = [0, 2], target_nodeids = [1, 2], target_treeids = [0, 0], target_weights = [1.0, 2.0]> (x)
float[5,2] x | y, p = TreeEnsembleClassifier <{TREE}, classlabels_int64s = [0, 1], class_ids = [0, 0], class_nodeids = [1, 2], class_treeids = [0, 0], class_weights = [0.2, 0.7]> (x)
"""
MICROSOFT = """
float[2,3] x | y = Gelu(x)
float[2,3] x | y = QuickGelu(x)
float[2,3] x, float[3] b | y = FastGelu(x, b)
float[2,3] x, float[3] b | y = BiasGelu(x, b)
float[2,3] x | y = Trilu(x)
float[2,1,1] x | y = Inverse(x)
int32[2,3] x | y = MurmurHash3(x)
float[2,3] x | y = QuantizeLinear(x, s)
float[2,3] x | y = QuantizeLinear(x, s, i)
uint8[2,3] x | y = DequantizeLinear(x, s, z)
uint8[2,3] x | y = QLinearLeakyRelu(x, s, z, s, z)
uint8[2,3] x | y = QLinearSigmoid(x, s, z, s, z)
uint8[2,3] x | y = QLinearSoftmax <opset = 13> (x, s, z, s, z)
uint8[2,1] x, uint8[4,1,3] w | y = QLinearAdd(x, s, z, w, s, z, s, z)
uint8[3] x, uint8[2,3] w | y = QLinearMul(x, s, z, w, s, z, s, z)
bool[2,1] c, uint8[3] x, uint8[4,1,1] w | y = QLinearWhere(c, x, s, z, w, s, z, s, z)
uint8[2,3] x, uint8[2,4] w | y = QLinearConcat <axis = -1> (s, z, x, s, z, w, s, z)
uint8[1,3,7,9] x | y = QLinearAveragePool <kernel_shape = [2, 3], strides = [2, 2]> (x, s, z, s, z)
uint8[1,7,9,3] x | y = QLinearAveragePool <kernel_shape = [2, 3], channels_last = 1> (x, s, z, s, z)
uint8[1,3,7,9] x | y = QLinearGlobalAveragePool(x, s, z, s, z)
uint8[1,7,9,3] x | y = QLinearGlobalAveragePool <channels_last = 1> (x, s, z, s, z)
uint8[1,7,9,3] x | y = NhwcMaxPool <kernel_shape = [2, 3], pads = [1, 0, 0, 1]> (x)
uint8[1,7,9,3] x, uint8[4,3,2,3] w | y = QLinearConv <channels_last = 1> (x, s, z, w, s, z, s, z)
float[1,4,7,9] x, float[6,2,2,3] w, float[6] b | y = FusedConv <activation = 'Relu', group = 2, strides = [2, 1]> (x, w, b)
float[3,2] x, float[3,4] w, float[4] b | y = FusedGemm <activation = 'Relu', transA = 1> (x, w, b)
uint8[2,3] x, uint8[4,3] w | y = QGemm <transB = 1> (x, s, z, w, s, z)
uint8[2,3] x, uint8[3,4] w, int32[4] b | y = QGemm(x, s, z, w, s, z, b, s, z)
float[5,3,2] x, float[4,3] w | y = FusedMatMul <transA = 1, transB = 1> (x, w)
float[2,5,6,3] x, float[3,5,6,4] w | y = FusedMatMul <transBatchA = 1, transBatchB = 1> (x, w)
float[3,5,2] x, float[5,3,4] w | y = FusedMatMul <transBatchA = 1, transA = 1> (x, w)
float[3] x, float[3,4] w | y = FusedMatMul <transA = 1> (x, w)
float[3,2] x, float[3,4] w | y = TransposeMatMul <transA = 1> (x, w)
float[5,2,3] x, uint8[3,4] w | y = DynamicQuantizeMatMul(x, w, s, z)
uint8[5,2,3] x, uint8[3,4] w | y = MatMulIntegerToFloat(x, w, s, s)
int16[2,3] x, int16[3,4] w | y = MatMulInteger16(x, w)
float[2,3,32] x, uint8[4,2,8] w, float[8] k | y = MatMulNBits <K = 32, N = 4, bits = 4, block_size = 16> (x, w, k)
float[2,32] x, uint8[64] w, float[8] k | y = MatMulBnb4 <K = 32, N = 4, block_size = 16, quant_type = 1> (x, w, k)
uint8[5,16] w, int64[2,3] x, float[5,2] k | y = GatherBlockQuantized <block_size = 16> (w, x, k)
float[2,3] x, float[4,3] w | y = CDist(x, w)
float[5,2,3] x, uint8[1,3,16] w, uint8[1,4,16] r, float[1] k, uint8[1] p | y, h, c = DynamicQuantizeLSTM <hidden_size = 4> (x, w, r, , , , , , k, p, k, p)
float[2,3,4] x, float[4] g | y, , , t = SkipLayerNormalization(x, x, g, g, g)
float[2,3,4] x, float[3,4] k, float[4] g | y = SkipSimplifiedLayerNormalization(x, k, g)
int32[2,3] x, float[7,4] w, float[4] g | y, m, t = EmbedLayerNormalization(x, x, w, w, w, g, g, x)
int32[2,3] x, uint8[7,4] w, uint8[4] g | y, m = QEmbedLayerNormalization(x, x, w, w, w, g, g, x, s, s, s, s, s, z, z, z, z, z)
float[2,3,8] x, int64[2,3] p, float[9,2] c | y = RotaryEmbedding <num_heads = 2> (x, p, c, c)
float[2,3,5] x, float[5,24] w, float[24] b | y = Attention <num_heads = 2> (x, w, b)
float[2,3,5] x, float[5,22] w, float[22] b | y = Attention <num_heads = 2, qkv_hidden_sizes = [8, 8, 6]> (x, w, b)
float[2,3,5] x, float[5,24] w, float[24] b, float[2,2,2,6,4] p | y, n = Attention <num_heads = 2> (x, w, b, , p)
float[2,3,5] x, uint8[5,24] w, float[24] b, uint8[2,3,5] u, float[2,2,2,6,4] p | y, n = QAttention <num_heads = 2> (u, w, b, s, s, , z, z, p)
float[2,3,8] q, float[2,5,8] k, float[2,5,6] v | y = MultiHeadAttention <num_heads = 2> (q, k, v)
float[2,3,8] q, float[2,2,5,4] k | y = MultiHeadAttention <num_heads = 2> (q, k, k)
float[2,3,8] q, float[2,2,5,4] p | y, k, v = MultiHeadAttention <num_heads = 2> (q, q, q, , , , p, p)
float[1,1,32] q, float[1,1,16] k, float[1,2,5,8] p, int32[1] n | y, a, b = GroupQueryAttention <num_heads = 4, kv_num_heads = 2> (q, k, k, p, p, n, two)
float[1,1,64] q, float[1,2,5,8] p, int32[1] n | y, a, b = GroupQueryAttention <num_heads = 4, kv_num_heads = 2> (q, , , p, p, n, two)
float[3,4] x, float[3,2] r, float[2,4,4] w | y = MoE <k = 1> (x, r, w, , w)
float[3,4] x, float[3,2] r, uint8[2,8,2] w, float[2,8] k, uint8[2,4,2] v, float[2,4] l | y = QMoE <k = 1, activation_type = 'swiglu', swiglu_fusion = 1> (x, r, w, k, , v, l)
float[2,3] x, float[3] b | y, m = BiasDropout(x, b)
float[2,3] x | y = BiasSoftmax <is_inner_broadcast = 0> (x, x)
float[2,3,4] x, float[4] b | y = BiasAdd(x, b, x)
float[2,3,4] x, float[4] b | y = BiasSplitGelu(x, b)
float[1,2,3,4] x, float[4] b | y = GroupNorm <activation = 0, groups = 2> (x, b, b)
float[1,2,3,4] x, float[4] b | y, t = SkipGroupNorm <activation = 0, groups = 2> (x, b, b, x)
float[2,3] x, float[3,4] w | y = GemmFastGelu(x, w)
float[2,3] x, float[4,3] w | y = FusedMatMulActivation <activation = 'Softmax', transB = 1> (x, w)
float[1,7,9,3] x, float[4,2,3,3] w | y = NhwcConv <kernel_shape = [2, 3]> (x, w)
float[2,4,8] x, float[8,24] w, float[24] b, float[2,4] m, int32[2,4] g | y = LongformerAttention <num_heads = 2, window = 2> (x, w, b, m, w, b, g)
"""
DEFAULT = """
float[2,3,4] x, float[4] g | y = SimplifiedLayerNormalization(x, g)
float[2,3,4] x, float[4] g | y, m, d = LayerNormalization(x, g, g)
float[2,3] x | y = Affine <alpha = 1.0, beta = 1.0> (x)
float[1,2,3,3] x | y = ImageScaler <bias = [1.0, 1.0], scale = 1.0> (x)
float[1,2,3,3] x | y = MeanVarianceNormalization <across_channels = 0, normalize_variance = 1> (x)
float[2,3] x | y = ParametricSoftplus <alpha = 1.0, beta = 1.0> (x)
float[2,3] x | y = Scale <scale = 2.0> (x)
float[2,3] x | y = ScaledTanh <alpha = 1.0, beta = 1.0> (x)
float[2,3] x | y = ThresholdedRelu(x)
float[2,3] x | y = MemcpyFromHost(x)
float[2,3] x | y = MemcpyToHost(x)
"""
BLOCKED = """
float[1,5,7,16] x | y = ReorderInput <channels_last = 1> (x)
float[1,16,5,7] x | y = ReorderOutput <channels = 13, channels_last = 1> (x)
float[1,16,5,7] x, float[32,16,2,3] w | y = Conv <strides = [1, 2]> (x, w)
float[1,16,5,7] x | y = MaxPool <kernel_shape = [2, 3]> (x)
float[1,16,5,7] x | y = AveragePool <kernel_shape = [2, 3]> (x)
float[1,16,5,7] x | y = GlobalMaxPool(x)
float[1,16,5,7] x | y = GlobalAveragePool(x)
float[1,16,5,7] x | y = Upsample <scales = [1, 1, 2, 3]> (x)
"""
TABLES = {
    "ai.onnx.ml.": ML,
    "com.microsoft.": MICROSOFT,
    "": DEFAULT,
    "com.microsoft.nchwc.": BLOCKED,
}
CASES = [(domain, line) for domain, table in TABLES.items() for line in table.strip().splitlines()]
# These have a size that depends on values or on the processor.
ONE_SIZE_UNKNOWN = ("GroupQueryAttention", "ReorderInput")


def operator_of(line):
    return re.search(r"= (\w+)", line)[1]


def text_of(domain, line):
    inputs, node = line.replace("'", '"').split(" | ")
    results, call = node.split(" = ", 1)
    outputs = ", ".join(re.findall(r"\w+", results))
    opsets = (
        f'"": {21 if domain else 8}, "ai.onnx.ml": 3, "com.microsoft": 1, "com.microsoft.nchwc": 1'
    )
    return f"<ir_version: 10, opset_import: [{opsets}]> g ({inputs}) => ({outputs}) <{SCALARS}> {{ {results} = {domain}{call} }}"


def sizes_of(value):
    dims = value.type.tensor_type.shape.dim
    return [dim.dim_value if dim.HasField("dim_value") else None for dim in dims]


def ones_for(model):
    def ones(value):
        if value.type.HasField("map_type"):
            return {1: 1.0}
        return np.ones(
            sizes_of(value), helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        )

    return {each.name: ones(each) for each in model.graph.input}


def without_output_shapes(model):
    bare = onnx.ModelProto.FromString(model.SerializeToString())
    for output in bare.graph.output:
        output.type.tensor_type.ClearField("shape")
    return bare


def passes_runtimes_inference(model):
    """For operators that have only GPU kernels: inference comes before the search for a kernel."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.strict_shape_type_inference", "1")
    with pytest.raises(Exception, match=r"NOT_IMPLEMENTED|InferenceError") as raised:
        onnxruntime.InferenceSession(model.SerializeToString(), options)
    return "NOT_IMPLEMENTED" in str(raised.value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("domain", "line"), CASES, ids=[d + operator_of(line) for d, line in CASES]
)
def test_the_type_is_onnxruntimes(domain, line):
    text = text_of(domain, line)
    assert {each.code for each in onnxc.check(text)} <= {"unused", "runtime_operator"}
    model = onnxc.compile(text)
    try:
        arrays = in_onnxruntime(without_output_shapes(model), **ones_for(model))
    except Exception as error:
        if "NOT_IMPLEMENTED" not in str(error):
            raise
        assert passes_runtimes_inference(model)
        model.graph.output[0].type.tensor_type.shape.dim[-1].dim_value += 1
        assert not passes_runtimes_inference(model)
        return
    for output, array in zip(model.graph.output, arrays, strict=True):
        sizes = sizes_of(output)
        assert sizes.count(None) <= (operator_of(line) in ONE_SIZE_UNKNOWN)
        assert [b if a is None else a for a, b in zip(sizes, array.shape, strict=True)] == list(
            array.shape
        )
        assert helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type) == array.dtype


def test_every_rule_has_a_case():
    tried = {("nchwc." * ("nchwc" in domain)) + operator_of(line) for domain, line in CASES}
    ml = {each.name for each in onnx.defs.get_all_schemas() if each.domain == "ai.onnx.ml"}
    # ZipMap gives no tensor, and onnx's own node tests have TreeEnsemble.
    assert (microsoft.RULES.keys() | ml) - tried <= {"ZipMap", "TreeEnsemble"}


@pytest.mark.parametrize(
    ("domain", "line", "message"),
    [
        ("ai.onnx.ml.", "float[5,2] x | y = Scaler <offset = [0.0, 1.0, 2.0], scale = [1.0, 2.0, 3.0]> (x)", "Scaler takes 2 or 1 in `scale` for the features of x: float[5,2], not 3 numbers"),
        ("ai.onnx.ml.", "float[5,3] x | y = LinearRegressor <coefficients = [1.0, 2.0]> (x)", "LinearRegressor takes 3 in `coefficients` for the features of x: float[5,3], not 2 numbers"),
        ("ai.onnx.ml.", "float[5,3] x | y = ZipMap <classlabels_int64s = [1, 2]> (x)", "ZipMap takes `X` with a score for each of 2 labels, not x: float[5,3]"),
        ("com.microsoft.", "uint8[2,3] x, uint8[4,5] w | y = QGemm(x, s, z, w, s, z)", "QGemm cannot multiply x: uint8[2,3] by w: uint8[4,5]; 3 is not 4"),
        ("com.microsoft.", "float[2,3] x, float[4] b | y = BiasGelu(x, b)", "BiasGelu takes `B` of shape [3], not b: float[4]"),
        ("com.microsoft.", "float[2,3,5] x, float[5,24] w, float[24] b | y = Attention <num_heads = 3> (x, w, b)", "Attention cannot divide 8 in w: float[5,24] by num_heads = 3"),
    ],
)  # fmt: skip
def test_what_onnxruntime_refuses_is_an_error(domain, line, message):
    text = text_of(domain, line)
    assert [each.message for each in errors(text)] == [message]
    if RUNTIME_RELEASE < (1, 32):
        return  # older kernels read past the end of some of these
    model = onnxc.parse_model(text)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        in_onnxruntime(model, **ones_for(model))


def test_what_onnxruntimes_optimiser_writes_keeps_its_shapes(onnxc_cli):
    text = """g (float[N,16,8,8] x, float[64,5] m) => (y) <float[16,16,3,3] w = {0.1, ...}, float[5] b = {1.0, ...}> {
        pooled = MaxPool <kernel_shape = [3, 3], strides = [3, 3]> (Relu(Conv(x, w)))
        y = Relu(Gemm(Flatten(pooled), m, b))
    }"""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 4, "optimised.onnx"
    onnxruntime.InferenceSession(onnxc.compile(text).SerializeToString(), options)
    model = without_output_shapes(onnx.load("optimised.onnx"))
    del model.graph.value_info[:]
    assert any(node.domain.startswith("com.microsoft") for node in model.graph.node)
    assert in_onnxruntime(model, x=floats(3, 16, 8, 8), m=floats(64, 5))[0].shape == (3, 5)
    text = onnxc.to_text(model).replace("float[] y", "y")
    assert "float[N, 5] y" in onnxc.to_text(onnxc.compile_file(write("m.onnxtxt", text)))
