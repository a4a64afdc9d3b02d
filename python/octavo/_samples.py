"""Samples with their labels, and datasets, which read any sample by its index."""

from __future__ import annotations

import abc
import functools
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from numpy.typing import DTypeLike

import octavo._core as _core
from octavo._arrays import Array
from octavo._keywords import FilePath
from octavo._progress import Recorder, Reporter

DatasetUse: TypeAlias = Literal["scoring", "calibration", "quantization"]
LabelKind: TypeAlias = Literal["none", "class", "boxes", "mask", "values"]


@dataclass(frozen=True, eq=False)
class SampleInput:
    """What one input of a model is made from. Inputs without names are taken in order.

    A "tensor" is shaped as the model takes it, with or without the batch axis. An "image" is uint8
    [height, width, 1 or 3], grey or RGB, and is preprocessed. "values" take the input's shape, and
    "bytes" its type as well.
    """

    tensor: Array
    kind: Literal["tensor", "image", "values", "bytes"] = "tensor"
    name: str = ""


@dataclass(frozen=True)
class Box:
    """A rectangle in the pixels of an image as it was before preprocessing."""

    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class LabelledBox:
    box: Box
    label: int
    crowd: bool = False  # A region of many objects, where detections are neither right nor wrong.


@dataclass(frozen=True, eq=False)
class Annotation:
    """The right answer for a sample."""

    label: int | None = None
    boxes: Sequence[LabelledBox] = ()
    target: Array | None = None  # A mask [height, width] of classes, or the values to predict.


@dataclass(frozen=True, eq=False)
class Sample:
    inputs: Sequence[SampleInput]
    truth: Annotation = field(default_factory=Annotation)


@dataclass(frozen=True)
class RawFormat:
    """What files of raw bytes hold. Unless the scale is 0, real = (stored - zero_point) * scale."""

    dtype: DTypeLike = "float32"
    scale: float = 0
    zero_point: int = 0


class Dataset(abc.ABC):
    """Samples that are read on demand: in any order and more than once, on the caller's thread."""

    label_kind: LabelKind = "none"

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def read(self, index: int) -> Sample: ...

    def name(self, index: int) -> str:
        """How messages refer to a sample."""
        return f"sample {index}"

    def __iter__(self) -> Iterator[Sample]:
        return map(self.read, range(len(self)))

    def _part(self, indices: Sequence[int]) -> Dataset:
        """Returns the samples at `indices`, in a form that is cheap to send to another process."""
        return Subset(self, indices)


class Subset(Dataset):
    def __init__(self, whole: Dataset, indices: Sequence[int]) -> None:
        self._whole, self._indices, self.label_kind = whole, indices, whole.label_kind

    def __len__(self) -> int:
        return len(self._indices)

    def read(self, index: int) -> Sample:
        return self._whole.read(self._indices[index])

    def name(self, index: int) -> str:
        return self._whole.name(self._indices[index])


class SampleList(Dataset):
    """Samples in memory, each with its name."""

    def __init__(self, samples: list[tuple[str, Sample]], label_kind: LabelKind) -> None:
        self._samples, self.label_kind = samples, label_kind

    def __len__(self) -> int:
        return len(self._samples)

    def read(self, index: int) -> Sample:
        return self._samples[index][1]

    def name(self, index: int) -> str:
        return self._samples[index][0]


class LocalDataset(Dataset):
    """A dataset that only this process can read, so a shard of it carries its samples along."""

    def _part(self, indices: Sequence[int]) -> Dataset:
        return SampleList([(self.name(i), self.read(i)) for i in indices], self.label_kind)


class NativeDataset(Dataset):
    """A dataset of the C++ library, whose threads read it without calling Python."""

    def __init__(self, opened: tuple[_core.Native, int, LabelKind], origin: tuple[Any, ...]):
        self._native, self._size, self.label_kind = opened
        self._origin = origin  # A function that opens it again, and its arguments.

    def __len__(self) -> int:
        return self._size

    def read(self, index: int) -> Sample:
        return _core.read(self, range(self._size)[index])

    def name(self, index: int) -> str:
        return _core.sample_name(self, range(self._size)[index])

    def _part(self, indices: Sequence[int]) -> Dataset:
        return NativeDataset(
            _core.make_shard(self, indices), (NativeDataset._part, (self, indices))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._origin


def open_dataset(
    path: FilePath,
    *,
    labels: FilePath | None = None,
    data_root: FilePath | None = None,
    class_names: FilePath | None = None,
    label_offset: int = 0,
    samples: int = 0,
    skip_bad: bool = False,
    threads: int = 0,
    raw: RawFormat | None = None,
    split: str = "",
    use: DatasetUse = "scoring",
) -> Dataset:
    """Opens what the command line's --data takes. `samples` are spread evenly over the set.

    If the data has splits, it takes `split`, or else the splits that suit `use`.
    """
    paths = {"labels": labels, "data_root": data_root, "class_names": class_names}
    options: dict[str, Any] = {
        "label_offset": label_offset,
        "samples": samples,
        "skip_bad": skip_bad,
        "raw": raw,
    }
    options |= {"split": split, "use": use}
    opened = _core.open_dataset(path, paths | options | {"threads": threads}, Reporter())
    # Workers have another working folder. `labels` may also be a key of an .npz, and then stays.
    absolute = {key: Path(p).absolute() for key, p in paths.items() if p and Path(p).exists()}
    settings = tuple((paths | absolute | options).items())
    return NativeDataset(opened, (_reopened, (Path(path).absolute(), settings, uuid.uuid4())))


@functools.lru_cache(maxsize=1)
def _reopened(path: Path, settings: tuple[tuple[str, Any], ...], opening: uuid.UUID) -> Dataset:
    """Opens a pickled dataset. The cache lets a worker list the files once for all its shards."""
    opened = _core.open_dataset(path, dict(settings), Recorder())
    return NativeDataset(opened, (_reopened, (path, settings, opening)))


def synthetic_images(
    samples: int = 332, width: int = 256, height: int = 256, seed: int = 1
) -> Dataset:
    """Fractal images, to calibrate on where there are no real ones, as --data-free does."""
    options = {"samples": samples, "width": width, "height": height, "seed": seed}
    origin = (synthetic_images, (samples, width, height, seed))
    return NativeDataset(_core.synthetic_images(options), origin)


def read_sample(path: FilePath, raw: RawFormat | None = None) -> Sample:
    """Reads one sample from an image, an .npy, an .npz, numbers as text, or raw bytes."""
    return _core.read_sample(path, raw)
