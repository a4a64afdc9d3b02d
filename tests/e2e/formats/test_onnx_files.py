"""What ONNX's own cases leave out: old opsets, functions, other domains, and very large files."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

from support import Octavo, OnnxRuntime, Tensors, range_error

RANDOM = np.random.default_rng(1)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def codes(dtype: type, *shape: int) -> np.ndarray:
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


# Constants that any case may name. No two scales have a simple ratio, so that ties are rare.
CONSTANTS = {
    "s1": np.float32(0.0213),
    "s2": np.float32(0.0371),
    "s3": np.float32(0.0593),
    "wide": np.float32(0.7127),
    "fine": np.float32(0.00413),
    "share": np.float32(1 / 256),
    "z0": np.uint8(0),
    "z1": np.uint8(120),
    "z2": np.uint8(131),
    "rows": np.array([0.0113, 0.0071, 0.0197, 0.0057], np.float32),
    "zeros": np.zeros(4, np.int8),
    "sums": RANDOM.integers(-4000, 4000, 4, np.int32),
    "kernel": codes(np.int8, 4, 4, 3, 3),
    "matrix": codes(np.int8, 6, 4),
    "turned": codes(np.int8, 4, 6),
    "filters": floats(4, 4, 3, 3),
    "gamma": floats(6),
    "beta": floats(6),
    "four": floats(4),
    "two": floats(2),
    "last": np.array([-1]),
    "nibbles": codes(np.int8, 6, 4) >> 4,
}
INPUTS = {
    "x": floats(2, 4, 5, 6),
    "t": floats(2, 3, 6),
    "u": floats(2, 3, 6),
    "p": codes(np.uint8, 2, 4, 5, 6),
    "q": codes(np.uint8, 2, 4, 5, 6),
    "m": codes(np.uint8, 5, 6),
    "pick": floats(2, 4, 5, 6) > 0,
}

# The opset, and nodes in ONNX's text form that compute y. "ms." is short for "com.microsoft.".
CASES = {
    "softmax_flattens": (11, "y = Softmax<axis=2>(x)"),
    "log_softmax_flattens": (7, "y = LogSoftmax(x)"),
    "hardmax_flattens": (11, "y = Hardmax(x)"),
    "upsample_7": (7, "y = Upsample<scales=[1.0, 1.0, 1.5, 2.0]>(x)"),
    "upsample_linear": (7, 'y = Upsample<mode="linear", scales=[1.0, 1.0, 2.0, 3.0]>(x)'),
    "resize_10": (10, "s = Constant<value=float[4] {1, 1, 0.6, 1.7}>() y = Resize(x, s)"),
    "resize_11": (
        11,
        "e = Constant<value=float[0] {}>() s = Constant<value=int64[4] {2, 4, 7, 3}>()"
        'y = Resize<mode="linear">(x, e, e, s)',
    ),
    "clip": (7, "y = Clip<max=0.5>(x)"),
    "pad": (7, "y = Pad<pads=[0, 0, 1, 2, 0, 0, 3, 0], value=1.5>(x)"),
    "slice": (9, "y = Slice<starts=[1, -4], ends=[100, -1], axes=[1, 3]>(x)"),
    "split": (11, "a, y = Split<axis=-1, split=[2, 4]>(x)"),
    "squeeze": (11, "a = Unsqueeze<axes=[0, -1]>(x) y = Squeeze<axes=[0]>(a)"),
    "top_k": (9, "y, i = TopK<k=2, axis=1>(x)"),
    "reduce": (11, "y = ReduceSum<axes=[1, -1], keepdims=0>(x)"),
    "dropout": (7, "y, mask = Dropout<ratio=0.3>(x)"),
    "group_norm_18": (18, "y = GroupNormalization<num_groups=2>(x, two, two)"),
    "dft": (20, "a = Constant<value_int=1>() r = ReduceSum(x, last) y = DFT<onesided=1>(r, , a)"),
    "int4_weights": (21, "w = DequantizeLinear(nibbles, rows) y = MatMul(t, w)"),
    "gelu": (17, "y = ms.Gelu(t)"),
    "bias_gelu": (17, "y = ms.BiasGelu(t, beta)"),
    "fast_gelu": (17, "y = ms.FastGelu(t, beta)"),
    "quick_gelu": (17, "y = ms.QuickGelu(t)"),
    "skip_norm": (17, "y = ms.SkipLayerNormalization(t, u, gamma, beta, gamma)"),
    "skip_norm_sum": (17, "a, b, c, y = ms.SkipLayerNormalization(t, u, gamma, beta, gamma)"),
    "skip_rms": (17, "y = ms.SkipSimplifiedLayerNormalization<epsilon=0.1>(t, u, gamma, beta)"),
    "rms": (17, "y = SimplifiedLayerNormalization<epsilon=0.1>(t, gamma)"),
    "fused_matmul": (17, "y = ms.FusedMatMul<alpha=0.5, transB=1>(t, u)"),
    "fused_matmul_batch": (17, "y = ms.FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, x)"),
    "fused_conv": (
        17,
        'y = ms.FusedConv<activation="Clip", activation_params=[0.0, 6.0]>(x, filters, four)',
    ),
    "conv": (17, "y = QLinearConv(p, s1, z1, kernel, rows, zeros, wide, z2, sums)"),
    "matmul": (17, "y = QLinearMatMul(p, s1, z1, matrix, rows, zeros, s3, z2)"),
    "gemm": (17, "y = ms.QGemm<transB=1>(m, s1, z1, turned, rows, zeros, sums, s3, z2)"),
    "gemm_to_float": (17, "y = ms.QGemm<alpha=0.5>(m, s1, z1, matrix, rows, zeros, sums)"),
    "add": (17, "y = ms.QLinearAdd(p, s1, z1, q, s2, z2, s3, z1)"),
    "mul": (17, "y = ms.QLinearMul(p, s1, z1, q, s2, z2, s3, z1)"),
    "sigmoid": (17, "y = ms.QLinearSigmoid(p, s1, z1, fine, z0)"),
    "leaky_relu": (17, "y = ms.QLinearLeakyRelu<alpha=0.2>(p, s1, z1, s2, z2)"),
    "average": (17, "y = ms.QLinearAveragePool<kernel_shape=[2, 3]>(p, s1, z1, s2, z2)"),
    "global": (17, "y = ms.QLinearGlobalAveragePool<channels_last=1>(p, s1, z1, fine, z2)"),
    "concat": (17, "y = ms.QLinearConcat<axis=1>(s3, z1, p, s1, z1, q, s2, z2)"),
    "where": (17, "y = ms.QLinearWhere(pick, p, s1, z1, q, s2, z2, s3, z1)"),
    "softmax": (17, "y = ms.QLinearSoftmax<axis=1, opset=13>(p, s1, z1, share, z0)"),
    "quantize": (17, "a = ms.QuantizeLinear(x, s1, z1) y = ms.DequantizeLinear(a, s2, z2)"),
    "dynamic": (17, "y = ms.DynamicQuantizeMatMul(t, matrix, rows, zeros, four)"),
    "to_float": (17, "y = ms.MatMulIntegerToFloat(p, matrix, s1, rows, z1, zeros, four)"),
}


def model_of(opset: int, text: str) -> tuple[onnx.ModelProto, Tensors]:
    nodes = parser.parse_graph(f"g () => (y) {{ {text.replace('ms.', 'com.microsoft.')} }}").node
    read = {name for node in nodes for name in node.input}
    inputs = {name: value for name, value in INPUTS.items() if name in read}
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    constants = [
        helper.make_tensor(name, TensorProto.INT4, value.shape, value.ravel())
        if name == "nibbles"
        else numpy_helper.from_array(np.asarray(value), name)
        for name, value in CONSTANTS.items()
        if name in read
    ]
    graph = helper.make_graph(nodes, "g", ports, [onnx.ValueInfoProto(name="y")], constants)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


INTEGER_PRODUCTS = {
    *("QLinearConv", "QLinearMatMul", "QGemm", "ConvInteger", "MatMulInteger"),
    *("DynamicQuantizeMatMul", "MatMulIntegerToFloat"),
}


def exact_outputs(path: Path, inputs: Tensors) -> Tensors:
    """ONNX Runtime's answer on any CPU.

    Without VNNI, its products of uint8 and int8 saturate in 16 bits. Those of two uint8 do not, so
    128 is added to the weights and to their zero points.
    """
    model = onnx.load(path)
    constants = {t.name: t for t in model.graph.initializer if t.data_type == TensorProto.INT8}
    for node in (node for node in model.graph.node if node.op_type in INTEGER_PRODUCTS):
        for i, name in enumerate(node.input):
            if name in constants:
                node.input[i] = f"{name}_{node.output[0]}_unsigned"
                unsigned = numpy_helper.to_array(constants[name]).view(np.uint8) ^ 0x80
                model.graph.initializer.append(numpy_helper.from_array(unsigned, node.input[i]))
    return OnnxRuntime(model.SerializeToString(), optimize=False)(inputs)


def check(octavo: Octavo, model: onnx.ModelProto, inputs: Tensors, folder: Path) -> onnx.ModelProto:
    """Runs the model here and its export in ONNX Runtime, and returns the export."""
    source, exported = folder / "source.onnx", folder / "exported.onnx"
    onnx.save(model, source)
    octavo("compile", source, "-o", exported)
    onnx.checker.check_model(exported, full_check=True)
    expected = exact_outputs(source, inputs)
    for outputs in (octavo.infer(source, inputs), exact_outputs(exported, inputs)):
        for name, wanted in expected.items():
            assert outputs[name].dtype == wanted.dtype
            if wanted.dtype == np.uint8:  # A result near a tie may round the other way.
                steps = np.abs(outputs[name].astype(int) - wanted)
                assert steps.max() <= 1 and steps.mean() < 0.05
            else:  # Sums of a few dozen float32 terms, in another order.
                assert range_error(outputs[name], wanted) < 1e-5
    return onnx.load(exported)


@pytest.mark.parametrize("name", CASES)
def test_node_gives_the_answer_of_onnxruntime(octavo, tmp_path, name):
    check(octavo, *model_of(*CASES[name]), tmp_path)


FUNCTIONS = """
<ir_version: 9, opset_import: ["": 18, "my": 1]>
main (float[batch, 3, 6] t, float[batch, 3, 6] u) => (float[batch, 3, 6] y, float[batch, 3, 6] z) {
  a = my.Leak<slope=0.5>(t)
  b = my.Leak(u)
  y, z = my.Twice<rate=0.25>(a, b)
}
<domain: "my", opset_import: ["": 18]>
Leak <unset, slope: float = 0.1> (t) => (y) {
  a = LeakyRelu<alpha: float = @slope>(t)
  y = Elu<alpha: float = @unset>(a)
}
<domain: "my", opset_import: ["": 18, "my": 1]>
Twice <rate> (a, b) => (y, z) {
  z = my.Leak<slope: float = @rate>(a)
  trips = Constant<value_int=2>()
  y = Loop(trips, , b) <body = body (int64 i, bool go, float[batch, 3, 6] c) => (bool on, next) {
    on = Identity(go)
    first = Constant<value_int=0>()
    is_first = Equal(i, first)
    next = If(is_first) <
      then_branch = yes () => (r) { r = Add(c, z) },
      else_branch = no () => (r) { m = Mul(c, a) r = my.Leak<slope: float = @rate>(m) }>
  }>
}
"""


def test_functions_are_inlined_with_their_attributes_and_bodies(octavo, tmp_path):
    model = parser.parse_model(FUNCTIONS)
    assert not check(octavo, model, {name: INPUTS[name] for name in "tu"}, tmp_path).functions


STEP = """
    body = step (float[{0}] a, float[{0}] b, float[{0}] c) => (next, first, second) {{
        sum = Add(a, b)
        next = Tanh(sum)
        first = Mul(next, c)
        second = Sub(c, outer)
    }}
