"""With no settings but the preprocessing, quantizing costs at most one point of top-1."""

import pytest

from networks import fashion_path
from support import ROOT


def top1(octavo, model, samples, *options):
    report = octavo.json("eval", model, *options)
    assert report["samples"] == samples
    return report["metrics"]["top1"]


def test_demo_model_on_fashion_mnist(octavo, tmp_path):
    model, int8 = ROOT / "demo/fashion.onnx", tmp_path / "int8.onnx"
    octavo(
        "quantize", model, "--data", fashion_path("train-images-idx3"), "--scale", 255, "-o", int8
    )
    data = (
        "--data",
        fashion_path("t10k-images-idx3"),
        "--labels",
        fashion_path("t10k-labels-idx1"),
    )
    before = top1(octavo, model, 10000, *data, "--scale", 255)
    # PyTorch's score. Rounding may turn a near tie or two.
    assert before == pytest.approx(91.88, abs=0.025)
    # The written model carries its preprocessing.
    assert top1(octavo, int8, 10000, *data) >= before - 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_resnet_on_imagenet(octavo, cached_model, shared, tmp_path, name):
    model, int8 = cached_model(name), tmp_path / "int8.onnx"
    calibration = shared("data/imagenet-one-per-class/labels.txt")
    octavo("quantize", model, "--data", calibration, "--preset", "imagenet", "-o", int8)
    data = ("--data", shared("data/imagenet-val-1300/labels.txt"))
    before = top1(octavo, model, 1300, *data, "--preset", "imagenet")
    after = top1(octavo, int8, 1300, *data)
    print(f"{name}: top-1 {before:.2f} in float, {after:.2f} in INT8")
    # Both score over 70 on the full validation set, and this part of it is easier.
    assert before > 70
    assert after >= before - 1
