"""Real TFLite models against LiteRT, on the engine and as ONNX."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from support import Octavo, Tensors, range_error, run_onnxruntime, shared_path, sqnr_db
from tflite_support import Net, open_litert, profile, run_litert


@dataclass(frozen=True)
class Case:
    file: str
    data: str
    mean: float = 0
    scale: float = 1
    top1: float | None = None  # Of TensorFlow 2.19 on the whole of the data.
    label_offset: int = 0

    @property
    def path(self) -> Path:
        return shared_path(f"models/{self.file}.tflite")

    def __str__(self) -> str:
        return Path(self.file).name


IMAGENET, CIFAR, MNIST = "imagenet-val-1300", "cifar10-test", "mnist-test"
KEYWORDS, COCO, FACES = "kws-mfcc-1000", "coco-val2017-128", "face-photos"

FLOAT = [
    Case("mnist-tflite/mnist_valid_f", MNIST, 0, 255, 95.6),
    Case("mobilenet-v1-025-128-tflite/mbnet128_0.25_f", IMAGENET, 127.5, 127.5, 54.0),
    Case("resnet8-cifar10-tflite/pretrainedResnet", CIFAR, 0, 1, 87.8),
    Case("ultraface-rfb-320/version-RFB-320_without_postprocessing", FACES, 127, 128),
    Case("vww-tflite/vww_96_float", COCO, 0, 255, 89.1),
]
HYBRID = Case("kws-tflite/kws_ref_model_float32", KEYWORDS, top1=89.9)
QUANTIZED = [
    Case("kws-tflite/kws_ref_model", KEYWORDS, top1=90.2),
    Case("mnist-tflite/mnist_valid_q", MNIST, 0, 255, 95.2),
    Case("mobilenet-v1-025-128-tflite/mbnet128_0.25_q", IMAGENET, 0, 255, 42.8),
    Case(
        "mobilenet-v1-025-128-uint8-tflite/mobilenet_v1_0.25_128_quant", IMAGENET, 128, 128, 50.2, 1
    ),
    Case("mobilenet-v2-int8-tflite/tf2_mobilenet_v2_1.0_224_ptq", IMAGENET, 127, 127.5, 78.2, 1),
    Case("resnet8-cifar10-tflite/pretrainedResnet_quant", CIFAR, 0, 1, 87.8),
    Case("vww-tflite/vww_96_int8", COCO, 0, 255, 89.8),
]


def shows_person(boxes: Path) -> bool:
    rows = [line.split() for line in boxes.read_text().splitlines()] if boxes.exists() else []
    return any(row[0] == "0" and float(row[3]) * float(row[4]) > 0.025 for row in rows)


@cache
def listing(data: str) -> list[tuple[Path, int]]:
    """The files of a dataset with their labels."""
    folder = shared_path(f"data/{data}")
    if data in (COCO, FACES):
        images = sorted(folder.rglob("*.jpg"))
        return [(file, int(shows_person(folder / f"labels/{file.stem}.txt"))) for file in images]
    rows = [line.split() for line in (folder / "labels.txt").read_text().splitlines()]
    return [(folder / name, int(label)) for name, label in rows]


def samples(case: Case, count: int | None = None) -> Tensors:
    """The first samples as one batch, in the type that the model takes."""
    port = open_litert(case.path).get_input_details()[0]
    _, height, width, channels = port["shape"]

    def real(file: Path) -> np.ndarray:
        if case.data == KEYWORDS:
            return (np.fromfile(file, "int8").astype("float32") - 83) * 0.5847029
        image = Image.open(file).convert("RGB" if channels == 3 else "L")
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR), "float32")
        return (pixels - case.mean) / case.scale

    def stored(x: np.ndarray) -> np.ndarray:
        if step := port["quantization"][0]:
            limits = np.iinfo(port["dtype"])
            x = np.clip(np.round(x / step) + port["quantization"][1], limits.min, limits.max)
        return x.astype(port["dtype"]).reshape(height, width, channels)

    return {port["name"]: np.stack([stored(real(file)) for file, _ in listing(case.data)[:count]])}


def assert_close(actual: Tensors, expected: Tensors) -> None:
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        assert range_error(actual[name], wanted) < 1e-4  # Sums in another order.


def assert_on_integer_kernels(octavo: Octavo, model: Path) -> None:
    layers = profile(octavo, model)
    work = sum(layer["mflops"] for layer in layers)
    fast = [layer for layer in layers if layer["kernel"] != "reference"]
    assert sum(layer["mflops"] for layer in fast if layer["precision"] == "int8") > 0.99 * work


@pytest.mark.parametrize("case", FLOAT, ids=str)
def test_float_model_matches_litert(octavo: Octavo, tmp_path: Path, case: Case) -> None:
    inputs = samples(case, 2)
    expected = run_litert(case.path, inputs)
    assert_close(octavo.infer(case.path, inputs), expected)
    octavo("compile", case.path, "-o", tmp_path / "net.onnx")
    assert_close(run_onnxruntime(tmp_path / "net.onnx", inputs), expected)


def test_hybrid_model_is_its_dequantized_weights(octavo: Octavo, tmp_path: Path) -> None:
    """LiteRT's own kernels disagree on how to round a hybrid's activations, so it gets floats."""
    net = Net()
    net.model = schema.ModelT.InitFromPackedBuf(HYBRID.path.read_bytes())
    for tensor in net.model.subgraphs[0].tensors:
        if tensor.type == schema.TensorType.INT8:
            buffer = net.model.buffers[tensor.buffer]
            buffer.data = (buffer.data.view("int8") * tensor.quantization.scale).view("uint8")
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    inputs = samples(HYBRID, 8)
    expected = run_litert(net.save(tmp_path / "float.tflite"), inputs)
    assert_close(octavo.infer(HYBRID.path, inputs), expected)


@pytest.mark.parametrize("case", QUANTIZED, ids=str)
def test_quantized_model_follows_litert(octavo: Octavo, tmp_path: Path, case: Case) -> None:
    inputs = samples(case, 1)
    ((name, expected),) = run_litert(case.path, inputs).items()
    octavo("compile", case.path, "-o", tmp_path / "net.onnx")
    exported = run_onnxruntime(tmp_path / "net.onnx", inputs, optimize=False)
    for outputs in (octavo.infer(case.path, inputs), exported):
        assert (outputs[name].dtype, outputs[name].shape) == (expected.dtype, expected.shape)
        # Single steps of rounding spread from layer to layer. The tests of operators bound them.
        assert outputs[name].argmax() == expected.argmax()
    assert_on_integer_kernels(octavo, case.path)


@pytest.mark.parametrize("case", [*FLOAT, HYBRID], ids=str)
def test_float_model_quantizes(octavo: Octavo, tmp_path: Path, case: Case) -> None:
    data, quantized = tmp_path / "data.npz", tmp_path / "int8.onnx"
    inputs = samples(case, 16)
    np.savez(data, **inputs)
    octavo("quantize", case.path, "--data", data, "-o", quantized)
    outputs = run_onnxruntime(quantized, inputs)
    for name, expected in run_litert(case.path, inputs).items():
        assert sqnr_db(outputs[name], expected) > 10  # A collapse gives about 0 dB.
    assert_on_integer_kernels(octavo, quantized)


@pytest.mark.parametrize("case", [*FLOAT, HYBRID, *QUANTIZED], ids=str)
def test_no_transposes_are_left(octavo: Octavo, case: Case) -> None:
    layers = profile(octavo, case.path)
    assert [layer["name"] for layer in layers if layer["op"] == "Transpose"] == []


@pytest.mark.slow
@pytest.mark.parametrize("case", [c for c in (*FLOAT, HYBRID, *QUANTIZED) if c.top1], ids=str)
def test_accuracy_is_that_of_tensorflow(octavo: Octavo, tmp_path: Path, case: Case) -> None:
    np.savez(tmp_path / "data.npz", **samples(case))
    labels = "".join(f"{label + case.label_offset}\n" for _, label in listing(case.data))
    (tmp_path / "labels.txt").write_text(labels)
    data = ("--data", tmp_path / "data.npz", "--labels", tmp_path / "labels.txt")
    top1 = octavo.json("eval", case.path, *data)["metrics"]["top1"]
    # Images are decoded and resized a little differently, and integers rounded differently too.
    assert top1 == pytest.approx(case.top1, abs=0.5 if case in FLOAT else 1)


def test_packed_labels_become_class_names(octavo: Octavo, tmp_path: Path) -> None:
    octavo("compile", QUANTIZED[3].path, "-o", tmp_path / "net.onnx")
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "net.onnx").metadata_props}
    names = metadata["octavo.class_names"].split("\n")
    assert (len(names), names[0], names[1]) == (1001, "background", "tench, Tinca tinca")


def test_linear_model_matches_litert(octavo: Octavo) -> None:
    model = shared_path("format-cases/tf-containers/regression/tflite/model.tflite")
    inputs = {"X:0": np.array(-3.5, "float32")}
    assert_close(octavo.infer(model, inputs), run_litert(model, inputs))


def test_fused_names_are_shortened_inside_the_network(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    net.op("NEG", net.op("ABS", net.op("SIN", [net.x(4)])))
    for tensor, name in zip(net.graph.tensors, ["x;1", "a;2", "a;3", "y;4"], strict=True):
        tensor.name = name
    model = net.save(tmp_path / "net.tflite")
    assert set(re.findall(r"\w;\d", octavo("inspect", model, "--graph").stdout)) == {"x;1", "y;4"}
    for name, operators in [("a", 1), ("a;2", 1), ("a_2", 2), ("a;3", 2)]:
        cut = octavo.json("inspect", model, "--outputs", name)
        assert (cut["outputs"][0]["name"], len(cut["operators"])) == (name, operators)
