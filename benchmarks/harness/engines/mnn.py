"""MNN, through its sessions. A run may overwrite the input, so each copies it in again."""

from pathlib import Path

import MNN
import numpy as np

from harness.engines import Loaded, visible_isa
from harness.samples import Array, Sample

FLOAT, CHANNELS_FIRST = MNN.Halide_Type_Float, MNN.Tensor_DimensionType_Caffe


class Session:
    def __init__(self, model: Path, values: Array, threads: int) -> None:
        self.interpreter = MNN.Interpreter(str(model))
        settings = {"backend": "CPU", "numThread": threads, "precision": "high"}
        self.session = self.interpreter.createSession(settings)
        self.input = self.interpreter.getSessionInput(self.session)
        self.values = MNN.Tensor(values.shape, FLOAT, values, CHANNELS_FIRST)

    def run(self) -> None:
        self.input.copyFrom(self.values)
        if status := self.interpreter.runSession(self.session):
            raise RuntimeError(f"MNN's run ended with status {status}")

    def output(self) -> Array:
        self.run()
        result = self.interpreter.getSessionOutput(self.session)
        copy = MNN.Tensor(result.getShape(), FLOAT, CHANNELS_FIRST)
        result.copyToHostTensor(copy)
        return np.array(copy.getNumpyData())


def load(model: Path, sample: Sample, threads: int, count: int) -> Loaded:
    (values,) = sample.values()
    sessions = [Session(model, values, threads) for _ in range(count)]
    return Loaded([session.run for session in sessions], visible_isa(), sessions[0].output)
