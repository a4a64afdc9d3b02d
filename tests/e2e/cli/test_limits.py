"""Small files that ask for much. Each is dealt with under a cap on memory and on CPU time."""

import resource
from pathlib import Path
from subprocess import CompletedProcess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser

from support import Octavo

MOST_BYTES = 2 << 30
MOST_SECONDS = 20  # Of CPU time, so that a busy machine does not matter.


def capped(octavo: Octavo, *args: object, status: int) -> CompletedProcess[str]:
    def set_caps() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    return octavo(*args, status=status, preexec_fn=set_caps)


def model_of(nodes: str, functions: str = "", x: str = "float[1]") -> onnx.ModelProto:
    header = '<ir_version: 10, opset_import: ["": 20, "my": 1]>'
    return parser.parse_model(f"{header} main ({x} x) => (y) {{ {nodes} }} {functions}")


def calls(depth: int, each: int, leaf: str = "y = Neg(x)") -> onnx.ModelProto:
    """Functions of which each calls the next `each` times."""
    texts = [f"F{depth} (x) => (y) {{ {leaf} }}"]
    for level in range(depth):
        names = ["x", *(f"t{i}" for i in range(each - 1)), "y"]
        nodes = " ".join(f"{names[i + 1]} = my.F{level + 1}({names[i]})" for i in range(each))
        texts.append(f"F{level} (x) => (y) {{ {nodes} }}")
    header = '<domain: "my", opset_import: ["": 20, "my": 1]>'
    return model_of("y = my.F0(x)", " ".join(f"{header} {text}" for text in texts))


def nested(depth: int) -> onnx.ModelProto:
    model = model_of("go = Cast<to=9>(x)")
    graph = model.graph
    for _ in range(depth):
        node = graph.node.add(op_type="If", input=["go"], output=["y"])
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.output.add(name="y")
    return model


def passed_bodies(depth: int) -> onnx.ModelProto:
    """Each function wraps the body that it is given in another, which uses that twice."""
    model = calls(depth, 1)
    branches = [
        onnx.AttributeProto(name=name, ref_attr_name="body", type=onnx.AttributeProto.GRAPH)
        for name in ("then_branch", "else_branch")
    ]
    twice = onnx.NodeProto(op_type="If", input=["x"], output=["z"], attribute=branches)
    body = helper.make_attribute("body", helper.make_graph([twice], "twice", [], []))
    for function in model.functions[1:]:
        function.node[0].attribute.append(body)
    model.functions[0].node.append(twice)
    empty = helper.make_graph([], "empty", [], [])
    model.graph.node[0].attribute.append(helper.make_attribute("body", empty))
    return model


def sparse() -> onnx.ModelProto:
    model = model_of("y = Add(x, w)")
    values = numpy_helper.from_array(np.ones(1, np.float32), "w")
    places = numpy_helper.from_array(np.zeros(1, np.int64))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [1 << 30]))
    return model


def doubled(start: str, times: int) -> str:
    steps = " ".join(f"t{i + 1} = Concat<axis=0>(t{i}, t{i})" for i in range(times))
    return f"t0 = {start} {steps} y = Identity(t{times})"


def filled(name: str, *shape: int) -> str:
    extents = f"{name}_shape = Constant<value_ints={list(shape)}>()"
    return f"{extents} {name} = ConstantOfShape<value=float[1] {{2}}>({name}_shape)"


ENDLESS = """
    y = Loop(, , x) <body = body (int64 i, bool go, a) => (on, b) { on = Identity(go) b = Neg(a) }>
"""

REFUSED = {
    "nodes": (lambda: calls(40, 2), "nodes, past the limit of 1000000"),
    "calls": (lambda: calls(110, 1), "calls within calls"),
    "chain_of_calls": (lambda: calls(5000, 1), "levels, past the limit"),
    "recursion": (lambda: calls(3, 1, "y = my.F1(x)"), "'my.F1' calls itself"),
    "inlined_text": (
        lambda: calls(17, 2, f'y = Neg<note="{"x" * 100_000}">(x)'),
        "inlined functions",
    ),
    "nesting": (lambda: nested(33), "33 levels, past the limit of 32"),
    "passed_bodies": (lambda: passed_bodies(30), "nodes, past the limit of 1000000"),
    "axes": (lambda: model_of("y = Neg(x)", x=f"float{[1] * 65}"), "65 axes, past the limit of 64"),
    "input_overflow": (lambda: model_of("y = Neg(x)", x=f"float{[1 << 32] * 2}"), "too many"),
    "output_overflow": (lambda: model_of(filled("y", 1 << 32, 1 << 32)), "too many"),
    "empty_overflow": (lambda: model_of(filled("y", 0, 1 << 40, 1 << 40)), "too many"),
    "tensor": (lambda: model_of(filled("y", 1 << 20, 1 << 20)), "past the limit of 68719476736"),
    "sparse": (sparse, "sparse tensors up to 'w'"),
    "transform": (
        lambda: model_of("y = DFT(x)", x="float[1, 8193, 1]"),
        "8193 points, past the limit of 8192",
    ),
    "trips": (lambda: model_of(ENDLESS), "trips, past the limit of 16777216"),
}

CHAIN = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(2000))
PRODUCT = 'y = Einsum<equation="a,b,c,d->">(t, t, t, t)'
POOL = "y = MaxPool<kernel_shape=[500, 500]>(t)"

LEFT_UNFOLDED = {
    "doubled_constant": (doubled("Constant<value_floats=[1.0]>()", 40), "Concat"),
    "doubled_shape": (doubled("Shape(x)", 40), "Concat"),
    "long_chain": (f"{filled('t0', 1 << 20)} {CHAIN} y = Add(x, t2000)", "Neg"),
    "long_product": (f"{filled('t', 1000)} {PRODUCT}", "Einsum"),
    "wide_window": (f"{filled('t', 1, 1, 1000, 1000)} {POOL}", "MaxPool"),
}


def saved(model: onnx.ModelProto, folder: Path) -> Path:
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_past_a_limit_is_refused(octavo, tmp_path, name):
    make, cause = REFUSED[name]
    np.save(tmp_path / "x.npy", np.ones(1, np.float32))
    command = ("run", saved(make(), tmp_path), tmp_path / "x.npy", "--threads", 1)
    assert cause in capped(octavo, *command, status=2).stderr


def test_a_message_of_over_2_gib_is_refused(octavo, tmp_path):
    path = saved(model_of("y = Neg(x)"), tmp_path)
    with path.open("ab") as file:
        file.truncate(1 << 31)
    assert "export the model with external data" in octavo.error("inspect", path)


@pytest.mark.parametrize("name", LEFT_UNFOLDED)
def test_folding_stops_at_its_budget(octavo, tmp_path, name):
    nodes, operator = LEFT_UNFOLDED[name]
    source = saved(model_of(nodes, x="float[n]"), tmp_path)
    capped(octavo, "compile", source, "-o", tmp_path / "model.oct", "--threads", 1, status=0)
    assert operator in octavo.json("inspect", tmp_path / "model.oct")["operators"]


def test_a_model_just_within_the_limits_runs(octavo, tmp_path):
    x = np.ones([1] * 64, np.float32)
    model = calls(99, 1)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, x.shape))
    assert np.array_equal(octavo.infer(saved(model, tmp_path), {"x": x})["y"], -x)
