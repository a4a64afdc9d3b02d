"""Places where a format means something other than its nearest ONNX operator."""

import hashlib
import struct
from pathlib import Path

import numpy as np
import onnx
import openvino as ov
import openvino.opset15 as op
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from onnx import helper, numpy_helper

from caffe_support import declare, layer, write_network
from onnx_sketch import Sketch, port
from tensorflow_support import run_frozen, tf, v1
from tflite_support import Net, open_litert, options


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("setting", ["scale_bias: true", "scale_filler {}", "bias_filler {}", ""])
def test_caffe_batch_norm_uses_its_scale_and_bias_or_is_refused(octavo, tmp_path, setting):
    arrays = [np.float32(v) for v in ([1, 2], [4, 16], [1], [3, 5], [10, 20])]
    text = declare("x", (1, 2)) + layer("BatchNorm", f"batch_norm_param {{ eps: 0 {setting} }}")
    path = write_network(tmp_path, text, {"y": arrays})
    if setting:
        assert octavo.infer(path, {"x": np.float32([[3, 6]])})["y"].tolist() == [[13, 25]]
    else:
        assert "5 arrays for it, but its settings use only 3" in octavo.error("inspect", path)


@pytest.mark.parametrize("has_function", [False, True])
def test_an_array_for_an_input_with_a_stored_value_is_used_or_refused(octavo, has_function):
    add = helper.make_node("Add", ["x", "offset"], ["y"])
    stored = numpy_helper.from_array(np.float32([1]), "offset")
    graph = helper.make_graph(
        [add], "g", [port("x", [1]), port("offset", [1])], [port("y", [1])], [stored]
    )
    model = helper.make_model(graph)
    if has_function:
        ports = (add.input, add.output)
        model.functions.append(helper.make_function("my", "Sum", *ports, [add], model.opset_import))
        model.opset_import.append(helper.make_opsetid("my", 1))
        model.graph.node[0].CopyFrom(helper.make_node("Sum", *ports, domain="my"))
    onnx.save(model, "m.onnx")
    given = {"x": np.float32([2]), "offset": np.float32([40])}
    np.savez("both.npz", **given)
    assert "stored value for input 'offset'" in octavo.error("run", "m.onnx", "both.npz")
    assert octavo.infer(Path("m.onnx"), given, "--inputs", "x,offset")["y"] == 42
    assert octavo.infer(Path("m.onnx"), {"x": given["x"]})["y"] == 3


def test_an_input_that_a_node_writes_is_refused(octavo):
    nodes = [
        helper.make_node("Neg", ["a"], ["b"], "negation"),
        helper.make_node("Abs", ["b"], ["y"]),
    ]
    graph = helper.make_graph(nodes, "g", [port("a", [1]), port("b", [1])], [port("y", [1])])
    onnx.save(helper.make_model(graph), "m.onnx")
    assert "writes 'b', which is also an input" in octavo.error("inspect", "m.onnx")


@pytest.mark.parametrize(("store", "status"), [("hub/blobs", 0), ("elsewhere", 2)])
def test_weights_may_lie_in_the_shared_store_of_a_hugging_face_cache(octavo, store, status):
    s = Sketch()
    model = onnx.load(s.save(Path("m.onnx"), [port("x", [1, 64])], y=s.dense("x", 64, 8)))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    (snapshot := Path("hub/models--me--net/snapshots/main/onnx")).mkdir(parents=True)
    for name in ("m.onnx", "m.data"):
        (shard := Path(store, hashlib.sha256(name.encode()).hexdigest()[:2])).mkdir(parents=True)
        (snapshot / name).symlink_to(Path(name).rename(shard / "blob").resolve())
    octavo("inspect", snapshot / "m.onnx", status=status)


@pytest.mark.parametrize("rounding", [op.floor, op.ceiling])
def test_openvino_rounds_integers_to_themselves(octavo, rounding):
    x = op.parameter([2], np.int64, name="x")
    ov.save_model(ov.Model([rounding(x).output(0)], [x]), "m.xml")
    (y,) = octavo.infer(Path("m.xml"), {"x": np.array([2**40 + 1, -3])}).values()
    assert y.tolist() == [2**40 + 1, -3]


