"""`octavo check`, against ONNX Runtime's outputs and on models with planted faults."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from faults import Patient
from support import ROOT, run_onnxruntime

DEMO = ROOT / "demo/fashion.onnx"
MOBILENET = "models/mobilenet-v1-025-224-tf/frozen_graph.pb"
PHOTO = "data/imagenet-val-1300/images/ILSVRC2012_val_00000347.JPEG"


def save_model(path, nodes, shape, constants=None):
    """A model from "x" to "y"."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.float32(v), k) for k, v in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path)
    return path


@pytest.fixture
def compare(octavo, tmp_path):
    """Checks a model that gives `result` against saved outputs."""

    def run(result, expected, *options, status):
        model = tmp_path / "copy.onnx"
        save_model(model, [helper.make_node("Identity", ["x"], ["y"])], np.shape(result))
        np.save(tmp_path / "x.npy", np.float32(result))
        np.savez(tmp_path / "y.npz", y=np.float32(expected))
        files = ["--input", tmp_path / "x.npy", "--expected", tmp_path / "y.npz"]
        return octavo.json("check", model, *files, *options, status=status)

    return run


@pytest.fixture(scope="module")
def mobilenet(octavo, shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "int8.onnx"
    data = ["--data", shared("data/imagenet-one-per-class"), "--samples", 24]
    octavo("quantize", shared(MOBILENET), *data, "--range", "neg1to1", "-o", path)
    return path


def error(actual, expected):
    return 100 * np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def failing(output):
    return [name for name, measure in output["measures"].items() if not measure["passed"]]


def test_a_worked_example_fails_with_status_1_and_is_saved(compare, tmp_path):
    result, expected = [0.1, 0.204, 0.488, 0.2], [0.1, 0.2, 0.5, 0.2]
    files = ["--csv", tmp_path / "m.csv", "-o", tmp_path / "r.npy"]
    checked = compare(result, expected, *files, "--save-expected", tmp_path / "e.npz", status=1)
    assert failing(checked["outputs"][0]) == ["max_error", "wrong_values", "l2_error"]
    with (tmp_path / "m.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    values = [float(row["value"]) for row in rows]
    assert values == pytest.approx([2.4, 0.8, 25, 1.265, 0.016, 4.216], abs=5e-4)
    assert [row["verdict"] for row in rows] == ["fail", "pass", "fail", "fail", "", "pass"]
    assert np.array_equal(np.load(tmp_path / "r.npy"), np.float32(result))
    assert np.array_equal(np.load(tmp_path / "e.npz")["y"], np.float32(expected))
    compare(result, expected, "--limits", "max-error=3,tolerance=3,l2_error=2", status=0)


def test_top_classes_are_listed_and_the_expected_one_is_enforced(compare):
    scores = [[1, 7, 3, 6, 2, 5, 4]]
    output = compare(scores, scores, "--expected-class", 1, status=0)["outputs"][0]
    assert [best["class"] for best in output["top"]] == [1, 3, 5, 6, 2]
    output = compare(scores, scores, "--expected-class", 3, status=1)["outputs"][0]
    assert output["problem"] == "The top class is 1, not 3."
    assert "0 to 6" in compare(scores, scores, "--expected-class", 7, status=2)["error"]


def test_another_layout_is_accepted_and_another_shape_fails(compare):
    maps = np.random.default_rng(0).normal(size=(1, 3, 4, 5))
    compare(maps, maps.transpose(0, 2, 3, 1), status=0)
    compare(maps, maps[0], status=0)
    assert "[1,3,4,4]" in compare(maps, maps[..., 1:], status=1)["outputs"][0]["problem"]


def test_p5_lost_scores_do_not_hide_behind_boxes(compare):
    random = np.random.default_rng(0)
    expected = np.hstack([random.uniform(0, 640, (1, 4, 50)), random.uniform(0, 1, (1, 3, 50))])
    result = expected * (np.arange(7) < 4)[:, None]
    outputs = compare(result, expected, status=1)["outputs"]
    assert [(o["slice"], o["passed"]) for o in outputs] == [("[:,0:4]", True), ("[:,4:7]", False)]


def test_a_joined_output_is_judged_part_by_part(octavo, tmp_path):
    def head(name, gain):
        nodes = [
            helper.make_node("Mul", ["x", "wide"], ["a"]),
            helper.make_node("Mul", ["x", "gain"], ["b"]),
            helper.make_node("Concat", ["a", "b"], ["c"], axis=1),
            helper.make_node("Transpose", ["c"], ["y"]),
        ]
        return save_model(tmp_path / name, nodes, [1, 3], {"wide": 500, "gain": gain})

    checked = octavo.json("check", head("a.onnx", 2), "--reference", head("b.onnx", 3), status=1)
    assert [(o["slice"], o["passed"]) for o in checked["outputs"]] == [
        ("[0:3]", True),
        ("[3:6]", False),
    ]


def test_detections_are_matched_in_any_order(compare):
    rows = np.array([[0, 1, 0.9, i / 25, 0.1, i / 25 + 0.1, 0.5] for i in range(20)])
    padded = np.vstack([rows[[1, 0, *range(2, 20)]], -np.ones((3, 7))])
    compare([[padded]], [rows], status=0)
    assert failing(compare([[rows[:18]]], [[rows]], status=1)["outputs"][0]) == ["box_count"]
    compare([padded], [rows], "--decoder", "ssd", status=0)


def test_a_real_detector_is_judged_by_its_boxes(octavo, shared, tmp_path):
    model = shared("models/fastestdet-onnx/FastestDet.onnx")
    image = sorted(shared("data/coco-val2017-128/images").rglob("*.jpg"))[0]
    options = [image, "--reference", model, "--scale", 255, "--decoder", "fastestdet"]
    assert octavo.json("check", model, *options)["outputs"][0]["shape"][0] > 0
    patient = Patient(model)
    patient.scale_weights(patient.convolutions[-1], 3)
    octavo("check", patient.save(tmp_path / "damaged.onnx"), *options, status=1)
    # Without --decoder the detector is recognized, and its boxes take a limit that is given.
    found = octavo.json("check", model, *options[:-2], "--limits", "disagreement=7")
    assert '"limit": 7.0' in json.dumps(found["outputs"][-1])


def test_the_engine_passes_against_onnx_runtime_and_the_interpreter(octavo, tmp_path):
    name = onnx.load(DEMO).graph.input[0].name
    inputs = {name: np.random.default_rng(0).random((1, 1, 28, 28), np.float32)}
    np.savez(tmp_path / "x.npz", **inputs)
    np.savez(tmp_path / "y.npz", **run_onnxruntime(DEMO, inputs))
    octavo("check", DEMO, tmp_path / "x.npz", "--expected", tmp_path / "y.npz")
    checked = octavo.json("check", DEMO, "--layers")
    assert checked["against"] == "interpreter"
    assert 0 < max(layer["own_error"] for layer in checked["layers"]) < 0.01
    assert octavo.json("check", DEMO, "--layers") == checked
    assert octavo.json("check", DEMO, "--layers", "--seed", 1) != checked


def test_layer_errors_and_clipping_are_those_of_numpy_and_onnx_runtime(octavo, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 16)).astype(np.float32)
    first, second = random.normal(size=(2, 16, 16)).astype(np.float32)
    near = second + 0.03 * random.normal(size=(16, 16)).astype(np.float32)
    make = helper.make_node
    start = make("MatMul", ["x", "u"], ["h"], "one")
    plain = [start, make("MatMul", ["h", "v"], ["y"], "two")]
    source = save_model(tmp_path / "a.onnx", plain, x.shape, {"u": first, "v": second})
    nodes = [
        start,
        make("QuantizeLinear", ["h", "step", "zero"], ["q"]),
        make("DequantizeLinear", ["q", "step", "zero"], ["d"]),
        make("MatMul", ["d", "v"], ["y"], "two"),
    ]
    path = save_model(tmp_path / "b.onnx", nodes, x.shape, {"u": first, "v": near, "step": 0.08})
    model = onnx.load(path)
    model.graph.initializer.append(numpy_helper.from_array(np.uint8(128), "zero"))
    onnx.save(model, path)
    np.save(tmp_path / "x.npy", x)

    checked = octavo.json("check", path, tmp_path / "x.npy", "--reference", source, "--layers")
    one, two = checked["layers"]
    hidden = x @ first
    stored = np.clip(np.round(hidden / 0.08), -128, 127) * 0.08
    result = run_onnxruntime(path, {"x": x}, optimize=False)["y"]
    assert one["own_error"] == pytest.approx(error(stored, hidden), rel=1e-2)
    assert one["clipped"] == pytest.approx(100 * np.mean(np.abs(hidden - stored) > 0.08))
    assert one["clipped"] > 0
    assert two["own_error"] == pytest.approx(error(stored @ near, hidden @ second), rel=1e-2)
    assert two["accumulated_error"] == pytest.approx(error(result, hidden @ second), rel=1e-2)


def test_a_sound_model_passes_layer_by_layer(octavo, shared, mobilenet):
    checked = octavo.json(
        "check", mobilenet, shared(PHOTO), "--reference", shared(MOBILENET), "--layers"
    )
    assert checked["first_diverging"] is None
    assert sum(layer["op"] == "Conv" for layer in checked["layers"]) == 28


def test_channels_that_were_equalized_are_compared_by_their_stored_scales(octavo, shared, tmp_path):
    source = shared("models/squeezenet-cifar10-onnx/squeezenet_cifar10.onnx")
    data, path = shared("data/cifar10-test"), tmp_path / "int8.onnx"
    octavo("quantize", source, "--data", data, "--scale", 256, "--samples", 64, "-o", path)
    options = [path, data / "airplane/airbus_s_000030.png", "--reference", source, "--layers"]
    assert octavo.json("check", *options)["first_diverging"] is None
    model = onnx.load(path)
    kept = {entry.key: entry.value for entry in model.metadata_props if "gains" not in entry.key}
    helper.set_model_props(model, kept)
    onnx.save(model, path)
    assert octavo.json("check", *options, status=1)["first_diverging"]


FAULTS = {
    "weight scale": lambda patient, layer: patient.scale_weights(layer, 2),
    "activation scale": lambda patient, layer: patient.scale_output_range(layer, 1 / 8),
    "swapped channels": lambda patient, layer: patient.swap_channels(layer, 1, 2),
}


@pytest.mark.parametrize("place", [4, 13, 22])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named_first(octavo, shared, mobilenet, tmp_path, fault, place):
    patient = Patient(mobilenet)
    layer = patient.convolutions[place]
    FAULTS[fault](patient, layer)
    damaged = patient.save(tmp_path / "damaged.onnx")
    options = [shared(PHOTO), "--reference", shared(MOBILENET), "--layers"]
    checked = octavo.json("check", damaged, *options, status=1)
    assert checked["first_diverging"] == layer.name
    assert checked["findings"][0]["text"].startswith(f"'{layer.name}'")
    assert layer.name.encode() in shared(MOBILENET).read_bytes()
    if fault == "swapped channels":
        diverging = [found for found in checked["layers"] if found["diverges"]]
        assert len(diverging) == 1
        assert {1, 2} >= set(diverging[0]["wrong_channels"]) != set()


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_onnx_runtimes_models_pair_with_their_source_though_they_drop_relu(octavo, tmp_path, form):
    name = onnx.load(DEMO).graph.input[0].name
    x = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
    np.save(tmp_path / "x.npy", x)
    feeds = iter([{name: x}])
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantize_static(DEMO, tmp_path / "q.onnx", reader, form, activation_type=QuantType.QUInt8)
    options = [tmp_path / "x.npy", "--reference", DEMO, "--layers"]
    layers = octavo.json("check", tmp_path / "q.onnx", *options)["layers"]
    assert {node.name for node in Patient(DEMO).convolutions} <= {layer["name"] for layer in layers}


def test_p40_another_tools_model_with_the_wrong_input_range_is_explained(octavo, shared):
    folder = shared("models/mobilenet-v1-025-128-tflite")
    models = [folder / "mbnet128_0.25_q.tflite", "--reference", folder / "mbnet128_0.25_f.tflite"]
    options = ["--input", shared(PHOTO), "--range", "neg1to1", "--layers"]
    checked = octavo.json("check", *models, *options, status=None)
    assert "of the input is clipped" in checked["findings"][0]["text"]
    assert len(checked["layers"]) == 28


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--limits", "max_eror=1"], "did you mean 'max_error'"),
        (["--limits", "5"], "NAME=PERCENT"),
        (["--expected", "y.npz", "--reference", DEMO], "not both"),
        (["--expected", "y.npz"], "nothing for output"),
        (["--expected", "y.npz", "-o", "y.npz"], "overwrite an input"),
        (["--csv", "m.txt"], ".csv"),
        (["--score-threshold", "0.5"], "needs --decoder"),
        (["y.npz", "--input", "y.npz"], "not both"),
    ],
)
def test_bad_requests_are_refused(octavo, tmp_path, options, words):
    np.savez(tmp_path / "y.npz", a=np.zeros(2), b=np.zeros(2))
    assert words in octavo("check", DEMO, *options, status=2, cwd=tmp_path).stderr
