"""The peers' runtimes, a module for each, with the same function: `load`.

A module is imported only in the process that times its runtime, so that no side has another's
threads and libraries around it. None computes float layers in less than FP32.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.samples import Array, Sample

Request = Callable[[], object]


@dataclass(frozen=True)
class Loaded:
    requests: list[Request]  # Each call runs the model once. They may run side by side.
    isa: str
    output: Callable[[], Array] | None = None  # Runs a converted model, to check it.


def load(side: str, model: Path, sample: Sample, threads: int, count: int) -> Loaded:
    engine = importlib.import_module(f"{__name__}.{side}")
    loaded: Loaded = engine.load(model, sample, threads, count)
    return loaded


def visible_isa() -> str:
    """What CPUID tells this process, for the runtimes that ask it but do not name their kernels."""
    features = importlib.import_module(f"{np.__name__}._core._multiarray_umath").__cpu_features__
    return next((name.lower() for name in ("AVX512F", "AVX2") if features.get(name)), "other")
