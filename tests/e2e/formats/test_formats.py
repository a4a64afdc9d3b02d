"""Recognising formats, and getting the same network from each."""

import io
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import Octavo, range_error, shared_path, sqnr_db
from tflite_support import Net, options, profile

INPUTS, OUTPUTS = 48, 24
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(OUTPUTS, INPUTS)).astype("float32")
BIAS = RANDOM.normal(size=OUTPUTS).astype("float32")
SAMPLES = RANDOM.normal(size=(64, INPUTS)).astype("float32")

# Each writer puts the layer, from "x" to "y", into a folder, and returns the shape of its input.
Writer = Callable[[Path], tuple[int, ...]]
ROW, PLANES, PIXEL = (1, INPUTS), (1, INPUTS, 1, 1), (1, 1, 1, INPUTS)


def write_onnx(nodes: str, weights: np.ndarray, shape: tuple[int, ...] = ROW) -> Writer:
    def write(folder: Path) -> tuple[int, ...]:
        ports = f"(float{list(shape)} x) => (float{[1, OUTPUTS, *shape[2:]]} y)"
        header = '<ir_version: 8, opset_import: ["": 17]>'
        model = onnx.parser.parse_model(f"{header} net {ports} {{ {nodes} }}")
        constants = {"w": weights, "b": BIAS}
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(v, k) for k, v in constants.items()
        )
        onnx.save(model, folder / "net.onnx")
        return shape

    return write


def write_tflite(operator: str, settings: object, shape: tuple[int, ...]) -> Writer:
    def write(folder: Path) -> tuple[int, ...]:
        net = Net()
        x, weights = net.x(*shape), net.constant(WEIGHTS.reshape(OUTPUTS, *shape[1:]))
        (y,) = net.op(operator, [x, weights, net.constant(BIAS)], settings)
        net.graph.tensors[x].name, net.graph.tensors[y].name = "x", "y"
        net.save(folder / "net.tflite")
        return shape

    return write


def proto_field(number: int, body: bytes) -> bytes:
    """A protobuf field that has a length."""

    def varint(value: int) -> bytes:
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    return varint(number << 3 | 2) + varint(len(body)) + body


def write_caffe(kind: str, settings: str, shape: tuple[int, ...]) -> Writer:
    def blob(values: np.ndarray) -> bytes:
        dims = proto_field(7, proto_field(1, bytes(values.shape)))
        return proto_field(7, dims + proto_field(5, values.tobytes()))

    def write(folder: Path) -> tuple[int, ...]:
        dims = " ".join(f"dim: {extent}" for extent in shape)
        (folder / "net.prototxt").write_text(
            f'input: "x"\ninput_shape {{ {dims} }}\n'
            f'layer {{ name: "y" type: "{kind}" bottom: "x" top: "y" {settings} }}\n'
        )
        blobs = blob(WEIGHTS.reshape(OUTPUTS, *shape[1:])) + blob(BIAS)
        layer = proto_field(1, b"y") + proto_field(2, kind.encode()) + blobs
        (folder / "net.caffemodel").write_bytes(proto_field(100, layer))
        return shape

    return write


def write_tensorflow(operator: str, shape: tuple[int, ...], **attributes: str) -> Writer:
    def node(name: str, op: str, *inputs: str, **values: str) -> str:
        parts = [f'input: "{source}"' for source in inputs]
        parts += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in values.items()]
        return f'node {{ name: "{name}" op: "{op}" {" ".join(parts)} }}\n'

    def dims(extents: tuple[int, ...]) -> str:
        return " ".join(f"dim {{ size: {extent} }}" for extent in extents)

    def constant(name: str, values: np.ndarray) -> str:
        content = "".join(f"\\{byte:03o}" for byte in values.tobytes())
        tensor = (
            f'dtype: DT_FLOAT tensor_shape {{ {dims(values.shape)} }} tensor_content: "{content}"'
        )
        return node(name, "Const", dtype="type: DT_FLOAT", value=f"tensor {{ {tensor} }}")

    def write(folder: Path) -> tuple[int, ...]:
        (folder / "net.pbtxt").write_text(
            node("x", "Placeholder", dtype="type: DT_FLOAT", shape=f"shape {{ {dims(shape)} }}")
            + constant("w", WEIGHTS.T.reshape(*shape[1:], OUTPUTS))
            + constant("b", BIAS)
            + node("product", operator, "x", "w", T="type: DT_FLOAT", **attributes)
            + node("y", "BiasAdd", "product", "b", T="type: DT_FLOAT")
        )
        return shape

    return write


