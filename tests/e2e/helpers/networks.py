"""Real ONNX networks, each with real inputs, prepared here and not by Octavo."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from support import ROOT, Tensors, cached_path, require, shared_path

# Gives the samples with these numbers, each shaped as the model takes one.
Source = Callable[[Sequence[int]], list[Tensors]]

FASHION = Path("/usr/share/datasets/fashion-mnist")
SUFFIXES = {".jpg", ".jpeg", ".png"}


def fashion_path(name: str) -> Path:
    return require(FASHION / f"{name}-ubyte.gz", "install dataset-fashion-mnist")


def garments(numbers: Sequence[int]) -> list[Tensors]:
    data = gzip.decompress(fashion_path("t10k-images-idx3").read_bytes())
    images = np.frombuffer(data, np.uint8, offset=16).reshape(-1, 1, 1, 28, 28)
    return [{"image": images[number] / np.float32(255)} for number in numbers]


@dataclass(frozen=True)
class Pictures:
    """The images in a folder of the test material, stretched, as (pixel - mean) / scale."""

    folder: str
    input: str
    size: tuple[int, int]  # Width and height.
    mean: float | tuple[float, ...] = 0
    scale: float | tuple[float, ...] = 255
    channels: str = "RGB"
    channels_last: bool = False

    def __call__(self, numbers: Sequence[int]) -> list[Tensors]:
        folder = shared_path(f"data/{self.folder}")
        files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
        # Names are sorted by class, so they are taken in a fixed random order.
        order = np.random.default_rng(0).permutation(len(files))
        return [{self.input: self.tensor(Image.open(files[order[n]]))} for n in numbers]

    def tensor(self, image: Image.Image) -> np.ndarray:
        image = image.convert("L" if self.channels == "L" else "RGB")
        image = image.resize(self.size, Image.Resampling.BILINEAR)
        planes = np.stack([np.asarray(image.getchannel(name)) for name in self.channels], axis=-1)
        values = ((planes - np.array(self.mean)) / self.scale).astype(np.float32)[None]
        return values if self.channels_last else np.ascontiguousarray(values.transpose(0, 3, 1, 2))


def printed_text(size: tuple[int, int], numbers: Sequence[int]) -> list[Tensors]:
    """Pictures of SST-2's sentences, as many lines as fit, in the form that RapidOCR takes."""
    lines = shared_path("data/sst2-dev/dev.tsv").read_text(encoding="utf-8").splitlines()
    samples = []
    for number in numbers:
        random = np.random.default_rng(number)
        image = Image.new("RGB", size, tuple(random.integers(180, 256, 3)))
        for top in range(6, size[1], 48):
            text = lines[random.integers(len(lines))].split("\t")[0]
            font = ImageFont.load_default(int(random.integers(22, 33)))
            ImageDraw.Draw(image).text((4, top), text, tuple(random.integers(0, 90, 3)), font)
        samples.append({"x": Pictures("", "", size, 127.5, 127.5, "BGR").tensor(image)})
    return samples


def sentences(model: str, numbers: Sequence[int]) -> list[Tensors]:
    folder = cached_path(f"{model}-sentences")
    return [dict(np.load(folder / f"{number:04}.npz")) for number in numbers]


def stack(samples: list[Tensors]) -> Tensors:
    """Makes a batch. Shorter sentences are padded with zeros, which their masks then hide."""

    def padded(arrays: list[np.ndarray]) -> np.ndarray:
        shape = np.max([array.shape for array in arrays], axis=0)
        return np.concatenate([np.pad(a, [(0, n) for n in shape - a.shape]) for a in arrays])

    return {name: padded([sample[name] for sample in samples]) for name in samples[0]}


@dataclass(frozen=True)
class Network:
    name: str
    source: Source
    file: str | None = None  # In the project, or else the test material. By default, in the cache.
    calibration_count: int = 32
    trial_count: int = 8
    takes_batches: bool = True
    slow: bool = False

    def path(self) -> Path:
        if self.file is None:
            return cached_path(f"{self.name}.onnx")
        return ROOT / self.file if (ROOT / self.file).exists() else shared_path(self.file)

    def calibration(self) -> list[Tensors]:
        return self.source(range(self.trial_count, self.trial_count + self.calibration_count))

    def write_calibration(self, folder: Path) -> Path:
        folder.mkdir()
        for index, sample in enumerate(self.calibration()):
            np.savez(folder / f"{index:04}.npz", **sample)
        return folder

    def trials(self) -> list[Tensors]:
        """Inputs that calibration does not see."""
        samples = self.source(range(self.trial_count))
        return [stack(samples)] if self.takes_batches else samples

    def param(self) -> object:
        marks = [pytest.mark.xdist_group(self.name), *([pytest.mark.slow] if self.slow else [])]
        return pytest.param(self, id=self.name, marks=marks)


IMAGENET = {"mean": (123.675, 116.28, 103.53), "scale": (58.395, 57.12, 57.375)}
photographs = Pictures("imagenet-one-per-class", "input", (224, 224), **IMAGENET)
faces = Pictures("coco-val2017-128", "input", (320, 240), 127, 128)

NETWORKS = {
    network.name: network
    for network in [
        Network("fashion", garments, "demo/fashion.onnx", calibration_count=128, trial_count=256),
        Network("resnet18", photographs, trial_count=48),
        Network("resnet50", photographs, trial_count=48),
        Network("mobilenet_v2", photographs),
        Network("mobilenet_v3_large", photographs),
        Network("efficientnet_b0", photographs),
        Network(
            "vit_b16",
            Pictures("imagenet-one-per-class", "pixel_values", (224, 224), 127.5, 127.5),
            calibration_count=16,
            trial_count=4,
            slow=True,
        ),
        Network(
            "detr",
            Pictures("coco-val2017-128", "pixel_values", (512, 512), **IMAGENET),
            calibration_count=16,
            trial_count=2,
            slow=True,
        ),
        Network("minilm", partial(sentences, "minilm")),
        Network("distilbert_sst2", partial(sentences, "distilbert_sst2"), trial_count=320),
        Network("rapidocr_det", partial(printed_text, (320, 192))),
        Network("rapidocr_rec", partial(printed_text, (320, 48))),
        Network("rapidocr_cls", partial(printed_text, (192, 48)), trial_count=64),
        Network(
            "fastestdet",
            Pictures("coco-val2017-128", "input.1", (352, 352), channels="BGR"),
            "models/fastestdet-onnx/FastestDet.onnx",
            takes_batches=False,
        ),
        Network(
            "mnist",
            Pictures("mnist-test", "Input3", (28, 28), channels="L"),
            "models/mnist-onnx/mnist-8.onnx",
            trial_count=32,
            takes_batches=False,
        ),
        Network(
            "squeezenet",
            Pictures("cifar10-test", "input_1", (32, 32), scale=256, channels_last=True),
            "models/squeezenet-cifar10-onnx/squeezenet_cifar10.onnx",
            calibration_count=128,
            trial_count=256,
        ),
        Network(
            "ultraface", faces, "models/ultraface-rfb-320/version-RFB-320.onnx", takes_batches=False
        ),
        Network(
            "ultraface_raw",
            faces,
            "models/ultraface-rfb-320/version-RFB-320_without_postprocessing.onnx",
            takes_batches=False,
        ),
    ]
}


def collect(infer: Callable[[Tensors], Tensors], trials: list[Tensors]) -> Tensors:
    """The outputs for all trials, joined along the first axis."""
    results = [infer(trial) for trial in trials]
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}
