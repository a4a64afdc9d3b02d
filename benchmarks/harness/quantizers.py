"""The peers' quantizers. Each writes a model for its own runtime, and the result is cached.

They are imported late: that takes seconds, and must follow the settings of runtimes.py.
"""

import importlib.metadata
import logging
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sys import stderr
from typing import Any, ClassVar

import onnx

from harness import runtimes
from harness.samples import Sample, load
from harness.workspace import cached, key_of

VERSIONS = runtimes.VERSIONS | {"nncf": importlib.metadata.version("nncf")}


@dataclass(frozen=True)
class Quantizer:
    """Subclasses have the settings as fields, whose defaults are the peer's own."""

    tool: ClassVar[str]
    suffix: ClassVar[str]
    name: str

    def quantized(self, model: Path, samples: Path) -> Path:
        """`samples` is a folder with an .npz for each. The result is kept beside the model."""
        stem = f"{self.tool}-{self.name}".lower().replace(",", "").replace(" ", "-")
        path = model.with_name(f"{stem}-{key_of(self, VERSIONS, samples.name)}{self.suffix}")
        logging.disable(logging.WARNING)
        with redirect_stdout(stderr):
            return cached(path, partial(self.write, model, sorted(samples.iterdir())))

    def write(self, model: Path, samples: list[Path], path: Path) -> None:
        raise NotImplementedError


class Feed:
    """Hands samples to ONNX Runtime's quantizer."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files
        self.set_range(0, len(files))

    def __len__(self) -> int:
        return len(self.files)

    def set_range(self, start_index: int, end_index: int) -> None:
        self.samples = map(load, self.files[start_index:end_index])

    def get_next(self) -> Sample | None:
        return next(self.samples, None)


def preprocess_for_onnxruntime(source: Path, path: Path) -> None:
    """ONNX Runtime's own preparation for quantizing, on an opset that has per-channel scales."""
    from onnxruntime import quantization

    model = onnx.load(source)
    if any(opset.domain == "" and opset.version < 13 for opset in model.opset_import):
        model = onnx.version_converter.convert_version(model, 13)
    # Given a model rather than a file, it can leave out its optimizations.
    onnx.save(model, path)
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)


def fused_for_onnxruntime(model: Path) -> Path:
    """A transformer after ONNX Runtime's offline optimizer, which fuses attention and more."""

    def write(path: Path) -> None:
        from onnxruntime.transformers import optimizer

        kind = "bert" if onnx.load(model).graph.input[0].name == "input_ids" else "vit"
        optimizer.optimize_model(str(model), kind, opt_level=0).save_model_to_file(str(path))

    return cached(model.parent / f"fused-{VERSIONS['onnxruntime']}" / model.name, write)


@dataclass(frozen=True)
class OnnxRuntime(Quantizer):
    tool = "ONNX Runtime"
    suffix = ".onnx"

    form: str = "QDQ"  # Or "QOperator", or "dynamic" for ranges that are found at run time.
    per_channel: bool = False
    activations: str = "QInt8"
    ranges: str = "MinMax"
    operators: tuple[str, ...] = ()  # Those to quantize; by default all.

    def write(self, model: Path, samples: list[Path], path: Path) -> None:
        from onnxruntime import quantization

        prepared = model.with_name(f"onnxruntime-{VERSIONS['onnxruntime']}.onnx")
        cached(prepared, partial(preprocess_for_onnxruntime, model))
        options: dict[str, Any] = {
            "per_channel": self.per_channel,
            "op_types_to_quantize": list(self.operators) or None,
        }
        if self.form == "dynamic":
            # Shape inference does not see through the optimizer's own operators.
            options["extra_options"] = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            quantization.quantize_dynamic(prepared, path, **options)
            return
        if self.ranges != "MinMax":  # Histograms are fed a few samples at a time, to fit in memory.
            options["extra_options"] = {"CalibStridedMinMax": 8}
        quantization.quantize_static(
            prepared,
            path,
            Feed(samples),
            quant_format=quantization.QuantFormat[self.form],
            activation_type=quantization.QuantType[self.activations],
            calibrate_method=quantization.CalibrationMethod[self.ranges],
            **options,
        )


@dataclass(frozen=True)
class Nncf(Quantizer):
    tool = "NNCF"
    suffix = ".xml"

    preset: str = ""  # "mixed" makes activations asymmetric.
    fast_bias_correction: bool = True
    overflow_fix: str = ""  # "disable" gives all weights 8 bits.
    transformer: bool = False
    smoothing: float = 0.95  # SmoothQuant's strength, for transformers.

    def write(self, model: Path, samples: list[Path], path: Path) -> None:
        import nncf

        advanced = nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix(self.overflow_fix) if self.overflow_fix else None,
            smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=self.smoothing),
        )
        quantized = nncf.quantize(
            # Merely read, the graph has its biases in a form that NNCF would leave uncorrected.
            runtimes.openvino.convert_model(model),
            nncf.Dataset(samples, load),
            subset_size=len(samples),
            preset=nncf.QuantizationPreset(self.preset) if self.preset else None,
            fast_bias_correction=self.fast_bias_correction,
            model_type=nncf.ModelType.TRANSFORMER if self.transformer else None,
            advanced_parameters=advanced,
        )
        runtimes.openvino.save_model(quantized, path, compress_to_fp16=False)
