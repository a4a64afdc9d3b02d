"""Published TensorFlow models give the same results in Octavo, and can be quantized."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import Octavo, Tensors, run_onnxruntime, shared_path, sqnr_db
from tensorflow_support import (
    check_model,
    noise,
    operators_of,
    run_checkpoint,
    run_frozen,
    run_saved_model,
)

pytestmark = pytest.mark.xdist_group("tensorflow")

CASES = "format-cases/tf-containers"
MTCNN = "models/mtcnn-tf-checkpoint"
PREDICTIONS = "MobilenetV1/Predictions/Reshape_1"


def photographs(count: int, size: int) -> np.ndarray:
    files = sorted(shared_path("data/imagenet-val-1300/images").iterdir())[:count]
    resized = [Image.open(file).convert("RGB").resize((size, size)) for file in files]
    return np.stack(resized).astype(np.float32) / 127.5 - 1


def keywords() -> tuple[np.ndarray, np.ndarray]:
    """The features of the spoken keywords, as real numbers, and their labels."""
    folder = shared_path("data/kws-mfcc-1000")
    rows = [line.split() for line in (folder / "labels.txt").read_text().splitlines()]
    stored = np.stack([np.fromfile(folder / name, np.int8) for name, _ in rows])
    features = (stored.astype(np.float32) - 83) * 0.5847029
    return features.reshape(-1, 49, 10, 1), np.array([int(label) for _, label in rows])


@dataclass
class Model:
    file: str
    input: str
    shape: tuple[int, ...]
    outputs: str
    options: tuple[str, ...] = ()

    def samples(self, batches: int = 1) -> np.ndarray:
        shape = (batches * self.shape[0], *self.shape[1:])
        if "kws" in self.file:
            return keywords()[0][: shape[0]].reshape(shape)
        return photographs(*shape[:2]) if len(shape) == 4 else noise(*shape)

    def in_tensorflow(self, inputs: Tensors) -> Tensors:
        path = shared_path(self.file)
        if path.is_dir():
            return run_saved_model(path, inputs)
        if "lstm" in self.file:
            inputs = inputs | {"keep_prob": np.ones((), np.float32)}
        run = run_checkpoint if path.suffix == ".meta" else run_frozen
        return run(path, inputs, self.outputs.split(","))


def mobilenet(size: int, file: str) -> Model:
    return Model(
        f"models/mobilenet-v1-025-{size}-tf/{file}", "input", (1, size, size, 3), PREDICTIONS
    )


def mtcnn(file: str, shape: tuple[int, ...], outputs: str) -> Model:
    return Model(f"{MTCNN}/{file}", "input_image", shape, outputs, ("--outputs", outputs))


MODELS = {
    "mobilenet-128": mobilenet(128, "frozen_graph.pb"),
    "mobilenet-224": mobilenet(224, "frozen_graph.pb"),
    "mobilenet-224-bytes": mobilenet(224, "quantized_graph.pb"),
    "kws-frozen": Model(
        "models/kws-dscnn-tf/DS_CNN_S.pb",
        "Mfcc",
        (1, 49, 10),
        "labels_softmax",
        ("--inputs", "Mfcc"),
    ),
    "kws-saved": Model("models/kws-savedmodel", "input_1", (4, 49, 10, 1), "dense"),
    "pnet": mtcnn(
        "PNet_landmark/PNet-18.meta",
        (256, 12, 12, 3),
        "conv4_1/Softmax,conv4_2/BiasAdd,conv4_3/BiasAdd",
    ),
    "rnet": mtcnn(
        "RNet_landmark/RNet-14.meta",
        (384, 24, 24, 3),
        "cls_fc/Softmax,bbox_fc/BiasAdd,landmark_fc/BiasAdd",
    ),
    "dense": Model(f"{CASES}/fc-layers/frozen.pb", "X", (4, 784), "output"),
    "lstm": Model(f"{CASES}/lstm/frozen.pb", "X", (4, 784), "output"),
    "line-frozen": Model(f"{CASES}/regression/graphdef/frozen.pb", "X", (5,), "pred"),
    "line-checkpoint": Model(f"{CASES}/regression/checkpoint/model.meta", "X", (5,), "pred"),
    "line-saved": Model(f"{CASES}/regression/saved_model", "X", (5,), "pred"),
}


@pytest.mark.parametrize("name", MODELS)
def test_outputs_match_tensorflow(octavo: Octavo, tmp_path: Path, name: str) -> None:
    model, export = MODELS[name], tmp_path / "model.onnx"
    inputs = {model.input: model.samples()}
    expected = model.in_tensorflow(inputs)
    check_model(octavo, shared_path(model.file), inputs, expected, export, *model.options)

    # Only a port that is an image with several channels needs a Transpose.
    ports = [*inputs.values(), *expected.values()]
    images = [port for port in ports if port.ndim == 4 and port.shape[3] > 1]
    assert operators_of(export).count("Transpose") <= len(images)


@pytest.mark.parametrize("name", MODELS)
def test_the_quantized_export_runs_in_onnx_runtime(
    octavo: Octavo, tmp_path: Path, name: str
) -> None:
    model, export = MODELS[name], tmp_path / "model.onnx"
    path, samples = shared_path(model.file), model.samples(ceil(16 / model.shape[0]))
    np.save(tmp_path / "samples.npy", samples)
    octavo("quantize", path, "--data", tmp_path / "samples.npy", "-o", export, *model.options)
    inputs = {model.input: samples[: model.shape[0]]}
    actual = run_onnxruntime(export, inputs, optimize=False)
    for output, expected in octavo.infer(path, inputs, *model.options).items():
        # Noise of a tenth of the signal's power tells a working export from a broken one.
        assert sqnr_db(actual[output], expected) > 10, output


@pytest.mark.parametrize("name", ["pnet", "rnet"])
def test_the_heads_of_a_training_graph_are_listed(octavo: Octavo, name: str) -> None:
    message = octavo.error("inspect", shared_path(MODELS[name].file))
    assert f"--outputs {MODELS[name].outputs}\n" in message


def test_the_audio_front_end_is_named_as_the_part_to_cut_off(octavo: Octavo) -> None:
    message = octavo.error("inspect", shared_path(MODELS["kws-frozen"].file))
    assert all(part in message for part in ("DecodeWav", "AudioSpectrogram", "Mfcc", "--inputs"))


# The figures below were measured with TensorFlow. Decoders and resizers differ slightly, which
# moves a few images: half a point is allowed, and one point where the weights are bytes.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "top1", "margin"),
    [("mobilenet-128", 54.0, 0.5), ("mobilenet-224", 63.8, 0.5), ("mobilenet-224-bytes", 63.4, 1)],
)
def test_imagenet_accuracy(octavo: Octavo, name: str, top1: float, margin: float) -> None:
    data = shared_path("data/imagenet-val-1300/labels.txt")
    options = ["--mean", 127.5, "--scale", 127.5, "--label-offset", 1]
    report = octavo.json("eval", shared_path(MODELS[name].file), "--data", data, *options)
    assert report["metrics"]["top1"] == pytest.approx(top1, abs=margin)


@pytest.mark.slow
def test_keyword_accuracy(octavo: Octavo) -> None:
    features, labels = keywords()
    scores = octavo.infer(shared_path(MODELS["kws-saved"].file), {"input_1": features})["dense"]
    assert 100 * np.mean(scores.argmax(1) == labels) == pytest.approx(91.3, abs=0.5)
