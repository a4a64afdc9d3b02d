"""Small graphs, written and run by TensorFlow, give the same results in Octavo."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from dense_layer import BIAS, WEIGHTS, check_dense_forms
from support import Octavo
from tensorflow_support import (
    FLOAT_TOLERANCE,
    check_model,
    control_flow_version,
    noise,
    operators_of,
    tf,
    v1,
    write_graph,
)

pytestmark = pytest.mark.xdist_group("tensorflow")

raw, nn = tf.raw_ops, tf.nn
Build = Callable[..., Any]
PADDINGS = ["SAME", "VALID"]
EXPLICIT = [[0, 0], [1, 0], [1, 1], [0, 0]]
IMAGE = noise(2, 9, 12, 4)


def whole(x: Any) -> Any:
    return tf.cast(x * 20, tf.int32)


def unary(x: Any) -> list[Any]:
    anywhere = """Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Exp Expm1 Floor IsFinite
        IsInf IsNan Neg Rint Round Sigmoid Sign Sin Sinh Square Tan Tanh OnesLike ZerosLike"""
    above_one = "Acosh Inv Log Log1p Reciprocal Rsqrt Sqrt"
    activations = "Elu LeakyRelu Relu Relu6 Selu Softplus Softsign"
    return (
        [getattr(raw, op)(x=x * 0.9) for op in anywhere.split()]
        + [getattr(raw, op)(x=x + 2.5) for op in above_one.split()]
        + [getattr(raw, op)(features=x * 8) for op in activations.split()]
        + [nn.softmax(x), nn.log_softmax(x), nn.silu(x), nn.gelu(x), nn.softmax(x, axis=1)]
    )


def binary(x: Any) -> list[Any]:
    either = """Add AddV2 Div Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum
        Minimum Mod Mul NotEqual SquaredDifference Sub"""
    y, n = np.float32([0.3, -0.7, 0.11, -2]), np.int32([3, -7, 2, -1])
    low, high = x < 0.5, x > -0.5
    return [
        [getattr(raw, op)(x=a, y=b) for op in either.split() for a, b in ((x, y), (whole(x), n))],
        [getattr(raw, f"Bitwise{op}")(x=whole(x), y=n) for op in ("And", "Or", "Xor")],
        [x / y, (x + 2) ** y, ~whole(x), low & high, low | high, ~low, tf.add_n([x, x, x * x])],
        [raw.DivNoNan(x=x, y=tf.floor(x)), raw.MulNoNan(x=x, y=tf.floor(x))],
        [raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.25)],
        [raw.ClipByValue(t=x, clip_value_min=-x * x, clip_value_max=x * x)],
        [
            tf.where(low, x, y),
            v1.where(low[:, 0, 0, 0], x, -x),
            tf.where(low),
            tf.cast(low, "uint8"),
        ],
    ]


def reductions(x: Any) -> list[Any]:
    numeric = [tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min]
    numeric.append(tf.math.reduce_euclidean_norm)
    return [
        [f(x, axes, keep) for f in numeric for axes, keep in (([1, 2], True), (-1, False))],
        [tf.reduce_sum(x), tf.reduce_sum(x, []), tf.reduce_prod(x, 3), tf.reduce_mean(whole(x), 1)],
        [tf.reduce_all(x > -0.8, 3), tf.reduce_any(x > 0.8, 1), nn.moments(x, [1, 2])],
        [tf.argmax(x, 2), tf.argmin(x, -1, tf.int32), nn.top_k(x, 2), nn.l2_normalize(x, -1)],
        [tf.cumsum(x, 1), tf.cumsum(x, -2, True, True), tf.unique(tf.reshape(whole(x), [-1]))],
    ]


def products(x: Any) -> list[Any]:
    rows = tf.reshape(x, [-1, 4])
    return [
        [rows @ noise(4, 5), tf.matmul(rows, noise(5, 4), transpose_b=True)],
        [tf.matmul(rows, rows, transpose_a=True), tf.matmul(x, x, adjoint_b=True)],
        [tf.einsum("nhwc,cd->ndhw", x, noise(4, 3)), tf.tensordot(x, noise(4, 3), 1)],
    ]


def slices(x: Any) -> list[Any]:
    two = tf.shape(x)[0]
    return [
        [x[1], x[-1], x[:, 2:-1:3], x[..., ::-1], x[:, None, ..., 1, None], x[0, 7:1:-2, None, -1]],
        [x[..., 2:5, 0], x[None, ..., None, :], x[:, :100, -100:], x[:, two], x[:, 1 - two, two:]],
        [tf.slice(x, [0, 1, 2, 0], [-1, 3, -1, 2]), tf.slice(x, [0, two, 0, 0], [1, two, -1, -1])],
        [tf.split(x, 3, 2), tf.split(x, [2, -1, 3], 1), tf.unstack(x, axis=-1)],
        [tf.unstack(tf.shape(x)), tf.reverse(x, [1, -1])],
    ]


def shapes(x: Any) -> list[Any]:
    size = tf.shape(x)
    return [
        [size, tf.shape_n([x, x[0]], tf.int64), raw.Size(input=x), raw.Rank(input=x)],
        [tf.reshape(x, [size[0], -1]), tf.squeeze(x[:1], 0), tf.expand_dims(x, -2)],
        [tf.transpose(x, [0, 2, 3, 1]), tf.tile(x, [1, 2, 1, 3]), tf.broadcast_to(x[0], size)],
        [tf.concat([x, -x], -2), tf.stack([x, -x], 2), raw.Concat(concat_dim=1, values=[x, x])],
        [tf.fill(size[:2], 3.0), tf.range(size[1]), tf.range(4.0, x[0, 0, 0, 0] * 0 - 1, -1.5)],
        [tf.stop_gradient(x), tf.ensure_shape(x, IMAGE.shape), tf.identity_n([x, -x])],
        [
            tf.pad(x, [[0, 1], [2, 0], [3, 4], [0, 1]], m)
            for m in ("CONSTANT", "REFLECT", "SYMMETRIC")
        ],
        [tf.pad(x, EXPLICIT, constant_values=2), tf.linalg.band_part(x, 2, 1)],
    ]


def indexing(x: Any) -> list[Any]:
    picks = np.int32([[[3, 0]], [[1, 1]]])
    return [
        [tf.gather(x, picks, axis=axis, batch_dims=b) for axis, b in ((1, 0), (1, 1), (3, 1))],
        [tf.gather_nd(x, [[0, 3], [1, 8]]), tf.boolean_mask(x, x[..., 0] > 0)],
        [tf.scatter_nd([[2], [2]], x, [3, 9, 12, 4]), tf.tensor_scatter_nd_update(x, [[1]], x[:1])],
        [tf.tensor_scatter_nd_add(x, [[0], [0]], x), tf.reverse_sequence(x, [5, 12], 2, 0)],
        [tf.one_hot(whole(x), 5), tf.one_hot(whole(x), 3, 2.0, -1.0, axis=1)],
    ]


def convolutions(x: Any) -> list[Any]:
    strided = list(product([1, 2, 3], PADDINGS))
    return [
        [nn.conv2d(x, noise(3, 2, 4, 5), stride, padding) for stride, padding in strided],
        [nn.depthwise_conv2d(x, noise(3, 2, 4, 2), [1, s, s, 1], p) for s, p in strided],
        [nn.conv2d(x, noise(3, 3, 4, 5), 1, EXPLICIT), nn.conv2d(x, noise(3, 3, 2, 6), 1, "SAME")],
        [nn.conv2d(x, noise(3, 2, 4, 5), 1, "SAME", dilations=[2, 3])],
        [nn.conv1d(x[0], noise(3, 4, 5), 2, "SAME"), nn.bias_add(x, noise(4))],
        [nn.conv3d(x[None], noise(2, 3, 3, 4, 2), [1, 1, 2, 3, 1], "SAME")],
    ]


def transposed_convolutions(x: Any) -> list[Any]:
    results = []
    for kernel, stride, padding, less in product([1, 3, 4], [2, 3], PADDINGS, [0, 1]):
        n, *extents, _ = tf.unstack(tf.shape(x))
        more = (kernel - 1 if padding == "VALID" else 0) - less
        shape = [n, *(extent * stride + more for extent in extents), 3]
        results.append(nn.conv2d_transpose(x, noise(kernel, kernel, 3, 4), shape, stride, padding))
    return [*results, nn.conv3d_transpose(x[None], noise(2, 3, 3, 2, 4), [1, 4, 18, 24, 2], 2)]


def pools(x: Any) -> list[Any]:
    cases = product([nn.max_pool2d, nn.avg_pool2d], [1, 2], PADDINGS)
    return [
        [pool(x, [3, 2], stride, padding) for pool, stride, padding in cases],
        [pool(x[None], 2, 2, "SAME") for pool in (nn.max_pool3d, nn.avg_pool3d)],
        [nn.max_pool2d(x, 3, 2, EXPLICIT)],
        [raw.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding="SAME")],
    ]


def normalizations(x: Any) -> list[Any]:
    scale, offset, mean, variance = (noise(4, seed=i) + 1.5 for i in range(4))
    first = tf.transpose(x, [0, 3, 1, 2])
    return [
        v1.nn.fused_batch_norm(x, scale, offset, mean, variance, is_training=False)[0],
        v1.nn.fused_batch_norm(first, scale, offset, mean, variance, 0.1, "NCHW", False)[0],
        v1.nn.fused_batch_norm(x, scale, offset)[0],
        nn.bias_add(first, offset, "NCHW"),
        nn.local_response_normalization(x, 1, 2.0, 0.3, 0.75),
    ]


def blocks(x: Any) -> list[Any]:
    batches = tf.space_to_batch(x, [2, 3], [[1, 0], [1, 2]])
    return [
        [nn.depth_to_space(x, 2), nn.space_to_depth(x, 3), batches],
        [
            tf.batch_to_space(batches * 2, [2, 3], [[0, 2], [1, 0]]),
            tf.batch_to_space(x, [2], [[0, 0]]),
        ],
        # The padding of this convolution makes it no dilated one.
        tf.batch_to_space(nn.conv2d(batches, noise(3, 3, 4, 2), 1, "SAME"), [2, 3], [[0, 0]] * 2),
    ]


def dilations(x: Any) -> list[Any]:
    def depthwise(y: Any, *_: Any) -> Any:
        return nn.relu(raw.DepthwiseConv2dNative(input=y, **settings) + noise(4))

    settings = {"filter": noise(3, 3, 4, 1), "strides": [1] * 4, "padding": "VALID"}
    return [
        [v1.nn.convolution(x, noise(3, 2, 4, 5), p, dilation_rate=[2, 3]) for p in PADDINGS],
        nn.with_space_to_batch(x, [2, 2], "SAME", depthwise, filter_shape=[3, 3]),
        v1.nn.convolution(x[0], noise(3, 4, 2), "SAME", dilation_rate=[4]),
    ]


def resizes(x: Any, ops: tuple[str, ...] = ("Bilinear", "NearestNeighbor")) -> list[Any]:
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    cases = product(ops, [[18, 24], [5, 19], tf.shape(x)[1:3] * 3], modes)
    return [getattr(raw, f"Resize{op}")(images=x, size=size, **mode) for op, size, mode in cases]


def detection(x: Any) -> list[Any]:
    boxes, scores = tf.reshape(x[0], [-1, 4]), tf.reshape(x[1, ..., 0], [-1])
    common = {"boxes": boxes, "scores": scores, "max_output_size": 30, "iou_threshold": 0.2}
    padded = common | {"score_threshold": 0.6, "pad_to_max_output_size": True}
    regions = boxes[:20] * 0.7 + 0.5
    return [
        raw.NonMaxSuppressionV2(**common),
        [
            tf.image.combined_non_max_suppression(x[:, :, :1], x[:, :, 1], 3, 20, 0.1, 0.2, *flags)
            for flags in ((True, False), (False, True))
        ],
        raw.NonMaxSuppressionV3(**common, score_threshold=0.5),
        raw.NonMaxSuppressionV4(**padded),
        raw.NonMaxSuppressionV5(**padded, soft_nms_sigma=0.0),
        [
            tf.image.crop_and_resize(x, regions, [0, 1] * 10, s, "bilinear", 3)
            for s in ([4, 5], [1, 2])
        ],
    ]


def spectra(x: Any) -> list[Any]:
    sound = tf.reshape(x, [-1, 432])
    return [tf.abs(tf.signal.stft(sound, 50, 20, 64)), tf.abs(tf.signal.rfft(sound, [15]))]


def dequantized(x: Any) -> list[Any]:
    results = []
    types = {tf.quint8: np.uint8, tf.qint8: np.int8, tf.qint16: np.int16}
    for (dtype, stored), mode in product(types.items(), ["MIN_COMBINED", "MIN_FIRST", "SCALED"]):
        limits = np.iinfo(stored)
        levels = np.random.default_rng(0).integers(limits.min, limits.max, (1, 1, 4, 3), stored)
        weights = tf.constant(levels.view(dtype.as_numpy_dtype), dtype)
        ranges = [(-1.3, 0.7, {}), (0.5, 2.0, {}), (-2.0, 1.0, {"narrow_range": True})]
        if mode != "MIN_FIRST":  # TensorFlow has this mode for whole tensors only.
            ranges.append(([-1.0, -2.0, -0.1], [1.0, 0.5, 3.0], {"axis": 3}))
        for low, high, more in ranges:
            real = raw.Dequantize(input=weights, min_range=low, max_range=high, mode=mode, **more)
            results.append(nn.conv2d(x, real, 1, "SAME"))
    return results


def fake_quantized(x: Any) -> list[Any]:
    q = tf.quantization
    low, high = np.float32([-1, -0.3, 0.1, -2]), np.float32([1, 0.8, 0.9, -0.5])
    grids = list(product([4, 8, 12], [False, True]))
    filters = q.fake_quant_with_min_max_vars_per_channel(noise(3, 3, 4, 4), low, high, 8, True)
    return [
        [q.fake_quant_with_min_max_args(x, -0.4, 0.9, *grid) for grid in grids],
        [q.fake_quant_with_min_max_vars_per_channel(x, low, high, *grid) for grid in grids],
        [q.fake_quant_with_min_max_vars(x, a, b) for a, b in ((0.0, 0.7), (0.0, 0.0))],
        [nn.conv2d(x, filters, 1, "SAME"), nn.depthwise_conv2d(x, filters, [1] * 4, "SAME")],
        [
            q.quantize_and_dequantize_v2(x, -0.8, 0.6, signed, bits, True, narrow_range=narrow)
            for signed, bits, narrow in product([True, False], [5, 8], [True, False])
        ],
        raw.QuantizeAndDequantizeV3(
            input=x, input_min=-high * high, input_max=low * low, num_bits=8, axis=3
        ),
    ]


def control_flow(x: Any) -> list[Any]:
    def branch(condition: Any) -> Any:
        return tf.cond(condition, lambda: (x @ noise(4, 4), x[0]), lambda: (-x, x[1, :2]))

    def grow(i: Any, rows: Any) -> tuple[Any, Any]:
        return i + 1, tf.concat([rows, rows * x[0, i, 0]], 0)

    total = tf.reduce_sum(x * x)
    free = [tf.TensorShape([]), tf.TensorShape([None, 4])]
    return [
        [branch(total > 0), branch(total < 0), branch(tf.constant(False))],
        tf.cond(total > 0, lambda: branch(total < 1)[0] * 2, lambda: tf.zeros(IMAGE.shape)),
        tf.map_fn(lambda y: tf.map_fn(lambda z: tf.cond(z[0, 0] > 0, lambda: z, lambda: -z), y), x),
        tf.while_loop(lambda i, _: i < 3, grow, [0, x[0, 0]], free),
        tf.while_loop(lambda y: tf.reduce_sum(y * y) > total, lambda y: [y / 2], [x]),
        tf.map_fn(lambda image: nn.softmax(image @ noise(4, 3)), x),
        tf.scan(lambda state, row: tf.tanh(state @ noise(4, 4) + row), x[0]),
    ]


def check(
    octavo: Octavo, folder: Path, build: Build, fixed: bool, tolerance: float = FLOAT_TOLERANCE
) -> Path:
    """Returns the graph's ONNX export."""
    model, export, inputs = folder / "model.pb", folder / "model.onnx", {"x": IMAGE}
    expected = write_graph(model, build, inputs, fixed=fixed)
    outputs = ["--outputs", ",".join(expected)]
    check_model(octavo, model, inputs, expected, export, *outputs, tolerance=tolerance)
    return export


