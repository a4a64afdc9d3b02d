"""Real ONNX networks give ONNX Runtime's answers, and their INT8 forms run here and there."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

from networks import NETWORKS, collect
from support import OnnxRuntime, range_error, sqnr_db


@pytest.fixture(scope="module", params=[network.param() for network in NETWORKS.values()])
def network(request):
    return request.param


@pytest.fixture(scope="module")
def expected(network):
    """The float model's outputs in ONNX Runtime."""
    return collect(OnnxRuntime(network.path()), network.trials())


@pytest.fixture(scope="module")
def quantized(octavo, network, tmp_path_factory):
    folder = tmp_path_factory.mktemp(network.name)
    data = network.write_calibration(folder / "data")
    path = folder / "int8.onnx"
    octavo("quantize", network.path(), "--data", data, "-o", path)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def int8_outputs(octavo, network, quantized):
    return collect(partial(octavo.infer, quantized), network.trials())


def test_float_matches_onnxruntime(octavo, network, expected):
    actual = collect(partial(octavo.infer, network.path()), network.trials())
    assert actual.keys() == expected.keys()
    for name in expected:
        # Sums in another order differ by about 1e-6 of the range; a wrong layer, by far more.
        assert range_error(actual[name], expected[name]) <= 1e-4, name


def test_int8_file_is_valid_onnx(quantized):
    onnx.checker.check_model(quantized, full_check=True)


def interface(path: Path) -> list[tuple[str, int, list[str]]]:
    """The name, type and symbols of the inputs, and the name and type of the outputs."""
    graph = onnx.load(path).graph
    weights = {tensor.name for tensor in graph.initializer}
    described = []
    for value in graph.input:
        tensor = value.type.tensor_type
        symbols = [dim.dim_param.strip("?") for dim in tensor.shape.dim]
        if value.name not in weights:
            described.append((value.name, tensor.elem_type, symbols))
    return described + [(out.name, out.type.tensor_type.elem_type, []) for out in graph.output]


def test_int8_file_keeps_names_and_symbols(network, quantized):
    assert interface(quantized) == interface(network.path())


def test_int8_stays_close_to_float(expected, int8_outputs):
    for name, wanted in expected.items():
        # The median, since a sample may exceed all that the few calibration samples showed: one of
        # FastestDet's does so eightfold.
        typical_db = np.median(
            [sqnr_db(*pair) for pair in zip(int8_outputs[name], wanted, strict=True)]
        )
        # A guard against collapse, not a goal: at 10 dB the error is a third of the signal.
        assert typical_db >= 10, name


# A few doubtful sentences, letters or boxes hold most of these networks' squared error, so their
# SQNR varies by several dB with the way that halves round. Their median error does not.
UNSTEADY = {"distilbert_sst2", "rapidocr_cls", "rapidocr_rec", "detr"}


def median_error_db(actual, expected):
    return -20 * np.log10(np.median(np.abs(actual - expected)))


def test_int8_is_as_accurate_in_onnxruntime(network, quantized, expected, int8_outputs):
    measure, allowed_db = (median_error_db, 2) if network.name in UNSTEADY else (sqnr_db, 1)
    theirs = collect(OnnxRuntime(quantized), network.trials())
    for name, wanted in expected.items():
        # A value near a half may round either way, so the outputs differ, but not the error's size.
        ours_db, their_db = measure(int8_outputs[name], wanted), measure(theirs[name], wanted)
        print(f"{network.name} {name}: {ours_db:.1f} dB, in ONNX Runtime {their_db:.1f} dB")
        assert their_db == pytest.approx(ours_db, abs=allowed_db), name


def has_avx2() -> bool:
    return "avx2" in Path("/proc/cpuinfo").read_text().split()


def test_int8_bytes_do_not_depend_on_the_cpu(octavo, network, quantized):
    # Float layers may round differently on each instruction set, but not on each thread count.
    all_integer = network.name in ("fashion", "resnet18", "resnet50", "mobilenet_v2")
    isas = ["scalar", *(["avx2"] if has_avx2() else [])] if all_integer else []
    sample = network.source([0])[0]
    first = octavo.infer(quantized, sample, "--threads", 1)
    variants = [("--threads", 2), *(("--isa", isa, "--threads", n) for isa in isas for n in (1, 2))]
    for options in variants:
        for name, output in octavo.infer(quantized, sample, *options).items():
            np.testing.assert_array_equal(output, first[name], f"{name} with {options}")
