"""Runs tasks on a Dask cluster. It calls only the client's methods, and never imports Dask.

Whatever a task needs goes through the scheduler, and nothing is scattered. So the scheduler can
always run a task again when its worker dies.
"""

import collections
import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from octavo._samples import Dataset, LocalDataset
from octavo._streams import SHARD_BYTES

Result = TypeVar("Result")

_SHARDS_PER_THREAD = 4


class Client(Protocol):
    """A distributed.Client."""

    submit: Callable[..., Any]
    nthreads: Callable[..., Any]


class Cluster:
    def __init__(self, client: Client, job: object) -> None:
        """Each task gets `job` as its first argument. A worker unpacks it once."""
        self._client = client
        self._threads = max(sum(client.nthreads().values()), 1)
        self._job = client.submit(pickle.loads, pickle.dumps(job), pure=False)

    def shards_of(self, dataset: Dataset, limit: int | None = None) -> list[range]:
        """Divides the indices into a few ranges for each thread, of at most `limit` samples."""
        size = math.ceil(len(dataset) / (_SHARDS_PER_THREAD * self._threads))
        if isinstance(dataset, LocalDataset):
            sample_bytes = sum(given.tensor.nbytes for given in dataset.read(0).inputs)
            size = min(size, SHARD_BYTES // max(sample_bytes, 1))
        size = max(min(size, limit or size), 1)
        return [range(len(dataset))[i : i + size] for i in range(0, len(dataset), size)]

    def map(self, function: Callable[..., Result], tasks: Iterable[Any]) -> Iterator[Result]:
        """Yields function(job, task) for each task, in order. Only a few run at a time."""
        running: collections.deque[Any] = collections.deque()
        try:
            for task in tasks:
                # Dask would look into a tuple or a list for tasks of its own.
                call = _Call(function, task)
                running.append(self._client.submit(call, self._job, pure=False))
                if len(running) > 2 * self._threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


class _Call:
    def __init__(self, function: Callable[..., Any], task: Any) -> None:
        self._function, self._task = function, task
        self.__name__ = "octavo" + function.__name__  # As Dask shows the task.

    def __call__(self, job: Any) -> Any:
        return self._function(job, self._task)
