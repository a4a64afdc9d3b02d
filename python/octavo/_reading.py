"""Getting a Model from whatever the caller holds, with the options that change it applied."""

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias, Unpack

from octavo import _core, _torch
from octavo._errors import BadInputError
from octavo._layout import TensorInfo, guess_layout
from octavo._model import (
    Model,
    add_postprocessing,
    add_preprocessing,
    embed_image_options,
    read_source,
)
from octavo._options import (
    FilePath,
    ImageOptions,
    ModelOptions,
    Options,
    ReadOptions,
    checked,
    listed,
    picked,
)
from octavo._progress import Reporter


class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802


class _TorchModule(Protocol):
    def named_modules(self) -> Any: ...


ModelSource: TypeAlias = Model | FilePath | bytes | _ModelProto | _TorchModule


def read_model(model: ModelSource, example: Any = None, **options: Unpack[ModelOptions]) -> Model:
    """Reads a path, a file's bytes, an onnx.ModelProto, a torch.nn.Module or a TorchScript file.

    PyTorch's exporter needs an `example`, which is a batch as a DataLoader gives it, or `shape`.
    """
    return load(model, checked("read_model", options, ModelOptions), lambda: example)


def load(source: ModelSource, options: Options, example: Callable[[], Any]) -> Model:
    """Applies the options in the command line's order, which the bytes of the result rely on."""
    model = _read(source, options, example)
    targets = _label_layouts(model, _by_name(options.get("layout")))
    if "batch" in options:
        _set_batch(model, "batch" if options["batch"] in ("?", -1) else options["batch"])
    if (names := options.get("class_names")) is not None:
        is_file = isinstance(names, str | os.PathLike)
        model.set_class_names(_core.read_class_names(names) if is_file else names)
    for name, target in targets.items():
        model = _transposed(model, name, target)
    _set_image_options(model, picked(options, ImageOptions))
    return embed_image_options(model) if options.get("embed") else model


def _by_name(value: Any) -> dict[str, Any]:
    return {} if value is None else dict(value) if isinstance(value, Mapping) else {"": value}


def _read(source: Any, options: Options, example: Callable[[], Any]) -> Model:
    shapes = _by_name(options.get("shape"))
    reading = picked(options, ReadOptions)
    if isinstance(source, Model):
        if reading:
            raise BadInputError(f"{next(iter(reading))}= goes with read_model(), not with a Model")
        model = copy.copy(source)
        if shapes:
            model.reshape(shapes)
        return model
    if (module := _torch.module_in(source)) is not None:
        source = _torch.exported(module, example(), shapes)
    elif hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    elif isinstance(source, bytes | bytearray | memoryview):
        source = bytes(source)
    elif isinstance(source, str | os.PathLike):
        source = os.fspath(source)
    else:
        raise TypeError(
            "the model must be a path, bytes, an onnx.ModelProto, a torch.nn.Module or an "
            f"octavo.Model, not {type(source).__name__}"
        )
    reading |= {key: listed(reading.get(key)) for key in ("inputs", "outputs")}
    return read_source(source, reading | {"shapes": shapes}, Reporter())


def _label_layouts(model: Model, layouts: Mapping[str, Any]) -> dict[str, str]:
    """Returns the layouts after the arrow of "nchw->nhwc"."""
    targets = {}
    for given, layout in layouts.items():
        ports = model.inputs + model.outputs if given else model.inputs
        name = ports[_core.find_tensor(ports, given)].name
        own, arrow, target = str(layout).partition("->")
        if own or not arrow:
            model.set_layout(name, own)
        if arrow:
            targets[name] = target
    return targets


def _transposed(model: Model, name: str, target: str) -> Model:
    info = next((port for port in model.inputs if port.name == name), None)
    if info is None:
        return add_postprocessing(model, name, layout=target)
    if not info.layout:
        if not (guess := guess_layout(info)):
            raise BadInputError(f"the layout of input '{name}' is unknown; give it before the ->")
        model.set_layout(name, guess)
    return add_preprocessing(model, name, layout=target)


def batch_axis(info: TensorInfo) -> int | None:
    """The axis N, or else the first, unless the layout or an image's shape says there is none."""
    layout = info.layout or guess_layout(info)
    if layout:
        return layout.index_of("N") if layout.has("N") else None
    return None if info.shape == [] else 0


def _set_batch(model: Model, batch: int | str) -> None:
    if any(info.layout.has("N") for info in model.inputs):
        model.set_batch(batch)
        return
    shapes = {
        info.name: [batch, *info.shape[1:]]
        for info in model.inputs
        if info.shape and batch_axis(info) is not None
    }
    if not shapes:
        raise BadInputError("no input has a batch axis; name it, as in layout='N...'")
    model.reshape(shapes)


def _image_inputs(inputs: list[TensorInfo]) -> list[str]:
    names = [
        info.name
        for info in inputs
        if len(inputs) == 1 or (info.layout.has("H") and info.layout.has("W")) or guess_layout(info)
    ]
    if not names:
        raise BadInputError("no input looks like an image; name one, as in mean={'image': 127.5}")
    return names


def _set_image_options(model: Model, options: Options) -> None:
    inputs = model.inputs
    chosen: dict[str, Any] = {}
    for key, values in options.items():
        # The value without a name comes first, so that those with names override it.
        for given, value in sorted(_by_name(values).items()):
            named = [inputs[_core.find_tensor(inputs, given)].name] if given else None
            for name in named or _image_inputs(inputs):
                chosen.setdefault(name, {})[key] = value
    for name in sorted(chosen):
        model.set_image_options(name, **chosen[name])
