"""Each target gets a file that it accepts and runs on integers, whatever the other options."""

import itertools
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_sketch
from onnx_sketch import Sketch, port
from openvino_runtime import in_openvino
from support import run_onnxruntime, sqnr_db

TARGETS = ["octavo", "onnxruntime", "openvino", "tensorrt"]
SCHEMES = ["asymmetric", "symmetric", "symmetric-uint8", "power-of-two"]


def quantize(octavo, model, data, *options):
    """These tests are of the form of each layer, so none may fall back to float."""
    return onnx_sketch.quantize(octavo, model, data, "--no-fallback", *options)


def fused_by_onnxruntime(path) -> Counter:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_suffix(".fused.onnx"))
    onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)


def steps(octavo, path):
    return octavo.json("profile", path, "--iterations", 1, "--threads", 1)["layers"]


@pytest.fixture
def network(tmp_path):
    """Eight convolutions: both kinds of residual block, an inverted one, and a hard swish."""
    s = Sketch()
    x = s.MaxPool(s.Relu(s.conv("x", 3, 16)), kernel_shape=[2, 2], strides=[2, 2])
    x = s.Relu(s.Add(s.conv(x, 16, 16, name="second"), x))
    x = s.Relu(s.Add(s.conv(x, 16, 16, name="third"), s.conv(x, 16, 16, 1)))
    wide = s.Clip(s.conv(s.Clip(s.conv(x, 16, 32, 1), 0.0, 6.0), 32, 32, group=32), -1.0, 1.0)
    x = s.Add(s.conv(wide, 32, 16, 1), x)
    x = s.Flatten(s.GlobalAveragePool(s.HardSwish(s.conv(x, 16, 16, 1))))
    path = s.save(tmp_path / "m.onnx", [port("x", ["n", 3, 12, 12])], y=s.dense(x, 16, 10))
    return path, {"x": s.normal(32, 3, 12, 12)}, {"x": s.normal(8, 3, 12, 12)}


@pytest.mark.parametrize("target", TARGETS)
def test_each_form_runs_here_on_integers_and_agrees_with_onnx_runtime(octavo, network, target):
    model, data, trial = network
    path = quantize(octavo, model, data, "--target", target).path
    onnx.checker.check_model(path, full_check=True)
    ours = octavo.infer(path, trial)["y"]
    assert sqnr_db(ours, run_onnxruntime(model, trial)["y"]) > 28
    assert sqnr_db(ours, run_onnxruntime(path, trial, optimize=False)["y"]) > 40
    profile = steps(octavo, path)
    assert "reference" not in {step["kernel"] for step in profile}
    assert [step["precision"] for step in profile if step["op"] == "Layer"] == ["int8"] * 9


def test_onnx_runtime_fuses_every_layer_and_sum(octavo, network):
    model, data, trial = network
    path = quantize(octavo, model, data, "--target", "onnxruntime").path
    fused = fused_by_onnxruntime(path)
    assert (fused["QLinearConv"], fused["QLinearAdd"], fused["QGemm"]) == (8, 3, 1), fused
    assert sqnr_db(run_onnxruntime(path, trial)["y"], run_onnxruntime(model, trial)["y"]) > 28


def test_onnx_runtime_leaves_an_ignored_layer_in_float(octavo, network):
    model, data, _ = network
    options = ("--target", "onnxruntime", "--ignore-layer-names", "second,third")
    result = quantize(octavo, model, data, *options)
    fused = fused_by_onnxruntime(result.path)
    assert (fused["QLinearConv"], fused["Conv"] + fused["FusedConv"]) == (6, 2), fused
    assert set(result.reasons()) == {"second", "third"}


def test_openvino_runs_every_layer_on_integers(octavo, network):
    model, data, trial = network
    compiled = in_openvino(quantize(octavo, model, data, "--target", "openvino").path)
    facts = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
    layers = [f for f in facts if f["layerType"].astype(str) in ("Convolution", "FullyConnected")]
    assert len(layers) >= 8  # It may merge a depthwise layer into the one before.
    assert {layer["runtimePrecision"].astype(str) for layer in layers} <= {"u8", "i8"}
    assert sqnr_db(compiled(trial)[0], run_onnxruntime(model, trial)["y"]) > 28


@pytest.fixture
def gated(tmp_path):
    """A swish, squeeze and excitation, and a Concat of signed values."""
    s = Sketch()
    x = s.Mul(x := s.conv("x", 8, 8), s.Sigmoid(x))
    x = s.Mul(x, s.Sigmoid(s.conv(s.GlobalAveragePool(x), 8, 8, 1)))
    y = s.conv(s.Concat(s.conv(x, 8, 8), s.conv(x, 8, 8), axis=1), 16, 8)
    path = s.save(tmp_path / "m.onnx", [port("x", ["n", 8, 6, 6])], y=y)
    return path, {"x": s.normal(32, 8, 6, 6)}, {"x": s.normal(4, 8, 6, 6)}


