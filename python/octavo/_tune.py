"""Searching for the fastest quantized model within an accuracy budget."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Unpack

from octavo import _core
from octavo._data import Data, DataSource
from octavo._display import Reported
from octavo._errors import warn
from octavo._options import FilePath, TuneOptions, checked
from octavo._progress import Reporter
from octavo._quantize import (
    QuantizeResult,
    judge_collapse,
    load_float,
    page_of,
    pages,
    quantize_options,
)
from octavo._reading import ModelSource


@dataclass(frozen=True)
class TunePoint:
    """A model that the search scored on all of its own samples."""

    label: str  # How it came about.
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
    samples_needed: int | None  # If not, about how many held-out samples would do.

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
class TuneResult(Reported):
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

    _native: _core.Native | None = field(default=None, kw_only=True)
    _page: Callable[[str], str] | None = field(default=None, kw_only=True)

    def save(self, path: FilePath) -> None:
        """Writes the model as .onnx or .oct."""
        self.quantized.save(path)

    def report_page(self, title: str = "Model") -> str:
        """One HTML page. The first call runs both models again on held-out samples."""
        return page_of(self._page, title)

    def __repr__(self) -> str:
        return "\n".join([repr(self.quantized), *map(str, self.verdicts)])


def tune(model: ModelSource, data: DataSource, **options: Unpack[TuneOptions]) -> TuneResult:
    """Quantizes, then searches for the fastest model that meets the goals: by default max_drop=1.

    A missed budget is a warning. After Ctrl-C, the KeyboardInterrupt has the best model so far
    as its attribute `result`, if there was one.
    """
    given = checked("tune", options, TuneOptions)
    source = Data(data, given, spread=given.get("samples", 0))
    given.pop("samples", None)  # Here it counts all that are used, not those that calibrate.
    loaded = load_float(model, given, source)
    with Reporter(given.get("progress")) as reporter:
        dataset = source.dataset(loaded, reporter)
        settings = given | {
            "quantize": quantize_options(given, loaded, dataset, reporter),
            "min_sqnr_db": given.get("min_sqnr"),
            "time_limit_seconds": given.get("time_limit"),
            "cache_bytes": given.get("cache"),
        }
        result = _core.tune(loaded, dataset, settings)
    page = pages(_core.tune_page, result._native, loaded, dataset, given.get("report_images"))
    result = replace(result, quantized=replace(result.quantized, _page=page), _page=page)
    for verdict in result.verdicts:
        if not verdict.resolved:
            enough = f"; about {n} would" if (n := verdict.samples_needed) else ""
            warn(f"{verdict}, but the held-out samples are too few to be sure{enough}")
    if result.end != "finished":
        cause = "was stopped" if result.end == "interrupted" else "ran out of time"
        warn(f"the search {cause}, so this is only the best model so far")
    if not result.budget_met:
        warn("the budget is missed; this is the closest model that was found")
    judge_collapse(result.quantized, result, given)
    return result
