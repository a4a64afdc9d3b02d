"""Whether a converted model still computes what the original does, so that its time may count."""

import numpy as np

from harness.samples import Array

MAX_FLOAT_ERROR = 0.01  # Some runtimes approximate GELU and the sigmoid.
# Only a broken INT8 model is to fail. With trained weights, ranges from a few samples cost much
# accuracy and no time. Random weights quantize well, and even a broken model keeps their biases.
MIN_CORRELATION, MIN_CORRELATION_IF_RANDOM = 0.5, 0.9


def disagreement(output: Array, wanted: Array, quantized: bool, random_weights: bool) -> str | None:
    if output.size != wanted.size:
        return f"the output has the shape {output.shape} instead of {wanted.shape}"
    output, wanted = output.ravel().astype("f8"), wanted.ravel().astype("f8")
    with np.errstate(all="ignore"):  # NaN fails either test.
        if quantized:
            found = np.corrcoef(output, wanted)[0, 1]
            least = MIN_CORRELATION_IF_RANDOM if random_weights else MIN_CORRELATION
            return None if found >= least else f"the correlation is only {found:.2f}"
        error = np.linalg.norm(output - wanted) / np.linalg.norm(wanted)
    return None if error <= MAX_FLOAT_ERROR else f"the relative error is {error:.3f}"
