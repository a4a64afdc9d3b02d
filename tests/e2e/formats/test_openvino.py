"""OpenVINO IR against OpenVINO itself, on models that its own API and NNCF write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import openvino as ov
import openvino.opset1 as op1
import openvino.opset2 as op2
import openvino.opset8 as op8
import openvino.opset15 as op
import pytest
from openvino.utils.node_factory import NodeFactory
from PIL import Image

from dense_layer import BIAS, WEIGHTS, check_dense_forms
from support import Octavo, Tensors, range_error, run_onnxruntime, shared_path, sqnr_db

# Of an output's range. Float32 sums in another order differ by about 1e-6.
TOLERANCE = 1e-4
SHAPE = (2, 4, 9, 10)
CORE = ov.Core()
EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "INFERENCE_NUM_THREADS": 1,
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
}

Build = Callable[[ov.Node], Any]


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def weights(*shape: int) -> ov.Node:
    return op.constant(random(*shape) / 3)


def ints(*values: Any) -> ov.Node:
    return op.constant(np.array(values, np.int64))


def floats(*values: Any) -> ov.Node:
    return op.constant(np.array(values, np.float32))


def integer(value: int) -> ov.Node:
    return op.constant(np.int64(value))


def real(value: float) -> ov.Node:
    return op.constant(np.float32(value))


def view(x: ov.Node, *shape: int) -> ov.Node:
    return op.reshape(x, ints(*shape), True)


def whole(x: ov.Node) -> ov.Node:
    return op.convert(op.multiply(x, real(7)), "i32")


def model_of(build: Build, shape: tuple[int, ...] = SHAPE) -> ov.Model:
    """`build` gives a node, or a list of nodes and outputs. All of them become outputs."""
    x = op.parameter(ov.PartialShape(list(shape)), np.float32, name="x")
    built = build(x)
    outputs = []
    for one in built if isinstance(built, list) else [built]:
        outputs += one.outputs() if isinstance(one, ov.Node) else [one]
    for index, output in enumerate(outputs):
        output.set_names({f"y{index}"})
    return ov.Model(outputs, [x])


def save(model: ov.Model, folder: Path, *, half: bool = False) -> Path:
    ov.save_model(model, folder / "net.xml", half)
    return folder / "net.xml"


def run_openvino(path: Path, inputs: Tensors) -> Tensors:
    results = CORE.compile_model(path, "CPU", EXACT)(inputs)
    return {port.any_name: value for port, value in results.items()}


def check(octavo: Octavo, path: Path, inputs: Tensors, folder: Path) -> onnx.GraphProto:
    """Both Octavo and, on the export, ONNX Runtime give OpenVINO's outputs. Returns the export."""
    expected = run_openvino(path, inputs)
    export = folder / "export.onnx"
    octavo("compile", path, "-o", export)
    for outputs in (octavo.infer(path, inputs), run_onnxruntime(export, inputs, optimize=False)):
        assert outputs.keys() == expected.keys()
        for name, value in expected.items():
            assert outputs[name].dtype == value.dtype, name
            assert range_error(outputs[name], value) <= TOLERANCE, name
    return onnx.load(export).graph


def functions(x: ov.Node) -> list[ov.Node]:
    of_any = "abs asinh atan ceiling cos cosh erf exp floor hsigmoid hswish mish negative relu"
    of_any += " round sigmoid sign sin sinh softplus softsign swish tanh"
    share = op.sigmoid(x)
    return [
        *(getattr(op, name)(x) for name in of_any.split()),
        *(getattr(op, name)(share) for name in ["acos", "asin", "atanh", "log", "sqrt", "tan"]),
        op.acosh(op.add(share, real(1.5))),
        op.clamp(x, -0.5, 1),
        op.elu(x, 0.7),
        op.gelu(x, "erf"),
        op.gelu(x, "tanh"),
        op.hard_sigmoid(x, real(0.3), real(0.4)),
        op.selu(x, floats(1.5), floats(1.1)),
        op.swish(x, real(2)),
        op.prelu(x, weights(4)),
        op.prelu(x, floats(0.1)),
        op.round(op.divide(op.convert(whole(x), "f32"), real(2)), "half_away_from_zero"),
    ]


