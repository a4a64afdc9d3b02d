"""MNN's files, by its own converter and quantizer.

The tools are called directly, because the commands `mnnconvert` and `mnnquant` report their use.
"""

import json
import multiprocessing
from pathlib import Path

import _tools
import numpy as np

from harness.samples import Sample


def convert(source: Path, result: Path) -> None:
    files = ["--modelFile", str(source), "--MNNModel", str(result)]
    _tools.mnnconvert(["mnnconvert", "--framework", "ONNX", *files])


def quantize(source: Path, form: str, samples: list[Sample], result: Path) -> None:
    """With 7 bits it may use AVX2's byte products, whose sums would saturate with 8."""
    bits = int(form.removesuffix("-bit"))
    ((name, values),) = samples[0].items()
    inputs = {"inputs": [{"name": name, "shape": values.shape}]}
    Path("samples/0").mkdir(parents=True)
    Path("samples/0/input.json").write_text(json.dumps(inputs))
    np.savetxt(f"samples/0/{name}.txt", values.reshape(-1, values.shape[-1]), "%.4f")
    settings = {"path": "samples/", "input_type": "sequence", "batch_size": 1, "quant_bits": bits}
    settings |= dict.fromkeys(("feature_clamp_value", "weight_clamp_value"), 2 ** (bits - 1) - 1)
    arguments = ["mnnquant", str(source), str(result), "settings.json"]
    for method in ("KL", "EMA"):  # The first, which is the default, crashes on some networks.
        settings |= {"feature_quantize_method": method, "weight_quantize_method": "MAX_ABS"}
        Path("settings.json").write_text(json.dumps(inputs | settings))
        process = multiprocessing.Process(target=_tools.mnnquant, args=[arguments])
        process.start()
        process.join()
        if process.exitcode == 0:
            return
