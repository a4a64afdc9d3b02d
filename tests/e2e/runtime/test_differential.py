"""Resizing, pooling, padding and slicing, with seeded attributes, against the source runtimes.

Each case is tried with static and with dynamic shapes. Octavo may refuse one as unsupported, but
only a few, and it may never give another answer.
"""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset15 as op
import pytest

from tensorflow_support import run_frozen, tf, v1
from tflite_support import Net, options, run_litert

CASES = 120
SIDES = (1, 2, 3, 5, 7, 8, 14, 21, 26, 56)
SIZES = (1, 2, 3, 6, 7, 9, 13, 22, 46, 64, 128)
EDGES = (-(2**31), -99, -8, -5, -2, -1, 0, 1, 2, 4, 7, 8, 99, 2**31 - 1)
CORE = ov.Core()


def two(draw: Callable, *arguments):
    return [draw(*arguments) for _ in range(2)]


def image(r: random.Random, least: int = 1) -> np.ndarray:
    """NHWC, and no two values are equal."""
    height, width = two(r.choice, [side for side in SIDES if side >= least])
    values = np.random.default_rng(r.randrange(99)).permutation(height * width * 2)
    return (values / values.size - 0.7).astype(np.float32).reshape(1, height, width, 2)


def sweep(oc, make: Callable[[random.Random, bool], tuple | None]) -> None:
    """`make` gives a file, an input, the oracle's output and the attributes, or else None."""
    wrong, refused, tried = [], [], 0
    for seed in range(CASES):
        for dynamic in (False, True):
            if (case := make(random.Random(seed), dynamic)) is None:
                continue
            path, x, wanted, attributes = case
            tried += 1
            try:
                (found,) = oc.InferRequest(oc.compile(path, threads=1)).run(x)
            except oc.UnsupportedError as error:
                refused.append((attributes, str(error)))
                continue
            # OpenVINO averages a window of nothing but padding to NaN or to 0, by its kernel.
            wanted = np.nan_to_num(wanted)
            if found.shape != wanted.shape or not np.allclose(found, wanted, atol=2e-3):
                wrong.append((seed, dynamic, x.shape, attributes))
    assert not wrong, f"{len(wrong)} of {tried}: {wrong[:6]}"
    assert tried > CASES
    assert len(refused) < tried / 8, refused[:3]


# OpenVINO. Each gives a node and its attributes.