@pytest.mark.parametrize("build", [unary, binary, dequantized, fake_quantized])
def test_arithmetic_matches_tensorflow(octavo: Octavo, tmp_path: Path, build: Build) -> None:
    check(octavo, tmp_path, build, fixed=True)


@pytest.mark.parametrize("fixed", [True, False], ids=["fixed", "free"])
@pytest.mark.parametrize(
    "build",
    [
        *(reductions, products, slices, shapes, indexing, convolutions, transposed_convolutions),
        *(pools, normalizations, blocks, resizes, detection, spectra),
    ],
)
def test_operators_match_tensorflow_whether_or_not_shapes_are_known(
    octavo: Octavo, tmp_path: Path, build: Build, fixed: bool
) -> None:
    check(octavo, tmp_path, build, fixed)


@pytest.mark.parametrize("fixed", [True, False], ids=["fixed", "free"])
@pytest.mark.parametrize("version", [1, 2])
def test_control_flow_matches_tensorflow(
    octavo: Octavo, tmp_path: Path, version: int, fixed: bool
) -> None:
    with control_flow_version(version):
        check(octavo, tmp_path, control_flow, fixed)


def test_bicubic_resize_matches_tensorflow(octavo: Octavo, tmp_path: Path) -> None:
    # TensorFlow looks its weights up in a table with 1024 steps, and Octavo computes them.
    check(octavo, tmp_path, lambda x: resizes(x, ("Bicubic",)), fixed=True, tolerance=1 / 1024)


@pytest.mark.parametrize("fixed", [True, False], ids=["fixed", "free"])
def test_space_to_batch_around_a_convolution_becomes_a_dilation(
    octavo: Octavo, tmp_path: Path, fixed: bool
) -> None:
    operators = operators_of(check(octavo, tmp_path, dilations, fixed))
    assert operators.count("Conv") == 4
    if fixed:
        assert "Pad" not in operators


def test_a_dense_layer_is_the_same_in_every_form(octavo: Octavo, tmp_path: Path) -> None:  # P27
    def written(form: Build) -> Path:
        write_graph(tmp_path / "dense.pb", form, {"x": noise(1, 24)})
        return tmp_path / "dense.pb"

    forms: list[Build] = [
        lambda x: nn.bias_add(x @ WEIGHTS, BIAS),
        lambda x: tf.matmul(x, WEIGHTS.T, transpose_b=True) + BIAS,
        lambda x: nn.bias_add(nn.conv2d(x[:, None, None], WEIGHTS[None, None], 1, "SAME"), BIAS),
    ]
    check_dense_forms(octavo, tmp_path, map(written, forms))
