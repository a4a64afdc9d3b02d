"""Real samples as tensors, made with Pillow so that no side's own preprocessing has a part."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from harness.workspace import CACHE, MODELS, SHARED, cached, key_of, required

Array = NDArray[Any]
Sample = dict[str, Array]


class Reader(Protocol):
    def __call__(self, path: Path) -> Sample: ...


@dataclass(frozen=True)
class Pictures:
    """Reads an image file as (pixel - mean) / scale."""

    input: str
    side: int
    mean: float | tuple[float, ...] = 0
    scale: float | tuple[float, ...] = 1
    shorter_side: int = 0  # Resize to this and crop the centre; 0 stretches the whole image.
    bgr: bool = False
    channels_last: bool = False

    def __call__(self, path: Path) -> Sample:
        with Image.open(path) as file:
            image = file.convert("RGB")
        width, height = image.size
        box = (0.0, 0.0, float(width), float(height))
        if self.shorter_side:
            half = min(width, height) * self.side / self.shorter_side / 2
            box = (width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half)
        pixels = np.asarray(image.resize((self.side, self.side), Image.Resampling.BILINEAR, box))
        values = (pixels[None, :, :, :: -1 if self.bgr else 1] - np.array(self.mean)) / self.scale
        ordered = values if self.channels_last else values.transpose(0, 3, 1, 2)
        return {self.input: np.ascontiguousarray(ordered, np.float32)}


@dataclass(frozen=True)
class Tokens:
    """Reads a tokenized sentence."""

    length: int = 0  # Repeat or cut it to this many tokens; 0 leaves it as it is.

    def __call__(self, path: Path) -> Sample:
        sample = load(path)
        if self.length:
            return {name: np.resize(row, (1, self.length)) for name, row in sample.items()}
        return sample


@dataclass(frozen=True)
class Shaped:
    """Makes an input of any shape from an image file: a batch of its crops, or else noise."""

    pictures: Pictures
    shape: tuple[int, ...]

    def __call__(self, path: Path) -> Sample:
        if len(self.shape) != 4:
            noise = np.random.default_rng(list(path.name.encode()))
            return {self.pictures.input: noise.standard_normal(self.shape, np.float32)}
        batch, _, height, width = self.shape
        side = max(height, width)
        zooms = (side + side * index // batch for index in range(batch))
        crops = [replace(self.pictures, side=side, shorter_side=zoom)(path) for zoom in zooms]
        values = np.concatenate([crop[self.pictures.input] for crop in crops])
        return {self.pictures.input: np.ascontiguousarray(values[:, :, :height, :width])}


def load(path: Path) -> Sample:
    with np.load(path) as arrays:
        return dict(arrays)


def channels_last(sample: Sample) -> Sample:
    return {name: np.ascontiguousarray(np.moveaxis(array, 1, -1)) for name, array in sample.items()}


def folder_of(files: list[Path], reader: Reader) -> Path:
    """A cached folder with an .npz for each file."""

    def write(folder: Path) -> None:
        folder.mkdir()
        for index, file in enumerate(files):
            arrays: dict[str, Any] = reader(file)
            np.savez(folder / f"{index:04}.npz", **arrays)

    key = key_of(reader, [file.name for file in files], files[0])
    return cached(CACHE / "samples" / key, write)


def labelled_files(name: str) -> dict[Path, int]:
    """The files of a dataset in the test material or the model cache, and their classes, or -1."""
    folder = required(MODELS / name if name.endswith("-sentences") else SHARED / "data" / name)
    if not (folder / "labels.txt").exists():
        return dict.fromkeys(sorted(folder.rglob("*.jpg")), -1)
    lines = (line.rsplit(maxsplit=1) for line in (folder / "labels.txt").read_text().splitlines())
    return {folder / file: int(label) for file, label in lines}


def spread(files: Iterable[Path], count: int) -> list[Path]:
    """Picks `count` of the files, evenly spaced."""
    listed = list(files)
    return [listed[index * len(listed) // count] for index in range(count)]
