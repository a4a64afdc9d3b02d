"""Images are fed on the scale that the model states or the user gives, and never on a guess."""

import json
import shutil
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper
from PIL import Image

from onnx_sketch import Sketch, port
from support import ROOT
from tflite_support import Net, options

COLOUR = np.array([200, 100, 40])
MEAN, STD = np.array([0.5, 0.4, 0.3]), np.array([0.2, 0.25, 0.5])
STORED = ROOT / "tests/e2e/stored"


@pytest.fixture(autouse=True)
def material(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for i, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)):
        Image.fromarray(pixels).save(f"images/{i}.png")
    Image.new("RGB", (8, 8), tuple(COLOUR.tolist())).save("plain.png")
    s = Sketch()
    s.save(Path("m.onnx"), [port("x", [1, 3, 8, 8])], seen=s.Abs(s.Abs("x")), y=s.conv("x", 3, 4))


def seen(octavo, model, *options):
    """The magnitudes that the first output has for the plain image, by channel."""
    octavo("run", model, "plain.png", "-o", "out.npz", *options)
    values = next(iter(np.load("out.npz").values()))[0]
    return values[:, 4, 4] if values.shape[0] == 3 else values[4, 4]


def ultralytics():
    model = onnx.load("m.onnx")
    helper.set_model_props(model, {"author": "Ultralytics", "task": "detect", "stride": "32"})
    onnx.save(model, "m.onnx")
    return "m.onnx", COLOUR / 255, "Ultralytics"


def hugging_face():
    config = {"image_mean": MEAN.tolist(), "image_std": STD.tolist(), "do_normalize": True}
    config |= {"do_rescale": True, "rescale_factor": 1 / 255, "size": {"height": 8, "width": 8}}
    Path("preprocessor_config.json").write_text(json.dumps(config))
    return "m.onnx", (COLOUR / 255 - MEAN) / STD, "preprocessor_config.json"


def timm():
    config = {"mean": MEAN.tolist(), "std": STD.tolist(), "input_size": [3, 8, 8], "crop_pct": 0.8}
    Path("config.json").write_text(json.dumps({"architecture": "net", "pretrained_cfg": config}))
    return "m.onnx", (COLOUR / 255 - MEAN) / STD, "timm's config.json"


def caffe():
    Path("m.prototxt").write_text(
        'layer {name: "d" type: "Data" top: "x" transform_param {scale: 0.5 crop_size: 8'
        " mean_value: 10 mean_value: 20 mean_value: 30}}"
        ' layer {name: "y" type: "AbsVal" bottom: "x" top: "y"}'
    )
    return "m.prototxt", (COLOUR[::-1] - [10, 20, 30]) * 0.5, "transform_param"


def tflite(with_variable=False):
    builder = flatbuffers.Builder()

    def table(size, offsets, kind=0):
        builder.StartObject(size)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        if kind:
            builder.PrependUint8Slot(0, kind, 0)
        return builder.EndObject()

    def list_of(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    # NormalizationOptions in a ProcessUnit, TensorMetadata, SubGraphMetadata and ModelMetadata.
    mean, std = (builder.CreateNumpyVector(np.float32(v)) for v in ([127.5], [64]))
    unit = table(2, {1: table(2, {0: mean, 1: std})}, kind=1)
    builder.Finish(table(4, {3: list_of(table(3, {2: list_of(table(5, {4: list_of(unit)}))}))}))
    net = Net()
    x = net.x(1, 8, 8, 3)
    if with_variable:
        settings = options("VarHandle", container="", sharedName="v")
        handle = net.op("VAR_HANDLE", [], settings, net.tensor("resource"))
        state = net.op("READ_VARIABLE", handle, None, net.tensor(shape=(1, 1, 1, 3)))
        (x,) = net.op("ADD", [x, *state], schema.AddOptionsT())
    net.op("ABS", [x])
    net.model.buffers.append(schema.BufferT())
    net.model.buffers[-1].data = np.frombuffer(builder.Output(), np.uint8)
    net.model.metadata = [schema.MetadataT()]
    net.model.metadata[0].name = "TFLITE_METADATA"
    net.model.metadata[0].buffer = len(net.model.buffers) - 1
    return net.save(Path("m.tflite")), (COLOUR - 127.5) / 64, "TFLite metadata"


@pytest.mark.parametrize("source", [ultralytics, hugging_face, timm, caffe, tflite])
def test_the_stated_preprocessing_is_used_named_and_stored(octavo, source):
    model, wanted, name = source()
    shape = ["--shape", "1,3,8,8"] * (source is caffe)
    assert seen(octavo, model, *shape) == pytest.approx(np.abs(wanted), rel=1e-5)
    assert name in octavo("run", model, "plain.png", *shape).stderr
    assert seen(octavo, model, *shape, "--scale", 2).max() == 100

    Path("apart").mkdir()
    octavo("compile", model, *shape, "-o", "apart/m.oct")
    assert seen(octavo, "apart/m.oct") == pytest.approx(np.abs(wanted), rel=1e-5)


def test_a_tflite_variable_does_not_hide_the_stated_normalization(octavo):
    model, _, name = tflite(with_variable=True)
    np.save("state.npy", np.zeros((1, 1, 1, 3), np.float32))
    assert name in octavo("run", model, "plain.png", "state.npy").stderr


def test_calibration_uses_it(octavo):
    ultralytics()
    report = octavo.json("calibrate", "m.onnx", "--data", "images", "-o", "r.yaml")
    assert report["tensors"][0]["high"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    "line",
    [
        "quantize m.onnx --data images -o q.onnx",
        "quantize m.onnx --data-free --resize letterbox -o q.onnx",
        "tune m.onnx --data images --min-sqnr 20 -o q.onnx",
        "calibrate m.onnx --data images -o r.yaml",
        "eval m.onnx --data images --reference m.onnx",
        "run m.onnx plain.png",
        "compile m.onnx --embed -o q.onnx",
    ],
)
def test_a_float_input_without_a_range_is_refused(octavo, line):
    message = octavo.error(*line.split())
    assert all(word in message for word in ("'x'", "--range 0to1", "--preset", "--range 0to255"))
    octavo(*line.split(), "--range", "0to255")


def test_a_text_models_config_states_nothing(octavo):
    Path("config.json").write_text('{"model_type": "bert", "hidden_size": 8}')
    assert "--range" in octavo.error("run", "m.onnx", "plain.png")


def test_what_the_first_release_stored_without_a_range_means_raw_pixels(octavo):
    """Both files are from calibrating m.onnx on the images, with no image option."""
    assert seen(octavo, STORED / "no_range.int8.onnx") == pytest.approx(COLOUR, abs=1)
    shutil.copy(STORED / "no_range.yaml", "r.yaml")
    octavo("quantize", "m.onnx", "--recipe", "r.yaml", "--data", "images", "-o", "q.onnx")
    assert seen(octavo, "q.onnx") == pytest.approx(COLOUR, abs=1)
