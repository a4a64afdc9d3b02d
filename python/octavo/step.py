"""The steps of add_preprocessing(), as docs/reference/preprocessing.md describes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from numpy.typing import DTypeLike

from octavo._layout import Layout
from octavo._model import Model

ColorFormat: TypeAlias = Literal[
    "rgb", "bgr", "rgbx", "bgrx", "grey", "nv12", "nv12-two-planes", "i420", "i420-three-planes"
]


class Step:
    """The base of the steps."""


@dataclass(frozen=True)
class ConvertType(Step):
    """Converts to the model's type, unless one is given."""

    dtype: DTypeLike | None = None


@dataclass(frozen=True)
class ConvertLayout(Step):
    """Converts to the model's layout, unless one is given."""

    layout: Layout | str | None = None


@dataclass(frozen=True)
class Transpose(Step):
    """Axis i of the result is axis order[i]."""

    order: Sequence[int]


@dataclass(frozen=True)
class Resize(Step):
    """Resizes the height and the width. A size of 0 stands for the model's own."""

    method: Literal["nearest", "linear", "cubic"] = "linear"
    height: int = 0
    width: int = 0


@dataclass(frozen=True)
class Crop(Step):
    """Keeps [begin, end) of each axis. Negative numbers count from the end."""

    begin: Sequence[int]
    end: Sequence[int]


@dataclass(frozen=True)
class Mean(Step):
    """Subtracts one value, or one for each channel."""

    values: Sequence[float]


@dataclass(frozen=True)
class Scale(Step):
    """Divides by one value, or by one for each channel."""

    values: Sequence[float]


@dataclass(frozen=True)
class ReverseChannels(Step):
    """Swaps red and blue."""


@dataclass(frozen=True)
class ConvertColor(Step):
    """Converts to RGB, BGR or grey."""

    format: ColorFormat = "rgb"


@dataclass(frozen=True)
class Custom(Step):
    """Runs any model with one input and one output."""

    model: Model
