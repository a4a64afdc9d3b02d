"""Small Caffe, TensorFlow, TFLite and OpenVINO files that ask for much time or memory.

Each is refused with its reason, or else read, under a cap on both.
"""

import resource
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support import Octavo
from tflite_support import Net, options

HUGE = 1 << 40


def inspect(octavo: Octavo, model: Path, status: int) -> str:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))

    return octavo("inspect", model, status=status, preexec_fn=cap).stderr


def caffe(*layers: str, shape: str = "1, 2, 4, 4") -> str:
    start = f'input: "x" input_shape {{ dim: [{shape}] }}\n'
    return start + "".join(f'layer {{ bottom: "x" {layer} }}\n' for layer in layers)


def priors(settings: str) -> str:
    return f'type: "PriorBox" bottom: "x" top: "y" prior_box_param {{ {settings} }}'


def node(name: str, op: str, *inputs: str, field: str = "node", **attributes: str) -> str:
    parts = [f"input: '{tensor}'" for tensor in inputs]
    parts += [f"attr {{ key: '{key}' value {{ {value} }} }}" for key, value in attributes.items()]
    return f"{field} {{ name: '{name}' op: '{op}' {' '.join(parts)} }}\n"


def placeholder(name: str = "x", size: int = 1) -> str:
    shape = f"shape {{ dim {{ size: {size} }} }}"
    return node(name, "Placeholder", dtype="type: DT_FLOAT", shape=shape)


def zeros(name: str, size: int) -> str:
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {size} }} }} }}"
    return node(name, "Const", value=tensor)


def calls(levels: int, times: int) -> str:
    """Each function calls the next so many times."""
    text = placeholder() + node("y", "f0", "x") + "library {"
    for level in range(levels):
        callee = f"f{level + 1}" if level + 1 < levels else "Relu"
        text += f"function {{ signature {{ name: 'f{level}' input_arg {{ name: 'x' }} "
        text += "output_arg { name: 'y' } } ret { key: 'y' value: 'n0:y:0' } "
        for i in range(times):
            text += node(f"n{i}", callee, "x", field="node_def", note=f"s: '{'.' * 50_000 * i}'")
        text += "}"
    return text + "}"


def openvino(kind: str, settings: str, *inputs: tuple[str, int]) -> str:
    """One layer, of inputs that each have a type and a length."""
    layers, edges, ports, count = "", "", "", len(inputs)
    for i, (dtype, length) in enumerate(inputs):
        layers += f'<layer id="{i}" name="x{i}" type="Parameter"><data shape="{length}" '
        layers += f'element_type="{dtype}"/><output><port id="0"/></output></layer>'
        edges += f'<edge from-layer="{i}" from-port="0" to-layer="8" to-port="{i}"/>'
        ports += f'<port id="{i}"/>'
    return f"""<net version="11"><layers>{layers}
      <layer id="8" name="y" type="{kind}" version="opset8"><data {settings}/>
        <input>{ports}</input><output><port id="{count}"/></output></layer>
      <layer id="9" type="Result"><input><port id="0"/></input></layer></layers>
      <edges>{edges}<edge from-layer="8" from-port="{count}" to-layer="9" to-port="0"/></edges>
    </net>"""


