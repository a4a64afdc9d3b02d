"""Checks and groups keyword arguments. _options.py declares all but the image options."""

import difflib
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

FilePath: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
ImageValue: TypeAlias = str | float | Sequence[float]
PerInput: TypeAlias = ImageValue | Mapping[str, ImageValue]
Options: TypeAlias = Mapping[str, Any]


class ImageOptions(TypedDict, total=False):
    preset: PerInput
    mean: PerInput
    scale: PerInput
    range: PerInput
    channel_order: PerInput
    resize: PerInput
    crop: PerInput
    central_fraction: PerInput
    interpolation: PerInput
    resize_style: PerInput
    pad_value: PerInput
    size_multiple: PerInput


def checked(function: str, options: Options, allowed: type) -> dict[str, Any]:
    """Returns the options that are not None. Raises TypeError for a name that `allowed` lacks."""
    for name in options:
        if name not in allowed.__annotations__:
            close = difflib.get_close_matches(name, allowed.__annotations__, n=1)
            hint = f"; did you mean '{close[0]}'?" if close else ""
            raise TypeError(f"{function}() got an unexpected keyword argument '{name}'{hint}")
    return {name: value for name, value in options.items() if value is not None}


def picked(options: Options, group: type) -> dict[str, Any]:
    """Returns the options that belong to `group`, which is a TypedDict."""
    return {name: value for name, value in options.items() if name in group.__annotations__}


def listed(names: Names | None) -> Sequence[str] | None:
    return [names] if isinstance(names, str) else names