def test_onnx_runtime_keeps_gates_on_integers(octavo, gated):
    model, data, trial = gated
    path = quantize(octavo, model, data, "--target", "onnxruntime").path
    floats = {op: n for op, n in fused_by_onnxruntime(path).items() if not op.startswith("QLinear")}
    assert floats == {"QuantizeLinear": 1, "DequantizeLinear": 1}
    assert sqnr_db(run_onnxruntime(path, trial)["y"], run_onnxruntime(model, trial)["y"]) > 25


@pytest.mark.parametrize("scheme", ["asymmetric", "symmetric"])
def test_openvino_joins_signed_values_rightly(octavo, gated, scheme):
    model, data, trial = gated
    path = quantize(octavo, model, data, "--target", "openvino", "--scheme", scheme).path
    assert sqnr_db(in_openvino(path)(trial)[0], octavo.infer(path, trial)["y"]) > 40


def test_tensorrt_gets_float_biases_and_int8_without_zero_points(octavo, tmp_path):  # P9, P10
    s = Sketch()
    x = s.Reshape(s.conv("x", 4, 8), [0, 8, 16])
    attended = s.dense(s.Softmax(s.dense(x, 16, 16)), 16, 8)
    y = s.Add(s.dense(s.Sigmoid(attended), 8, 4), s.dense(s.Relu(attended), 8, 4))
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 4, 4, 4])], y=y)
    result = quantize(octavo, model, {"x": s.normal(32, 4, 4, 4)}, "--target", "tensorrt")
    constants = result.constants()
    assert constants[result.nodes("Conv")[0].input[2]].dtype == np.float32
    assert len(result.nodes("QuantizeLinear")) >= 5
    for node in result.nodes("QuantizeLinear") + result.nodes("DequantizeLinear"):
        assert constants[node.input[2]].dtype == np.int8
        assert not constants[node.input[2]].any()


@pytest.mark.parametrize("target", TARGETS)
def test_every_combination_runs_or_is_refused_before_calibration(octavo, tmp_path, target):  # P11
    s = Sketch()
    y = s.conv(s.Relu(s.conv("x", 4, 8)), 8, 4, 1)
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 4, 6, 6])], y=y)
    data, trial = {"x": s.normal(16, 4, 6, 6)}, {"x": s.normal(2, 4, 6, 6, deviation=0.7)}
    wanted = run_onnxruntime(model, trial)["y"]
    # Calibration would stop at these, with another message.
    np.save(tmp_path / "nan.npy", np.full((4, 4, 6, 6), np.nan, np.float32))
    least_db = {"int8": 25, "int16": 65, "fp16": 60}
    combinations = [*itertools.product(SCHEMES, least_db, (0, 1)), (None, "fp16", 0)]
    for scheme, precision, per_tensor in combinations:
        options = ["--target", target, "--precision", precision]
        options += ["--scheme", scheme] * bool(scheme) + ["--per-tensor-weights"] * per_tensor
        unsigned = scheme in ("asymmetric", "symmetric-uint8")
        fault = "TensorRT" * (target == "tensorrt" and (precision == "int16" or unsigned))
        if fault := "fp16" if precision == "fp16" and scheme else fault:
            rest = ("--data", tmp_path / "nan.npy", "-o", tmp_path / "no.onnx")
            assert fault in octavo.error("quantize", model, *rest, *options)
            continue
        path = quantize(octavo, model, data, *options).path
        results = [octavo.infer(path, trial)["y"], run_onnxruntime(path, trial)["y"]]
        if target == "openvino":
            results.append(in_openvino(path)(trial)[0])
        assert min(sqnr_db(y, wanted) for y in results) > least_db[precision], options


@pytest.mark.parametrize(("precision", "dtype"), [("int16", np.int16), ("fp16", np.float16)])
def test_wider_precisions_store_two_bytes_and_run_on_kernels(octavo, network, precision, dtype):
    model, data, trial = network
    result = quantize(octavo, model, data, "--precision", precision)
    assert {c.dtype for c in result.constants().values() if c.size > 32} == {np.dtype(dtype)}
    assert "reference" not in {step["kernel"] for step in steps(octavo, result.path)}
    theirs = run_onnxruntime(result.path, trial)["y"]
    assert sqnr_db(octavo.infer(result.path, trial)["y"], theirs) > 80
    assert len(result.reasons()) == 9


def test_per_tensor_weights_have_one_scale(octavo, network):
    model, data, _ = network
    result = quantize(octavo, model, data, "--per-tensor-weights", "--target", "onnxruntime")
    constants = result.constants()
    assert {constants[node.input[1]].shape for node in result.nodes("DequantizeLinear")} == {()}
    assert fused_by_onnxruntime(result.path)["QLinearConv"] == 8