def arithmetic(x: ov.Node) -> list[ov.Node]:
    numeric = "add subtract multiply divide maximum minimum mod floor_mod squared_difference"
    comparisons = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
    three = op.constant(np.int32(3))
    above, below = op.greater(x, real(0)), op.less(x, real(1))
    return [
        *(getattr(op, name)(x, floats([[0.5]], [[-2]], [[1]], [[4]])) for name in numeric.split()),
        *(getattr(op, name)(whole(x), three) for name in [*comparisons, "divide", "floor_mod"]),
        *(getattr(op, f"logical_{name}")(above, below) for name in ["and", "or", "xor"]),
        op.bitwise_and(above, below),
        op.select(op.logical_not(above), x, real(2)),
        op.power(op.abs(x), real(1.5)),
    ]


def convolutions(x: ov.Node) -> list[ov.Node]:
    none, ones = [0, 0], [1, 1]
    back = op.convolution_backprop_data
    return [
        op.convolution(x, weights(3, 4, 3, 2), [2, 1], [1, 0], [2, 1], [1, 2]),
        op.convolution(x, weights(3, 4, 2, 3), [2, 2], none, none, ones, "same_upper"),
        op.convolution(x, weights(3, 4, 2, 3), [2, 2], none, none, ones, "same_lower"),
        op.convolution(view(x, 0, 0, -1), weights(3, 4, 5), [2], [2], [2], [1]),
        op.group_convolution(x, weights(2, 3, 2, 3, 3), ones, ones, ones, ones),
        back(x, weights(4, 3, 3, 3), [2, 2], None, ones, ones, ones, "explicit", ones),
        back(x, weights(4, 3, 3, 3), [2, 2], ints(18, 20), auto_pad="same_upper"),
        back(x, weights(4, 3, 3, 3), [2, 2], ints(18, 20), auto_pad="same_lower"),
        op.group_convolution_backprop_data(x, weights(2, 2, 3, 2, 2), [2, 2]),
    ]


def pools(x: ov.Node) -> list[Any]:
    none, ones, twos, threes = [0, 0], [1, 1], [2, 2], [3, 3]
    return [
        op1.max_pool(x, twos, none, none, threes, "ceil"),
        op.max_pool(x, twos, twos, ones, ones, threes),
        op.max_pool(x, twos, ones, none, none, twos, axis=2, index_element_type="i32"),
        op.max_pool(x, twos, ones, ones, ones, twos, "ceil_torch").output(0),
        op.avg_pool(x, twos, ones, ones, threes, True, "ceil"),
        op.avg_pool(x, twos, ones, ones, threes, False),
        op.avg_pool(x, twos, ones, ones, threes, False, "ceil_torch"),
        op8.avg_pool(x, twos, none, none, threes, False, "ceil"),
        op8.avg_pool(x, twos, ones, ones, threes, False, "ceil"),
        op.avg_pool(x, twos, none, none, threes, False, auto_pad="same_upper"),
        op.adaptive_avg_pool(x, ints(3, 5)),
        op.adaptive_max_pool(x, ints(1, 1)).output(0),
    ]


def products(x: ov.Node) -> list[ov.Node]:
    attend = op.scaled_dot_product_attention
    return [
        op.matmul(x, weights(5, 10), False, True),
        op.matmul(x, weights(9, 5), True, False),
        op.matmul(x, weights(10), False, True),
        op.einsum([x, weights(10, 3)], "bcij,jk->bki"),
        attend(x, x, op.tanh(x)),
        attend(x, x, x, causal=True),
        attend(x, x, x, weights(9, 9), real(0.2)),
    ]


