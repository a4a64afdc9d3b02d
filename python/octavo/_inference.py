"""Compiles models, and runs them one inference at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, Unpack

from numpy.typing import ArrayLike

import octavo._core as _core
from octavo._arrays import Array, shared
from octavo._errors import BadInputError
from octavo._items import one_sample
from octavo._keywords import Options, checked, picked
from octavo._layout import TensorInfo
from octavo._model import Model
from octavo._options import EngineOptions, RunOptions
from octavo._reading import ModelSource, load

# One array, a list of them in the model's order, or a dict of them by name.
Tensors: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class CompileOptions:
    """What a model runs on."""

    threads: int
    isa: str
    device: str


class CompiledModel:
    """A model that is ready to run on this CPU, from compile(). Threads may share it."""

    def __init__(self, native: _core.Native) -> None:
        self._native = native
        inputs, outputs, options = _core.describe_compiled(self)
        self.inputs: list[TensorInfo] = inputs
        self.outputs: list[TensorInfo] = outputs
        self.options: CompileOptions = options

    def prepare(self, sample: Any) -> list[Array]:
        """Makes the read-only arrays for one run from a Sample, an image, a file or arrays.

        Images are preprocessed, arrays change type where nothing is lost, and the sample is
        repeated to fill a fixed batch.
        """
        return _core.prepare(self, one_sample(sample, self.inputs))


def compile(
    model: ModelSource, example: Any = None, **options: Unpack[RunOptions]
) -> CompiledModel:
    """Takes what read_model() takes, and `threads`, `isa` and `device`."""
    given = checked("compile", options, RunOptions)
    return compiled(load(model, given, lambda: example), given)


def compiled(model: Model, options: Options) -> CompiledModel:
    return _core.compile(model, picked(options, EngineOptions))


def in_order(tensors: Any, ports: list[TensorInfo]) -> Sequence[Any]:
    """Returns one array, a list or a dict by name as a list in the order of `ports`."""
    if isinstance(tensors, list | tuple):
        return tensors
    if not isinstance(tensors, Mapping):
        return [tensors]
    if len(tensors) == len(ports) and all(port.name in tensors for port in ports):
        return [tensors[port.name] for port in ports]
    found = {int(_core.find_tensor(ports, name)): tensor for name, tensor in tensors.items()}
    if missing := [port.name for index, port in enumerate(ports) if index not in found]:
        raise BadInputError(f"there is no array for '{missing[0]}'")
    return [found[index] for index in range(len(ports))]


class InferRequest:
    """Runs a compiled model, one inference at a time. Give each thread its own.

    Dense inputs are read without a copy. Outputs come in the model's order, and are the caller's
    for as long as they are kept.
    """

    def __init__(self, model: CompiledModel, threads: int = 0) -> None:
        """With threads=0 it uses as many threads as the model was compiled for."""
        self._native = _core.make_request(model, threads)
        self.model = model

    def run(self, inputs: Tensors | None = None) -> list[Array]:
        """Runs on these inputs, which must have the model's types; or else on the bound ones."""
        if inputs is None:
            return _core.run_bound(self._native)
        return _core.run(self._native, in_order(inputs, self.model.inputs))

    def run_sample(self, sample: Any) -> list[Array]:
        """Runs on model.prepare(sample), and drops the outputs of the copies that fill a batch."""
        return _core.run_sample(self._native, one_sample(sample, self.model.inputs))

    def set_input(self, name: str, array: ArrayLike) -> None:
        """Binds an array to an input. Each run() reads whatever it holds by then."""
        _core.set_input(self._native, name, shared(array, f"the array for input '{name}'"))

    def set_input_batch(self, name: str, samples: Sequence[ArrayLike]) -> None:
        """Binds an array per sample to an input, whose layout must have the axis N."""
        arrays = [shared(sample, f"an array for input '{name}'") for sample in samples]
        _core.set_input_batch(self._native, name, arrays)

    def set_output(self, name: str, array: ArrayLike | None) -> None:
        """Binds an array to an output, for run() to compute that in place. None undoes it."""
        role = f"the array for output '{name}'"
        bound = None if array is None else shared(array, role, writable=True)
        _core.set_output(self._native, name, bound)
