"""The names, types, shapes and layouts of a model's inputs and outputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import octavo._core as _core
from octavo._arrays import Array

# A size, the name of a dynamic axis, or None for a dynamic axis without a name.
Dimension: TypeAlias = int | str | None


class Layout:
    """Names for the axes of a tensor: "NCHW", "nc??", "N...C" or "[batch,time,feature]"."""

    def __init__(self, text: str = "...") -> None:
        self._text = _core.layout_text(text)

    def has(self, name: str) -> bool:
        return _core.layout_has(self, name)

    def index_of(self, name: str) -> int:
        """Names after an ellipsis count from the end: C in "N...C" is -1."""
        return _core.layout_index_of(self, name)

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if there is an ellipsis."""
        return _core.layout_rank(self)

    def axes(self, rank: int) -> list[str]:
        """The name of each axis of a tensor of this rank, or "?"."""
        return _core.layout_axes(self, rank)

    def permutation_to(self, target: Layout | str, rank: int) -> list[int]:
        """What numpy.transpose() needs to bring an array from this layout to `target`."""
        return _core.layout_permutation_to(self, target, rank)

    def __bool__(self) -> bool:
        """False for "...", which says nothing about the axes."""
        return self != Layout()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Layout({self._text!r})"


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. If it is quantized, real = (stored - zero_point) * scale."""

    name: str
    dtype: str  # NumPy's name for it.
    shape: list[Dimension] | None  # None if even the rank is unknown.
    layout: Layout  # As the file or the user gave it; never a guess.
    scale: float = 0
    zero_point: int = 0


def guess_layout(info: TensorInfo) -> Layout:
    """Guesses an image's layout from the shape. For any other shape the layout is false."""
    return _core.guess_layout(info)


def real_values(array: ArrayLike, info: TensorInfo) -> Array:
    """The numbers that an array of any type stands for, as float32."""
    return np.array(_core.real_values(array, info))