def resizes(x: ov.Node) -> list[ov.Node]:
    def to(height: int, width: int, mode: str, **settings: Any) -> ov.Node:
        return op.interpolate(x, ints(height, width), mode, "sizes", axes=ints(2, 3), **settings)

    coordinates = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    modes = ["linear", "linear_onnx", "cubic"]
    old = {"mode": "nearest", "shape_calculation_mode": "scales", "cube_coeff": -0.75}
    old |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    old |= {"antialias": False, "pads_begin": [0], "pads_end": [0]}
    old_inputs = [x.output(0), *(n.output(0) for n in (ints(18, 20), floats(2, 2), ints(2, 3)))]
    return [
        *(to(14, 7, m, coordinate_transformation_mode=c) for m in modes for c in coordinates),
        *(to(4, 23, mode, cube_coeff=-0.5) for mode in ["bilinear_pillow", "bicubic_pillow"]),
        *(to(18, 5, "nearest", nearest_mode=m) for m in ["round_prefer_ceil", "floor", "ceil"]),
        to(18, 20, "nearest", nearest_mode="simple", coordinate_transformation_mode="asymmetric"),
        to(4, 4, "nearest", nearest_mode="simple", coordinate_transformation_mode="asymmetric"),
        to(22, 20, "nearest", pads_begin=[0, 0, 1, 0], pads_end=[0, 0, 1, 0]),
        op.interpolate(x, floats(2, 1.5), "linear_onnx", "scales", axes=ints(2, 3)),
        NodeFactory("opset4").create("Interpolate", old_inputs, old),
        op1.interpolate(x, ints(17, 15), {"axes": [2, 3], "mode": "linear"}),
        op1.interpolate(
            x, ints(18, 20), {"axes": [2, 3], "mode": "nearest", "align_corners": False}
        ),
        *(
            op.grid_sample(x, op.constant(random(2, 3, 5, 2)), {"mode": m, "padding_mode": p})
            for m in ["bilinear", "bicubic", "nearest"]
            for p in ["zeros", "border", "reflection"]
        ),
    ]


def normalizations(x: ov.Node) -> list[ov.Node]:
    reductions = ["sum", "mean", "max", "min", "prod", "l1", "l2"]
    return [
        op.softmax(x, 1),
        op.log_softmax(x, -1),
        op.batch_norm_inference(x, weights(4), weights(4), weights(4), floats(1, 2, 3, 4), 0.1),
        op.group_normalization(x, weights(4), weights(4), 2, 0.1),
        op.mvn(x, ints(-1), True, 0.1, "inside_sqrt"),
        op.mvn(x, ints(2, 3), True, 0.1, "outside_sqrt"),
        op.mvn(x, ints(1, 2, 3), False, 0.1, "inside_sqrt"),
        op2.mvn(x, True, True, 0.1),
        op.normalize_l2(x, ints(1), 2.0, "add"),
        op.normalize_l2(x, ints(1), 2.0, "max"),
        op.lrn(x, ints(1), 0.5, 0.75, 2.0, 3),
        op.lrn(x, ints(2, 3), 0.5, 0.75, 2.0, 3),
        *(getattr(op, f"reduce_{name}")(x, ints(1, -1), name < "n") for name in reductions),
        op.reduce_logical_or(op.greater(x, real(1)), ints(1)),
        op.cum_sum(x, integer(2), True, True),
        op.topk(x, 3, -1, "max", "value"),
        op.topk(x, 3, 2, "min", "index", "i64"),
    ]


