"""The three runtimes, set up to compute as the model says and as fast as they can."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness.samples import Array, Sample
from harness.workspace import CORES, OCTAVO, output_of

# No telemetry, and no more threads than cores in the sessions that the quantizers make.
os.environ.update(CI="true", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")
os.environ["ORT_INTRA_OP_NUM_THREADS"] = str(CORES)

import onnxruntime as onnxruntime  # Other modules take the two from here, for those settings.
import openvino as openvino

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(3)

VERSIONS = {"onnxruntime": onnxruntime.__version__, "openvino": openvino.__version__.split("-")[0]}


def onnxruntime_session(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def openvino_model(model: Path, threads: int, streams: int = 1) -> Any:
    # Left to itself, it computes float layers in bfloat16 on CPUs that have that.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": str(streams)}
    settings |= {"INFERENCE_NUM_THREADS": str(threads), "ENABLE_HYPER_THREADING": "YES"}
    return openvino.Core().compile_model(model, "CPU", settings)


def function_of(model: Path) -> Callable[[Sample], Array]:
    """The model's first output: in OpenVINO for one of its files, and else in ONNX Runtime."""
    if model.suffix == ".xml":
        request = openvino_model(model, CORES).create_infer_request()
        return lambda sample: request.infer(sample)[0]
    session = onnxruntime_session(model, CORES)
    return lambda sample: session.run(None, sample)[0]


def run_octavo(model: Path, files: list[Path]) -> list[Array]:
    """The only output, for each .npz. One command takes all the samples of one size."""
    groups = defaultdict(list)
    for file in files:
        groups[file.stat().st_size].append(file)
    outputs: dict[Path, Array] = {}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "outputs.npy")
        for group in groups.values():
            output_of(OCTAVO, "run", model, *group, "-o", result)
            outputs.update(zip(group, np.split(np.load(result), len(group)), strict=True))
    return [outputs[file] for file in files]
