"""Loads a model in OpenVINO, on one thread and with its float layers in float32."""

from pathlib import Path

import openvino


def in_openvino(path: Path) -> openvino.CompiledModel:
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    return openvino.Core().compile_model(path, "CPU", settings)