def movements(x: ov.Node) -> list[ov.Node]:
    column = op.reduce_max(x, ints(3), True)
    tail = op.gather(op.shape_of(x), ints(2, 3), integer(0))
    even = view(x, 1, 12, 6, 10)
    return [
        op.reshape(x, op.concat([ints(-1), tail], 0), False),
        op.squeeze(column, ints(-1)),
        op.unsqueeze(x, ints(0, -1)),
        op.transpose(x, ints(0, 2, 3, 1)),
        op.split(x, integer(1), 2),
        op.variadic_split(x, integer(-1), ints(3, -1, 2)),
        op.slice(x, ints(-1, 1), ints(0, 8), ints(-2, 3), ints(3, 2)),
        op.strided_slice(
            x, ints(0, 1, 0), ints(0, 2, 7), ints(1, 1, 2), [1, 0, 0], [1, 0, 0], [], [0, 1, 0]
        ),
        *(
            op.pad(x, ints(0, 0, 1, 2), ints(0, 0, 2, 0), m)
            for m in ["edge", "reflect", "symmetric"]
        ),
        op.pad(x, ints(0, 1, -1, 0), ints(0, 0, 0, 2), "constant", real(3)),
        op.tile(x, ints(2, 1)),
        op.broadcast(column, ints(3, 2, 4, 9, 2)),
        op.broadcast(view(x, 8, 90), ints(8, 2, 90), ints(0, 2), "explicit"),
        op.add(x, op.range(integer(0), op.reduce_max(tail, ints(0)), integer(1), "f32")),
        op.gather(x, ints([1, -1], [0, 2]), integer(2), 1),
        op.gather_elements(view(x, 2, -1), ints([5, 1], [7, 0]), 1),
        op.gather_nd(x, ints([1, 2], [0, 3])),
        op.scatter_nd_update(x, ints([1, 2, 3]), weights(1, 10)),
        op.scatter_elements_update(view(x, 2, -1), ints([5], [7]), weights(2, 1), ints(1), "sum"),
        op.one_hot(op.abs(whole(column)), integer(9), real(2), real(-1), 1),
        op.non_zero(op.greater(x, real(1))),
        op.depth_to_space(even, "blocks_first", 2),
        op.depth_to_space(even, "depth_first", 2),
        *(op.space_to_depth(even, mode, 2) for mode in ["blocks_first", "depth_first"]),
        op.shuffle_channels(even, 1, 3),
        op.roll(x, ints(2, -3), ints(2, 3)),
        op.reverse_sequence(x, ints(2, 4), 0, 1),
    ]


def recurrences(x: ov.Node) -> list[ov.Node]:
    steps, row, lengths = view(x, 2, 6, 60), view(x, 12, 60), ints(6, 4)

    def arrays(gates: int, biases: int, *lead: int) -> list[ov.Node]:
        return [
            weights(*lead, gates * 3, 60),
            weights(*lead, gates * 3, 3),
            weights(*lead, biases * 3),
        ]

    one, two, flat = weights(2, 1, 3), weights(2, 2, 3), weights(12, 3)
    return [
        op.lstm_sequence(steps, two, op.tanh(two), lengths, *arrays(4, 4, 2), 3, "bidirectional"),
        op.gru_sequence(steps, one, lengths, *arrays(3, 3, 1), 3, "reverse"),
        op.gru_sequence(
            steps, one, lengths, *arrays(3, 4, 1), 3, "forward", linear_before_reset=True
        ),
        op.rnn_sequence(steps, one, lengths, *arrays(1, 1, 1), 3, "forward"),
        op.lstm_cell(row, flat, op.tanh(flat), *arrays(4, 4), 3),
        op.gru_cell(row, flat, *arrays(3, 3), 3),
    ]


def detectors(x: ov.Node) -> list[ov.Node]:
    values = view(x, 2, -1)

    def part(begin: int, count: int) -> ov.Node:
        return op.slice(values, ints(begin), ints(begin + count), ints(1), ints(1))

    sizes = {"offset": 0.3, "min_size": [9.5], "max_size": [20.0], "aspect_ratio": [2.0]}
    sizes |= {"flip": True, "variance": [0.1, 0.1, 0.2, 0.2]}
    clusters = {"offset": 0.5, "width": [4.0, 9.0], "height": [6.0, 3.0], "variance": [0.1]}
    priors = op.prior_box(ints(2, 3), ints(30, 40), sizes)
    scores = op.sigmoid(part(288, 72))

    def output(sets: int = 1, **settings: Any) -> ov.Node:
        common = {"nms_threshold": 0.3, "normalized": True, "confidence_threshold": 0.4}
        common |= {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "keep_top_k": [40]}
        return op.detection_output(
            part(0, 96 * sets), scores, op.unsqueeze(priors, ints(0)), common | settings
        )

    boxes = view(part(0, 96), 2, 24, 4)
    return [
        op.add(priors, op.reduce_max(x, ints(0, 1, 2, 3))),
        op.prior_box(
            ints(2, 3), ints(30, 40), sizes | {"step": 8.0, "min_max_aspect_ratios_order": False}
        ),
        op.prior_box_clustered(ints(2, 3), ints(30, 40), clusters),
        output(),
        output(keep_top_k=[5], top_k=6, clip_after_nms=True),
        output(keep_top_k=[-1], background_label_id=-1, clip_before_nms=True),
        output(code_type="caffe.PriorBoxParameter.CORNER"),
        output(3, share_location=False, background_label_id=1),
        op.non_max_suppression(boxes, view(scores, 2, 3, 24), ints(5), real(0.3), real(0.5)),
        op.roi_align(x, floats([1, 2, 7, 6], [0, 0, 3, 9]), ints(1, 0), 2, 3, 2, 0.9, "avg"),
        op.region_yolo(view(x, 2, 18, 4, 5), 4, 4, 2, True, [], 1, 3),
        op.region_yolo(view(x, 2, 18, 4, 5), 4, 4, 6, False, [0, 1], 1, 3),
    ]