@pytest.mark.parametrize("target", TARGETS[:3])
def test_one_tensor_can_have_16_bits(octavo, tmp_path, target):
    s = Sketch()
    y = s.conv(s.Relu(s.conv("x", 4, 8)), 8, 4, 1)
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 4, 6, 6])], y=y)
    options = ("--target", target, "--int16-tensors", "x")
    result = quantize(octavo, model, {"x": s.normal(32, 4, 6, 6)}, *options)
    types = [result.constants()[node.input[2]].dtype for node in result.nodes("QuantizeLinear")]
    assert types[:2] == [np.uint16, np.uint8]
    layers = [step for step in steps(octavo, result.path) if step["op"] == "Layer"]
    assert [layer["precision"] for layer in layers] == ["fp32", "int8"]
    assert result.report["int8_share"] == pytest.approx(10)
    trial = {"x": s.normal(2, 4, 6, 6, deviation=0.7)}
    for found in (octavo.infer(result.path, trial), run_onnxruntime(result.path, trial)):
        assert sqnr_db(found["y"], run_onnxruntime(model, trial)["y"]) > 30


@pytest.mark.parametrize(
    ("function", "low", "high"),
    [("HardSwish", -3, np.inf), ("HardSigmoid", -2.5, 2.5), ("Sigmoid", -7, 7), ("Tanh", -4, 4)],
)
def test_a_range_covers_only_what_the_activation_tells_apart(octavo, tmp_path, function, low, high):
    def covered(is_output):
        s = Sketch()
        x = s.conv("x", 4, 8)
        outputs = {"y": s.conv(getattr(s, function)(x), 8, 4), **({"z": x} if is_output else {})}
        model = s.save(tmp_path / "m.onnx", [port("x", ["n", 4, 6, 6])], **outputs)
        data = {"x": s.normal(32, 4, 6, 6, deviation=6)}
        result = quantize(octavo, model, data, "--target", "onnxruntime")
        (node,) = (
            n
            for n in result.nodes("QuantizeLinear")
            if n.input[0] == result.nodes("Conv")[0].output[0]
        )
        scale, zero = (float(result.constants()[name]) for name in node.input[1:])
        return -zero * scale, (255 - zero) * scale

    whole, narrow = covered(is_output=True), covered(is_output=False)
    assert whole[0] < -12
    assert whole[1] > 12
    assert low - 0.2 < narrow[0] <= low
    assert narrow[1] == pytest.approx(min(high, whole[1]), abs=0.2)


@pytest.mark.parametrize("suffix", [".onnx", ".oct"])
def test_layers_that_share_their_weights_share_their_integers(octavo, tmp_path, suffix):
    s = Sketch()
    weights = s.constant(s.normal(256, 256, deviation=0.08))
    x = "x"
    for _ in range(6):
        x = s.Relu(s.Add(s.MatMul(x, weights), s.normal(256, deviation=0.2)))
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 256])], y=x)
    np.save(tmp_path / "x.npy", s.normal(200, 256))
    path = tmp_path / f"int8{suffix}"
    assert (
        octavo.json("quantize", model, "--data", tmp_path / "x.npy", "-o", path)["int8_share"]
        == 100
    )
    assert path.stat().st_size < 0.4 * model.stat().st_size
    trial = {"x": s.normal(8, 256)}
    assert sqnr_db(octavo.infer(path, trial)["y"], run_onnxruntime(model, trial)["y"]) > 25


@pytest.mark.parametrize("side", [8, "side"])
def test_a_strided_shortcut_with_same_padding_stays_on_integers(octavo, tmp_path, side):
    s = Sketch()
    y = s.Conv(
        s.Relu(s.conv("x", 4, 8)), s.normal(4, 8, 1, 1), strides=[2, 2], auto_pad="SAME_UPPER"
    )
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 4, side, side])], y=y)
    path = quantize(octavo, model, {"x": s.normal(32, 4, 8, 8)}, "--target", "onnxruntime").path
    assert fused_by_onnxruntime(path)["QLinearConv"] == 2


def test_an_input_gets_the_rank_that_the_operators_imply(octavo, tmp_path):
    s = Sketch()
    y = s.conv(s.Relu(s.Mul("x", 2.0)), 3, 4)
    model = s.save(tmp_path / "m.onnx", [port("x", None)], y=y)
    octavo("compile", model, "-o", tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert len(onnx.load(tmp_path / "out.onnx").graph.input[0].type.tensor_type.shape.dim) == 4
    trial = {"x": s.normal(2, 3, 5, 7)}
    assert (
        sqnr_db(
            run_onnxruntime(tmp_path / "out.onnx", trial)["y"], run_onnxruntime(model, trial)["y"]
        )
        > 100
    )
