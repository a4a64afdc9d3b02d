"""Networks on which INT8 is often no faster than float. Each is written, and comes with samples."""

from pathlib import Path

import onnx

from onnx_sketch import Sketch, port
from support import Tensors

SAMPLES = 16
Written = tuple[Path, Tensors]


def residual(path: Path, opset: int = 13, side: int = 8) -> Written:
    s = Sketch()

    def layer(x: str, inputs: int) -> str:
        gains, variances = s.random.uniform(0.8, 1.2, (2, 32))
        shifts = s.normal(32, deviation=0.2)
        return str(s.BatchNormalization(s.conv(x, inputs, 32), gains, shifts, shifts, variances))

    # Every opset gets these, since their names are drawn from the same stream as the weights.
    low, high, axes = s.constant(0.0), s.constant(6.0), s.constant([2, 3])

    def relu6(x: str) -> str:
        return str(s.Clip(x, min=0.0, max=6.0) if opset < 11 else s.Clip(x, low, high))

    x = s.Relu(layer("x", 3))
    for _ in range(2):
        x = s.Relu(s.Add(layer(relu6(layer(x, 32)), 32), x))
    if opset < 18:
        x = s.ReduceMean(x, axes=[2, 3], keepdims=0)
    else:
        x = s.ReduceMean(x, axes, keepdims=0)
    y = s.Gemm(x, s.normal(32, 10), s.normal(10))
    model = onnx.load(s.save(path, [port("x", [1, 3, side, side])], y=y))
    model.opset_import[0].version = opset
    onnx.save(model, path)
    return path, {"x": s.normal(SAMPLES, 3, side, side)}


def strided(path: Path, side: int = 32) -> Written:
    s = Sketch()
    x = "x"
    for inputs in (3, 16, 16, 16, 16):
        x = s.Relu(s.conv(x, inputs, 16, strides=[2, 2]))
    s.save(path, [port("x", [1, 3, side, side])], y=x)
    return path, {"x": s.normal(SAMPLES, 3, side, side)}


def vocoder(path: Path, length: int = 16) -> Written:
    s = Sketch()
    x = s.ConvTranspose("x", s.normal(32, 16, 8, deviation=0.12), strides=[4], pads=[2, 2])
    for dilation in (1, 3, 5):
        weights = s.normal(16, 16, 3, deviation=0.14)
        x = s.Add(x, s.Conv(s.LeakyRelu(x), weights, dilations=[dilation], pads=[dilation] * 2))
    y = s.Tanh(s.Conv(s.LeakyRelu(x), s.normal(1, 16, 7, deviation=0.03), pads=[3, 3]))
    s.save(path, [port("x", [1, 32, "length"])], y=y)
    return path, {"x": s.normal(SAMPLES, 32, length)}


def layer_kinds(path: Path, side: int = 8) -> Written:
    s = Sketch()
    x = s.Relu(s.conv("x", 32, 32, name="plain"))
    x = s.Relu(s.conv(x, 32, 32, group=32, name="depthwise"))
    x = s.Relu(s.conv(x, 32, 32, group=2, name="grouped"))
    y = s.conv(x, 32, 32, strides=[2, 2], name="strided")
    s.save(path, [port("x", [1, 32, side, side])], y=y)
    return path, {"x": s.normal(SAMPLES, 32, side, side)}