def interpolate(r, x):
    mode = r.choice(
        ["nearest", "nearest", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"]
    )
    by_scales = r.random() < 0.3
    target = (
        np.float32(two(r.choice, [1.5, 2, 3, 2.4])) if by_scales else np.array(two(r.choice, SIZES))
    )
    attributes = {
        "coordinate_transformation_mode": r.choice(
            ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
        ),
        "nearest_mode": r.choice(
            ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"]
        ),
    }
    how = "scales" if by_scales else "sizes"
    node = op.interpolate(x, target, mode, how, axes=np.array([2, 3]), **attributes)
    return node, (mode, target.tolist(), attributes)


def pool(r, x):
    kernel, strides = two(r.randint, 1, 3), two(r.randint, 1, 3)
    begin, end = ([r.randrange(k) for k in kernel] for _ in range(2))
    rounding = r.choice(["floor", "ceil", "ceil_torch"])
    auto_pad = r.choice([None, None, None, "same_upper", "same_lower", "valid"])
    attributes = (kernel, strides, begin, end, rounding, auto_pad)
    if r.random() < 0.5:
        return op.max_pool(x, strides, [1, 1], begin, end, kernel, rounding, auto_pad), attributes
    excluded = r.random() < 0.5
    node = op.avg_pool(x, strides, begin, end, kernel, excluded, rounding, auto_pad)
    return node, ("average", excluded, *attributes)


def pad(r, x):
    mode = r.choice(["constant", "edge", "reflect", "symmetric"])
    begin, end = ([0, 0, *two(r.randint, -1 if mode == "constant" else 0, 2)] for _ in range(2))
    value = np.float32(0.25) if mode == "constant" else None
    return op.pad(x, np.array(begin), np.array(end), mode, value), (mode, begin, end)


def slice_of(r, x):
    start, stop, step = two(r.choice, EDGES), two(r.choice, EDGES), two(r.choice, [1, 1, 2, -1, -3])
    if r.random() < 0.5:
        return op.slice(x, start, stop, step, [2, 3]), (start, stop, step)
    masks = [[1, 1, *two(r.randint, 0, 1)] for _ in range(2)]
    bounds = [
        np.array([fill, fill, *values]) for fill, values in ((0, start), (0, stop), (1, step))
    ]
    return op.strided_slice(x, *bounds, *masks), (start, stop, step, masks)


@pytest.mark.parametrize("build", [interpolate, pool, pad, slice_of])
def test_openvino(oc, tmp_path, build):
    def make(r, dynamic):
        x = image(r, least=1 if build is slice_of else 3).transpose(0, 3, 1, 2).copy()
        source = op.parameter([-1, 2, -1, -1] if dynamic else x.shape, np.float32, name="x")
        node, attributes = build(r, source)
        path = tmp_path / f"{r.random()}-{dynamic}.xml"
        ov.save_model(ov.Model([node.output(0)], [source]), path, compress_to_fp16=False)
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        return path, x, CORE.compile_model(path, "CPU", settings)(x)[0], attributes

    sweep(oc, make)


# TensorFlow and LiteRT.


def resize_attributes(r):
    corners, centres = r.choice([(False, False), (True, False), (False, True)])
    return two(r.choice, SIZES), corners, centres


def tf_resize(r, x):
    kind = r.choice(["ResizeNearestNeighbor", "ResizeNearestNeighbor", "ResizeBilinear"])
    size, corners, centres = resize_attributes(r)
    resize = getattr(tf.raw_ops, kind)
    y = resize(images=x, size=size, align_corners=corners, half_pixel_centers=centres)
    return y, (kind, size, corners, centres)


def tf_pool(r, x):
    attributes = two(r.randint, 1, 3), two(r.randint, 1, 4), r.choice(["SAME", "VALID"])
    kind = r.choice([tf.nn.max_pool2d, tf.nn.avg_pool2d])
    return kind(x, *attributes), (kind.__name__, attributes)


def tf_pad(r, x):
    margins = [[0, 0], two(r.randint, 0, 2), two(r.randint, 0, 2), [0, 0]]
    mode = r.choice(["CONSTANT", "REFLECT", "SYMMETRIC"])
    return tf.pad(x, margins, mode, constant_values=0.25 * (mode == "CONSTANT")), (mode, margins)


def slice_attributes(r):
    begin, end = ([0, *two(r.choice, EDGES[1:-1]), 0] for _ in range(2))
    strides = [1, *two(r.choice, [1, 1, 2, -1, -3]), 1]
    return begin, end, strides, *(9 | r.randrange(16) & r.randrange(16) for _ in range(2))


def tf_slice(r, x):
    attributes = slice_attributes(r)
    return tf.strided_slice(x, *attributes), attributes


@pytest.mark.parametrize("build", [tf_resize, tf_pool, tf_pad, tf_slice])
def test_tensorflow(oc, tmp_path, build):
    def make(r, dynamic):
        x = image(r, least=3 if build in (tf_pool, tf_pad) else 1)
        with tf.Graph().as_default() as graph:
            source = v1.placeholder(tf.float32, [None, None, None, 2] if dynamic else x.shape, "x")
            y, attributes = build(r, source)
            tf.identity(y, "y")
        path: Path = tmp_path / f"{r.random()}-{dynamic}.pb"
        path.write_bytes(graph.as_graph_def().SerializeToString())
        return path, x, run_frozen(path, {"x": x}, ["y"])["y"], attributes

    sweep(oc, make)


def lite_resize(r, net, x):
    size, corners, centres = resize_attributes(r)
    name, table = r.choice(
        [("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")] * 2
        + [("RESIZE_BILINEAR", "ResizeBilinear")]
    )
    net.op(
        name,
        [x, net.constant(size)],
        options(table, alignCorners=corners, halfPixelCenters=centres),
    )
    return name, size, corners, centres


def lite_pool(r, net, x):
    fields = {
        name: r.randint(1, 3) for name in ("strideW", "strideH", "filterWidth", "filterHeight")
    }
    name, padding = r.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"]), r.randint(0, 1)
    net.op(name, [x], options("Pool2D", padding=padding, **fields))
    return name, padding, fields


def lite_pad(r, net, x):
    margins, mode = [[0, 0], two(r.randint, 0, 2), two(r.randint, 0, 2), [0, 0]], r.randint(0, 2)
    if mode == 2:
        net.op("PADV2", [x, net.constant(margins), net.constant(0.25)])
    else:
        net.op("MIRROR_PAD", [x, net.constant(margins)], options("MirrorPad", mode=mode))
    return mode, margins


def lite_slice(r, net, x):
    *bounds, begin_mask, end_mask = attributes = slice_attributes(r)
    table = options("StridedSlice", beginMask=begin_mask, endMask=end_mask)
    net.op("STRIDED_SLICE", [x, *map(net.constant, bounds)], table)
    return attributes


@pytest.mark.parametrize("build", [lite_resize, lite_pool, lite_pad, lite_slice])
def test_litert(oc, tmp_path, build):
    def make(r, dynamic):
        x, net = image(r, least=3 if build in (lite_pool, lite_pad) else 1), Net()
        source = net.input(x)
        if dynamic:
            net.graph.tensors[source].shapeSignature = [-1, -1, -1, 2]
        attributes = build(r, net, source)
        path = net.save(tmp_path / f"{r.random()}-{dynamic}.tflite")
        try:
            (wanted,) = run_litert(path, net.feed).values()
        except ValueError:  # LiteRT does not hand out an empty tensor.
            return None
        return path, x, wanted, attributes

    sweep(oc, make)
