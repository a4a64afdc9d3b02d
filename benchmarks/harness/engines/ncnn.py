"""ncnn. A model is a .param file, with its weights in a .bin file beside it."""

from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from harness.engines import Loaded, visible_isa
from harness.samples import Array, Sample


def network(model: Path, threads: int) -> Any:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    if net.load_param(str(model)) or net.load_model(str(model.with_suffix(".bin"))):
        raise RuntimeError("ncnn cannot load the model")
    return net


def mat_of(values: Array) -> Any:
    """pnnx takes the first axis for a batch, unless it counts the rows of a matrix."""
    is_matrix = values.ndim == 2 and len(values) > 1
    return (ncnn.Mat(values) if is_matrix else ncnn.Mat(values, batch_index=0)).clone()


def array_of(mat: Any) -> Array:
    return np.array(mat.numpy(batch_index=0))


def load(model: Path, sample: Sample, threads: int, count: int) -> Loaded:
    (values,) = sample.values()
    net, batch = network(model, threads), mat_of(values)

    def run() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", batch)
            status, result = extractor.extract("out0")
        if status:
            raise RuntimeError(f"ncnn's run ended with status {status}")
        return result

    return Loaded([run] * count, visible_isa(), lambda: array_of(run()))
