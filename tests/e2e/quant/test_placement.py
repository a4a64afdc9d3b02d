"""What must stay in float does so by its structure, and what can be INT8 is."""

import numpy as np
import onnx
import pytest

from onnx_sketch import Sketch, port, quantize
from support import range_error, run_onnxruntime, sqnr_db


def both_runtimes(octavo, path, trial):
    return [octavo.infer(path, trial), run_onnxruntime(path, trial)]


@pytest.mark.parametrize("target", ["octavo", "onnxruntime", "openvino", "tensorrt"])
def test_boxes_do_not_drown_scores(octavo, tmp_path, target):  # P5, P6
    s = Sketch(len(target))
    boxes = s.Add(s.Mul(s.conv("x", 8, 4, 1), 80.0), 320.0)
    y = s.Concat(boxes, s.Sigmoid(s.conv("x", 8, 3, 1)), axis=1)
    join = s.nodes[-1].name
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 8, 8, 8])], y=y)
    result = quantize(octavo, model, {"x": s.normal(32, 8, 8, 8)}, "--target", target)
    trial = {"x": s.normal(2, 8, 8, 8).clip(-3, 3)}
    wanted = run_onnxruntime(model, trial)["y"]
    for found in both_runtimes(octavo, result.path, trial):
        assert np.abs(found["y"] - wanted)[:, 4:].max() < 0.02
    assert result.report["int8_share"] == 100
    assert f"joined in float at '{join}'" in result.notes()


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_segmenting_detector_needs_no_list(octavo, tmp_path, dynamic):  # P8
    s = Sketch()
    x = s.Relu(s.conv("x", 3, 16))
    bins = s.Softmax(s.Reshape(s.conv(x, 16, 32, 1), [0, 4, 8, -1]), axis=2)
    # The expected bin, as YOLOv8 computes it: by a convolution with fixed weights.
    distances = s.Conv(s.Transpose(bins, perm=[0, 2, 1, 3]), np.arange(8.0).reshape(1, 8, 1, 1))
    cells = s.Range(0, s.Gather(s.Shape(distances), 3), 1)
    grid = s.Cast(cells, to=onnx.TensorProto.FLOAT) if dynamic else np.arange(64.0)
    boxes = s.Mul(s.Add(s.Reshape(distances, [0, 4, -1]), grid), 8.0)
    scores = s.Sigmoid(s.Reshape(s.conv(x, 16, 3, 1), [0, 3, -1]))
    y = s.Concat(boxes, scores, s.Reshape(s.conv(x, 16, 4, 1), [0, 4, -1]), axis=1)
    shape = ["n", 3, "h", "w"] if dynamic else [1, 3, 8, 8]
    model = s.save(tmp_path / "m.onnx", [port("x", shape)], y=y, prototypes=s.conv(x, 16, 4))
    result = quantize(octavo, model, {"x": s.normal(32, 3, 8, 8)})
    trial = {"x": s.normal(1, 3, 8, 12 if dynamic else 8)}
    wanted = run_onnxruntime(model, trial)
    for found in both_runtimes(octavo, result.path, trial):
        error = np.abs(found["y"] - wanted["y"])
        assert error[:, :4].max() < 1  # Pixels.
        assert error[:, 4:7].max() < 0.02
        assert sqnr_db(found["y"][:, 7:], wanted["y"][:, 7:]) > 30
        assert sqnr_db(found["prototypes"], wanted["prototypes"]) > 30
    assert "head after the last layers stays in float" in result.notes()
    assert "Sigmoid" in result.notes()


@pytest.mark.parametrize("form", ["Add", "Where"])
@pytest.mark.parametrize("fill", [-1e4, float(np.finfo(np.float32).min), -np.inf])
def test_a_mask_sets_no_scale(octavo, tmp_path, form, fill):  # P22
    s = Sketch()
    keys = s.Transpose(s.dense("x", 32, 32), perm=[0, 2, 1])
    scores = s.Mul(s.MatMul(s.dense("x", 32, 32), keys), 32**-0.5)
    hidden = s.Unsqueeze(s.Equal("mask", 0), [1])
    if form == "Add":
        weights = s.Softmax(s.Add(scores, s.Where(hidden, fill, 0.0)))
    else:
        weights = s.Softmax(s.Where(hidden, fill, scores))
    y = s.dense(s.MatMul(weights, s.dense("x", 32, 32)), 32, 8)
    inputs = [port("x", ["n", "t", 32]), port("mask", ["n", "t"], np.int64)]
    model = s.save(tmp_path / "m.onnx", inputs, y=y, weights=weights)

    def sentences(count):
        mask = np.arange(12) < s.random.integers(6, 12, (count, 1))
        return {"x": s.random.uniform(-1.7, 1.7, (count, 12, 32)).astype("f"), "mask": mask * 1}

    result = quantize(octavo, model, sentences(64))
    trial = sentences(1)
    length = trial["mask"].sum()
    wanted = run_onnxruntime(model, trial)
    for found in both_runtimes(octavo, result.path, trial):
        assert not found["weights"][..., length:].any()
        assert np.abs(found["weights"] - wanted["weights"]).max() < 0.01
    unpadded = octavo.infer(result.path, {name: a[:, :length] for name, a in trial.items()})
    assert range_error(unpadded["y"], octavo.infer(result.path, trial)["y"][:, :length]) < 1e-5
    assert not result.reasons()
    assert "no mask sets a scale" in result.notes()


