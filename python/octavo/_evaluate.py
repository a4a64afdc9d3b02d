"""Scores a model on a dataset, on a stream, or with the workers of a Dask cluster."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Unpack

import octavo._core as _core
from octavo._cluster import Client, Cluster
from octavo._data import Data, DataSource, refuse_unused_image_options
from octavo._display import Rows, formatted, html_table, text_table
from octavo._errors import BadInputError
from octavo._inference import CompiledModel, compiled
from octavo._keywords import Options, checked, picked
from octavo._metrics import Outcome, factories_for, scoring_options
from octavo._model import Model
from octavo._options import EngineOptions, EvaluateOptions, RunOptions
from octavo._progress import Reporter
from octavo._reading import ModelSource, load
from octavo._samples import Dataset
from octavo._streams import Stream, shards_of

_SHARD_SAMPLES = 256  # Bounds the memory of a shard's samples and outputs.


@dataclass(frozen=True)
class OutputComparison:
    """How one output, or one part of it, fared against the reference."""

    name: str  # The output's; "detections" for a detector's boxes; or a labelled score's.
    slice: str  # "[:,4:84]"; empty for the whole.
    kind: str  # "values", "class_scores", "classes", "detections" or "metric"
    condition: str  # Empty for the samples as they are; else such as "streamed".
    sqnr_db: float | None  # Against the reference's variation from sample to sample.
    agreement: float | None  # The percentage of equal classes, or of matching boxes.
    margin_db: float  # From the limit for its kind. Below 0, it fails.
    problem: str  # Why it fails; empty if it does not.


@dataclass(frozen=True)
class Evaluation:
    samples: int
    metrics: dict[str, float]  # The first is the main one.

    # These four need a reference: its own scores, and the model's distance from it.
    reference_metrics: dict[str, float]
    agreement: float | None  # The lowest percentage of equal decisions among `outputs`.
    sqnr_db: float | None  # The lowest signal-to-quantization-noise ratio among them.
    cosine: float | None

    # The percentage of input values outside the range that the model was calibrated for.
    clipped_inputs: float | None

    # With a reference: how each output and the main labelled score fared, the worst first.
    outputs: list[OutputComparison] = field(default_factory=list)
    sqnr_output: str = ""  # Names the output that sqnr_db is from.
    collapsed: bool = False  # An output fails, so the model is too far from the reference.
    problem: str = ""  # Which output fails, and why.
    decoder: str = ""  # The decoder that read the boxes, if the labels are boxes.

    def _rows(self) -> Rows:
        return [
            ("", "reference" if self.cosine is not None else "", "model", ""),
            *formatted(_core.summarize_evaluation(self)),
            *[("accuracy", "", "collapsed", "")] * self.collapsed,
            ("samples", "", str(self.samples), ""),
        ]

    def __str__(self) -> str:
        return text_table(self._rows())

    def _repr_html_(self) -> str:
        return html_table(self._rows())


def evaluate(
    model: ModelSource | CompiledModel,
    data: DataSource,
    *,
    reference: ModelSource | CompiledModel | None = None,
    client: Client | None = None,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """Scores a model on the data, and measures its distance from a `reference`.

    With a Dask `client` its workers run the models. The metrics run here, and give the same scores.
    """
    given = checked("evaluate", options, EvaluateOptions)
    source = Data(data, given, spread=given.get("samples", 0))
    if isinstance(model, CompiledModel) and (unused := picked(given, RunOptions)):
        raise BadInputError(f"{next(iter(unused))}= goes with compile(), not with a CompiledModel")
    if client is not None and any(isinstance(m, CompiledModel) for m in (model, reference)):
        raise BadInputError("the workers compile for their own CPUs; give the model uncompiled")
    main = model if isinstance(model, CompiledModel) else load(model, given, source.example)
    if reference is not None and not isinstance(reference, CompiledModel):
        own = {key: value for key, value in given.items() if key not in ("weights", "embed")}
        reference = load(reference, own, source.example)
    job = _Job(main, reference, {"threads": 1} | given if client else given)

    with Reporter(given.get("progress")) as reporter:
        opened = source.open(main.inputs)
        if isinstance(opened, Stream):
            samples = opened.all_samples(source.splitter, given.get("samples", 0), reporter)
            shards: Iterator[Dataset] = shards_of(samples, _SHARD_SAMPLES)
            probe, total = next(shards), 0
            shards = itertools.chain([probe], shards)
        else:
            probe, total = opened, len(opened)
        refuse_unused_image_options(probe, given)
        metrics = factories_for(given, main.outputs, probe.label_kind)
        ready, settings = job.compile()
        settings |= {"metrics": metrics, "observer": reporter}
        if client is not None and len(probe) > 0:
            cluster = Cluster(client, job)
            if not isinstance(opened, Stream):
                shards = map(opened._part, cluster.shards_of(opened, _SHARD_SAMPLES))
            done = cluster.map(_run_shard, shards)
            return _core.evaluate_outcomes(ready, probe, settings, total, lambda: next(done, None))
        if isinstance(opened, Stream):
            return _core.evaluate_datasets(ready, probe, settings, 0, lambda: next(shards, None))
        return _core.evaluate(ready, opened, settings)


class _Job:
    """A model and its reference, which are compiled once in each process that needs them."""

    def __init__(
        self,
        model: Model | CompiledModel,
        reference: Model | CompiledModel | None,
        options: Options,
    ) -> None:
        self._models, self._engine = (model, reference), picked(options, EngineOptions)
        self._scoring = scoring_options(options, model.outputs)
        self._compiled: list[Any] = []

    def compile(self) -> tuple[CompiledModel, dict[str, Any]]:
        """Returns the compiled model, and the C++ API's EvaluateOptions with the reference."""
        self._compiled = self._compiled or [
            compiled(model, self._engine) if isinstance(model, Model) else model
            for model in self._models
        ]
        return self._compiled[0], {"reference": self._compiled[1], "scoring": self._scoring}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": []}


def _run_shard(job: _Job, shard: Dataset) -> dict[str, list[Outcome]]:
    model, settings = job.compile()
    own, reference = _core.run_shard(model, shard, settings)
    return {"model": own, "reference": reference}
