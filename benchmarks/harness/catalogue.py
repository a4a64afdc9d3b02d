"""The networks of the benchmarks: where each comes from, what it reads and how it is judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from harness import scores
from harness.samples import Pictures, Reader, Shaped, Tokens, labelled_files, spread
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


# The wide benchmark, which scripts/export_wide.py writes. Kernels are tuned on the first half
# alone, so that the second shows what a network gets that nobody has looked at.
HALVES = {
    "tuning": [
        *("resnet18", "resnet50", "regnety_008", "densenet121", "mobilenet_v2", "efficientnet_b0"),
        *("convnext_atto", "shufflenet_v2_x1_0", "deit_tiny", "mobilevit_xxs", "unet", "espcn"),
        *("conv1d_resnet", "x3d_like", "mlp_wide", "mobilenet_v2_batch16", "mlp_wide_batch16"),
        *("resnet18_96", "efficientnet_b0_512"),
    ],
    "held-out": [
        *("resnet34", "resnext50_32x4d", "regnetx_016", "densenet169", "mobilenet_v3_large"),
        *("mnasnet_100", "efficientnet_lite0", "inception_next_atto", "shufflenet_v2_x1_5"),
        *("vit_small_patch32", "levit_128s", "yolo_like", "edsr", "quartznet", "mc3_18"),
        *("mlp_deep", "mnasnet_100_batch16", "mlp_deep_batch16", "resnet34_128"),
        "mobilenet_v3_large_512",
    ],
}


def wide_network(name: str) -> Network:
    graph = onnx.load(required(MODELS / "wide" / f"{name}.onnx")).graph
    shape = tuple(dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim)
    attends = any(node.op_type == "Softmax" for node in graph.node)
    return Network(f"wide/{name}", name, Shaped(IMAGENET, shape), transformer=attends)


def has_random_weights(network: Network) -> bool:
    """Whether scripts/export_models.py made the weights up, for want of the trained ones."""
    may_lack = ("wide/", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0")
    if not network.name.startswith(may_lack):
        return False
    properties = onnx.load(required(network.source)).metadata_props
    return any((entry.key, entry.value) == ("weights", "random") for entry in properties)
