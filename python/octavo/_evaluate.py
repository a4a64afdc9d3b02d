"""Scoring a model on a dataset: at once, a chunk of a stream at a time, or on a cluster."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

from octavo import _core
from octavo._cluster import Client, Cluster
from octavo._data import Data, DataSource, warn_of_unused_image_options
from octavo._display import Rows, html_table, score_row, text_table
from octavo._errors import BadInputError, CancelledError
from octavo._inference import CompiledModel, compiled
from octavo._metrics import Factory, Metric, Outcome, factories_for, made
from octavo._model import Model
from octavo._options import EngineOptions, EvaluateOptions, Options, RunOptions, checked, picked
from octavo._progress import Recorder, Reporter
from octavo._reading import ModelSource, load
from octavo._samples import Dataset, spread
from octavo._streams import Stream, chunks_of

_PART_SAMPLES = 256  # The outputs of a part are held until it is scored.
_CLIPPING_SAMPLES = 32


@dataclass(frozen=True)
class Evaluation:
    samples: int
    metrics: dict[str, float]  # The first is the main one.

    # With a reference: its own scores, and the distance from it.
    reference_metrics: dict[str, float]
    agreement: float | None  # The percentage with the same top class, if there are classes.
    sqnr_db: float | None
    cosine: float | None

    # The percentage of input values outside the range that the model was calibrated for.
    clipped_inputs: float | None

    def _rows(self, reference: str, model: str) -> Rows:
        rows: Rows = [("", reference if self.sqnr_db is not None else "", model)]
        rows += [score_row(n, self.reference_metrics.get(n), v) for n, v in self.metrics.items()]
        for name in ("agreement", "sqnr_db", "cosine", "clipped_inputs"):
            if getattr(self, name) is not None:
                rows.append(score_row(name, None, getattr(self, name)))
        return rows

    def __str__(self) -> str:
        return text_table([*self._rows("reference", "model"), ("samples", "", str(self.samples))])

    def _repr_html_(self) -> str:
        return html_table([*self._rows("reference", "model"), ("samples", "", str(self.samples))])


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
        cluster = None if client is None else Cluster(client, job)
        if isinstance(opened, Stream):
            samples = opened.all_samples(source.splitter, given.get("samples", 0), reporter)
            parts: Iterator[Dataset] = chunks_of(samples, _PART_SAMPLES)
            probe = next(parts)
            parts = itertools.chain([probe], parts)
        elif cluster is not None and len(opened) > 0:
            parts = map(opened._part, cluster.shards_of(opened, _PART_SAMPLES))
            probe = opened._part(spread(len(opened), _CLIPPING_SAMPLES))
        else:
            warn_of_unused_image_options(opened, given)
            return job.run(opened, factories_for(given, main.outputs, opened.label_kind), reporter)

        warn_of_unused_image_options(probe, given)
        factories = factories_for(given, main.outputs, probe.label_kind)
        if factories is None:
            factories = [(name, {}) for name in _core.default_metrics(probe.label_kind)]
        # The first task only looks at the inputs, and at the labels if they are classes.
        hinted = [f for f in factories if isinstance(f, tuple) and f[0] == "top1"]
        tasks = itertools.chain([(probe, hinted)], ((part, None) for part in parts))
        done = cluster.map(_run_part, tasks) if cluster else (_run_part(job, t) for t in tasks)
        _, clipped, warnings = next(done)
        for message in warnings:
            reporter.warn(message)
        total = None if isinstance(opened, Stream) else len(opened)
        outcomes = _joined((part[0] for part in done), total, reporter)
        return _scored(outcomes, factories, reference is not None, clipped)


class _Job:
    """A model and its reference, which are compiled where they are first run."""

    def __init__(
        self,
        model: Model | CompiledModel,
        reference: Model | CompiledModel | None,
        options: Options,
    ) -> None:
        self._models, self._engine = (model, reference), picked(options, EngineOptions)
        self._compiled: list[Any] = []

    def run(self, data: Dataset, metrics: list[Factory] | None, reporter: Reporter) -> Evaluation:
        self._compiled = self._compiled or [
            compiled(model, self._engine) if isinstance(model, Model) else model
            for model in self._models
        ]
        options = {"metrics": metrics, "reference": self._compiled[1], "observer": reporter}
        return _core.evaluate(self._compiled[0], data, options)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": []}


class _Outcomes(Metric):
    def __init__(self) -> None:
        self.all: list[Outcome] = []

    def add(self, outcome: Outcome) -> None:
        self.all.append(outcome)

    def scores(self) -> dict[str, float]:
        return {}


def _run_part(
    job: _Job, task: tuple[Dataset, list[Any] | None]
) -> tuple[list[Outcome], float | None, list[str]]:
    """The part's outcomes, unless metrics are given; its clipped inputs; and the warnings."""
    part, metrics = task
    own, recorder = _Outcomes(), Recorder()
    # The library makes the model's metric first, and then the reference's.
    keepers = iter([own, _Outcomes()])
    evaluation = job.run(part, [keepers.__next__] if metrics is None else metrics, recorder)
    return sorted(own.all, key=lambda o: o.index), evaluation.clipped_inputs, recorder.warnings


def _joined(
    parts: Iterable[list[Outcome]], total: int | None, reporter: Reporter
) -> Iterator[Outcome]:
    """A stream, which has no total, reports its own progress."""
    count = 0
    for part in parts:
        yield from (replace(outcome, index=count + outcome.index) for outcome in part)
        count += len(part)
        if total is not None and reporter.advance("evaluating", count, total):
            raise CancelledError("interrupted")


def _scored(
    outcomes: Iterable[Outcome], factories: list[Factory], compared: bool, clipped: float | None
) -> Evaluation:
    own = [made(factory) for factory in factories]
    others = [made(factory) for factory in factories if compared]
    distances = [made((name, {})) for name in ("agreement", "sqnr", "cosine") if compared]
    count = 0
    for outcome in outcomes:
        count += 1
        for metric in own + distances:
            metric.add(outcome)
        for metric in others:
            metric.add(replace(outcome, outputs=outcome.reference))
    scores, reference_scores, distance = (
        {name: value for metric in metrics for name, value in metric.scores().items()}
        for metrics in (own, others, distances)
    )
    agreement, sqnr_db, cosine = map(distance.get, ("agreement", "sqnr_db", "cosine"))
    return Evaluation(count, scores, reference_scores, agreement, sqnr_db, cosine, clipped)