def body_input(*shape: int) -> ov.Node:
    return op.parameter(list(shape), np.float32)


def iterator(x: ov.Node, stride: int) -> list[ov.Output]:
    step, state, matrix = body_input(2, 1, 9, 10), body_input(2, 1, 9, 10), body_input(10, 10)
    after = op.result(op.tanh(op.add(step, op.matmul(state, matrix, False, False))))
    doubled = op.result(op.add(step, step))
    node = op.tensor_iterator()
    node.set_function(ov.Model([after, doubled], [step, state, matrix]))
    start, end = (0, -1) if stride > 0 else (-1, 0)
    node.set_sliced_input(step, x.output(0), start, stride, 1, end, 1)
    node.set_merged_input(state, weights(2, 1, 9, 10).output(0), after.output(0))
    node.set_invariant_input(matrix, weights(10, 10).output(0))
    return [
        node.get_concatenated_slices(after.output(0), start, stride, 1, end, 1),
        node.get_iter_value(after.output(0), -1),
        node.get_iter_value(doubled.output(0), -1),
    ]


def loop(x: ov.Node) -> list[ov.Output]:
    trip, state, step = op.parameter([1], np.int64), body_input(*SHAPE), body_input(*SHAPE)
    after = op.result(op.add(op.multiply(state, op.convert(trip, "f32")), step))
    again = op.result(op.less(trip, ints(3)))
    node = op.loop(integer(9).output(0), op.constant(np.bool_(True)).output(0))
    node.set_function(ov.Model([again, after], [trip, state, step]))
    node.set_special_body_ports([0, 0])
    node.set_merged_input(state, x.output(0), after.output(0))
    node.set_invariant_input(step, op.tanh(x).output(0))
    return [node.get_iter_value(after.output(0), -1)]


def choice(x: ov.Node, limit: float) -> ov.Output:
    left, right = body_input(*SHAPE), body_input(*SHAPE)
    yes, no = op.result(op.relu(left)), op.result(op.add(right, weights(10)))
    node = op.if_op(op.greater(op.reduce_max(x, ints(0, 1, 2, 3)), real(limit)).output(0))
    node.set_then_body(ov.Model([yes], [left]))
    node.set_else_body(ov.Model([no], [right]))
    node.set_input(x.output(0), left, right)
    return node.set_output(yes, no)


def control_flow(x: ov.Node) -> list[ov.Output]:
    return [*iterator(x, 1), *iterator(x, -1), *loop(x), choice(x, 0), choice(x, 100)]