@pytest.mark.parametrize("target", ["octavo", "onnxruntime"])
def test_a_residual_stream_with_huge_channels_stays_in_float(octavo, tmp_path, target):  # P23
    s = Sketch()
    huge = np.isin(np.arange(32), (3, 17))
    x = s.Add(s.dense("x", 32, 32), huge * 100.0)
    sums = []

    def normal(x):
        return s.LayerNormalization(x, np.where(huge, 1.0, 25.0), np.zeros(32))

    for _ in range(2):
        h = normal(x)
        scores = s.MatMul(s.dense(h, 32, 32), s.Transpose(s.dense(h, 32, 32), perm=[0, 2, 1]))
        mixed = s.MatMul(s.Softmax(s.Mul(scores, 32**-0.5)), s.dense(h, 32, 32))
        sums.append(x := s.Add(x, s.dense(mixed, 32, 32)))
        sums.append(x := s.Add(x, s.dense(s.Relu(s.dense(normal(x), 32, 64)), 64, 32)))
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 10, 32])], y=x)
    result = quantize(octavo, model, {"x": s.normal(160, 10, 32)}, "--target", target)
    assert not {node.input[0] for node in result.nodes("QuantizeLinear")} & {*sums, "y"}
    assert not result.reasons()
    # For each token: 17 matrices of 32 by 32 in INT8, and four products with 10 tokens in float.
    assert result.report["int8_share"] == pytest.approx(100 * 17 * 32 / (17 * 32 + 4 * 10))
    trial = {"x": s.normal(4, 10, 32)}
    wanted = run_onnxruntime(model, trial)["y"][..., ~huge].ravel()
    for outputs in both_runtimes(octavo, result.path, trial):
        found = outputs["y"][..., ~huge].ravel()
        assert found @ wanted / np.linalg.norm(found) / np.linalg.norm(wanted) > 0.99
    assert "residual stream stays in float" in result.notes()


def test_bodies_are_calibrated_over_all_iterations(octavo, tmp_path):  # P25
    s = Sketch()
    # Each trip doubles the state, so a range from the first would clip all the others.
    doubling = s.constant(2 * np.linalg.qr(s.normal(16, 16))[0])
    state = s.MatMul("state", doubling, name="looped")
    inputs = [port("trip", [], np.int64), port("go", [], bool), port("state", [1, 16])]
    loop = s.body(0, inputs, [port(s.Identity("go"), [], bool), port(state, [1, 16])])
    x = s.Loop(4, True, "x", body=loop)
    then = s.body(1, [], [port(s.dense(x, 16, 8, name="taken"), [1, 8])])
    other = s.body(1, [], [port(s.dense(x, 16, 8, name="not_taken"), [1, 8])])
    small = s.Less(s.ReduceMax("x", keepdims=0), 50.0)
    y = s.If(small, then_branch=then, else_branch=other)
    model = s.save(tmp_path / "m.onnx", [port("x", [1, 16])], y=y)
    result = quantize(octavo, model, {"x": s.normal(128, 16)}, "--no-fallback")
    assert set(result.reasons()) == {"not_taken"}
    assert "no calibration sample" in result.reasons()["not_taken"]
    assert result.report["int8_share"] > 80
    # The first trip uses an eighth of the range, so about 21 dB is all that 8 bits can give.
    for trial in ({"x": s.normal(1, 16)}, {"x": s.normal(1, 16, deviation=0.8)}):
        for found in both_runtimes(octavo, result.path, trial):
            assert 16 < sqnr_db(found["y"], run_onnxruntime(model, trial)["y"]) < 60
    ignoring = quantize(octavo, model, {"x": s.normal(32, 16)}, "--ignore-layer-names", "looped")
    assert set(ignoring.reasons()) == {"looped", "not_taken"}


