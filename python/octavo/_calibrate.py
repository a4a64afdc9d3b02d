"""Calibrates a model, in this process or on a Dask cluster."""

import itertools
from collections.abc import Sequence
from typing import Any, Unpack

import octavo._core as _core
from octavo._cluster import Client, Cluster
from octavo._data import Data, DataSource
from octavo._errors import BadInputError, CancelledError
from octavo._keywords import checked
from octavo._model import Model
from octavo._options import CalibrateOptions, calibration_options
from octavo._progress import Recorder, Reporter
from octavo._reading import ModelSource, load
from octavo._recipe import Recipe
from octavo._samples import Dataset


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
        return _on_cluster(cluster, loaded, dataset, reporter)


def _calibrate_shard(
    job: tuple[Model, dict[str, Any]], task: tuple[Dataset, list[int]]
) -> tuple[Recipe, list[list[float]], list[str]]:
    (model, settings), (shard, outliers) = job, task
    recorder = Recorder()
    recipe, peaks = _core.calibrate_shard(model, shard, outliers, settings | {"observer": recorder})
    return recipe, peaks, recorder.warnings


def _on_cluster(cluster: Cluster, model: Model, dataset: Dataset, reporter: Reporter) -> Recipe:
    """Outliers are known only once all shards are read, so the shards with any are run twice."""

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
    if outliers := set(_core.find_outliers(peaks, model, dataset, reporter)):
        done = dict(zip(shards, recipes, strict=True))
        shards = _without_empty_shards(shards, outliers)
        spoilt = [shard for shard in shards if not outliers.isdisjoint(shard)]
        done |= zip(spoilt, run(spoilt, outliers)[0], strict=True)
        recipes = [done[shard] for shard in shards]
    # Merging warns of a sample that is in two shards. Here that is only a duplicate in the data.
    return _core.merge_recipes(recipes, Recorder())


def _without_empty_shards(shards: list[range], outliers: set[int]) -> list[range]:
    """Joins each shard that holds only outliers to a neighbour, so that none is left empty."""
    starts = [shard.start for shard in shards if not outliers.issuperset(shard)]
    return [range(*ends) for ends in itertools.pairwise([0, *starts[1:], shards[-1].stop])]
