"""Times a model, as a whole and layer by layer. See docs/reference/timing.md."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

import octavo._core as _core
from octavo._arrays import Array
from octavo._display import Reported, Rows, text_table
from octavo._errors import BadInputError
from octavo._inference import CompiledModel, CompileOptions, Tensors, compiled, in_order
from octavo._keywords import FilePath, Options, checked
from octavo._model import Model
from octavo._options import RunOptions
from octavo._progress import Progress, Reporter
from octavo._reading import ModelSource, load


@dataclass(frozen=True)
class BenchmarkResult:
    shapes: list[list[int]]  # Of the inputs.
    batch: int
    latencies_ms: list[float] = field(repr=False)  # Of every run, from the shortest to the longest.
    first_ms: float  # The first run of the warm-up, which plans and packs the weights.
    seconds: float
    throughput: float  # Samples a second.
    threads_per_request: int

    def percentile_ms(self, percent: float) -> float:
        """Returns the lowest latency that `percent` of the runs did not exceed."""
        return _core.percentile_ms(self.latencies_ms, percent)

    def mean_ms(self) -> float:
        return statistics.fmean(self.latencies_ms)


@dataclass(frozen=True)
class LayerProfile:
    """One operation of the compiled model: a source node, and the nodes that are fused to it."""

    name: str  # The source node's.
    fused: list[str]  # Other source nodes that it covers.
    op: str
    kernel: str  # "reference" if the operator has no fast kernel.
    precision: str
    shape: list[int]  # Of its first output, as the engine lays it out.
    inputs: list[int]  # The earlier layers whose results it reads.
    mflops: float  # Millions of operations in one run; a multiply-add is two.
    bytes: int  # Of its inputs, weights and outputs.
    time_ms: float  # The median over the runs.
    share: float  # Of the whole model's time, in percent.
    of_limit: float | None  # Its arithmetic rate over the CPU's limit for its precision.
    limit_gb_per_s: float  # The bandwidth of the cache, or the memory, that its bytes fit in.
    of_roofline: float  # Its share of the arithmetic limit or of that bandwidth, whichever binds.


@dataclass(frozen=True, repr=False)
class Profile(Reported):
    engine: CompileOptions
    iterations: int
    layers: list[LayerProfile]  # In the order in which they run.
    mflops: float
    time_ms: float
    of_limit: float
    of_roofline: float

    _native: _core.Native | None = field(default=None, kw_only=True)

    def save(self, path: FilePath, format: Literal["csv", "dot", "svg", "trace"] = "csv") -> None:
        _core.save_profile(path, self, format)

    def report_page(self, title: str = "Model") -> str:
        return _core.profile_page(self, title)

    def __repr__(self) -> str:
        rows: Rows = [("layer", "kernel", "precision", "ms")]
        rows += [(x.name, x.kernel, x.precision, f"{x.time_ms:.3f}") for x in self.layers]
        return text_table([*rows, ("all", "", "", f"{self.time_ms:.3f}")])


def random_inputs(model: Model, seed: int = 0) -> list[Array]:
    """Returns random inputs that the model should accept. A dynamic batch becomes 1."""
    return [array.copy() for array in _core.random_inputs(model, seed)]


def _ready(
    model: ModelSource | CompiledModel, inputs: Tensors | None, options: Options
) -> tuple[CompiledModel, Sequence[Any]]:
    if not isinstance(model, CompiledModel):
        loaded = load(model, options, lambda: inputs)
        inputs = random_inputs(loaded) if inputs is None else inputs
        model = compiled(loaded, options)
    elif inputs is None or options:
        raise BadInputError("a CompiledModel needs inputs, and takes none of compile()'s options")
    return model, in_order(inputs, model.inputs)


def benchmark(
    model: ModelSource | CompiledModel,
    input: Tensors | None = None,
    *,
    iterations: int = 0,
    seconds: float = 0,
    requests: int = 0,
    progress: Progress = None,
    **options: Unpack[RunOptions],
) -> BenchmarkResult:
    """Runs until both `iterations` and `seconds` are reached; with neither, 10 runs and 2 seconds.

    With `requests` the runs go through a queue. Without an input it takes a random one.
    """
    ready = _ready(model, input, checked("benchmark", options, RunOptions))
    with Reporter(progress) as reporter:
        limits = {"iterations": iterations, "seconds": seconds, "requests": requests}
        return _core.benchmark(*ready, limits | {"observer": reporter})


def profile(
    model: ModelSource | CompiledModel,
    input: Tensors | None = None,
    *,
    iterations: int = 0,
    seconds: float = 0,
    progress: Progress = None,
    **options: Unpack[RunOptions],
) -> Profile:
    """Times each layer of the compiled model. The limits are those of benchmark()."""
    ready = _ready(model, input, checked("profile", options, RunOptions))
    with Reporter(progress) as reporter:
        limits = {"iterations": iterations, "seconds": seconds}
        return _core.profile(*ready, limits | {"observer": reporter})
