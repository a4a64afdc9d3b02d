"""Data that can be read only once and in order, and keeping as much of it as is needed."""

import heapq
import itertools
import os
import pickle
import tempfile
import time
import weakref
from collections.abc import Iterable, Iterator, Sized
from typing import Any

from octavo import _core
from octavo._errors import BadInputError, CancelledError
from octavo._items import Splitter, label_kind_of
from octavo._progress import Reporter
from octavo._samples import LocalDataset, Sample, SampleList, spread

# How many samples are looked at where the data may be endless, or only the choice needs them all.
MOST_SCANNED = 10_000
CHUNK_BYTES = 64 << 20


class Stream:
    """An iterable, which is begun at most once."""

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
        """The first item, which is not used up."""
        if self.indexed and self.length:
            return self._source[0]
        items = self._items(None)
        for item in items:
            self._begun = itertools.chain([item], items)
            return item
        raise _empty()

    def _items(self, most: int | None) -> Iterator[Any]:
        if not self.indexed:
            return self._begun or iter(self._source)
        size = self.length or 0
        return map(self._source.__getitem__, spread(size, most) if most and size else range(size))

    def samples(self, splitter: Splitter, most: int | None, reporter: Reporter) -> Iterator[Sample]:
        """At most so many. Each may be overwritten by the source once the next is asked for."""
        count, shown = 0, 0.0
        for number, item in enumerate(self._items(most)):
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
                if (count := count + 1) == most:
                    return
        if count == 0:
            raise _empty()

    def all_samples(self, splitter: Splitter, most: int, reporter: Reporter) -> Iterator[Sample]:
        """`most`, or for 0 all; but not for ever."""
        if most or self.length is not None:
            yield from self.samples(splitter, most or None, reporter)
            return
        samples = self.samples(splitter, None, reporter)
        yield from itertools.islice(samples, MOST_SCANNED)
        if next(samples, None) is not None:
            reporter.warn(
                f"the data has no length and may be endless, so only its first {MOST_SCANNED} "
                "samples are used; give samples= to choose another number"
            )


def _empty() -> BadInputError:
    return BadInputError("the data is empty; a generator that was used before must be made anew")


def _packed(sample: Sample) -> bytes:
    return pickle.dumps(sample, pickle.HIGHEST_PROTOCOL)


class Spool(LocalDataset):
    """Samples of a stream in a temporary file, which has no name and goes with this object."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._end = 0
        self._slots: list[tuple[int, int]] = []  # The offset and the room of each.
        self.positions: list[int] = []  # In the stream.

    def __len__(self) -> int:
        return len(self._slots)

    def read(self, index: int) -> Sample:
        offset, room = self._slots[index]
        sample: Sample = pickle.loads(os.pread(self._file.fileno(), room, offset))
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
    """The `count` samples that the library would choose from the whole, whatever their order.

    Of a stream without a length it takes the first, since that may never end.
    """
    most = count if stream.length is None else max(count, MOST_SCANNED)
    spool = Spool()
    highest: list[tuple[int, int, int]] = []  # A heap of -key, -position and the slot.
    position = 0
    for position, sample in enumerate(stream.samples(splitter, most, reporter)):
        rank = (-_core.sample_key(sample), -position)
        if len(highest) < count:
            slot = len(highest)
        elif rank > highest[0][:2]:
            slot = heapq.heappop(highest)[2]
        else:
            continue
        heapq.heappush(highest, (*rank, slot))
        spool.put(slot, position, sample)
    if position + 1 == MOST_SCANNED > count and not stream.indexed and not stream.shuffled:
        reporter.warn(
            f"the samples are chosen from the first {MOST_SCANNED}; if there are more and they are "
            "sorted, shuffle them"
        )
    spool.sort()
    return spool


def chunks_of(samples: Iterable[Sample], most: int) -> Iterator[SampleList]:
    """Copies of the samples, a few at a time."""
    chunk: list[tuple[str, Sample]] = []
    size, labels = 0, label_kind_of(Sample([]).truth)
    for position, sample in enumerate(samples):
        if labels == "none":
            labels = label_kind_of(sample.truth)
        packed = _packed(sample)
        chunk.append((f"sample {position}", pickle.loads(packed)))
        if (size := size + len(packed)) >= CHUNK_BYTES or len(chunk) == most:
            yield SampleList(chunk, labels)
            chunk, size = [], 0
    if chunk:
        yield SampleList(chunk, labels)
