"""Builds preprocessing and postprocessing into a model. See docs/reference/preprocessing.md."""

from collections.abc import Sequence

from numpy.typing import DTypeLike

from octavo._layout import Dimension, Layout
from octavo._model import Model, derived
from octavo.step import ColorFormat, Step


def embed_image_options(model: Model) -> Model:
    """Makes each image input take uint8 NHWC pixels, by moving its normalization into the graph."""
    return derived(model, "embed_image_options")


def add_preprocessing(
    model: Model,
    input: str = "",
    *,
    dtype: DTypeLike | None = None,
    layout: Layout | str | None = None,
    shape: Sequence[Dimension] | None = None,
    height: Dimension = None,
    width: Dimension = None,
    color: ColorFormat | None = None,
    steps: Sequence[Step] = (),
) -> Model:
    """Returns a model that takes the tensor described here, and makes `input` of it by the steps.

    What is not given stays as in the model. A height or width of "?" is dynamic.
    """
    tensor = {"dtype": dtype, "layout": layout, "shape": shape, "height": height, "width": width}
    return derived(model, "add_preprocessing", input, tensor | {"color": color, "steps": steps})


def add_postprocessing(
    model: Model,
    output: str = "",
    *,
    dtype: DTypeLike | None = None,
    layout: Layout | str | None = None,
) -> Model:
    """Returns a model that gives `output` in this type and layout."""
    return derived(model, "add_postprocessing", output, {"dtype": dtype, "layout": layout})
