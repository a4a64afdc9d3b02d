"""Octavo turns a trained neural network into a small, fast INT8 model.

    result = octavo.quantize("model.onnx", data=loader)
    result.save("model.int8.onnx")

Names are those of the C++ API, and keyword arguments those of the command line's options.
"""

import octavo._core as _core
import octavo.step as step
from octavo._calibrate import calibrate
from octavo._check import (
    CheckResult,
    ClassScore,
    Finding,
    LayerCheck,
    Measure,
    OutputCheck,
    TensorRange,
    check,
)
from octavo._errors import (
    BadInputError,
    CancelledError,
    Error,
    InternalError,
    OctavoWarning,
    UnsupportedError,
)
from octavo._evaluate import Evaluation, OutputComparison, evaluate
from octavo._inference import CompiledModel, CompileOptions, InferRequest, compile
from octavo._layout import Layout, TensorInfo, guess_layout, real_values
from octavo._metrics import ImagePlacement, Metric, Outcome
from octavo._model import (
    Model,
    ModelSummary,
    load_extension,
    optimized,
    summarize,
    with_float16_weights,
)
from octavo._preprocess import add_postprocessing, add_preprocessing, embed_image_options
from octavo._quantize import quantize, tune
from octavo._queue import FinishedJob, InferQueue
from octavo._reading import read_model
from octavo._recipe import Range, Recipe, apply_recipe, merge_recipes, read_recipe
from octavo._results import (
    CollapseError,
    ModelCost,
    QuantizedLayer,
    QuantizeResult,
    TuneChange,
    TunePoint,
    TuneResult,
    TuneVerdict,
)
from octavo._samples import (
    Annotation,
    Box,
    Dataset,
    LabelledBox,
    RawFormat,
    Sample,
    SampleInput,
    open_dataset,
    read_sample,
    synthetic_images,
)
from octavo._timing import BenchmarkResult, LayerProfile, Profile, benchmark, profile, random_inputs

__version__ = _core.version()

__all__ = [
    "Annotation",
    "BadInputError",
    "BenchmarkResult",
    "Box",
    "CancelledError",
    "CheckResult",
    "ClassScore",
    "CollapseError",
    "CompileOptions",
    "CompiledModel",
    "Dataset",
    "Error",
    "Evaluation",
    "Finding",
    "FinishedJob",
    "ImagePlacement",
    "InferQueue",
    "InferRequest",
    "InternalError",
    "LabelledBox",
    "LayerCheck",
    "LayerProfile",
    "Layout",
    "Measure",
    "Metric",
    "Model",
    "ModelCost",
    "ModelSummary",
    "OctavoWarning",
    "Outcome",
    "OutputCheck",
    "OutputComparison",
    "Profile",
    "QuantizeResult",
    "QuantizedLayer",
    "Range",
    "RawFormat",
    "Recipe",
    "Sample",
    "SampleInput",
    "TensorInfo",
    "TensorRange",
    "TuneChange",
    "TunePoint",
    "TuneResult",
    "TuneVerdict",
    "UnsupportedError",
    "add_postprocessing",
    "add_preprocessing",
    "apply_recipe",
    "benchmark",
    "calibrate",
    "check",
    "compile",
    "embed_image_options",
    "evaluate",
    "guess_layout",
    "load_extension",
    "merge_recipes",
    "open_dataset",
    "optimized",
    "profile",
    "quantize",
    "random_inputs",
    "read_model",
    "read_recipe",
    "read_sample",
    "real_values",
    "step",
    "summarize",
    "synthetic_images",
    "tune",
    "with_float16_weights",
]

# Tracebacks should name an exception by its public path.
for _class in (Error, OctavoWarning, *Error.__subclasses__()):
    _class.__module__ = __name__
