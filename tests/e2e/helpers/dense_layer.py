"""One dense layer, for the tests that write it in each form that a format has for it (P27)."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from onnx_sketch import Sketch, port, quantize
from support import Octavo, range_error, sqnr_db

WEIGHTS, BIAS, DATA, TRIAL = (
    np.random.default_rng(shape).normal(size=shape).astype(np.float32)
    for shape in ((24, 10), (10,), (64, 24), (1, 24))
)


def check_dense_forms(octavo: Octavo, folder: Path, models: Iterable[Path]) -> None:
    """Each model, of an input x of [1, 24], is quantized whole and as ONNX's Gemm is."""

    def int8_result(model: Path) -> np.ndarray:
        result = quantize(octavo, model, {"x": DATA})
        assert result.report["int8_share"] == 100, model
        (y,) = octavo.infer(result.path, {"x": TRIAL}).values()
        return y.reshape(1, -1)

    s = Sketch()
    gemm = s.save(folder / "gemm.onnx", [port("x", [1, 24])], y=s.Gemm("x", WEIGHTS, BIAS))
    expected = int8_result(gemm)
    assert sqnr_db(expected, TRIAL @ WEIGHTS + BIAS) > 30
    for model in models:
        # One step of a weight or of the input would show as 1e-3.
        assert range_error(int8_result(model), expected) < 1e-5, model
