"""The class Model, and the functions that derive one model from another."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import octavo._core as _core
from octavo._errors import Error
from octavo._keywords import FilePath, ImageOptions, ImageValue, checked
from octavo._layout import Dimension, Layout, TensorInfo
from octavo._progress import Recorder, Reporter


class Model:
    """A network with its weights, from read_model(). copy.copy() is cheap.

    A name may be left out, or be "", where there is only one input.
    """

    def __init__(self, native: _core.Native) -> None:
        self._native = native
        # A pickle holds the source and the changes since, because saving would optimize the graph.
        self._source: tuple[str | bytes, dict[str, Any]] | None = None
        self._changes: tuple[tuple[str, tuple[Any, ...]], ...] = ()

    @property
    def inputs(self) -> list[TensorInfo]:
        return _core.inputs(self)

    @property
    def outputs(self) -> list[TensorInfo]:
        return _core.outputs(self)

    @property
    def metadata(self) -> Mapping[str, str]:
        """The source's own entries, and Octavo's under keys that start with "octavo."."""
        return _core.metadata(self)

    @property
    def class_names(self) -> list[str]:
        return _core.class_names(self)

    def set_class_names(self, names: Sequence[str]) -> None:
        self._change("set_class_names", names)

    def set_layout(self, name: str, layout: Layout | str) -> None:
        """Names the axes of an input or output. Nothing is transposed."""
        self._change("set_layout", name, layout)

    def reshape(self, shapes: Mapping[str, Sequence[Dimension]]) -> None:
        """Gives new shapes to the inputs that are named."""
        self._change("reshape", dict(shapes))

    def batch(self) -> Dimension:
        """The size of the axis N, of the inputs whose layout has one."""
        return _core.batch(self)

    def set_batch(self, batch: Dimension = None) -> None:
        self._change("set_batch", batch)

    def image_options(self, input: str = "") -> dict[str, str] | None:
        """How images become this input's tensors, or None if that was never set."""
        stored = _core.image_options(self, input)
        return None if stored is None else {k.replace("-", "_"): v for k, v in stored.items()}

    def image_options_source(self, input: str = "") -> str | None:
        """Where the image options came from, if the model's makers state them."""
        return _core.image_options_source(self, input)

    def set_image_options(self, input: str = "", **options: Unpack[ImageOptions]) -> None:
        """Sets some image options and keeps the others. They are saved with the model."""
        given = checked("set_image_options", options, ImageOptions)
        self._change("set_image_options", input, image_words(given), Reporter())

    def save(self, path: FilePath) -> None:
        """Optimizes the model and writes it atomically, as .onnx or .oct by the path's suffix."""
        _core.save_model(self, path)

    def to_text(self) -> str:
        """The graph, a node a line. It is meant for people, and its form may change."""
        return _core.to_text(self)

    def _change(self, function: str, *arguments: Any) -> None:
        self._native = getattr(_core, function)(self, *arguments)._native
        self._changes += ((function, copy.deepcopy(arguments)),)

    def __copy__(self) -> Model:
        twin = Model(self._native)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, _: object) -> Model:
        return copy.copy(self)

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[Any, ...]]:
        if self._source is not None:
            return _rebuilt, (*self._source, self._changes)
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model.oct"))
            return _rebuilt, (path.read_bytes(), {}, ())

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name}: {port.dtype}{port.shape}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<octavo.Model ({inputs}) -> ({outputs})>"


def image_words(options: Mapping[str, Any]) -> dict[str, str]:
    """Spells image options as the library takes them, which is as on the command line."""
    return {key.replace("_", "-"): _as_word(key, value) for key, value in options.items()}


def _as_word(key: str, value: ImageValue) -> str:
    if isinstance(value, str):
        return value
    return ("x" if key in ("resize", "crop") else ",").join(map(str, np.ravel(value)))


def read_source(source: str | bytes, options: dict[str, Any], reporter: Reporter) -> Model:
    """Reads a model from its path, or from the bytes of its file."""
    if isinstance(source, str):
        model = _core.read_model(source, options | {"observer": reporter})
        weights = {"weights": Path(options["weights"]).absolute()} if "weights" in options else {}
        model._source = (str(Path(source).absolute()), options | weights)
        return model
    # The readers need a file to map into memory. The mapping stays valid once the file is deleted.
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(source)
        try:
            model = _core.read_model(path, options | {"observer": reporter})
        except Error as error:
            raise type(error)(str(error).replace(os.fspath(path), "the model")) from None
    model._source = (source, options)
    return model


def _rebuilt(source: str | bytes, options: dict[str, Any], changes: Any) -> Model:
    model = read_source(source, options, Recorder())
    for function, arguments in changes:
        model._change(function, *arguments)
    return model


def derived(model: Model, function: str, *arguments: Any) -> Model:
    """Returns a copy of `model` that is changed by the named function of _core."""
    if not isinstance(model, Model):
        raise TypeError(f"expected an octavo.Model from read_model(), not {type(model).__name__}")
    result = copy.copy(model)
    result._change(function, *arguments)
    return result


@dataclass(frozen=True)
class ModelSummary:
    format: str  # The format that it was read from: "onnx", "caffe", "tensorflow", "tflite"...
    precision: str  # "fp32", "fp16", "int8", or "int8 weights" with float arithmetic.
    parameters: int
    weight_bytes: int
    operators: dict[str, int]  # The number of nodes of each operator.


def summarize(model: Model) -> ModelSummary:
    return _core.summarize(model)


def optimized(model: Model) -> Model:
    """Returns the model as it is run and quantized. compile() does this by itself."""
    return derived(model, "optimized")


def with_float16_weights(model: Model) -> Model:
    """Optimizes the model and rounds its weights to float16. The arithmetic stays in float32."""
    return derived(model, "with_float16_weights")


def load_extension(path: FilePath) -> None:
    """Loads a shared library of custom operators, for the models that are read from then on."""
    _core.load_extension(path)
