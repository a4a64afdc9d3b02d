"""Scoring a model's outputs: with a built-in metric, a function, or a class of your own."""

import abc
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat, TypeAlias

import octavo._core as _core
from octavo._arrays import Array
from octavo._errors import BadInputError
from octavo._keywords import Options
from octavo._layout import TensorInfo
from octavo._samples import Annotation, LabelKind


@dataclass(frozen=True)
class ImagePlacement:
    """An image's point (x, y) went to (x * scale_x + offset_x, y * scale_y + offset_y).

    The sizes are 0 for a sample that is no image.
    """

    image_width: int
    image_height: int
    input_width: int
    input_height: int
    scale_x: float
    scale_y: float
    offset_x: float
    offset_y: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """One sample's outputs and label. The arrays are in the model's order, and read-only."""

    index: int
    outputs: list[Array]
    reference: list[Array]  # The reference model's outputs, if there is one.
    truth: Annotation
    placement: ImagePlacement
    decoder: str = ""  # The decoder of boxes that the model's metadata names.
    named_classes: int = 0  # How many classes the metadata has names for.


class Metric(abc.ABC):
    """A metric that is not a mean over samples. Give the class, so that each model gets its own."""

    higher_is_better: bool = True

    @abc.abstractmethod
    def add(self, outcome: Outcome) -> None:
        """Called once for each sample, in any order."""

    @abc.abstractmethod
    def scores(self) -> dict[str, float]:
        """Returns the scores by name. The first is the main one."""


MetricFunction: TypeAlias = Callable[[list[Array], Any], SupportsFloat]
MetricSource: TypeAlias = str | type[Metric] | MetricFunction

# A metric as _core takes it: a built-in one's name and options, or a function that makes a Metric.
Factory: TypeAlias = tuple[str, dict[str, Any]] | Callable[[], Metric]


class _Mean(Metric):
    """The mean over samples of what the user's function returns."""

    def __init__(self, function: MetricFunction, higher_is_better: bool) -> None:
        self._function, self.higher_is_better = function, higher_is_better
        self._name = getattr(function, "__name__", "metric").replace("<lambda>", "metric")
        self._values: list[float] = []

    def add(self, outcome: Outcome) -> None:
        truth = outcome.truth
        answers = (truth.label, truth.target, truth.boxes or None)
        value = self._function(outcome.outputs, next((a for a in answers if a is not None), None))
        try:
            number = float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise BadInputError(f"the metric '{self._name}' gave {value!r}, not one finite number")
        self._values.append(number)

    def scores(self) -> dict[str, float]:
        # An exact sum, so that the order of the samples changes nothing.
        return {self._name: math.fsum(self._values) / len(self._values)} if self._values else {}


def scoring_options(options: Options, outputs: Sequence[TensorInfo]) -> dict[str, Any]:
    keys = ("decoder", "score_threshold", "nms_threshold", "ignore_label")
    settings = {key: options[key] for key in keys if key in options}
    if "metric_output" in options:
        settings["output"] = _core.find_tensor(outputs, options["metric_output"])
    return settings


def factories_for(
    options: Options, outputs: Sequence[TensorInfo], labels: LabelKind
) -> list[Factory] | None:
    """Returns the metrics that the options ask for, or None if the library is to choose them."""
    settings = scoring_options(options, outputs)
    if "metric" not in options and "labels" not in options and not settings:
        return None
    given = options.get("metric", _core.default_metrics(labels))
    factories: list[Factory] = []
    for metric in given if isinstance(given, list | tuple) else [given]:
        if isinstance(metric, str):
            factories += [(name.strip(), settings) for name in metric.split(",")]
        elif isinstance(metric, type) and issubclass(metric, Metric):
            metric()  # A class that cannot be instantiated should fail now, not after the work.
            factories.append(metric)
        elif callable(metric):
            higher_is_better = options.get("higher_is_better", True)
            factories.append(functools.partial(_Mean, metric, higher_is_better))
        else:
            raise TypeError(
                "a metric is a name, a function or a subclass of octavo.Metric, not an instance of "
                + type(metric).__name__
            )
    return factories
