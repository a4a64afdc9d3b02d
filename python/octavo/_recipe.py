"""The recipe that calibration gives. docs/reference/recipes.md describes it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import octavo._core as _core
from octavo._keywords import FilePath
from octavo._model import Model, derived
from octavo._progress import Reporter


@dataclass(frozen=True)
class Range:
    tensor: str
    low: float
    high: float
    bits: int


class Recipe:
    """One model's statistics, ranges, precisions and preprocessing. It never changes."""

    def __init__(self, native: _core.Native) -> None:
        self._native = native

    @property
    def samples(self) -> int:
        return _core.recipe_samples(self)

    @property
    def ranges(self) -> list[Range]:
        """The ranges of the tensors that are quantized, in the order of the graph."""
        return _core.recipe_ranges(self)

    def with_image_options(self, model: Model) -> Model:
        """Returns `model` with the image options that were used in calibrating."""
        return derived(model, "with_image_options", self)

    def to_yaml(self) -> str:
        return _core.recipe_yaml(self)

    def save(self, path: FilePath) -> None:
        _core.save_recipe(self, path)

    def __deepcopy__(self, _: object) -> Recipe:
        return self

    def __reduce__(self) -> tuple[Callable[[str], Recipe], tuple[str]]:
        return _from_yaml, (self.to_yaml(),)

    def __repr__(self) -> str:
        return f"<octavo.Recipe of {len(self.ranges)} ranges from {self.samples} samples>"


def _from_yaml(text: str) -> Recipe:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "recipe.yaml")).write_text(text, "utf-8", "surrogateescape")
        return read_recipe(path)


def read_recipe(path: FilePath) -> Recipe:
    return _core.read_recipe(path)


def merge_recipes(recipes: Sequence[Recipe]) -> Recipe:
    """Merges the recipes of parts of a dataset into that of the whole. Warns if parts overlap."""
    return _core.merge_recipes(recipes, Reporter())


def apply_recipe(model: Model, recipe: Recipe) -> Model:
    """Quantizes with the weights rounded to nearest. quantize() with data is more accurate."""
    return _core.apply_recipe(model, recipe, Reporter())
