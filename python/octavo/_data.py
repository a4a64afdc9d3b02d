"""Turns the argument `data`, in any of its forms, into a Dataset or a Stream."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

import octavo._core as _core
from octavo._arrays import as_array
from octavo._errors import BadInputError
from octavo._items import Splitter, annotation_of, is_picture, label_kind_of
from octavo._keywords import FilePath, ImageOptions, Options, picked
from octavo._layout import TensorInfo
from octavo._model import Model
from octavo._options import DataOptions
from octavo._progress import Reporter
from octavo._samples import Dataset, DatasetUse, LocalDataset, Sample, open_dataset
from octavo._streams import Stream, spool_all, spool_chosen


class _Indexed(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


DataSource: TypeAlias = FilePath | Iterable[Any] | _Indexed


class _Arrays(LocalDataset):
    """Arrays whose first axis counts samples. They are not copied."""

    def __init__(self, given: Any, splitter: Splitter, options: Options) -> None:
        self._inputs, labels = splitter.take_apart(given)
        labels = options.get("labels", labels)
        self._labels = None if labels is None else as_array(labels)
        self._label_offset = options.get("label_offset", 0)
        arrays = {
            f"'{i.name}'" if i.name else f"array {n}": i.tensor for n, i in enumerate(self._inputs)
        }
        if self._labels is not None:
            arrays["the labels"] = self._labels
        sizes = {name: len(array) if array.ndim else 0 for name, array in arrays.items()}
        if len(set(sizes.values())) > 1 or 0 in sizes.values():
            found = ", ".join(f"{size} in {name}" for name, size in sizes.items())
            raise BadInputError(f"the first axis of each array counts samples; there are {found}")
        self.label_kind = label_kind_of(self.read(0).truth)

    def __len__(self) -> int:
        return len(self._inputs[0].tensor)

    def read(self, index: int) -> Sample:
        inputs = [replace(given, tensor=given.tensor[index, ...]) for given in self._inputs]
        label = None if self._labels is None else self._labels[index, ...]
        return Sample(inputs, annotation_of(label, self._label_offset))


def _is_arrays(value: Any) -> bool:
    if isinstance(value, tuple):
        return bool(value) and _is_arrays(value[0])
    return isinstance(value, Mapping) or hasattr(value, "__array__")


class Data:
    """The argument `data`. `spread` limits it to that many samples, or is 0 for no limit.

    They are spread evenly over data that can be indexed, and are else the first ones.
    """

    def __init__(
        self, given: Any, options: Options, spread: int = 0, use: DatasetUse = "scoring"
    ) -> None:
        if options.get("samples", 1) < 1:
            raise BadInputError(f"samples={options['samples']}: give at least 1")
        self._options, self._spread = options, spread
        reading = picked(options, DataOptions)
        self._source: Any = given
        if isinstance(given, str | os.PathLike):
            if isinstance(names := options.get("class_names"), str | os.PathLike):
                reading["class_names"] = names
            threads = options.get("threads", 0)
            self._source = open_dataset(given, samples=spread, threads=threads, use=use, **reading)
            return
        if isinstance(given, Dataset):
            usable = set()
        elif _is_arrays(given):
            usable = {"labels", "label_offset"}
        elif isinstance(given, Iterable) or (
            hasattr(given, "__getitem__") and hasattr(given, "__len__")
        ):
            self._source, usable = Stream(given), {"label_offset"}
        else:
            raise TypeError(
                f"the data must be a path, arrays or an iterable, not {type(given).__name__}"
            )
        if unusable := sorted(reading.keys() - usable):
            raise BadInputError(
                f"{unusable[0]}= does not go with data of type {type(given).__name__}"
            )

    def example(self) -> Any:
        """Returns a batch to export a PyTorch module with, or None if there are only images."""
        source = self._source
        if isinstance(source, Dataset):
            return _as_batch(source.read(0))
        if not isinstance(source, Stream):
            return source
        item = source.first()
        if is_picture(item[0] if isinstance(item, list | tuple) and item else item):
            return None
        return _as_batch(item) if source.indexed or isinstance(item, Sample) else item

    def open(self, inputs: list[TensorInfo]) -> Dataset | Stream:
        self.splitter = Splitter(inputs, self._options.get("label_offset", 0))
        source = self._source
        if not isinstance(source, Dataset | Stream):
            source = _Arrays(source, self.splitter, self._options)
        if isinstance(source, Dataset) and 0 < self._spread < len(source):
            source = source._part(_core.spread_samples(len(source), self._spread))
        assert isinstance(source, Dataset | Stream)
        return source

    def dataset(self, model: Model, reporter: Reporter, chosen: int = 0) -> Dataset:
        """Spools a stream: all of it, or only the `chosen` samples that the library would take."""
        source = self.open(model.inputs)
        if isinstance(source, Stream) and chosen:
            source = spool_chosen(source, self.splitter, chosen, reporter)
        elif isinstance(source, Stream):
            source = spool_all(source.all_samples(self.splitter, self._spread, reporter))
        refuse_unused_image_options(source, self._options)
        return source


def refuse_unused_image_options(dataset: Dataset, options: Options) -> None:
    """Image options do nothing to tensors, unless embed= builds them into the graph."""
    given = {} if options.get("embed") else picked(options, ImageOptions)
    if given and len(dataset) and all(i.kind != "image" for i in dataset.read(0).inputs):
        raise BadInputError(
            f"{next(iter(given))}= applies to images, but these samples are tensors, which are fed "
            "as they are; leave it out, and give the tensors as the model takes them"
        )


def _as_batch(item: Any) -> Any:
    """Adds a batch axis to each array of one sample."""
    if isinstance(item, Sample):
        if any(given.kind != "tensor" for given in item.inputs):
            return None
        named = all(given.name for given in item.inputs)
        arrays = [given.tensor for given in item.inputs]
        item = {given.name: given.tensor for given in item.inputs} if named else arrays
    if isinstance(item, Mapping):
        return {key: _as_batch(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_as_batch(value) for value in item]
    return as_array(item)[None] if hasattr(item, "__array__") else item
