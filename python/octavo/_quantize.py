"""quantize(), and tune(), which goes on from it to meet an accuracy budget."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import octavo._core as _core
from octavo._data import Data, DataSource
from octavo._errors import warn
from octavo._keywords import Options, checked
from octavo._metrics import factories_for, scoring_options
from octavo._model import Model
from octavo._options import QuantizeOptions, TuneOptions, calibration_options
from octavo._progress import Reporter
from octavo._reading import ModelSource, load
from octavo._recipe import Recipe, read_recipe
from octavo._results import CollapseError, QuantizeResult, TuneResult
from octavo._samples import Dataset
from octavo._streams import Spool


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
    loaded = _load_float(model, given, source)
    with Reporter(given.get("progress")) as reporter:
        needed = _core.samples_to_quantize({"samples": given.get("samples")})
        dataset = None if source is None else source.dataset(loaded, reporter, chosen=needed)
        settings = _quantize_options(given, loaded, dataset, reporter)
        result: QuantizeResult = _core.quantize(loaded, dataset, settings)
    page = _pages(_core.quantize_page, result._native, loaded, dataset, given.get("report_images"))
    result = replace(result, _page=page)
    if isinstance(dataset, Spool):
        positions = [dataset.positions[index] for index in result.held_out_indices]
        result = replace(result, held_out_indices=positions)
    if dataset is not None and result.held_out_samples == 0:
        warn("nothing could be held out, so the comparison is on the calibration sample")
    _judge_collapse(result, result, given)
    return result


def tune(model: ModelSource, data: DataSource, **options: Unpack[TuneOptions]) -> TuneResult:
    """Quantizes, then searches for the fastest model that meets the goals: by default max_drop=1.

    A missed budget is a warning. After Ctrl-C, the KeyboardInterrupt has the best model so far
    as its attribute `result`, if there was one.
    """
    given = checked("tune", options, TuneOptions)
    source = Data(data, given, spread=given.get("samples", 0))
    given.pop("samples", None)  # For tune(), it limits the whole data, not the calibration.
    loaded = _load_float(model, given, source)
    with Reporter(given.get("progress")) as reporter:
        dataset = source.dataset(loaded, reporter)
        settings = given | {
            "quantize": _quantize_options(given, loaded, dataset, reporter),
            "min_sqnr_db": given.get("min_sqnr"),
            "time_limit_seconds": given.get("time_limit"),
            "cache_bytes": given.get("cache"),
        }
        result: TuneResult = _core.tune(loaded, dataset, settings)
    page = _pages(_core.tune_page, result._native, loaded, dataset, given.get("report_images"))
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
    _judge_collapse(result.quantized, result, given)
    return result


def _load_float(model: ModelSource, options: dict[str, Any], data: Data | None) -> Model:
    """Loads the model without embed=, which the library applies once it has quantized.

    If options["recipe"] is a path, it is replaced by the Recipe.
    """
    loaded = load(model, options | {"embed": False}, data.example if data else lambda: None)
    if "recipe" not in options:
        return loaded
    if not isinstance(options["recipe"], Recipe):
        options["recipe"] = read_recipe(options["recipe"])
    recipe: Recipe = options["recipe"]
    return recipe.with_image_options(loaded)


def _quantize_options(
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


def _pages(function: Callable[..., str], *arguments: Any) -> Callable[[str], str]:
    """Returns a function from a title to a result's report, which caches its pages."""
    return functools.cache(lambda title: function(*arguments, title, Reporter()))


def _judge_collapse(quantized: QuantizeResult, result: Any, options: Options) -> None:
    if not quantized.collapsed:
        return
    *_, remedy = _core.summarize_result(quantized)
    remedy = remedy or f"Give ignore_layer_names={quantized.suspects}, which mends it"
    message = f"accuracy collapsed in {quantized.evaluation.problem}. {remedy}"
    if options.get("allow_collapse"):
        warn(message)
        return
    error = CollapseError(message)
    error.result = result
    raise error