MANY = ", ".join(map(str, range(1, 3000)))
REFUSED = {
    "long_key.prototxt": (caffe(f"{'k' * 1000}: [{MANY}]"), "the name of a setting"),
    "nested.prototxt": (caffe("a {" * 10_000), "levels"),
    "ratios.prototxt": (caffe(priors(f"min_size: [{MANY}] aspect_ratio: [{MANY}]")), "shapes"),
    "cells.prototxt": (caffe(priors("min_size: 1"), shape="1, 1, 9000, 9000"), "boxes"),
    "slice.prototxt": (
        caffe('type: "Slice" top: ["a", "b"] slice_param { slice_point: 2 }'),
        "lies outside",
    ),
    "outputs.pbtxt": (
        placeholder() + "".join(node(f"a{i}", "Relu", "x", f"a{i}:65000") for i in range(1000)),
        "nodes, past the limit",
    ),
    "zeros.pbtxt": (
        placeholder()
        + zeros("a", 1 << 20)
        + zeros("b", 1 << 29)
        + node("y", "AddN", "x", "a", "b"),
        "without storing them",
    ),
    "deep_calls.pbtxt": (calls(200, 1), "levels, past the limit"),
    "many_calls.pbtxt": (calls(30, 3), "nodes, past the limit"),
    "nested.pbtxt": (placeholder() + "a {" * 100_000, "too deep"),
    "list.pbtxt": (
        placeholder(size=HUGE)
        + zeros("n", 1)
        + node("y", "TensorListReserve", "x", "n", element_dtype="type: DT_FLOAT"),
        "axes, past the limit",
    ),
    "tile.xml": (openvino("Tile", "", ("f32", 1), ("i64", HUGE)), "axes, past the limit"),
    "broadcast.xml": (
        openvino("Broadcast", 'mode="explicit"', ("f32", 1), ("i64", HUGE)),
        "axes, past the limit",
    ),
    "nested.xml": (
        '<net version="11">'
        + "<layers><layer><body>" * 40
        + "</body></layer></layers>" * 40
        + "</net>",
        "levels",
    ),
}
READ = {
    "one_name.prototxt": caffe(*['name: "same" type: "Split" top: "x"'] * 5000),
    "shuffle.prototxt": caffe(
        'type: "ShuffleChannel" top: "y" shuffle_channel_param { group: 2 }', shape=f"1, {1 << 32}"
    ),
    "mvn.xml": openvino("MVN", 'eps="1" reduction_axes="0"', ("f32", 1 << 32)),
}


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused(octavo: Octavo, tmp_path: Path, name: str) -> None:
    text, reason = REFUSED[name]
    (tmp_path / name).write_text(text)
    assert reason in inspect(octavo, tmp_path / name, 2)


@pytest.mark.parametrize("name", READ)
def test_is_read(octavo: Octavo, tmp_path: Path, name: str) -> None:
    (tmp_path / name).write_text(READ[name])
    inspect(octavo, tmp_path / name, 0)


@pytest.mark.parametrize(("rows", "reason"), [(1 << 14, "damaged"), (1 << 20, "without storing")])
def test_a_sparse_tensor_is_bounded(octavo: Octavo, tmp_path: Path, rows: int, reason: str) -> None:
    net = Net()
    stored = net.w(10)
    tensor = net.graph.tensors[stored]
    tensor.shape, tensor.sparsity = [rows, 1 << 15], schema.SparsityParametersT()
    tensor.sparsity.traversalOrder = [0, 1]
    tensor.sparsity.dimMetadata = [schema.DimensionMetadataT()] * 2
    net.op("DENSIFY", [stored])
    assert reason in inspect(octavo, net.save(tmp_path / "net.tflite"), 2)


def test_a_custom_operator_is_not_the_builtin_of_its_name(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    net.op("ABS", [net.x(2)], {})
    assert "no such operator" in inspect(octavo, net.save(tmp_path / "net.tflite"), 2)


def test_an_integer_bias_needs_integer_weights(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    weights = net.constant(net.values(2, 2), (0.5, 0))
    operands = [net.x(1, 2), weights, net.constant(np.int32([1, 2]))]
    net.op("FULLY_CONNECTED", operands, options("FullyConnected"))
    assert "must be quantized" in inspect(octavo, net.save(tmp_path / "net.tflite"), 2)


def test_class_names_that_repeat_by_alias_are_ignored(octavo: Octavo, tmp_path: Path) -> None:
    (tmp_path / "net.prototxt").write_text(caffe('type: "ReLU" top: "y"'))
    (tmp_path / "net.yaml").write_text(f"names: [&a {'a' * 200_000}{', *a' * 30_000}]")
    assert "past the limit" in inspect(octavo, tmp_path / "net.prototxt", 0)
