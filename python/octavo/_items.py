"""Takes apart an item, which is what a loader yields: inputs from labels, a batch into samples."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from octavo._arrays import Array, as_array
from octavo._errors import BadInputError, warn
from octavo._layout import TensorInfo, guess_layout
from octavo._samples import Annotation, LabelKind, Sample, SampleInput, read_sample

_LABEL_KEYS = ("labels", "label")


def is_picture(value: Any) -> bool:
    """Whether the value is a file's path or one of Pillow's images."""
    return isinstance(value, str | os.PathLike) or hasattr(value, "getbands")


def _inputs_of(value: Any, name: str = "") -> list[SampleInput]:
    if isinstance(value, SampleInput):
        return [replace(value, name=name or value.name)]
    if isinstance(value, str | os.PathLike):
        return [replace(given, name=name or given.name) for given in read_sample(value).inputs]
    if is_picture(value):
        pixels = np.asarray(value if value.mode == "L" else value.convert("RGB"))
        return [SampleInput(np.atleast_3d(pixels), "image", name)]
    return [SampleInput(as_array(value), "tensor", name)]


def annotation_of(label: Any, offset: int) -> Annotation:
    """Takes a single integer as a class number, and any other array as the values to predict."""
    if label is None or isinstance(label, Annotation):
        return label or Annotation()
    target = as_array(label)
    is_class = target.size == 1 and target.dtype.kind != "f"
    return Annotation(int(target.item()) + offset if is_class else None, (), target)


def label_kind_of(truth: Annotation) -> LabelKind:
    if truth.label is not None:
        return "class"
    if truth.target is None:
        return "boxes" if truth.boxes else "none"
    target = as_array(truth.target)
    return "mask" if target.ndim == 2 and target.dtype.kind != "f" else "values"


def _batch_axis(info: TensorInfo) -> int | None:
    """Returns the axis N, or else 0; or None if the layout or an image's shape shows no batch."""
    layout = info.layout or guess_layout(info)
    if layout:
        return layout.index_of("N") if layout.has("N") else None
    return None if info.shape == [] else 0


class Splitter:
    """Makes samples of items, for a model with these inputs."""

    def __init__(self, inputs: Sequence[TensorInfo], label_offset: int = 0) -> None:
        self._infos = {info.name.removesuffix(":0"): info for info in inputs}
        self._axes = {info.name: _batch_axis(info) for info in inputs}
        self._label_offset = label_offset
        self._warned = False

    def take_apart(self, item: Any) -> tuple[list[SampleInput], Any]:
        """Returns an item's inputs and its label, which may be None."""
        if isinstance(item, Mapping):
            return self._from_mapping(item)
        if not isinstance(item, list | tuple):
            return _inputs_of(item), None
        if len(item) == 2 and isinstance(item[0], Mapping | list | tuple):
            return self.take_apart(item[0])[0], item[1]
        count = len(self._infos)
        if len(item) not in (count, count + 1):
            raise BadInputError(
                f"the model takes {list(self._infos)}, but the {type(item).__name__} has "
                f"{len(item)} members; give the inputs, and after them at most a label"
            )
        inputs = [given for value in item[:count] for given in _inputs_of(value)]
        return inputs, item[count] if len(item) > count else None

    def _from_mapping(self, item: Mapping[str, Any]) -> tuple[list[SampleInput], Any]:
        # As in an .npz, every array stays, and the library picks the model's by name.
        label_key = next((k for k in _LABEL_KEYS if k in item and k not in self._infos), None)
        inputs = []
        for key, value in item.items():
            if str(key).removesuffix(":0") in self._infos:
                inputs += _inputs_of(value, key)
            elif not isinstance(value, str):
                with contextlib.suppress(BadInputError):
                    inputs += _inputs_of(value, str(key))
        if not inputs:
            raise BadInputError(
                f"the model takes {list(self._infos)}, but the keys are {list(item)}"
            )
        return inputs, None if label_key is None else item[label_key]

    def samples_in(self, item: Any) -> Iterator[Sample]:
        """Yields the samples of an item. They are views of the item's arrays, not copies."""
        if isinstance(item, Sample):
            yield item
            return
        inputs, labels = self.take_apart(item)
        axes, count = self._batch_of(inputs)
        if count is None:
            yield Sample(inputs, self._truths([labels], 1)[0])
            return
        for row, truth in enumerate(self._truths(labels, count)):
            parts = zip(inputs, axes, strict=True)
            yield Sample([_row_of(given, axis, row) for given, axis in parts], truth)

    def _batch_of(self, inputs: list[SampleInput]) -> tuple[list[int | None], int | None]:
        """Returns each input's batch axis and the batch size, which is None for a single sample."""
        infos = [self._infos.get(given.name.removesuffix(":0")) for given in inputs]
        if not any(infos):
            spare = iter(self._infos.values())
            infos = [None if i.name in _LABEL_KEYS else next(spare, None) for i in inputs]
        axes: list[int | None] = []
        sizes = set()
        for given, info in zip(inputs, infos, strict=True):
            axes.append(axis := None if info is None else self._axes[info.name])
            if info is None or axis is None:
                continue
            rank = given.tensor.ndim
            if given.kind != "tensor" or rank == 0 or (info.shape and len(info.shape) != rank):
                return [], None
            sizes.add(given.tensor.shape[axis])
        if len(sizes) != 1:
            return [], None
        count = sizes.pop()
        for index, given in enumerate(inputs):
            if infos[index] is None and given.tensor.shape[:1] == (count,):
                axes[index] = 0
        return axes, count

    def _truths(self, labels: Any, count: int) -> list[Annotation]:
        if labels is None:
            return [Annotation()] * count
        try:
            if isinstance(labels, Annotation):
                labels = [labels]
            elif not isinstance(labels, list | tuple):
                labels = np.atleast_1d(as_array(labels))
            if count == 1 and len(labels) != 1:
                labels = [labels]
            truths = [annotation_of(label, self._label_offset) for label in labels]
        except BadInputError as error:
            if not self._warned:
                self._warned = True
                warn(f"the labels are not used: {error}; give numbers, or octavo.Annotation")
            return [Annotation()] * count
        if len(truths) != count:
            raise BadInputError(f"there are {len(truths)} labels for a batch of {count}")
        return truths


def _row_of(given: SampleInput, axis: int | None, row: int) -> SampleInput:
    if axis is None:
        return given
    array: Array = given.tensor.swapaxes(0, axis)[row : row + 1].swapaxes(0, axis)
    return replace(given, tensor=array)


def one_sample(item: Any, inputs: Sequence[TensorInfo]) -> Sample:
    """Makes one Sample of an item's inputs. A batch is kept whole."""
    return item if isinstance(item, Sample) else Sample(Splitter(inputs).take_apart(item)[0])
