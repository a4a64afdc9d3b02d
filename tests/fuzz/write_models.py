"""Writes seeds for the ONNX and .oct targets into the folder that is named.

ONNX's node cases take even their axes and shapes as inputs, and so would never reach a pass or a
kernel. Here all inputs but the first are constants. A few small networks reach the fusions.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e/helpers"))
from onnx_sketch import Sketch, port

CASES = Path("/usr/share/libonnx-testdata/data/node")
IMAGE = [1, 4, 6, 6]


def with_constants(case: Path) -> onnx.ModelProto:
    model = onnx.load(case / "model.onnx")
    for index, value in enumerate(model.graph.input):
        if index > 0 and value.type.HasField("tensor_type"):
            tensor = onnx.load_tensor(case / "test_data_set_0" / f"input_{index}.pb")
            tensor.name = value.name
            model.graph.initializer.append(tensor)
    return model


def convolutions(s: Sketch) -> str:
    x = s.conv(s.Pad(s.Mul("x", s.normal(4, 1, 1)), [0, 0, 1, 1] * 2), 4, 4, strides=[2, 2])
    x = s.Clip(s.BatchNormalization(x, *[np.abs(s.normal(4))] * 4), 0.0, 6.0)
    x = s.Add(s.conv(x, 4, 4, group=4, dilations=[1, 1], strides=[1, 1]), x)
    x = s.Concat(s.conv(x, 4, 2, 1), s.conv(x, 4, 2, 1), axis=1)
    return s.Softmax(s.dense(s.Flatten(s.MaxPool(x, kernel_shape=[2, 2], pads=[0] * 4)), 36, 3))


def decoder(s: Sketch) -> str:
    x = s.ConvTranspose("x", s.normal(4, 2, 2, 2), strides=[2, 2], pads=[0] * 4)
    x = s.Mul(x, s.Sigmoid(s.conv(s.GlobalAveragePool(x), 2, 2, 1)))
    x = s.Resize(s.AveragePool(x, kernel_shape=[3, 3], strides=[3, 3]), "", [1.0, 1, 2, 2])
    return s.Transpose(s.Relu(s.Transpose(x, perm=[0, 2, 3, 1])), perm=[0, 3, 1, 2])


def attention(s: Sketch) -> str:
    centred = s.Sub("x", s.ReduceMean("x", axes=[-1]))
    x = s.Div(centred, s.Sqrt(s.Add(s.ReduceMean(s.Pow(centred, 2.0), axes=[-1]), 1e-5)))
    scores = s.MatMul(s.dense(x, 6, 4), s.Transpose(s.dense(x, 6, 4), perm=[0, 1, 3, 2]))
    y = s.MatMul(s.Softmax(s.Add(s.Div(scores, 2.0), s.normal(6))), x)
    return s.Reshape(y, s.Concat(s.Slice(s.Shape("x"), [0], [2]), [-1], axis=0))


def main(folder: Path) -> None:
    def octavo(*words: object) -> None:
        """Not every case is one that Octavo takes."""
        program = os.environ.get("OCTAVO", "build/octavo")
        subprocess.run([program, *map(str, words), "--threads=1"], capture_output=True, check=False)

    for case in sorted(CASES.iterdir()):
        onnx.save(with_constants(case), folder / f"{case.name}.onnx")
    samples = folder / "samples.npy"
    np.save(samples, Sketch().normal(8, *IMAGE[1:]))
    for network in (convolutions, decoder, attention):
        for batch in (1, "n"):
            sketch, stem = Sketch(), folder / f"{network.__name__}_{batch}"
            y = network(sketch)
            source = sketch.save(stem.with_suffix(".onnx"), [port("x", [batch, *IMAGE[1:]])], y=y)
            octavo("quantize", source, "--data", samples, "-o", f"{stem}_int8.onnx")
    for model in sorted(folder.glob("*.onnx")):
        octavo("compile", model, "-o", model.with_suffix(".oct"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
