"""Reads iterables, which can be read only once, and spools the samples that are needed again."""

import heapq
import itertools
import os
import pickle
import tempfile
import time
import weakref
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import octavo._core as _core
from octavo._errors import BadInputError, CancelledError
from octavo._items import Splitter, label_kind_of
from octavo._progress import Reporter
from octavo._samples import LabelKind, LocalDataset, Sample, SampleList

# The most samples that are read from data that may be endless, or only to choose a few of them.
MAX_SCANNED = 10_000
SHARD_BYTES = 64 << 20


class Stream:
    """The user's iterable, which is iterated over at most once."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._begun: Iterator[Any] | None = None
        # A map-style dataset of PyTorch's. Its items are single samples.
        self.indexed = not isinstance(source, Iterable)
        try:
            self.length = len(source) if isinstance(source, Sized) else None
        except TypeError:  # A DataLoader of an IterableDataset.
            self.length = None
        self.shuffled = "Random" in type(getattr(source, "sampler", None)).__name__

    def first(self) -> Any:
        """Returns the first item without consuming it."""
        if self.indexed and self.length:
            return self._source[0]
        items = self._items(None)
        for item in items:
            self._begun = itertools.chain([item], items)
            return item
        raise _empty()

    def _items(self, limit: int | None) -> Iterator[Any]:
        if not self.indexed:
            return self._begun or iter(self._source)
        size = self.length or 0
        indices = _core.spread_samples(size, limit) if limit else range(size)
        return map(self._source.__getitem__, indices)

    def samples(
        self, splitter: Splitter, limit: int | None, reporter: Reporter
    ) -> Iterator[Sample]:
        """Yields up to `limit` samples. The source may overwrite each when the next is read."""
        count, shown = 0, 0.0
        for number, item in enumerate(self._items(limit)):
            if time.monotonic() > shown + 0.1:
                shown = time.monotonic()
                if reporter.advance("reading the data", number, self.length or 0):
                    raise CancelledError("interrupted")
            try:
                samples = list(splitter.samples_in(item))
            except BadInputError as error:
                raise BadInputError(f"item {number} of the data: {error}") from None
            for sample in samples:
                yield sample
                if (count := count + 1) == limit:
                    return
        if count == 0:
            raise _empty()

    def all_samples(self, splitter: Splitter, limit: int, reporter: Reporter) -> Iterator[Sample]:
        """Yields `limit` samples, or all for 0. Data with no length ends at MAX_SCANNED."""
        if limit or self.length is not None:
            yield from self.samples(splitter, limit or None, reporter)
            return
        samples = self.samples(splitter, None, reporter)
        yield from itertools.islice(samples, MAX_SCANNED)
        if next(samples, None) is not None:
            reporter.warn(
                f"the data has no length and may be endless, so only its first {MAX_SCANNED} "
                "samples are used; give samples= to choose another number"
            )


def _empty() -> BadInputError:
    return BadInputError("the data is empty; a generator that was used before must be made anew")


def _packed(sample: Sample) -> bytes:
    return pickle.dumps(sample, pickle.HIGHEST_PROTOCOL)


class Spool(LocalDataset):
    """Samples of a stream in an unnamed temporary file, which is deleted with this object."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._end = 0
        self._slots: list[tuple[int, int]] = []  # The offset and the capacity of each, in bytes.
        self.positions: list[int] = []  # Where each sample was in the stream.

    def __len__(self) -> int:
        return len(self._slots)

    def read(self, index: int) -> Sample:
        offset, capacity = self._slots[index]
        sample: Sample = pickle.loads(os.pread(self._file.fileno(), capacity, offset))
        return sample

    def name(self, index: int) -> str:
        return f"sample {self.positions[index]}"

    def put(self, index: int, position: int, sample: Sample) -> None:
        """Replaces a sample, or for the index len(self) adds one."""
        if self.label_kind == "none":
            self.label_kind = label_kind_of(sample.truth)
        packed = memoryview(_packed(sample))
        if index == len(self):
            self._slots.append((0, 0))
            self.positions.append(0)
        if len(packed) > self._slots[index][1]:
            self._slots[index] = (self._end, len(packed))
            self._end += len(packed)
        self.positions[index] = position
        offset = self._slots[index][0]
        try:
            while packed:
                written = os.pwrite(self._file.fileno(), packed, offset)
                packed, offset = packed[written:], offset + written
        except OSError as error:
            raise BadInputError(
                f"{tempfile.gettempdir()}: the samples cannot be kept there: {error.strerror}; "
                "give fewer with samples=, or set TMPDIR"
            ) from None

    def sort(self) -> None:
        order = sorted(range(len(self)), key=self.positions.__getitem__)
        self._slots = [self._slots[index] for index in order]
        self.positions.sort()


def spool_all(samples: Iterable[Sample]) -> Spool:
    spool = Spool()
    for position, sample in enumerate(samples):
        spool.put(position, position, sample)
    return spool


def spool_chosen(stream: Stream, splitter: Splitter, count: int, reporter: Reporter) -> Spool:
    """Keeps the `count` samples with the lowest keys, which are those that the library takes.

    A stream without a length may never end, so its first `count` samples are kept instead.
    """
    limit = count if stream.length is None else max(count, MAX_SCANNED)
    spool = Spool()
    highest: list[tuple[int, int, int]] = []  # A heap of -key, -position and the slot.
    position = 0
    for position, sample in enumerate(stream.samples(splitter, limit, reporter)):
        rank = (-_core.sample_key(sample), -position)
        if len(highest) < count:
            slot = len(highest)
        elif rank > highest[0][:2]:
            slot = heapq.heappop(highest)[2]
        else:
            continue
        heapq.heappush(highest, (*rank, slot))
        spool.put(slot, position, sample)
    if position + 1 == MAX_SCANNED > count and not stream.indexed and not stream.shuffled:
        reporter.warn(
            f"the samples are chosen from the first {MAX_SCANNED}; if there are more and they are "
            "sorted, shuffle them"
        )
    spool.sort()
    return spool


def shards_of(samples: Iterable[Sample], limit: int) -> Iterator[SampleList]:
    """Copies the samples into shards of up to `limit` samples and about SHARD_BYTES."""
    shard: list[tuple[str, Sample]] = []
    size = 0
    labels: LabelKind = "none"
    for position, sample in enumerate(samples):
        if labels == "none":
            labels = label_kind_of(sample.truth)
        packed = _packed(sample)
        shard.append((f"sample {position}", pickle.loads(packed)))
        if (size := size + len(packed)) >= SHARD_BYTES or len(shard) == limit:
            yield SampleList(shard, labels)
            shard, size = [], 0
    if shard:
        yield SampleList(shard, labels)