"""
SCANS = {
    "plain": (17, "3, 6", "state, y, z = Scan<num_scan_inputs=2, STEP>(start, t, u)"),
    "backwards": (
        9,
        "3, 6",
        "state, y, z = Scan<num_scan_inputs=2, scan_input_directions=[1, 0], "
        "scan_output_directions=[0, 1], STEP>(start, t, u)",
    ),
    "axes": (
        17,
        "2, 6",
        "state, y, z = Scan<num_scan_inputs=2, scan_input_axes=[1, -2], scan_output_axes=[-1, 1], "
        "scan_input_directions=[0, 1], STEP>(start, t, u)",
    ),
    "batched": (
        8,
        "6",
        'state, y, z = Scan<num_scan_inputs=2, directions=[1, 0], STEP>("", start, t, u)',
    ),
}


@pytest.mark.parametrize("name", SCANS)
def test_scan_gives_the_answer_of_onnxruntime(octavo, tmp_path, name):
    opset, slice_shape, node = SCANS[name]
    start = (3, 6) if slice_shape == "3, 6" else (2, 6)
    inputs = {
        "start": floats(*start),
        "t": floats(2, 3, 6),
        "u": floats(2, 3, 6),
        "outer": floats(6),
    }
    ports = ", ".join(f"float{list(x.shape)} {key}" for key, x in inputs.items())
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> main ({ports}) => (state, y, z) '
        f"{{ {node.replace('STEP', STEP.format(slice_shape))} }}"
    )
    check(octavo, model, inputs, tmp_path)


def test_a_loop_counts_its_trips_in_a_vector_if_its_body_says_so(octavo, tmp_path):
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]> main (int64 n) => (y) {
            y = Loop(n, "") <body = body (int64[1] i, bool[1] go) => (on, pair) {
                on = Identity(go)
                pair = Concat<axis=0>(i, i)
            }>
        }""")
    check(octavo, model, {"n": np.array(3)}, tmp_path)


