"""Calibrating, here or on a cluster."""

import itertools
from collections.abc import Sequence
from typing import Any, Unpack

from octavo import _core
from octavo._cluster import Client, Cluster
from octavo._data import Data, DataSource
from octavo._errors import BadInputError, CancelledError
from octavo._model import Model
from octavo._options import CalibrateOptions, checked
from octavo._progress import Recorder, Reporter
from octavo._reading import ModelSource, load
from octavo._recipe import Recipe, calibration_options
from octavo._samples import Dataset

_MOST_NAMED = 5


def calibrate(
    model: ModelSource,
    data: DataSource,
    *,
    client: Client | None = None,
    **options: Unpack[CalibrateOptions],
) -> Recipe:
    """Runs a float model on all of the data, or on `samples` of it, and measures its ranges.

    With a Dask `client` its workers share the samples, and the recipe is the same.
    """
    given = checked("calibrate", options, CalibrateOptions)
    if given.get("embed"):
        raise BadInputError("embed= changes no range; give it to the call that takes the recipe")
    if client is not None and "samples" in given:
        raise BadInputError(
            "a cluster calibrates on all of the data; leave out samples= or client="
        )
    source = Data(data, given, use="calibration")
    loaded = load(model, given, source.example)
    with Reporter(given.get("progress")) as reporter:
        dataset = source.dataset(loaded, reporter, chosen=given.get("samples", 0))
        if client is None or len(dataset) == 0:
            settings = calibration_options(given) | {"observer": reporter}
            return _core.calibrate(loaded, dataset, settings)
        cluster = Cluster(client, (loaded, calibration_options({"threads": 1} | given)))
        return _on_cluster(cluster, dataset, reporter)


def _calibrate_shard(
    job: tuple[Model, dict[str, Any]], task: tuple[Dataset, list[int]]
) -> tuple[Recipe, list[list[float]], list[str]]:
    (model, settings), (shard, outliers) = job, task
    recorder = Recorder()
    recipe, peaks = _core.calibrate_shard(model, shard, outliers, settings | {"observer": recorder})
    return recipe, peaks, recorder.warnings


def _on_cluster(cluster: Cluster, dataset: Dataset, reporter: Reporter) -> Recipe:
    """What is an outlier shows only once all is read. The shards that have one are done again."""

    def run(shards: Sequence[range], outliers: set[int]) -> tuple[list[Recipe], list[list[float]]]:
        tasks = (
            (dataset._part(shard), [i - shard.start for i in shard if i in outliers])
            for shard in shards
        )
        recipes, peaks = [], []
        for recipe, shard_peaks, warnings in cluster.map(_calibrate_shard, tasks):
            recipes.append(recipe)
            peaks += shard_peaks
            for message in warnings:
                reporter.warn(message)
            if reporter.advance("calibrating", len(peaks), sum(map(len, shards))):
                raise CancelledError("interrupted")
        return recipes, peaks

    shards = cluster.shards_of(dataset)
    recipes, peaks = run(shards, set())
    if outliers := set(_core.find_outliers(peaks)):
        for index in sorted(outliers)[:_MOST_NAMED]:
            reporter.warn(
                f"{dataset.name(index)}: far beyond most samples; "
                "this outlier is left out of calibration"
            )
        if len(outliers) > _MOST_NAMED:
            reporter.warn(
                f"{len(outliers)} outliers are left out of calibration in all; check the data"
            )
        done = dict(zip(shards, recipes, strict=True))
        shards = _none_all_outliers(shards, outliers)
        spoilt = [shard for shard in shards if not outliers.isdisjoint(shard)]
        done |= zip(spoilt, run(spoilt, outliers)[0], strict=True)
        recipes = [done[shard] for shard in shards]
    # Merging warns of samples that are in two parts, but the dataset itself has them twice.
    return _core.merge_recipes(recipes, Recorder())


def _none_all_outliers(shards: list[range], outliers: set[int]) -> list[range]:
    """Joins a shard that has nothing else to a neighbour."""
    starts = [shard.start for shard in shards if not outliers.issuperset(shard)]
    return [range(*ends) for ends in itertools.pairwise([0, *starts[1:], shards[-1].stop])]
