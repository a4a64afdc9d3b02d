"""Faults that other quantizers are known for, where no test of a single feature rules them out.

Tests of the others are marked with their numbers too, as in `git grep -iE 'p22\\b' tests`. Nothing
here judges a time; benchmarks/small_layers.py times the same networks.
"""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from PIL import Image

from onnx_sketch import Sketch, port, quantize
from small_networks import layer_kinds, residual, strided, vocoder
from support import run_onnxruntime, sqnr_db

ISAS = [
    "amx",
    "avx512-vnni",
    "avx512",
    "avx-vnni",
    "avx2",
    "neon-i8mm",
    "neon-dot",
    "neon",
    "scalar",
]


def profile(octavo, path, *options):
    return octavo.json("profile", path, "--iterations", 1, "--threads", 1, *options)


def runs_on(octavo, path, isa):
    return octavo("inspect", path, "--isa", isa, status=None).returncode == 0


def test_p1_every_opset_gives_one_fused_plan(octavo, tmp_path):
    plans = []
    for opset in (10, 13, 21):
        model, data = residual(tmp_path / "m.onnx", opset)
        options = ["--isa", "avx2"] * runs_on(octavo, model, "avx2")
        result = quantize(octavo, model, data, *options)
        assert min(result.report["latency_ms"]["float"], result.report["latency_ms"]["int8"]) > 0
        steps = profile(octavo, result.path, *options)["layers"]
        plans.append([(step["op"], step["kernel"], step["precision"]) for step in steps])
    assert plans[0] == plans[1] == plans[2]
    assert [precision for op, _, precision in plans[0] if op == "Layer"] == ["int8"] * 6
    # Normalizations, sums and activations are all inside the layers.
    assert len(plans[0]) <= 6 + 4, plans[0]


def test_p2_the_verdict_on_speed_follows_the_measured_times(octavo, tmp_path):
    model, data = strided(tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", data["x"])
    line = ("quantize", model, "--data", tmp_path / "x.npy", "-o", tmp_path / "q.onnx")
    # The reference device runs a quantized graph as the float one and more, so it is the slower.
    for device in ("cpu", "reference"):
        words = octavo(*line, "--threads", 1, "--device", device).stdout.split()
        at = words.index("latency")
        floats, integers = float(words[at + 1]), float(words[at + 3])
        assert floats == integers or ("slower" in words) == (integers > floats)


def test_p3_a_vocoder_of_any_length_runs_on_integer_kernels(octavo, tmp_path):
    model, data = vocoder(tmp_path / "m.onnx")
    path = quantize(octavo, model, data).path
    for length in (5, 37):
        steps = profile(octavo, path, "--data-shape", f"[1,32,{length}]")["layers"]
        assert [step["precision"] for step in steps if step["op"] == "Layer"] == ["int8"] * 5
        assert not any(step["reference"] for step in steps)
        trial = {"x": Sketch(length).normal(1, 32, length)}
        assert sqnr_db(octavo.infer(path, trial)["y"], run_onnxruntime(model, trial)["y"]) > 28


def test_p3_a_step_without_a_kernel_is_flagged(octavo, tmp_path):
    s = Sketch()
    y = s.Det(s.conv("x", 4, 4), name="odd")
    model = s.save(tmp_path / "m.onnx", [port("x", [1, 4, 3, 3])], y=y)
    assert [step["name"] for step in profile(octavo, model)["layers"] if step["reference"]] == [
        "odd"
    ]
    assert "without a fast kernel" in octavo("profile", model, "--iterations", 1).stdout


def test_p4_each_kind_of_layer_has_a_named_kernel_on_each_instruction_set(octavo, tmp_path):
    model, data = layer_kinds(tmp_path / "m.onnx")
    path = quantize(octavo, model, data).path
    assert runs_on(octavo, path, "scalar")
    for isa in ISAS:
        if not runs_on(octavo, path, isa):
            assert isa in octavo.error("profile", path, "--isa", isa)
            continue
        result = profile(octavo, path, "--isa", isa)
        assert result["isa"] == isa
        layers = {step["name"]: step for step in result["layers"] if step["op"] == "Layer"}
        assert list(layers) == ["plain", "depthwise", "grouped", "strided"]
        for name, step in layers.items():
            kernels = ("depthwise",) if name == "depthwise" else ("gemm", "winograd")
            assert step["kernel"].startswith(kernels), (isa, name)
            assert step["precision"] == "int8"


@pytest.mark.parametrize("op", ["Add", "Conv", "AveragePool", "again"])
def test_p20_ties_round_as_in_the_onnx_reference(octavo, tmp_path, op):
    s = Sketch()

    def rounded(x, scale, zero):
        return s.DequantizeLinear(s.QuantizeLinear(x, scale, np.uint8(zero)), scale, np.uint8(zero))

    x = rounded("x", 0.25, 127)
    weights = s.DequantizeLinear(s.random.integers(-1, 2, (8, 8, 1, 1), np.int8), 1.0)
    y = {
        "Add": lambda: s.Add(x, s.Transpose(x, perm=[0, 1, 3, 2])),
        "Conv": lambda: s.Conv(x, weights),
        "AveragePool": lambda: s.AveragePool(x, kernel_shape=[1, 2]),
        "again": lambda: rounded(x, 1.0, 3),
    }[op]()
    y = s.QuantizeLinear(y, 0.25 if op == "AveragePool" else 0.5, np.uint8(129))
    path = s.save(tmp_path / "m.onnx", [port("x", [1, 8, 4, 4])], y=s.Cast(y, to=1))
    model = onnx.load(path)
    model.opset_import[0].version = 19  # The oldest in which the reference has these operators.
    # Half of the inputs lie midway between two steps, and half of the results do too.
    trial = {"x": np.float32(s.random.integers(-32, 32, (1, 8, 4, 4)) / 8)}
    (wanted,) = ReferenceEvaluator(model).run(None, trial)
    assert (octavo.infer(path, trial)["y"] == wanted).all()


def peak_kibibytes(octavo, *arguments):
    """A child inherits its parent's peak, so a small program stands between the two."""
    measure = (
        "import os, sys; _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], "
        "os.environ), 0); print(usage.ru_maxrss); sys.exit(status != 0)"
    )
    command = [sys.executable, "-IS", "-c", measure, octavo.program, *map(str, arguments)]
    return int(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-1])


