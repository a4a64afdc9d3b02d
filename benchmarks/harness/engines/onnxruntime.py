"""ONNX Runtime, with its inputs and outputs bound beforehand."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx.parser

from harness import runtimes
from harness.engines import Loaded, Request
from harness.samples import Sample

# 64 products of 255 and 127. Without VNNI, pairs of them saturate in ONNX Runtime's kernels.
SATURATION_PROBE = """<ir_version: 8, opset_import: ["" : 13]>
probe (uint8[1, 64] x, int8[64, 1] w) => (int32[1, 1] y) { y = MatMulInteger(x, w) }"""


def isa() -> str:
    probe = onnx.parser.parse_model(SATURATION_PROBE).SerializeToString()
    x, w = np.full((1, 64), 255, "u1"), np.full((64, 1), 127, "i1")
    (total,) = runtimes.onnxruntime.InferenceSession(probe).run(None, {"x": x, "w": w})
    return "dot-product" if total == 64 * 255 * 127 else "saturating"


def load(model: Path, sample: Sample, threads: int, count: int) -> Loaded:
    session = runtimes.onnxruntime_session(model, threads)
    requests: list[Request] = []
    for _ in range(count):
        binding = session.io_binding()  # Bound tensors keep Python's conversions out of the time.
        for name, array in sample.items():
            binding.bind_cpu_input(name, array)
        for output in session.get_outputs():
            binding.bind_output(output.name)
        requests.append(partial(session.run_with_iobinding, binding))
    return Loaded(requests, isa())
