"""Checks a model's outputs against those that it should give. See docs/reference/check.md."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Unpack

import octavo._core as _core
from octavo._arrays import Array
from octavo._display import Reported
from octavo._errors import in_keywords
from octavo._inference import CompileOptions, Tensors, in_order
from octavo._items import is_picture, one_sample
from octavo._keywords import FilePath, checked, picked
from octavo._options import EngineOptions, RunOptions
from octavo._progress import Progress, Reporter
from octavo._reading import ModelSource, load
from octavo._samples import Sample, read_sample


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    limit: float | None  # None if it is only shown.

    @property
    def passed(self) -> bool:
        return self.limit is None or self.value <= self.limit


@dataclass(frozen=True)
class ClassScore:
    index: int
    score: float
    name: str


@dataclass(frozen=True)
class OutputCheck:
    """An output, or one slice of an output that mixes large values with small ones."""

    name: str
    slice: str  # "[:,4:84]"; empty for the whole.
    shape: list[int]
    passed: bool
    measures: list[Measure]
    problem: str  # A wrong shape or class.
    top: list[ClassScore]
    expected_top: list[ClassScore]


@dataclass(frozen=True)
class TensorRange:
    """The values that reach a quantizer."""

    tensor: str
    low: float  # What the quantizer can represent.
    high: float
    min: float  # What was seen.
    max: float
    clipped: float  # In percent.
    histogram: list[int]  # Equal bins over the range and a quarter of its width on either side.


@dataclass(frozen=True)
class LayerCheck:
    """A node with what is fused to it. Errors are in percent of the reference's values."""

    name: str
    op: str
    nodes: list[str]
    inputs: list[int]  # The earlier layers that it reads.
    shape: list[int]
    own_error: float  # When it is given the reference's inputs.
    accumulated_error: float  # As the model runs.
    clipped: float
    ranges: list[TensorRange]
    diverges: bool
    wrong_channels: list[int]
    wrong_factor: float | None  # If one factor explains most of its own error.


@dataclass(frozen=True)
class Finding:
    text: str
    remedy: str
    layer: int | None  # An index into the layers.

    def __post_init__(self) -> None:
        vars(self).update(text=in_keywords(self.text), remedy=in_keywords(self.remedy))


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult(Reported):
    """True if it passed, so that `assert octavo.check(...)` means what it says."""

    passed: bool
    against: str  # "interpreter", "reference" or "expected"
    limits: dict[str, float]
    engine: CompileOptions
    outputs: list[OutputCheck]
    layers: list[LayerCheck]
    first_diverging: int | None  # An index into the layers.
    findings: list[Finding]  # The most important first.
    result: dict[str, Array]  # What was compared, by output name.
    expected: dict[str, Array]

    _native: _core.Native | None = field(default=None, kw_only=True)

    def report_page(self, title: str = "Model") -> str:
        return _core.check_page(self, title)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [f"{'Passed' if self.passed else 'Failed'} against the {self.against}."]
        for output in self.outputs:
            faults = [output.problem] if output.problem else []
            faults += [
                f"{m.name} {m.value:.3g} > {m.limit}" for m in output.measures if not m.passed
            ]
            lines += [f"{output.name}{output.slice}: {fault}" for fault in faults]
        return "\n".join(lines + [f"{each.text} {each.remedy}" for each in self.findings])


def check(
    model: ModelSource,
    input: Any = None,
    *,
    reference: ModelSource | None = None,
    expected: Tensors | FilePath | None = None,
    limits: Mapping[str, float] | None = None,
    expected_class: int | None = None,
    top: int = 5,
    decoder: str | None = None,
    score_threshold: float = 0.25,
    nms_threshold: float | None = None,
    layers: bool = False,
    seed: int = 0,
    progress: Progress = None,
    **options: Unpack[RunOptions],
) -> CheckResult:
    """Compares one run with a `reference` model, with `expected` outputs, or with the interpreter.

    The input is a Sample, an image, a file or arrays; without one it is random.
    """
    given = checked("check", options, RunOptions)
    example = None if is_picture(input) or isinstance(input, Sample) else input
    loaded = load(model, given, lambda: example)
    own = {key: value for key, value in given.items() if key != "weights"}
    if isinstance(expected, str | os.PathLike):
        expected = {array.name: array.tensor for array in read_sample(expected).inputs}
    elif expected is not None and not isinstance(expected, Mapping):
        arrays = in_order(expected, loaded.outputs)
        expected = {port.name: array for port, array in zip(loaded.outputs, arrays, strict=True)}
    boxes = {"decoder": decoder, "score_threshold": score_threshold, "nms_threshold": nms_threshold}
    with Reporter(progress) as reporter:
        settings = {
            "input": None if input is None else one_sample(input, loaded.inputs),
            "seed": seed,
            "reference": None if reference is None else load(reference, own, lambda: example),
            "expected": None if expected is None else dict(expected),
            "limits": dict(limits or {}),
            "expected_class": expected_class,
            "top": top,
            "detections": None if decoder is None else boxes,
            "layers": layers,
            "engine": picked(given, EngineOptions),
            "observer": reporter,
        }
        return _core.check(loaded, settings)