@pytest.mark.parametrize("target", ["octavo", "onnxruntime", "tensorrt"])
def test_transposed_convolutions_are_folded_and_quantized(octavo, tmp_path, target):  # P26
    s = Sketch()
    top = s.Relu(s.conv("x", 3, 6))
    low = s.Relu(s.conv(top, 6, 8, strides=[2, 2]))
    up = s.ConvTranspose(low, s.normal(8, 5, 2, 2, deviation=0.5), strides=[2, 2], group=2)
    gains, variances = s.random.uniform(0.5, 2, (2, 10))
    up = s.Relu(s.BatchNormalization(up, gains, s.normal(10), s.normal(10) / 4, variances))
    y = s.conv(s.Concat(up, top, axis=1), 16, 4)
    sequence = s.Transpose(s.Reshape(y, [0, 4, 64]), perm=[2, 0, 1])
    z = s.GRU(sequence, s.normal(1, 9, 4) / 4, s.normal(1, 9, 3) / 4, hidden_size=3, name="gru")
    model = s.save(tmp_path / "m.onnx", [port("x", [1, 3, 8, 8])], y=y, z=z)
    result = quantize(octavo, model, {"x": s.normal(32, 3, 8, 8)}, "--target", target)
    assert not result.nodes("BatchNormalization")
    (node,) = result.nodes("ConvTranspose")
    (source,) = (n for n in result.nodes("DequantizeLinear") if n.output[0] == node.input[1])
    weights, scales = (result.constants()[name] for name in source.input[:2])
    assert (weights.dtype, scales.shape) == (np.int8, (5,))
    assert set(result.reasons()) == {"gru"}
    assert 85 < result.report["int8_share"] < 100
    trial = {"x": s.normal(1, 3, 8, 8)}
    for found in both_runtimes(octavo, result.path, trial):
        assert sqnr_db(found["y"], run_onnxruntime(model, trial)["y"]) > 28


def test_a_dense_layer_is_the_same_in_every_form(octavo, tmp_path):  # P27
    s = Sketch()
    weights, bias = s.normal(24, 10), s.normal(10)
    data, trial = {"x": s.normal(64, 24)}, {"x": s.normal(8, 24)}
    kernel = weights.T[..., None, None]
    forms = [
        lambda s: s.Gemm("x", weights.T, bias, transB=1),
        lambda s: s.Add(s.MatMul("x", weights), bias),
        lambda s: s.Flatten(s.Conv(s.Unsqueeze("x", [2, 3]), kernel, bias)),
    ]
    outputs = []
    for form in forms:
        s = Sketch()
        model = s.save(tmp_path / "m.onnx", [port("x", ["n", 24])], y=form(s))
        result = quantize(octavo, model, data)
        assert result.report["int8_share"] == 100
        outputs.append(octavo.infer(result.path, trial)["y"])
    assert sqnr_db(outputs[0], trial["x"] @ weights + bias) > 30
    assert max(range_error(y, outputs[0]) for y in outputs[1:]) < 1e-5


@pytest.mark.parametrize(
    ("delicate", "options", "note", "share"),
    [
        (False, (), "is stored as INT8", 0.29),
        (True, (), "stays in float: as INT8", 1),
        (False, ("--precision", "fp16"), "is stored as float16", 0.5),
        (False, ("--ignore-layer-types", "Gather"), "stays in float", 1),
    ],
)
def test_a_table_is_int8_unless_that_shows(octavo, tmp_path, delicate, options, note, share):
    s = Sketch()
    table = s.random.uniform(-1, 1, (2048, 32)) * s.random.uniform(0.1, 2, (2048, 1))
    # A large column that the network takes away again leaves the others few steps.
    offset = np.eye(32)[0] * 100 * delicate
    y = s.dense(s.Tanh(s.Sub(s.Gather(table + offset, "x"), offset)), 32, 8)
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 12], np.int64)], y=y)
    result = quantize(octavo, model, {"x": s.random.integers(0, 2048, (32, 12))}, *options)
    assert note in result.notes()
    assert result.path.stat().st_size / model.stat().st_size == pytest.approx(share, abs=0.02)
    trial = {"x": s.random.integers(-2048, 2048, (4, 12))}
    for found in both_runtimes(octavo, result.path, trial):
        assert sqnr_db(found["y"], run_onnxruntime(model, trial)["y"]) > 35


def test_a_join_of_unlike_ranges_before_a_layer_keeps_its_small_part(octavo, tmp_path):
    s = Sketch()
    boxes = s.Add(s.Mul(s.conv("x", 8, 4, 1), 80.0), 320.0)
    joined = s.Concat(boxes, s.Sigmoid(s.conv("x", 8, 4, 1)), axis=1)
    weights = s.normal(4, 8, 1, 1) / np.repeat([640, 1], 4).reshape(8, 1, 1)
    model = s.save(tmp_path / "m.onnx", [port("x", ["n", 8, 8, 8])], y=s.Conv(joined, weights))
    path = quantize(octavo, model, {"x": s.normal(32, 8, 8, 8)}).path
    trial = {"x": s.normal(2, 8, 8, 8)}
    assert sqnr_db(octavo.infer(path, trial)["y"], run_onnxruntime(model, trial)["y"]) > 30
