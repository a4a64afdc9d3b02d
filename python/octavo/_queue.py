"""Runs a model asynchronously.

The library's threads never enter Python. They signal an eventfd, and a Python thread that waits on
it calls the callbacks. All waiting is Python's own, so Ctrl-C and the end of the program work.
"""

import atexit
import itertools
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import octavo._core as _core
from octavo._arrays import Array, shared
from octavo._errors import BadInputError, Error
from octavo._inference import CompiledModel, Tensors, in_order


class FinishedJob:
    """A job that has run. It may be kept."""

    def __init__(
        self, outputs: list[Array], error: Error | None, latency_ms: float, user_data: Any
    ):
        self._outputs, self._error, self._error_seen = outputs, error, False
        self.latency_ms = latency_ms  # Of the inference, without its wait in the queue.
        self.user_data = user_data

    @property
    def outputs(self) -> list[Array]:
        """Raises the job's error, if it failed."""
        if self._error is not None:
            self._error_seen = True
            raise self._error
        return self._outputs


Callback = Callable[[FinishedJob], object]


class _Dispatcher(threading.Thread):
    """The thread that holds a queue's state and calls back. It ends when closed and out of jobs."""

    def __init__(self, model: CompiledModel, callback: Callback | None, requests: int) -> None:
        super().__init__(name="octavo.InferQueue", daemon=True)
        self._event_fd = os.eventfd(0)
        try:
            self._queue, self.requests, self.threads = _core.make_queue(
                model, requests, self._event_fd
            )
        except BaseException:
            os.close(self._event_fd)
            raise
        self._callback, self._process = callback, os.getpid()
        self._job_ids = itertools.count()
        self._changed = threading.Condition()  # Guards all that follows.
        self._pending: dict[int, Any] = {}  # Each job's user data, until its callback has returned.
        self._error: BaseException | None = None
        self._closed = False

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise BadInputError(
                "this queue was made before a fork, and its threads are gone; make a new one here"
            )

    def add(self, inputs: Sequence[Any], outputs: Sequence[Any] | None, user_data: Any) -> None:
        self._require_own_process()
        job_id = next(self._job_ids)
        with self._changed:
            if threading.current_thread() is not self:
                self._changed.wait_for(lambda: len(self._pending) < 2 * self.requests)
                self._raise_any()
            if self._closed:
                raise BadInputError("the queue is closed")
            _core.start(self._queue, inputs, outputs, job_id)
            self._pending[job_id] = user_data

    def wait_all(self) -> None:
        self._require_own_process()
        if threading.current_thread() is self:
            raise BadInputError("a callback called wait_all(), which would wait for it")
        with self._changed:
            self._changed.wait_for(lambda: not self._pending)
            self._raise_any()

    def _raise_any(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error

    def close(self) -> None:
        if os.getpid() != self._process:
            return
        with self._changed:
            if not self._closed:
                self._closed = True
                os.eventfd_write(self._event_fd, 1)

    def run(self) -> None:
        while True:
            os.eventfd_read(self._event_fd)
            self._deliver()
            with self._changed:
                if self._closed and not self._pending:
                    break
        del self._queue
        os.close(self._event_fd)

    def _deliver(self) -> None:
        for job_id, outputs, error, latency_ms in _core.take_finished(self._queue):
            with self._changed:
                if job_id not in self._pending:  # Ctrl-C came in the middle of add().
                    continue
                job = FinishedJob(outputs, error, latency_ms, self._pending[job_id])
            failure = self._call_back(job)
            with self._changed:
                self._error = self._error or failure
                del self._pending[job_id]
                self._changed.notify_all()

    def _call_back(self, job: FinishedJob) -> BaseException | None:
        """Returns the error that is left for the caller, if any."""
        failure = None
        try:
            if self._callback is not None:
                self._callback(job)
        except BaseException as error:
            failure = error
        return failure if job._error_seen else job._error or failure


@atexit.register
def _finish_all() -> None:
    for thread in threading.enumerate():
        if isinstance(thread, _Dispatcher):
            thread.close()
            thread.join()


class InferQueue:
    """Runs jobs on several requests at once. Any number of threads may use it.

    The callback is called once for every job, failed or not, in no fixed order but one at a time.
    The error of a job or of its callback is raised by the next start() or wait_all(). A `with`
    block ends with wait_all(), and closes the queue.
    """

    def __init__(
        self, model: CompiledModel, callback: Callback | None = None, requests: int = 0
    ) -> None:
        """The requests divide the model's threads. With requests=0 there is one for each thread."""
        self._dispatcher = _Dispatcher(model, callback, requests)
        self._dispatcher.start()
        weakref.finalize(self, self._dispatcher.close)
        self.model = model
        self.requests: int = self._dispatcher.requests
        self.threads_per_request: int = self._dispatcher.threads

    def start(self, inputs: Tensors, user_data: Any = None) -> None:
        """Adds a job, first waiting for room if there are two for each request already.

        The inputs are not copied, and must stay as they are until the job has finished.
        """
        self._dispatcher.add(in_order(inputs, self.model.inputs), None, user_data)

    def start_into(self, inputs: Tensors, outputs: Tensors, user_data: Any = None) -> None:
        """Adds a job as start() does, with an array for each output to be computed in."""
        targets = in_order(outputs, self.model.outputs)
        arrays = [shared(array, "the array for an output", writable=True) for array in targets]
        self._dispatcher.add(in_order(inputs, self.model.inputs), arrays, user_data)

    def wait_all(self) -> None:
        """Returns when no job is left and every callback has returned."""
        self._dispatcher.wait_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.wait_all()
        finally:
            self._dispatcher.close()
        self._dispatcher.join()
