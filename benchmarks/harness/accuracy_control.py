"""NNCF's search for an accuracy budget, on samples that are in memory already."""

import logging
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import runtimes
from harness.samples import Sample

CALIBRATION_SAMPLES = 300


@dataclass(frozen=True)
class Outcome:
    seconds: float
    passes: float  # Its evaluations, counted in runs over all the samples.
    searched: bool


def top_class_of(model: Path) -> Callable[[Sample], int]:
    run = runtimes.function_of(model)
    return lambda sample: int(run(sample).argmax())


def disagreement(model: Path, reference: Path, samples: Iterable[Sample]) -> float:
    """The percentage of the samples on which the two models choose different classes."""
    found, right = top_class_of(model), top_class_of(reference)
    return 100 * statistics.fmean(found(sample) != right(sample) for sample in samples)


def tune(model: Path, samples: list[Sample], points: float, path: Path) -> Outcome:
    """Runs NNCF's accuracy control, with the float model's top classes as the labels."""
    import nncf  # After the settings in `runtimes`.

    labels = [*map(top_class_of(model), samples)]
    scored = 0

    def top1(compiled: Any, items: Iterable[tuple[Sample, int]]) -> tuple[float, list[float]]:
        nonlocal scored
        hits = [float(compiled(sample)[0].argmax() == label) for sample, label in items]
        scored += len(hits)
        return statistics.mean(hits), hits

    data = nncf.Dataset(list(zip(samples, labels, strict=True)), lambda item: item[0])
    logging.disable(logging.WARNING)
    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        tuned = nncf.quantize_with_accuracy_control(
            runtimes.openvino.convert_model(model),
            data,
            data,
            top1,
            max_drop=points / 100,
            subset_size=min(len(samples), CALIBRATION_SAMPLES),
        )
    runtimes.openvino.save_model(tuned, path, compress_to_fp16=False)
    passes = scored / len(samples)
    # Two passes score the float model and the first quantized one.
    return Outcome(time.perf_counter() - start, passes, passes > 2.5)


def latency_ms(model: Path, sample: Sample) -> float:
    """In OpenVINO, on one thread, with the input bound."""
    request = runtimes.openvino_model(model, 1).create_infer_request()
    request.infer(sample)
    times: list[float] = []
    end = time.perf_counter() + 0.3
    while time.perf_counter() < end:
        request.infer(share_outputs=True)
        times.append(request.latency)
    return statistics.median(times)
