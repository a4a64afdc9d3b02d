"""Written files mean the same in other runtimes, with their optimizers on, as they do in Octavo.

The networks are seeded chains of convolutions, pools, pads, resizes and activation functions, with
random attributes. Set OCTAVO_RANDOM_NETWORKS to try more of them.
"""

import os

import numpy as np
import onnx
import pytest

from onnx_sketch import Sketch, port
from openvino_runtime import in_openvino
from support import run_onnxruntime, sqnr_db

NETWORKS = int(os.environ.get("OCTAVO_RANDOM_NETWORKS", "30"))
CHANNELS = 8


class Chain:
    """Each step knows a lower bound on the sides of its output, so that the next window fits."""

    def __init__(self, seed):
        self.s = Sketch(seed)
        self.shape = [3, self.pick(range(9, 17)), self.pick(range(9, 17))]
        self.side = min(self.shape[1:])
        x = self.s.conv("x", 3, CHANNELS, 1)
        steps = [
            self.conv,
            self.transposed,
            self.pool,
            self.pool,
            self.pad,
            self.resize,
            self.activate,
        ]
        for _ in range(3):
            x = self.pick(steps)(x)
            if self.pick([False, True]):
                x = self.s.conv(x, CHANNELS, CHANNELS, 1)
        self.output = self.s.conv(x, CHANNELS, 4, 1)

    def pick(self, options):
        return options[self.s.random.integers(len(options))]

    def window(self, dilates):
        kernel = [self.pick(range(1, min(self.side, 4) + 1)) for _ in "hw"]
        window = {"kernel_shape": kernel, "strides": [self.pick([1, 1, 2, 3]) for _ in "hw"]}
        if dilates and 2 * max(kernel) - 1 <= self.side:
            window["dilations"] = [self.pick([1, 2]) for _ in "hw"]
        padding = self.pick(["SAME_UPPER", "SAME_LOWER", "VALID", "pads", "pads", "pads"])
        if padding == "pads":
            window["pads"] = [self.pick(range(size)) for size in 2 * kernel]
        else:
            window["auto_pad"] = padding
        span = 2 * max(kernel) - 1 if "dilations" in window else max(kernel)
        self.side = (self.side - span) // max(window["strides"]) + 1
        return window

    def conv(self, x):
        window, group = self.window(self.pick([False, True])), self.pick([1, 2, CHANNELS])
        shape = (CHANNELS, CHANNELS // group, *window["kernel_shape"])
        weights = self.s.normal(*shape, deviation=np.prod(shape[1:]) ** -0.5)
        return self.s.Conv(x, weights, self.s.normal(CHANNELS), group=group, **window)

    def transposed(self, x):
        size, stride = self.pick([(2, 2), (3, 2), (4, 2), (3, 1)])
        padding = self.pick(
            [{}, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"pads": [0, 1, 1, 0]}]
        )
        extra = {"output_padding": [1, 0]} if stride > 1 and self.pick([False, True]) else {}
        weights = self.s.normal(CHANNELS, CHANNELS, size, size, deviation=0.2)
        extra = {} if "auto_pad" in padding else extra
        return self.s.ConvTranspose(x, weights, strides=[stride] * 2, **padding, **extra)

    def pool(self, x):
        window = self.window(self.pick([False, False, True]))
        window["ceil_mode"] = self.pick([0, 1]) if "pads" in window else 0
        if self.pick([False, True]):
            return self.s.MaxPool(x, **window)
        undefined = window["ceil_mode"] and "dilations" in window
        return self.s.AveragePool(x, count_include_pad=self.pick([0, 1 - undefined]), **window)

    def pad(self, x):
        mode = self.pick(["constant", "constant", "reflect", "edge"])
        top, left, bottom, right = (self.pick(range(min(self.side, 3))) for _ in range(4))
        value = self.pick([0.0, 0.5]) if mode == "constant" else 0.0
        if self.pick([False, True]):
            return self.s.Pad(x, [top, left, bottom, right], value, [2, 3], mode=mode)
        return self.s.Pad(x, [0, 0, top, left, 0, 0, bottom, right], value, mode=mode)

    def resize(self, x):
        modes = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
        attributes = {
            "mode": self.pick(["nearest", "linear"]),
            "coordinate_transformation_mode": self.pick(modes),
        }
        if attributes["mode"] == "nearest":
            attributes["nearest_mode"] = self.pick(
                ["floor", "round_prefer_floor", "round_prefer_ceil"]
            )
        if self.pick([False, True]):
            sizes = [self.pick([5, 8, 16]) for _ in "hw"]
            self.side = min(sizes)
            if self.pick([False, True]):
                return self.s.Resize(x, "", "", sizes, axes=[2, 3], **attributes)
            whole = self.s.Concat(self.s.Shape(x, end=2), sizes, axis=0)  # As PyTorch writes it.
            return self.s.Resize(x, "", "", whole, **attributes)
        scales = [self.pick([1.0, 2.0, 4.0]) for _ in "hw"]
        if self.pick([False, True]):
            return self.s.Resize(x, "", scales, axes=[-2, -1], **attributes)
        return self.s.Resize(x, "", [1.0, 1.0, *scales], **attributes)

    def activate(self, x):
        name = self.pick(["Relu", "LeakyRelu", "HardSwish", "HardSigmoid", "Sigmoid", "Tanh"])
        return getattr(self.s, name)(x)

    def save(self, path):
        shape = self.pick([[1, *self.shape], ["n", *self.shape], ["n", 3, "h", "w"]])
        model = onnx.load(self.s.save(path, [port("x", shape)], y=self.output))
        model.opset_import[0].version, model.ir_version = 22, 10
        onnx.save(model, path)
        return path


def run_openvino(path, inputs):
    return {"y": in_openvino(path)(inputs)[0]}


@pytest.mark.parametrize("seed", range(NETWORKS))
@pytest.mark.parametrize("target", ["onnxruntime", "openvino"])
def test_a_runtime_agrees_with_octavo(octavo, tmp_path, target, seed):
    run = run_onnxruntime if target == "onnxruntime" else run_openvino
    chain = Chain(seed)
    model = chain.save(tmp_path / "m.onnx")
    trial = {"x": chain.s.normal(1, *chain.shape, deviation=0.8)}
    exact = octavo.infer(model, trial)["y"]

    octavo("compile", model, "-o", tmp_path / "float.onnx")
    assert sqnr_db(run(tmp_path / "float.onnx", trial)["y"], exact) > 80

    path, data = tmp_path / "int8.onnx", tmp_path / "data.npy"
    np.save(data, chain.s.normal(24, *chain.shape))
    # The verdict may be poor, where an output hardly depends on the input.
    octavo(
        "quantize",
        model,
        "--data",
        data,
        "--target",
        target,
        "--no-fallback",
        "-o",
        path,
        status=None,
    )
    onnx.checker.check_model(path, full_check=True)
    ours = octavo.infer(path, trial)["y"]
    # Rounding differently may add about as much noise as quantizing did.
    assert sqnr_db(run(path, trial)["y"], ours) > min(sqnr_db(ours, exact), 40) - 3
