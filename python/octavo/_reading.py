"""Makes a Model of a path, bytes or another framework's object, and applies the model options."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias, Unpack

import octavo._core as _core
from octavo._errors import BadInputError
from octavo._keywords import FilePath, ImageOptions, Options, checked, listed, picked
from octavo._layout import Layout
from octavo._model import Model, derived, image_words, read_source
from octavo._options import ModelOptions, ReadOptions
from octavo._preprocess import embed_image_options
from octavo._progress import Reporter
from octavo._torch import exported, module_in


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
    """Reads a model and applies the options. `example` is called only for a PyTorch module."""
    model = _read(source, options, example)
    names = options.get("class_names")
    is_file = isinstance(names, str | os.PathLike)
    settings = {
        "layouts": [_layout_option(*given) for given in _by_name(options.get("layout")).items()],
        "batch": options.get("batch"),
        "class_names": _core.read_class_names(options["class_names"]) if is_file else names,
        "image_options": _image_options_by_input(options),
        "observer": Reporter(),
    }
    model = derived(model, "apply_model_options", settings)
    return embed_image_options(model) if options.get("embed") else model


def _by_name(value: Any) -> dict[str, Any]:
    return {} if value is None else dict(value) if isinstance(value, Mapping) else {"": value}


def _read(source: Any, options: Options, example: Callable[[], Any]) -> Model:
    shapes = _by_name(options.get("shape"))
    reading = picked(options, ReadOptions)
    if isinstance(source, Model):
        if reading:
            raise BadInputError(f"{next(iter(reading))}= goes with read_model(), not with a Model")
        return derived(source, "reshape", shapes) if shapes else source
    if (module := module_in(source)) is not None:
        source = exported(module, example(), shapes)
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


def _layout_option(name: str, layout: Layout | str) -> dict[str, str | None]:
    """Splits "nchw->nhwc" into the model's layout and the caller's. Either may be missing."""
    source, arrow, target = str(layout).partition("->")
    return {
        "name": name,
        "source": source if source or not arrow else None,
        "target": target if arrow else None,
    }


def _image_options_by_input(options: Options) -> dict[str, dict[str, str]]:
    by_input: dict[str, dict[str, Any]] = {}
    for key, values in picked(options, ImageOptions).items():
        for name, value in _by_name(values).items():
            by_input.setdefault(name, {})[key] = value
    return {name: image_words(values) for name, values in by_input.items()}