@pytest.mark.parametrize("method", ["auto", "minmax", "trimmed", "percentile", "kl", "mse"])
def test_p34_a_hundred_times_the_samples_take_the_same_memory(octavo, tmp_path, method):
    # To keep the inner tensor of every sample would take 260 MB.
    s = Sketch()
    y = s.conv(s.Relu(s.conv("x", 1, 256, 1)), 256, 1, 1)
    model = s.save(tmp_path / "m.onnx", [port("x", [1, 1, 16, 16])], y=y)
    peaks = []
    for count in (10, 1000):
        np.save(data := tmp_path / "x.npy", s.normal(count, 1, 16, 16))
        options = ("--data", data, "--method", method, "--threads", 1, "-o", tmp_path / "r.yaml")
        peaks.append(peak_kibibytes(octavo, "calibrate", model, *options))
    assert peaks[1] < 1.1 * peaks[0]


def test_p40_other_preprocessing_than_in_calibration_is_caught(octavo, tmp_path):
    s = Sketch()
    model = s.save(tmp_path / "m.onnx", [port("x", [1, 3, 8, 8])], y=s.conv("x", 3, 4))
    (images := tmp_path / "images").mkdir()
    pixels = s.random.integers(0, 256, (16, 8, 8, 3), np.uint8)
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(images / f"{index}.png")
    path = tmp_path / "q.onnx"
    octavo("quantize", model, "--data", images, "--range", "neg1to1", "-o", path)

    def evaluated(*options, status=0):
        compare = ("eval", path, "--data", images, "--reference", model, "--json")
        done = octavo(*compare, *options, status=status)
        return json.loads(done.stdout)["clipped_inputs"], done.stderr

    clipped, messages = evaluated()
    assert (clipped, "warning" in messages) == (0, False)
    clipped, messages = evaluated("--range", "neg128to127", status=1)
    assert clipped == pytest.approx(100 * np.mean(np.abs(pixels - 128.0) > 1))
    assert "clipped" in messages
    clipped, messages = evaluated("--channel-order", "bgr")
    assert clipped == 0
    assert "differs from that stored" in messages