def test_bits_are_cast_from_the_type_that_the_model_states(octavo, tmp_path):
    model = parser.parse_model("""
        <ir_version: 12, opset_import: ["": 26]> main (float16[4] x) => (bits, y) {
            negated = Neg(x)
            bits = BitCast<to=5>(negated)
            y = BitCast<to=10>(bits)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    x = floats(4).astype(np.float16)
    outputs = octavo.infer(tmp_path / "model.onnx", {"x": x})
    assert np.array_equal(outputs["bits"], (-x).view(np.int16))
    assert np.array_equal(outputs["y"], -x)


@pytest.mark.parametrize("indices", [[1, 17], [[0, 1], [2, 5]]])
def test_sparse_initializers_become_dense(octavo, tmp_path, indices):
    model, inputs = model_of(17, "y = Add(t, sparse)")
    values = numpy_helper.from_array(floats(2), "sparse")
    places = numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [3, 6]))
    check(octavo, model, inputs, tmp_path)


def test_export_keeps_names_symbols_and_metadata(octavo, tmp_path):
    model = parser.parse_model("""
        <ir_version: 3, opset_import: ["": 9], producer_name: "trainer", producer_version: "2.1",
         domain: "org.example", model_version: 7, doc_string: "Größe", metadata_props: ["k": "v"]>
        net (float[batch, 3, 6] t, float[6] w) => (float[rows, 3, 6] y)
        <float[6] w = {1, 2, 3, 4, 5, 6}> { [scale] h = Mul(t, w) [squash] y = Tanh(h) }""")
    model.graph.doc_string = "a graph"
    model.graph.input[0].doc_string = "an input"
    exported = check(octavo, model, {"t": INPUTS["t"]}, tmp_path)
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
        assert getattr(exported, field) == getattr(model, field)
    assert (exported.ir_version, exported.opset_import[0].version) == (8, 17)
    assert model.metadata_props[0] in exported.metadata_props
    assert (exported.graph.name, exported.graph.doc_string) == ("net", "a graph")
    assert list(exported.graph.input) == [model.graph.input[0]]
    assert list(exported.graph.output) == list(model.graph.output)
    nodes = [(node.name, *node.input, *node.output) for node in exported.graph.node]
    assert nodes == [("scale", "t", "w", "h"), ("squash", "h", "y")]


def test_weights_of_over_2_gb_are_read_and_written(octavo, tmp_path):  # P21
    """A table of 2.2 GB in a sparse file, and a matrix behind it, at an offset above 2^31."""
    rows, width = 540_000, 1024
    last_row, matrix = floats(width), floats(width, 8)
    table_bytes = rows * width * 4
    (folder := tmp_path / "model").mkdir()
    with (folder / "weights.bin").open("wb") as file:
        file.seek(table_bytes - last_row.nbytes)
        file.write(last_row.tobytes() + matrix.tobytes())
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        big (int64[n] ids) => (float[n, 8] y) { h = Gather(table, ids) y = MatMul(h, matrix) }""")
    for name, dims, offset in (("table", (rows, width), 0), ("matrix", matrix.shape, table_bytes)):
        tensor = model.graph.initializer.add(name=name, dims=dims, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="weights.bin")
        tensor.external_data.add(key="offset", value=str(offset))
    (folder / "big.onnx").write_bytes(model.SerializeToString())
    inputs = {"ids": np.array([0, rows - 1])}
    expected = np.stack([np.zeros(8), last_row @ matrix])

    exported, data = tmp_path / "out.onnx", tmp_path / "out.onnx.data"
    try:
        octavo("compile", "model/big.onnx", "-o", "out.onnx", cwd=tmp_path)
        assert data.stat().st_size > 2**31
        onnx.checker.check_model(exported, full_check=True)
        for outputs in (
            octavo.infer(folder / "big.onnx", inputs),
            octavo.infer(exported, inputs),
            OnnxRuntime(exported)(inputs),
        ):
            assert range_error(outputs["y"], expected) < 1e-5  # 1024 terms, in another order.
    finally:
        data.unlink(missing_ok=True)
