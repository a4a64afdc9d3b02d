"""The keyword arguments, which have the names and meanings of the command line's options."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from octavo._keywords import FilePath, ImageOptions, Names, Options, listed, picked
from octavo._layout import Dimension, Layout
from octavo._metrics import MetricSource
from octavo._progress import Progress
from octavo._recipe import Recipe
from octavo._samples import RawFormat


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


def calibration_options(options: Options) -> dict[str, Any]:
    """Returns the fields that CalibrateOptions and QuantizeOptions of the C++ API share."""
    settings = picked(options, RecipeOptions)
    for key in ("int16_tensors", "ignore_layer_types", "ignore_layer_names"):
        settings[key] = listed(settings.get(key))
    return {
        "samples": options.get("samples"),
        "settings": settings,
        "engine": picked(options, EngineOptions),
        "memory_limit": options.get("memory_limit"),
    }