FAMILIES = [
    control_flow,
    functions,
    arithmetic,
    convolutions,
    pools,
    products,
    resizes,
    normalizations,
    movements,
    recurrences,
    detectors,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_layers_match_openvino(octavo: Octavo, tmp_path: Path, family: Build) -> None:
    check(octavo, save(model_of(family), tmp_path), {"x": random(*SHAPE)}, tmp_path)


def fake_quantize(x: ov.Node, low: Any, high: Any, levels: int = 256) -> ov.Node:
    limits = [op.constant(np.array(limit, np.float32)) for limit in (low, high)]
    return op.fake_quantize(x, *limits, *limits, levels)


PER_CHANNEL = np.array([1, 2, 3, 4]).reshape(4, 1, 1) / 100
FAKE_QUANTIZERS: dict[str, tuple[Build, bool]] = {
    "signed": (lambda x: fake_quantize(x, -1.28, 1.27), True),
    "asymmetric": (lambda x: fake_quantize(x, -0.55, 2.0), True),
    "narrow": (lambda x: fake_quantize(x, -0.7, 0.8, 16), True),
    "per_channel": (lambda x: fake_quantize(x, -100 * PER_CHANNEL, 155 * PER_CHANNEL), True),
    "zero_off_the_grid": (lambda x: fake_quantize(x, -1, 1), False),
    "ten_bits": (lambda x: fake_quantize(x, -5.12, 5.11, 1024), False),
}


@pytest.mark.parametrize("case", FAKE_QUANTIZERS)
def test_fake_quantize_is_linear_where_it_can_be(octavo: Octavo, tmp_path: Path, case: str) -> None:
    build, linear = FAKE_QUANTIZERS[case]
    graph = check(octavo, save(model_of(build), tmp_path), {"x": random(*SHAPE)}, tmp_path)
    assert any(node.op_type == "QuantizeLinear" for node in graph.node) == linear


def compressed(dtype: str, shape: tuple[int, ...], scales: tuple[int, ...], zero: int) -> ov.Node:
    kind = getattr(ov.Type, dtype)
    low = -(1 << kind.bitwidth - 1) if dtype.startswith("i") else 0
    values = np.random.default_rng(0).integers(low, low + (1 << kind.bitwidth), shape)
    stored = op.constant(values, kind)
    centered = op.subtract(op.convert(stored, "f32"), real(zero))
    return op.multiply(centered, op.constant(np.abs(random(*scales)) / 100 + 1e-3))


def convolve(x: ov.Node, filters: ov.Node) -> ov.Node:
    kind = op.group_convolution if len(filters.shape) == 5 else op.convolution
    return kind(x, filters, [1, 1], [1, 1], [1, 1], [1, 1])


LIMITS = np.array([0.5, 1, 2]).reshape(3, 1, 1, 1)
QUANTIZED_WEIGHTS: dict[str, tuple[Build, bool]] = {
    "int8": (lambda x: convolve(x, compressed("i8", (3, 4, 3, 3), (3, 1, 1, 1), 0)), True),
    "grouped": (lambda x: convolve(x, compressed("i8", (2, 3, 2, 3, 3), (2, 3, 1, 1, 1), 0)), True),
    "uint8": (lambda x: op.matmul(x, compressed("u8", (50, 10), (50, 1), 100), False, True), True),
    "int4": (lambda x: op.matmul(x, compressed("i4", (5, 10), (5, 1), 0), False, True), True),
    "in_blocks": (
        lambda x: op.matmul(
            view(x, 15, 48), view(compressed("u4", (6, 3, 16), (6, 3, 1), 8), 6, 48), False, True
        ),
        False,
    ),
    "fake": (lambda x: convolve(x, fake_quantize(weights(3, 4, 3, 3), -LIMITS, LIMITS, 255)), True),
}


@pytest.mark.parametrize("case", QUANTIZED_WEIGHTS)
def test_quantized_weights_stay_integers(octavo: Octavo, tmp_path: Path, case: str) -> None:
    build, linear = QUANTIZED_WEIGHTS[case]
    graph = check(octavo, save(model_of(build), tmp_path), {"x": random(*SHAPE)}, tmp_path)
    assert any(node.op_type == "DequantizeLinear" for node in graph.node) == linear


def small_network(x: ov.Node) -> ov.Node:
    y = op.relu(op.add(convolve(x, weights(16, 4, 3, 3)), weights(1, 16, 1, 1)))
    y = op.relu(op.add(convolve(y, weights(16, 1, 1, 3, 3)), weights(1, 16, 1, 1)))
    y = op.add(y, op.add(convolve(y, weights(16, 16, 3, 3)), weights(1, 16, 1, 1)))
    y = op.reduce_mean(op.relu(y), ints(2, 3))
    return op.add(op.matmul(y, weights(10, 16), False, True), weights(1, 10))


def test_nncf_model_runs_on_integer_kernels(octavo: Octavo, tmp_path: Path) -> None:
    import nncf  # It takes seconds to load.

    samples = random(8, *SHAPE)
    path = save(
        nncf.quantize(model_of(small_network), nncf.Dataset(list(samples)), subset_size=8), tmp_path
    )
    inputs = {"x": samples[0]}
    # Where two roundings differ by a step, later layers see it: 30 dB is one step in 32.
    assert sqnr_db(octavo.infer(path, inputs)["y0"], run_openvino(path, inputs)["y0"]) > 30
    layers = octavo.json("profile", path)["layers"]
    heavy = sorted(layers, key=lambda layer: layer["mflops"])[-3:]
    assert [layer["precision"] for layer in heavy] == ["int8"] * 3, layers


def test_open_dimensions_and_half_precision(octavo: Octavo, tmp_path: Path) -> None:
    path = save(model_of(small_network, (-1, 4, -1, -1)), tmp_path, half=True)
    assert 'element_type="f16"' in path.read_text()
    check(octavo, path, {"x": random(3, 4, 7, 5)}, tmp_path)


def test_ir_10_names_tensors_after_layers(octavo: Octavo, tmp_path: Path) -> None:
    model = model_of(small_network)
    model.get_result().input_value(0).get_node().set_friendly_name("logits")
    for port in (model.input(), model.output(), model.get_result().input_value(0)):
        port.get_tensor().set_names(set())
    path = tmp_path / "net.xml"
    ov.serialize(model, path, path.with_suffix(".bin"), "IR_V10")
    inputs = {"x": random(*SHAPE)}
    (expected,) = CORE.compile_model(path, "CPU", EXACT)([inputs["x"]]).values()
    found = octavo.infer(path.with_suffix(".bin"), inputs)
    assert range_error(found["logits"], expected) <= TOLERANCE


SQUEEZENET = "models/squeezenet11-openvino/squeezenet1.1.xml"
SQUEEZENET_IMAGES = ("--channel-order", "bgr", "--mean", "104,117,123")


def test_squeezenet_matches_openvino_and_quantizes(octavo: Octavo, tmp_path: Path) -> None:
    path = shared_path(SQUEEZENET)
    folder = shared_path("data/imagenet-val-1300/images")
    pixels = np.array(Image.open(min(folder.iterdir())).convert("RGB").resize((227, 227)))
    inputs = {
        "data": (pixels[..., ::-1] - [104, 117, 123])
        .transpose(2, 0, 1)[None]
        .astype(np.float32, order="C")
    }
    check(octavo, path, inputs, tmp_path)

    octavo(
        "quantize",
        path,
        "--data",
        folder,
        "--samples",
        16,
        *SQUEEZENET_IMAGES,
        "-o",
        tmp_path / "int8.onnx",
    )
    found = run_onnxruntime(tmp_path / "int8.onnx", inputs)["prob"]
    assert found.argmax() == run_openvino(path, inputs)["prob"].argmax()


@pytest.mark.slow
def test_squeezenet_has_its_known_accuracy(octavo: Octavo) -> None:
    labels = shared_path("data/imagenet-val-1300/labels.txt")
    report = octavo.json("eval", shared_path(SQUEEZENET), "--data", labels, *SQUEEZENET_IMAGES)
    assert report["samples"] == 1300
    assert report["metrics"]["top1"] == pytest.approx(72.8, abs=0.5)


def test_a_dense_layer_is_the_same_in_every_form(octavo: Octavo, tmp_path: Path) -> None:  # P27
    def convolved(x: ov.Node) -> ov.Node:
        filters, none, ones = op.constant(WEIGHTS.T.reshape(10, 24, 1, 1).copy()), [0, 0], [1, 1]
        y = op.convolution(view(x, 0, -1, 1, 1), filters, ones, none, none, ones)
        return op.add(y, op.constant(BIAS.reshape(1, 10, 1, 1)))

    forms: list[Build] = [
        lambda x: op.add(op.matmul(x, op.constant(WEIGHTS), False, False), op.constant(BIAS)),
        lambda x: op.add(
            op.matmul(x, op.constant(WEIGHTS.T.copy()), False, True), op.constant(BIAS[None])
        ),
        convolved,
    ]
    check_dense_forms(octavo, tmp_path, (save(model_of(form, (1, 24)), tmp_path) for form in forms))