def write_openvino(folder: Path) -> tuple[int, ...]:
    def port(number: int, shape: tuple[int, ...], name: str = "") -> str:
        dims = "".join(f"<dim>{extent}</dim>" for extent in shape)
        return f'<port id="{number}" precision="FP32" names="{name}">{dims}</port>'

    def stored(shape: tuple[int, ...], offset: int | None = None) -> str:
        place = "" if offset is None else f'offset="{offset}" size="{4 * np.prod(shape)}"'
        return f'element_type="f32" shape="{",".join(map(str, shape))}" {place}'

    row = (1, OUTPUTS)
    layers = [  # The name, type, attributes, inputs and shape of each.
        ("x", "Parameter", stored(ROW), [], ROW),
        ("w", "Const", stored(WEIGHTS.shape, 0), [], WEIGHTS.shape),
        ("b", "Const", stored(row, WEIGHTS.nbytes), [], row),
        ("product", "MatMul", 'transpose_a="false" transpose_b="true"', [0, 1], row),
        ("y", "Add", 'auto_broadcast="numpy"', [3, 2], row),
        ("result", "Result", "", [4], None),
    ]
    xml, edges = "", ""
    for number, (name, kind, data, inputs, shape) in enumerate(layers):
        xml += f'<layer id="{number}" name="{name}" type="{kind}" version="opset1"><data {data}/>'
        xml += f"<input>{''.join(port(i, layers[k][4]) for i, k in enumerate(inputs))}</input>"
        xml += f"<output>{port(9, shape, name) if shape else ''}</output></layer>"
        for i, source in enumerate(inputs):
            edges += (
                f'<edge from-layer="{source}" from-port="9" to-layer="{number}" to-port="{i}"/>'
            )
    net = f'<net name="net" version="11"><layers>{xml}</layers><edges>{edges}</edges></net>'
    (folder / "net.xml").write_text(net)
    (folder / "net.bin").write_bytes(WEIGHTS.tobytes() + BIAS.tobytes())
    return ROW


DENSE_LAYERS: dict[str, Writer] = {
    "onnx Gemm": write_onnx("y = Gemm<transB = 1>(x, w, b)", WEIGHTS),
    "onnx MatMul": write_onnx("p = MatMul(x, w) y = Add(p, b)", WEIGHTS.T),
    "onnx Conv": write_onnx("y = Conv(x, w, b)", WEIGHTS[..., None, None], PLANES),
    "caffe InnerProduct": write_caffe(
        "InnerProduct", f"inner_product_param {{ num_output: {OUTPUTS} }}", ROW
    ),
    "caffe Convolution": write_caffe(
        "Convolution", f"convolution_param {{ num_output: {OUTPUTS} kernel_size: 1 }}", PLANES
    ),
    "tensorflow MatMul": write_tensorflow("MatMul", ROW),
    "tensorflow Conv2D": write_tensorflow(
        "Conv2D", PIXEL, strides="list { i: [1, 1, 1, 1] }", padding='s: "VALID"'
    ),
    "tflite FULLY_CONNECTED": write_tflite("FULLY_CONNECTED", None, ROW),
    "tflite CONV_2D": write_tflite("CONV_2D", options("Conv2D", strideH=1, strideW=1), PIXEL),
    "openvino MatMul": write_openvino,
}


def plan_and_result(
    octavo: Octavo, folder: Path, write: Writer, quantized: bool
) -> tuple[list[tuple[str, str, float]], np.ndarray]:
    """The steps of the plan, and the layer's result for the first sample."""
    folder.mkdir()
    data, model = SAMPLES.reshape(-1, *write(folder)[1:]), folder
    if quantized:
        np.save(folder / "data.npy", data)
        model = folder.with_suffix(".onnx")
        octavo("quantize", folder, "--data", folder / "data.npy", "-o", model)
    layers = profile(octavo, model)
    plan = [(layer["kernel"], layer["precision"], layer["mflops"]) for layer in layers]
    return plan, octavo.infer(model, {"x": data[:1]})["y"].ravel()


