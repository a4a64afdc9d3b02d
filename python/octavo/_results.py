"""What quantize() and tune() return."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import octavo._core as _core
from octavo._display import Reported, formatted, text_table
from octavo._errors import BadInputError, Error, in_keywords
from octavo._evaluate import Evaluation
from octavo._inference import CompileOptions
from octavo._keywords import FilePath
from octavo._model import Model
from octavo._recipe import Recipe


@dataclass(frozen=True, eq=False, repr=False)
class _WithReport(Reported):
    _native: _core.Native | None = field(default=None, kw_only=True)
    _page: Callable[[str], str] | None = field(default=None, kw_only=True)

    def report_page(self, title: str = "Model") -> str:
        """Returns one HTML page. The first call runs both models again on held-out samples."""
        if self._page is None:
            raise BadInputError(
                "only the result that quantize() or tune() itself returned has a report"
            )
        return self._page(title)


@dataclass(frozen=True)
class QuantizedLayer:
    """The precision that one layer with weights was given."""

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
class QuantizeResult(_WithReport):
    model: Model
    recipe: Recipe  # With the same samples, it gives the same model again.

    calibration_samples: int
    held_out_samples: int  # 0 if the only sample had to serve twice.
    held_out_indices: list[int]
    outliers: list[str]  # Gross outliers, which are held out and do not calibrate.

    evaluation: Evaluation  # On the held-out samples, with the float model as the reference.
    collapsed: bool  # It is too far from the float model to be of use.
    suspects: list[str]  # With no_fallback: the layers that mend a collapse if left in float.

    float_cost: ModelCost
    quantized_cost: ModelCost
    engine: CompileOptions  # What the latencies were measured with.

    layers: list[QuantizedLayer]
    int8_share: float  # The sum of the shares of the INT8 layers.
    notes: list[str]  # On the regions that stay in float, and why.

    def __post_init__(self) -> None:
        vars(self).update(notes=[in_keywords(note) for note in self.notes])

    def save(self, path: FilePath) -> None:
        """Writes the model as .onnx or .oct."""
        self.model.save(path)

    def __repr__(self) -> str:
        precision, speedup, rows, _ = _core.summarize_result(self)
        samples = (
            f"Calibrated on {self.calibration_samples} samples; "
            f"compared on {self.held_out_samples} held out."
        )
        lines = [samples, "", text_table([("", "float", precision, ""), *formatted(rows)]), ""]
        if not math.isnan(speedup):
            lines.append(f"{precision} runs at {speedup:.2f} times float's speed in Octavo.")
        lines.append(f"{self.int8_share:.1f}% of the arithmetic is INT8.")
        lines += [
            f"{x.name} is {x.precision}: {x.float_reason}" for x in self.layers if x.float_reason
        ]
        return "\n".join([*lines, *self.notes, *["Accuracy collapsed."] * self.collapsed])


@dataclass(frozen=True)
class TunePoint:
    """A model that the search scored on all of its own samples."""

    label: str  # How the search arrived at it.
    value: float  # The score that the first goal is about.
    latency_ms: float
    within_budget: bool
    chosen: bool


@dataclass(frozen=True)
class TuneVerdict:
    """How one goal fared on the samples that the search never saw."""

    goal: str  # "max_drop", "target_accuracy", "min_agreement" or "min_sqnr"
    metric: str
    limit: float
    measured: float  # What the limit applies to: the drop, or else the score.
    low: float  # Its 95% confidence interval.
    high: float
    relative: bool  # The drop is in percent of the float model's score.
    met: bool
    resolved: bool  # The whole interval lies on one side of the limit.
    samples_needed: int | None  # If not, about how many held-out samples would resolve it.

    def __str__(self) -> str:
        return (
            f"{self.goal}={self.limit:g} on {self.metric} is {'met' if self.met else 'missed'}: "
            f"{self.measured:.4g} (95%: {self.low:.4g} to {self.high:.4g})"
        )


@dataclass(frozen=True)
class TuneChange:
    """One way in which the result differs from the model that the search started from."""

    name: str  # A layer's, or a tensor's.
    kind: str  # "range", "weight_range", "headroom" or "precision"
    from_: str
    to: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class TuneResult(_WithReport):
    quantized: QuantizeResult  # The best model, compared with float on the held-out samples.
    budget_met: bool
    end: Literal["finished", "time_limit", "interrupted"]
    verdicts: list[TuneVerdict]
    changes: list[TuneChange]
    points: list[TunePoint]  # In the order found.
    search_indices: list[int]
    search_reference: float  # The float model's score on those samples.
    candidates: int
    passes: float  # The search's inference, counted in whole runs over all its samples.

    def save(self, path: FilePath) -> None:
        """Writes the model as .onnx or .oct."""
        self.quantized.save(path)

    def __repr__(self) -> str:
        return "\n".join([repr(self.quantized), *map(str, self.verdicts)])


class CollapseError(Error):
    """The quantized model is too far from the float one to be of use. `result` has it anyway."""

    result: QuantizeResult | TuneResult
