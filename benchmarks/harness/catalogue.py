"""The networks of the benchmarks: where each comes from, what it reads and how it is judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from harness import scores
from harness.samples import Pictures, Reader, Tokens, labelled_files, spread
from harness.workspace import MODELS, OCTAVO, SHARED, output_of, required


@dataclass(frozen=True)
class Network:
    name: str
    title: str
    reader: Reader
    file: str = ""  # In the test material. By default, scripts/export_models.py writes it.
    calibration_set: str = "imagenet-one-per-class"
    scoring_set: str = "imagenet-val-1300"
    task: Callable[[dict[Path, int]], scores.Task] = scores.Classification
    transformer: bool = False
    peer_stride: int = 1  # The peers are scored on every n-th sample, if all would take too long.

    @property
    def source(self) -> Path:
        return SHARED / "models" / self.file if self.file else MODELS / f"{self.name}.onnx"

    def calibration_files(self, count: int) -> list[Path]:
        return spread(labelled_files(self.calibration_set), count)

    def scoring_files(self, calibration_count: int) -> dict[Path, int]:
        used = set(self.calibration_files(calibration_count))
        return {f: label for f, label in labelled_files(self.scoring_set).items() if f not in used}

    def write_float_model(self, path: Path) -> None:
        """As ONNX, which all sides read. A classifier gives logits: a last Softmax is cut off."""
        if self.source.suffix != ".onnx":
            output_of(required(OCTAVO), "compile", self.source, "-o", path)
        model = onnx.load(self.source if self.source.suffix == ".onnx" else path)
        if (last := model.graph.node[-1]).op_type == "Softmax":
            model.graph.output[0].name = last.input[0]
            model.graph.node.pop()
        onnx.save(model, path)


def text_model(name: str, title: str) -> Network:
    sentences = f"{name}-sentences"
    return Network(name, title, Tokens(), "", sentences, sentences, transformer=True)


IMAGENET = Pictures("input", 224, (123.675, 116.28, 103.53), (58.395, 57.12, 57.375), 256)

NETWORKS = {
    network.name: network
    for network in [
        Network(
            "resnet8",
            "ResNet-8",
            Pictures("input_1", 32, channels_last=True),
            "resnet8-cifar10-tflite/pretrainedResnet.tflite",
            calibration_set="cifar10-test",
            scoring_set="cifar10-test",
        ),
        Network(
            "mobilenet_v1_025",
            "MobileNet v1 0.25",
            Pictures("input", 224, 127.5, 127.5, channels_last=True),
            "mobilenet-v1-025-224-tf/frozen_graph.pb",
            task=scores.ClassificationWithBackground,
        ),
        Network(
            "squeezenet11",
            "SqueezeNet 1.1",
            Pictures("data", 227, (104, 117, 123), bgr=True),
            "squeezenet11-openvino/squeezenet1.1.xml",
        ),
        Network(
            "fastestdet",
            "FastestDet",
            Pictures("input.1", 352, scale=255, bgr=True),
            "fastestdet-onnx/FastestDet.onnx",
            scoring_set="coco-val2017-128",
            task=scores.Detection,
        ),
        Network("mobilenet_v2", "MobileNetV2", IMAGENET),
        Network("mobilenet_v3_large", "MobileNetV3-Large", IMAGENET),
        Network("efficientnet_b0", "EfficientNet-B0", IMAGENET),
        replace(text_model("minilm", "MiniLM-L6"), task=scores.Embedding),
        Network("resnet18", "ResNet-18", IMAGENET),
        text_model("distilbert_sst2", "DistilBERT"),
        Network("resnet50", "ResNet-50", IMAGENET, peer_stride=4),
        Network(
            "vit_b16",
            "ViT-B/16",
            Pictures("pixel_values", 224, 127.5, 127.5),
            transformer=True,
            peer_stride=10,
        ),
    ]
}


def has_random_weights(network: Network) -> bool:
    """Whether scripts/export_models.py made the weights up, for want of the trained ones."""
    if network.name not in ("mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0"):
        return False
    properties = onnx.load(required(network.source)).metadata_props
    return any((entry.key, entry.value) == ("weights", "random") for entry in properties)
