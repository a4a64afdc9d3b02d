"""Scoring a model on a dataset: at once, a chunk of a stream at a time, or on a cluster."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from octavo import _core
from octavo._cluster import Client, Cluster
from octavo._data import Data, DataSource, refuse_unused_image_options
from octavo._display import Rows, html_table, score_row, text_table
from octavo._errors import BadInputError, CancelledError
from octavo._inference import CompiledModel, compiled
from octavo._metrics import Factory, Metric, Outcome, factories_for, made, scoring_options
from octavo._model import Model
from octavo._options import EngineOptions, EvaluateOptions, Options, RunOptions, checked, picked
from octavo._progress import Recorder, Reporter
from octavo._reading import ModelSource, load
from octavo._samples import Dataset, LabelKind, spread
from octavo._streams import Stream, chunks_of

_PART_SAMPLES = 256  # The outputs of a part are held until it is scored.
_CLIPPING_SAMPLES = 32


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

    # With a reference: its own scores, and the distance from it.
    reference_metrics: dict[str, float]
    agreement: float | None  # The lowest of `outputs`, as is the next.
    sqnr_db: float | None
    cosine: float | None

    # The percentage of input values outside the range that the model was calibrated for.
    clipped_inputs: float | None

    # With a reference: how each output and the main labelled score fared, the worst first.
    outputs: list[OutputComparison] = field(default_factory=list)
    sqnr_output: str = ""  # Names the one that sqnr_db is from.
    collapsed: bool = False  # One of them fails, so the model is too far from the reference.
    problem: str = ""  # If so, which and why.
    decoder: str = ""  # The one that read the boxes, if the labels are boxes.

    def _rows(self, reference: str, model: str) -> Rows:
        rows: Rows = [("", reference if self.cosine is not None else "", model)]
        rows += [score_row(n, self.reference_metrics.get(n), v) for n, v in self.metrics.items()]
        for name in ("agreement", "sqnr_db", "cosine", "clipped_inputs"):
            if getattr(self, name) is not None:
                rows.append(score_row(name, None, getattr(self, name)))
        if self.sqnr_output:
            rows.append(("lowest SQNR in", "", self.sqnr_output))
        if self.collapsed:
            rows.append(("accuracy", "", "collapsed"))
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
            refuse_unused_image_options(opened, given)
            return job.run(opened, factories_for(given, main.outputs, opened.label_kind), reporter)

        refuse_unused_image_options(probe, given)
        factories = factories_for(given, main.outputs, probe.label_kind)
        if factories is None:
            factories = [(name, {}) for name in _core.default_metrics(probe.label_kind)]
        # The first task only looks at the inputs, and at the labels if they are classes.
        hinted = [f for f in factories if isinstance(f, tuple) and f[0] == "top1"]
        tasks = itertools.chain([(probe, hinted)], ((part, None) for part in parts))
        done = cluster.map(_run_part, tasks) if cluster else (_run_part(job, t) for t in tasks)
        _, probed, warnings = next(done)
        for message in warnings:
            reporter.warn(message)
        total = None if isinstance(opened, Stream) else len(opened)
        outcomes = _joined((part[0] for part in done), total, reporter)
        return _scored(outcomes, factories, job.comparison(probe.label_kind), probed)


class _Job:
    """A model and its reference, which are compiled where they are first run."""

    def __init__(
        self,
        model: Model | CompiledModel,
        reference: Model | CompiledModel | None,
        options: Options,
    ) -> None:
        self._models, self._engine = (model, reference), picked(options, EngineOptions)
        self._scoring = scoring_options(options, model.outputs)
        self._compiled: list[Any] = []

    def _compile(self) -> list[Any]:
        self._compiled = self._compiled or [
            compiled(model, self._engine) if isinstance(model, Model) else model
            for model in self._models
        ]
        return self._compiled

    def run(self, data: Dataset, metrics: list[Factory] | None, reporter: Reporter) -> Evaluation:
        model, reference = self._compile()
        options = {"metrics": metrics, "reference": reference, "scoring": self._scoring}
        return _core.evaluate(model, data, options | {"observer": reporter})

    def comparison(self, labels: LabelKind) -> _core.Native | None:
        if self._models[1] is None:
            return None
        model, reference = self._compile()
        return _core.make_comparison(model, reference, labels, self._scoring)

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
) -> tuple[list[Outcome], Evaluation, list[str]]:
    """The part's outcomes, unless metrics are given; its evaluation; and the warnings."""
    part, metrics = task
    own, recorder = _Outcomes(), Recorder()
    # The library makes the model's metric first, and then the reference's.
    keepers = iter([own, _Outcomes()])
    evaluation = job.run(part, [keepers.__next__] if metrics is None else metrics, recorder)
    return sorted(own.all, key=lambda o: o.index), evaluation, recorder.warnings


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
    outcomes: Iterable[Outcome],
    factories: list[Factory],
    comparison: _core.Native | None,
    probed: Evaluation,
) -> Evaluation:
    """`probed` has the clipped inputs, and the comparisons that need runs of their own."""
    own = [made(factory) for factory in factories]
    others = [] if comparison is None else [made(factory) for factory in factories]
    cosines = [] if comparison is None else [made(("cosine", {}))]
    count = 0
    for outcome in outcomes:
        count += 1
        for metric in own + cosines:
            metric.add(outcome)
        for metric in others:
            metric.add(replace(outcome, outputs=outcome.reference))
        if comparison is not None:
            _core.compare_outcome(comparison, outcome)
    scores, reference_scores, cosine = (
        {name: value for metric in metrics for name, value in metric.scores().items()}
        for metrics in (own, others, cosines)
    )
    evaluation = Evaluation(
        count, scores, reference_scores, None, None, cosine.get("cosine"), probed.clipped_inputs
    )
    if comparison is None:
        return evaluation
    higher_is_better = not own or own[0].higher_is_better
    return _core.conclude(comparison, replace(evaluation, outputs=probed.outputs), higher_is_better)
