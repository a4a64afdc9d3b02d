"""Models that ONNX Runtime quantized give its answers, on Octavo's integer kernels."""

from functools import partial
from pathlib import Path

import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from networks import NETWORKS, Network, collect
from support import OnnxRuntime, sqnr_db


class Reader:
    """Hands samples to ONNX Runtime's quantizer."""

    def __init__(self, network: Network) -> None:
        self.get_next = partial(next, iter(network.calibration()[:16]), None)


def static(network: Network, source: Path, path: Path, **options) -> None:
    quantization.quantize_static(source, path, Reader(network), **options)


def dynamic(network: Network, source: Path, path: Path, **options) -> None:
    quantization.quantize_dynamic(source, path, **options)


U8S8 = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QInt8, "per_channel": True}
U8U8 = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
FORMS = {
    "qdq_defaults": static,
    "qdq_u8s8": partial(static, quant_format=QuantFormat.QDQ, **U8S8),
    "qoperator_u8s8": partial(static, quant_format=QuantFormat.QOperator, **U8S8),
    "qoperator_u8u8": partial(static, quant_format=QuantFormat.QOperator, **U8U8),
    "dynamic_matmul": partial(dynamic, op_types_to_quantize=["MatMul"], per_channel=True),
    "dynamic": partial(dynamic, weight_type=QuantType.QUInt8),
}
CASES = [
    *(("fashion", form) for form in FORMS if form != "dynamic_matmul"),
    ("resnet18", "qdq_u8s8"),
    ("resnet18", "qoperator_u8s8"),
    ("squeezenet", "qoperator_u8s8"),
    ("mobilenet_v3_large", "qdq_defaults"),
    ("mobilenet_v3_large", "qoperator_u8s8"),
    ("minilm", "dynamic_matmul"),
]


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request, tmp_path_factory):
    """A network and its quantized file."""
    name, form = request.param
    network = NETWORKS[name]
    prepared, path = (tmp_path_factory.mktemp(name) / "model.onnx" for _ in range(2))
    # Per-channel scales need opset 13.
    onnx.save(onnx.version_converter.convert_version(onnx.load(network.path()), 17), prepared)
    quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
    FORMS[form](network, prepared, path)
    prepared.unlink()
    return network, path


def test_outputs_agree(octavo, case):
    network, path = case
    trials = network.trials()
    original = collect(OnnxRuntime(network.path()), trials)
    theirs = collect(OnnxRuntime(path, exact=True), trials)
    ours = collect(partial(octavo.infer, path), trials)
    for name, wanted in original.items():
        # One rounding that falls the other way changes others downstream, so a deep network is not
        # equal to the last bit. But the two must be nearer to each other than to the float model,
        # and equally far from it.
        their_db = sqnr_db(theirs[name], wanted)
        between_db = sqnr_db(ours[name], theirs[name])
        print(f"{name}: {between_db:.1f} dB from each other, {their_db:.1f} dB from float")
        assert between_db > their_db, name
        assert sqnr_db(ours[name], wanted) == pytest.approx(their_db, abs=1), name


def test_convolutions_and_weight_products_run_in_int8(octavo, case):
    layers = octavo.json("profile", case[1], "--iterations", 1, "--threads", 1)["layers"]
    work = sum(layer["mflops"] for layer in layers)
    in_int8 = sum(layer["mflops"] for layer in layers if layer["precision"] == "int8")
    # The rest is attention and elementwise steps, which dynamic quantization leaves in float.
    assert in_int8 >= 0.9 * work


def test_they_are_known_to_be_quantized(octavo, case):
    network, path = case
    found, original = (octavo.json("inspect", model) for model in (path, network.path()))
    assert found["precision"] == "int8"
    arrays = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    weights = sum(array.size for array in arrays if array.itemsize == 1 and array.ndim > 1)
    assert 0 < weights <= found["parameters"] <= 1.01 * original["parameters"]
