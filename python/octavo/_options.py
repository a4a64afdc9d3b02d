"""The keyword arguments, which have the names and meanings of the command line's options."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from octavo._layout import Dimension, Layout
    from octavo._metrics import MetricSource
    from octavo._recipe import Recipe
    from octavo._samples import RawFormat

FilePath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
ImageValue: TypeAlias = str | float | Sequence[float]
PerInput: TypeAlias = ImageValue | Mapping[str, ImageValue]
Progress: TypeAlias = bool | Callable[[str, int, int], bool | None] | None


class ImageOptions(TypedDict, total=False):
    preset: PerInput
    mean: PerInput
    scale: PerInput
    range: PerInput
    channel_order: PerInput
    resize: PerInput
    crop: PerInput
    central_fraction: PerInput
    interpolation: PerInput
    resize_style: PerInput
    pad_value: PerInput
    size_multiple: PerInput


class ReadOptions(TypedDict, total=False):
    weights: FilePath
    random_weights: bool
    inputs: Names
    outputs: Names


class ModelOptions(ReadOptions, ImageOptions, total=False):
    shape: Sequence[Dimension] | Mapping[str, Sequence[Dimension]]
    batch: int | str
    layout: str | Layout | Mapping[str, str | Layout]
    class_names: FilePath | Sequence[str]
    embed: bool


class EngineOptions(TypedDict, total=False):
    threads: int
    isa: str
    device: str


class RunOptions(ModelOptions, EngineOptions, total=False):
    pass


class DataOptions(TypedDict, total=False):
    labels: FilePath | ArrayLike
    data_root: FilePath
    split: str
    label_offset: int
    skip_bad: bool
    raw: RawFormat


class MetricOptions(TypedDict, total=False):
    metric: MetricSource | Sequence[MetricSource]
    higher_is_better: bool
    metric_output: str
    decoder: str
    score_threshold: float
    nms_threshold: float
    ignore_label: int


class RecipeOptions(TypedDict, total=False):
    method: str
    threshold: float
    scheme: str
    target: str
    precision: str
    per_tensor_weights: bool
    int16_tensors: Names
    ignore_layer_types: Names
    ignore_layer_names: Names
    no_fallback: bool


class DatasetRunOptions(RunOptions, DataOptions, total=False):
    samples: int
    progress: Progress


class EvaluateOptions(DatasetRunOptions, MetricOptions, total=False):
    pass


class CalibrateOptions(DatasetRunOptions, RecipeOptions, total=False):
    memory_limit: int


class QuantizeOptions(CalibrateOptions, MetricOptions, total=False):
    recipe: Recipe | FilePath
    allow_collapse: bool
    report_images: bool


class TuneOptions(QuantizeOptions, total=False):
    max_drop: float
    target_accuracy: float
    min_agreement: float
    min_sqnr: float
    metric_is_percentage: bool
    holdout: int
    strategy: str
    raise_to: str
    threshold_step: float
    threshold_boundary: float
    max_iter_per_node: int
    acc_drop_skip: float
    time_limit: float
    cache: int
    checkpoint: FilePath
    resume: bool


Options: TypeAlias = Mapping[str, Any]


def checked(function: str, options: Options, allowed: type) -> dict[str, Any]:
    """The options that are not None. A name that `allowed` lacks is a TypeError, as in any call."""
    for name in options:
        if name not in allowed.__annotations__:
            close = difflib.get_close_matches(name, allowed.__annotations__, n=1)
            hint = f"; did you mean '{close[0]}'?" if close else ""
            raise TypeError(f"{function}() got an unexpected keyword argument '{name}'{hint}")
    return {name: value for name, value in options.items() if value is not None}


def picked(options: Options, group: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in group.__annotations__}


def listed(names: Names | None) -> Sequence[str] | None:
    return [names] if isinstance(names, str) else names
