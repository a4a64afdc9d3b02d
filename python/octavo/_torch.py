"""Exports PyTorch's models through its own ONNX exporter. No other module imports torch."""

import copy
import importlib
import inspect
import io
import os
import sys
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from octavo._arrays import Array, as_array
from octavo._errors import BadInputError, UnsupportedError
from octavo._layout import Dimension

_OPSET = 17
_DYNAMIC_EXTENT = 32  # What a dynamic axis other than the batch is traced with.


def module_in(source: Any) -> Any:
    """Returns `source` if it is a torch.nn.Module, the module in a TorchScript file, or None."""
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        return source
    if not isinstance(source, str | os.PathLike) or not _is_torchscript(source):
        return None
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        raise UnsupportedError(
            f"{source}: reading TorchScript needs PyTorch; install it, or export the model as ONNX"
        ) from None
    try:
        return torch.jit.load(source, map_location="cpu")
    except RuntimeError as error:
        raise BadInputError(f"{source}: PyTorch cannot load it: {error}") from error


def _is_torchscript(path: str | os.PathLike[str]) -> bool:
    try:
        if not os.path.isfile(path):  # noqa: PTH113 (a name that is too long is no error here)
            return False
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def _parameters(module: Any) -> tuple[list[str], int]:
    """Returns the names of forward()'s parameters, and how many of them have no default."""
    if hasattr(module.forward, "schema"):
        arguments = module.forward.schema.arguments[1:]
        return [a.name for a in arguments], sum(not a.has_default_value() for a in arguments)
    named = [
        parameter
        for parameter in inspect.signature(module.forward).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return [p.name for p in named], sum(p.default is p.empty for p in named)


def _inputs_in(example: Any, names: list[str], needed: int) -> dict[str, Array]:
    """Picks forward()'s arguments, in their order, from a batch that may also hold a label."""
    if isinstance(example, list | tuple) and isinstance(example[0], Mapping | list | tuple):
        example = example[0]
    if isinstance(example, Mapping):
        given = {key: value for key, value in example.items() if key not in ("label", "labels")}
        if found := {name: as_array(given[name]) for name in names if name in given}:
            return found
        if len(given) != 1:
            raise BadInputError(f"forward() takes {names}, but the data has {list(given)}")
        example = list(given.values())
    values = example if isinstance(example, list | tuple) else [example]
    count = max(needed, 1, min(len(values) - 1, len(names)))
    if len(values) < count:
        raise BadInputError(f"forward() needs {names[:count]}, but the data has {len(values)}")
    return {name: as_array(value) for name, value in zip(names or ["input"], values[:count])}  # noqa: B905


def _zeros(shapes: Mapping[str, Sequence[Dimension]]) -> Any:
    if not shapes:
        raise BadInputError(
            "PyTorch's exporter needs the input's size; give arrays as data, or a shape, as in "
            "shape=(None, 3, 224, 224)"
        )
    arrays = {
        name: np.zeros([d if isinstance(d, int) and d > 0 else _DYNAMIC_EXTENT for d in shape], "f")
        for name, shape in shapes.items()
    }
    return arrays.get("", arrays)


def _length_symbols(arrays: Mapping[str, Array]) -> dict[str, str]:
    """Names the dynamic length of each input that holds tokens or a mask of them.

    Inputs of equal length share a name, except that a decoder's never share the encoder's.
    """
    symbols: dict[tuple[int, bool], str] = {}
    lengths = {}
    for name, array in arrays.items():
        alike = (other for other in arrays.values() if other.shape == array.shape)
        if array.ndim == 2 and any(other.dtype.kind != "f" for other in alike):
            is_target = any(word in name for word in ("decoder", "target", "tgt", "trg"))
            fresh = f"sequence_{len(symbols) + 1}" if symbols else "sequence"
            lengths[name] = symbols.setdefault((array.shape[1], is_target), fresh)
    return lengths


def _dynamic_axes(
    array: Array, length: str | None, shape: Sequence[Dimension] | None
) -> dict[int, str]:
    axes = {0: "batch"} if array.ndim else {}
    if length is not None:
        axes[1] = length
    for axis, size in enumerate(shape or ()):
        if not isinstance(size, int) or size < 0:
            axes.setdefault(axis, f"axis_{axis}")
    return axes


def _taking_only(module: Any, args: int, keywords: list[str]) -> Any:
    """Returns a copy of the module whose forward() has only these parameters.

    The exporter would otherwise make an input of each default value. The copy also leaves out the
    outputs that ONNX cannot return, such as a language model's cache.
    """

    def forward(*values: Any) -> Any:
        outputs = module.forward(*values[:args], **dict(zip(keywords, values[args:], strict=True)))
        if not isinstance(outputs, Mapping):
            return outputs
        return {name: value for name, value in outputs.items() if hasattr(value, "shape")}

    twin = copy.copy(module)
    twin.forward = forward
    return twin


def _output_names(outputs: Any) -> list[str]:
    if isinstance(outputs, Mapping) and all(hasattr(v, "shape") for v in outputs.values()):
        return list(outputs)
    if isinstance(outputs, list | tuple) and all(hasattr(v, "shape") for v in outputs):
        return [f"output_{index}" for index in range(len(outputs))]
    return ["output"]


def exported(module: Any, example: Any, shapes: Mapping[str, Sequence[Dimension]]) -> bytes:
    """Exports the module to ONNX in evaluation mode, with a dynamic batch. It is not changed."""
    torch = sys.modules["torch"]
    names, needed = _parameters(module)
    arrays = _inputs_in(_zeros(shapes) if example is None else example, names, needed)
    weight = next((p for p in module.parameters() if p.is_floating_point()), torch.zeros(()))
    tensors = {}
    for name, array in arrays.items():
        # The library runs one sample at a time, so a size that tracing freezes had best be 1.
        tensor = torch.tensor(array[:1].copy() if array.ndim else array, device=weight.device)
        tensors[name] = tensor.to(weight.dtype) if tensor.is_floating_point() else tensor
    in_order = list(tensors) == (names or ["input"])[: len(tensors)]
    args, kwargs = (tuple(tensors.values()), {}) if in_order else ((), tensors)
    lengths = _length_symbols(arrays)
    axes = {
        n: _dynamic_axes(a, lengths.get(n), shapes.get(n, shapes.get("")))
        for n, a in arrays.items()
    }
    modes = [(part, part.training) for part in module.modules()]
    file = io.BytesIO()
    has_fast_path = torch.backends.mha.get_fastpath_enabled()
    try:
        module.eval()
        # The fast path runs attention as one fused operator, which has no counterpart in ONNX.
        torch.backends.mha.set_fastpath_enabled(False)
        with torch.no_grad(), warnings.catch_warnings():
            # The tracing exporter is the one that takes TorchScript and needs no other package.
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.filterwarnings("ignore", "no signature found")  # TorchScript always warns so.
            if not isinstance(module, torch.jit.ScriptModule):
                module = _taking_only(module, len(args), list(kwargs))
                args, kwargs = tuple(tensors.values()), {}
            torch.onnx.export(
                module,
                args,
                file,
                kwargs=kwargs,
                input_names=list(tensors),
                output_names=_output_names(module(*args, **kwargs)),
                dynamic_axes=axes,
                opset_version=_OPSET,
                dynamo=False,
            )
    except Exception as error:
        given = ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in tensors.items())
        raise BadInputError(
            f"PyTorch could not export {type(module).__name__} for {given}: {error}; check that "
            "the data comes in batches, or export the model yourself and give the ONNX file"
        ) from error
    finally:
        torch.backends.mha.set_fastpath_enabled(has_fast_path)
        for part, training in modes:
            part.training = training
    return file.getvalue()
