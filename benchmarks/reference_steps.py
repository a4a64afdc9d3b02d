"""Prints the share of a model's time that goes to steps with no fast kernel, in FP32 and in INT8.

    python benchmarks/reference_steps.py vit_b16 minilm path/to/model.onnx

A name without a suffix is one of scripts/export_models.py. The inputs are noise.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from harness.workspace import MODELS, OCTAVO, output_of, required

# The size of every input, for models that leave more than the batch size open.
SHAPES = {
    "minilm": [1, 128],
    "distilbert_sst2": [1, 128],
    "rapidocr_det": [1, 3, 640, 640],
    "rapidocr_rec": [1, 3, 48, 320],
    "rapidocr_cls": [1, 3, 48, 192],
}


def write_noise(model: Path, path: Path, seed: int) -> None:
    graph = onnx.load(model).graph
    weights = {tensor.name for tensor in graph.initializer}  # Older files list them as inputs.
    random = np.random.default_rng(seed)
    arrays: dict[str, Any] = {}
    for value in (value for value in graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        shape = SHAPES.get(model.stem, [max(dim.dim_value, 1) for dim in tensor.shape.dim])
        if value.name == "input_ids":
            arrays[value.name] = random.integers(1000, 20000, shape)
        elif tensor.elem_type == onnx.TensorProto.INT64:
            arrays[value.name] = np.full(shape, value.name == "attention_mask", np.int64)
        else:
            arrays[value.name] = random.standard_normal(shape, np.float32)
    np.savez(path, **arrays)


def reference_share(model: Path, sample: Path) -> float:
    options = ("--threads", "1", "--time", "1", "--json")
    profile = json.loads(output_of(OCTAVO, "profile", model, sample, *options))
    slow = sum(layer["time_ms"] for layer in profile["layers"] if layer["reference"])
    return float(100 * slow / profile["total_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    for model in parser.parse_args().models:
        source = required(model if model.suffix else MODELS / f"{model}.onnx")
        with tempfile.TemporaryDirectory() as folder:
            data, int8 = Path(folder, "samples"), Path(folder, "int8.onnx")
            data.mkdir()
            for seed in range(8):
                write_noise(source, data / f"{seed}.npz", seed)
            output_of(OCTAVO, "quantize", source, "--data", data, "-o", int8)
            shares = [reference_share(path, data / "0.npz") for path in (source, int8)]
        print(f"{source.stem}: {shares[0]:.1f}% in FP32, {shares[1]:.1f}% in INT8", flush=True)


if __name__ == "__main__":
    main()