@pytest.mark.parametrize("quantized", [False, True], ids=["float", "int8"])
@pytest.mark.parametrize("form", list(DENSE_LAYERS)[1:])
def test_dense_layer_gets_one_plan(
    octavo: Octavo, tmp_path: Path, form: str, quantized: bool
) -> None:
    wanted_plan, wanted = plan_and_result(
        octavo, tmp_path / "a", DENSE_LAYERS["onnx Gemm"], quantized
    )
    plan, result = plan_and_result(octavo, tmp_path / "b", DENSE_LAYERS[form], quantized)
    assert plan == wanted_plan
    np.testing.assert_array_equal(result, wanted)

    kernel, precision, _ = max(plan, key=lambda step: step[2])
    assert kernel != "reference" and precision == ("int8" if quantized else "fp32")
    exact = WEIGHTS.astype("float64") @ SAMPLES[0] + BIAS
    # Eight bits over three deviations either way give about 40 dB for each of three tensors.
    assert sqnr_db(result, exact) > 30 if quantized else range_error(result, exact) < 1e-6


@pytest.mark.parametrize(
    "model",
    [
        "mnist-onnx/mnist-8.onnx",
        "mnist-tflite/mnist_valid_f.tflite",
        "mobilenet-v1-025-128-tf/frozen_graph.pb",
    ],
)
def test_model_loads_under_a_misleading_name(octavo: Octavo, tmp_path: Path, model: str) -> None:
    source = shared_path(f"models/{model}")
    renamed = shutil.copy(source, tmp_path / "model.pt")
    assert octavo.json("inspect", renamed)["outputs"] == octavo.json("inspect", source)["outputs"]


@pytest.mark.parametrize(
    "path",
    [
        "kws-savedmodel",
        "lenet-caffe",
        "lenet-caffe/lenet_iter_10000.caffemodel",
        "squeezenet11-openvino",
        "squeezenet11-openvino/squeezenet1.1.bin",
    ],
)
def test_folder_or_weights_lead_to_the_model(octavo: Octavo, path: str) -> None:
    assert len(octavo.json("inspect", shared_path(f"models/{path}"))["outputs"]) == 1


def test_export_folder_gives_class_names(octavo: Octavo, tmp_path: Path) -> None:
    folder = tmp_path / "net_openvino_model"
    folder.mkdir()
    write_openvino(folder)
    (folder / "net.yaml").write_text("stride: 32\nnames:\n  0: person\n  1: traffic light\n")
    octavo("compile", folder, "-o", tmp_path / "net.onnx")
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "net.onnx").metadata_props}
    assert metadata["octavo.class_names"] == "person\ntraffic light"
    assert metadata["octavo.stride"] == "32"


def archive(*members: str) -> bytes:
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as file:
        for member in members:
            file.writestr(member, "")
    return contents.getvalue()


@pytest.mark.parametrize(
    ("name", "contents", "kind"),
    [
        ("best.onnx", archive("best/data.pkl"), "PyTorch"),
        ("best.pt", archive("best/data.pkl", "best/constants.pkl"), "TorchScript"),
        ("hub/model.safetensors", b'\2\0\0\0\0\0\0\0{"', "safetensors"),
        ("best", archive("config.json", "model.weights.h5"), "Keras"),
        ("best.h5", b"\x89HDF\r\n\x1a\n", "Keras"),
        ("best.engine", b"\2\0\0\0{}ftrt", "TensorRT"),
        ("best.mlmodel", b"\x08\x04" + proto_field(2, b"") + proto_field(500, b""), "Core ML"),
        ("best.mlpackage/Manifest.json", b"{}", "Core ML"),
        ("best_edgetpu.tflite", b"\0\0\0\0TFL3 edgetpu-custom-op", "Edge TPU"),
        ("best_web_model/model.json", b'{"modelTopology": {}}', "TensorFlow.js"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_format_is_refused_with_the_way_to_onnx(
    octavo: Octavo, tmp_path: Path, name: str, contents: bytes, kind: str
) -> None:
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(contents)
    given = tmp_path / Path(name).parts[0]
    message = octavo.error("inspect", given)
    assert kind in message and "ONNX" in message
    assert message.count(str(given)) == 1


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"Some notes.\n", "not a model in a known format"),
    ],
)
def test_what_is_no_model_is_explained(
    octavo: Octavo, tmp_path: Path, contents: bytes | None, cause: str
) -> None:
    if contents is not None:
        (tmp_path / "net").write_bytes(contents)
    assert cause in octavo.error("inspect", tmp_path / "net")