def write_graph(build):
    with tf.Graph().as_default() as graph:
        tf.identity(build(v1.placeholder(tf.float32, [None], "x")), "y")
    Path("m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return Path("m.pb")


@pytest.mark.parametrize("function", [tf.math.log1p, tf.math.expm1])
def test_tensorflow_keeps_small_arguments(octavo, function):
    sizes = np.geomspace(1e-20, 0.9, 400, dtype=np.float32)
    x = {"x": np.concatenate([sizes, -sizes, 50 * sizes])}
    path = write_graph(function)
    assert octavo.infer(path, x)["y"] == pytest.approx(
        run_frozen(path, x, ["y"])["y"], rel=1e-5, abs=0
    )


@pytest.mark.parametrize(
    ("name", "shape", "is_flag"),
    [
        *((name, [], True) for name in ("is_training", "isTrain", "istraining", "net/phase_train")),
        ("constrained", [], False),
        ("train_mask", [3], False),
    ],
)
def test_only_a_training_flag_is_taken_for_one(octavo, name, shape, is_flag):
    path = write_graph(lambda x: tf.where(v1.placeholder(tf.bool, shape, name), x, -x))
    assert len(octavo.json("inspect", path)["inputs"]) == (1 if is_flag else 2)


@pytest.mark.parametrize(("padding", "kernel", "side"), [(1, 2, 10), (1, 3, 10), (2, 3, 11)])
def test_mediapipes_transposed_convolution(octavo, padding, kernel, side):
    net = Net()
    inputs = [net.x(1, 5, 5, 4), net.w(3, kernel, kernel, 4), net.w(3)]
    net.op("Convolution2DTransposeBias", inputs, {}, net.tensor(shape=(1, side, side, 3)))
    net.graph.operators[0].customOptions = list(struct.pack("<3i", padding, 2, 2))
    path = net.save(Path("m.tflite"))
    oracle = Interpreter(str(path), num_threads=1)  # Only its default delegate has this operator.
    oracle.allocate_tensors()
    oracle.set_tensor(inputs[0], net.feed["t0"])
    oracle.invoke()
    (found,) = octavo.infer(path, net.feed).values()
    assert found == pytest.approx(oracle.get_tensor(net.graph.outputs[0]), abs=1e-4)


def test_a_tflite_variable_becomes_an_input_and_an_output(octavo):
    def handle(graph):
        settings = options("VarHandle", container="", sharedName="sum")
        return graph.op("VAR_HANDLE", [], settings, graph.tensor("resource"))[0]

    def without_outputs(graph, *operator):
        graph.op(*operator)
        graph.graph.operators[-1].outputs = graph.graph.outputs = []

    net = Net()
    start = Net(net)
    without_outputs(start, "ASSIGN_VARIABLE", [handle(start), start.constant([[0.0, 0.0]])])
    without_outputs(net, "CALL_ONCE", [], options("CallOnce", initSubgraphIndex=1))
    x, variable = net.x(1, 2), handle(net)
    (total,) = net.op(
        "ADD",
        [x, *net.op("READ_VARIABLE", [variable], None, net.tensor(shape=(1, 2)))],
        schema.AddOptionsT(),
    )
    without_outputs(net, "ASSIGN_VARIABLE", [variable, total])
    (y,) = net.op("NEG", net.op("READ_VARIABLE", [variable]))
    path = net.save(Path("m.tflite"))

    oracle, state = open_litert(path), np.zeros((1, 2), np.float32)
    for step in net.values(3, 1, 2):
        oracle.set_tensor(x, step)
        oracle.invoke()
        outputs = octavo.infer(path, {f"t{x}": step, "state_sum": state})
        state = outputs["next_state_sum"]
        assert outputs[f"t{y}"] == pytest.approx(oracle.get_tensor(y))
