"""Makes one file for a peer, and fails unless its output is that of the float ONNX model.

    python -m harness.converters SIDE FORM ONNX_MODEL SOURCE SAMPLES RESULT

SOURCE is the ONNX model for the form FP32, and else the peer's float file.
"""

import contextlib
import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from harness import engines, samples
from harness.converters.agreement import disagreement
from harness.samples import Sample


def samples_for(side: str, originals: list[Sample]) -> list[Sample]:
    return list(map(samples.channels_last, originals)) if side == "litert" else originals


def fault_of(side: str, form: str, model: Path, sample: Sample, result: Path) -> str | None:
    run = engines.load(side, result, samples_for(side, [sample])[0], 1, 1).output
    assert run
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    output, wanted = run(), session.run(None, sample)[0]
    if side == "litert" and output.shape != wanted.shape:
        output = np.moveaxis(output, -1, 1)
    weights = session.get_modelmeta().custom_metadata_map.get("weights")
    return disagreement(output, wanted, form != "FP32", weights == "random")


def main() -> None:
    side, form = sys.argv[1:3]
    model, source, folder, result = (Path(word).resolve() for word in sys.argv[3:])
    originals = [samples.load(file) for file in sorted(folder.iterdir())]
    converter = importlib.import_module(f"harness.converters.{side}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if form == "FP32":
            converter.convert(source, result)
        else:
            converter.quantize(source, form, samples_for(side, originals), result)
    sys.exit(fault_of(side, form, model, originals[0], result))


if __name__ == "__main__":
    main()
