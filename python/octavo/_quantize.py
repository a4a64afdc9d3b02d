"""The main job: calibrate, quantize, and compare with float."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from octavo import _core
from octavo._data import Data, DataSource
from octavo._display import Reported, text_table
from octavo._errors import BadInputError, CollapseError, warn
from octavo._evaluate import Evaluation
from octavo._inference import CompileOptions
from octavo._metrics import factories_for, scoring_options
from octavo._model import Model
from octavo._options import FilePath, Options, QuantizeOptions, checked
from octavo._progress import Reporter
from octavo._reading import ModelSource, load
from octavo._recipe import Recipe, calibration_options, read_recipe
from octavo._samples import Dataset
from octavo._streams import Spool

_DEFAULT_SAMPLES = 300
_MOST_HELD_OUT = 200


@dataclass(frozen=True)
class QuantizedLayer:
    """What became of one layer with weights."""

    name: str
    op: str
    share: float  # Of the model's multiplications, attention included, in percent.
    float_reason: str  # Why it is not INT8; empty if it is.
    precision: str  # "int8", "int16", "fp16" or "fp32".


@dataclass(frozen=True)
class ModelCost:
    bytes: int  # As an ONNX file.
    latency_ms: float  # The median, in Octavo's engine on this CPU. NaN if it was too noisy.


@dataclass(frozen=True, eq=False, repr=False)
class QuantizeResult(Reported):
    model: Model
    recipe: Recipe  # With the same samples, it gives the same model again.

    calibration_samples: int
    held_out_samples: int  # 0 if the only sample had to serve twice.
    held_out_indices: list[int]
    outliers: list[str]  # Gross outliers, which are held out and do not calibrate.

    evaluation: Evaluation  # On the held-out samples, with the float model as the reference.
    collapsed: bool  # It is too far from the float model to be of use.
    suspects: list[str]  # If so, with no_fallback: the layers that mend it in float.

    float_cost: ModelCost
    quantized_cost: ModelCost
    engine: CompileOptions  # What the latencies were measured with.

    layers: list[QuantizedLayer]
    int8_share: float  # The sum of the shares of the INT8 layers.
    notes: list[str]  # On the regions that stay in float, and why.

    _native: _core.Native | None = field(default=None, kw_only=True)
    _page: Callable[[str], str] | None = field(default=None, kw_only=True)

    def save(self, path: FilePath) -> None:
        """Writes the model as .onnx or .oct."""
        self.model.save(path)

    def report_page(self, title: str = "Model") -> str:
        """One HTML page. The first call runs both models again on held-out samples."""
        return page_of(self._page, title)

    def __repr__(self) -> str:
        costs = (self.float_cost, self.quantized_cost)
        rows = self.evaluation._rows("float", "quantized")
        rows[0] = ("", "float", "quantized")
        rows.append(("size", *(f"{cost.bytes / 1e6:.3g} MB" for cost in costs)))
        if not math.isnan(self.float_cost.latency_ms):
            rows.append(("latency in Octavo", *(f"{cost.latency_ms:.3g} ms" for cost in costs)))
        samples = (
            f"Calibrated on {self.calibration_samples} samples; "
            f"compared on {self.held_out_samples} held out."
        )
        lines = [samples, "", text_table(rows), ""]
        lines.append(f"{self.int8_share:.1f}% of the arithmetic is INT8.")
        lines += [
            f"{x.name} is {x.precision}: {x.float_reason}" for x in self.layers if x.float_reason
        ]
        return "\n".join([*lines, *self.notes, *["Accuracy collapsed."] * self.collapsed])


def quantize(
    model: ModelSource, data: DataSource | None = None, **options: Unpack[QuantizeOptions]
) -> QuantizeResult:
    """Calibrates and quantizes a float model, then measures the two side by side.

    It calibrates on `samples` (300), and holds out up to 200 others for the comparison. Without
    data it needs a `recipe`. If accuracy collapses it raises CollapseError, unless
    `allow_collapse` makes that a warning.
    """
    given = checked("quantize", options, QuantizeOptions)
    source = None if data is None else Data(data, given, use="quantization")
    loaded = load_float(model, given, source)
    with Reporter(given.get("progress")) as reporter:
        needed = given.get("samples", _DEFAULT_SAMPLES) + _MOST_HELD_OUT
        dataset = None if source is None else source.dataset(loaded, reporter, chosen=needed)
        result = _core.quantize(loaded, dataset, quantize_options(given, loaded, dataset, reporter))
    indices = result.held_out_indices
    result = replace(
        result,
        held_out_indices=[dataset.positions[i] for i in indices]
        if isinstance(dataset, Spool)
        else indices,
        _page=pages(
            _core.quantize_page, result._native, loaded, dataset, given.get("report_images")
        ),
    )
    if dataset is not None and result.held_out_samples == 0:
        warn("nothing could be held out, so the comparison is on the calibration sample")
    judge_collapse(result, result, given)
    return result


def load_float(model: ModelSource, options: dict[str, Any], data: Data | None) -> Model:
    """The library embeds after it has quantized. A recipe's path in `options` is read."""
    loaded = load(model, options | {"embed": False}, data.example if data else lambda: None)
    if "recipe" not in options:
        return loaded
    if not isinstance(options["recipe"], Recipe):
        options["recipe"] = read_recipe(options["recipe"])
    recipe: Recipe = options["recipe"]
    return recipe.with_image_options(loaded)


def quantize_options(
    options: Options, model: Model, dataset: Dataset | None, reporter: Reporter
) -> dict[str, Any]:
    labels = "none" if dataset is None else dataset.label_kind
    return calibration_options(options) | {
        "embed": options.get("embed"),
        "recipe": options.get("recipe"),
        "metrics": factories_for(options, model.outputs, labels),
        "scoring": scoring_options(options, model.outputs),
        "observer": reporter,
    }


def pages(function: Callable[..., str], *arguments: Any) -> Callable[[str], str]:
    """What makes a result's report, once for each title."""
    return functools.cache(lambda title: function(*arguments, title, Reporter()))


def page_of(page: Callable[[str], str] | None, title: str) -> str:
    if page is None:
        raise BadInputError(
            "only the result that quantize() or tune() itself returned has a report"
        )
    return page(title)


def judge_collapse(quantized: QuantizeResult, result: Any, options: Options) -> None:
    if not quantized.collapsed:
        return
    message = f"accuracy collapsed in {quantized.evaluation.problem}. "
    if quantized.suspects:
        message += f"Give ignore_layer_names={quantized.suspects}, which mends it"
    else:
        message += "Check the samples and their preprocessing, or keep the float model"
    if options.get("allow_collapse"):
        warn(message)
        return
    error = CollapseError(message)
    error.result = result
    raise error
