"""Caffe networks against OpenCV's dnn module, and against NumPy for the layers that it lacks."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import pytest

from caffe_support import declare, layer, random, write_network
from dense_layer import BIAS, WEIGHTS, check_dense_forms
from support import Octavo, Tensors, range_error, run_onnxruntime, shared_path, sqnr_db

# Of an output's range. Float32 sums in another order differ by about 1e-6.
TOLERANCE = 1e-4
SHAPE = (2, 4, 9, 10)

Shapes = Sequence[tuple[int, ...]]
cv2.setNumThreads(1)


def run_opencv(network: Path, weights: Path, inputs: Tensors, names: Sequence[str]) -> Tensors:
    net = cv2.dnn.readNetFromCaffe(str(network), str(weights))
    for name, value in inputs.items():
        net.setInput(value, name)
    return dict(zip(names, net.forward(list(names)), strict=True))


def check(octavo: Octavo, model: Path, inputs: Tensors, expected: Tensors, folder: Path) -> None:
    """Both Octavo and, on the export, ONNX Runtime give the expected outputs."""
    octavo("compile", model, "-o", folder / "float.onnx")
    for outputs in (octavo.infer(model, inputs), run_onnxruntime(folder / "float.onnx", inputs)):
        assert outputs.keys() == expected.keys()
        for name, value in expected.items():
            assert range_error(outputs[name], value) <= TOLERANCE, name


def conv(settings: str, kind: str = "Convolution", top: str = "y") -> str:
    return layer(kind, f"convolution_param {{ {settings} }}", tops=top)


def pool(settings: str, top: str = "y") -> str:
    return layer("Pooling", f"pooling_param {{ {settings} }}", tops=top)


TANH = layer("TanH", tops="t")
GLOBAL = pool("pool: AVE global_pooling: true", "g")
SMALLER = pool("kernel_size: 4", "s")

# The layers, and the shapes of the arrays of the one named y.
OPENCV_CASES: dict[str, tuple[str, Shapes]] = {
    "convolution": (
        conv("num_output: 6 kernel_size: 3 pad: 2 stride: 2 dilation: 2 group: 2"),
        [(6, 2, 3, 3), (6,)],
    ),
    "oblong": (
        conv("num_output: 3 kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 1 bias_term: false"),
        [(3, 4, 1, 3)],
    ),
    "depthwise": (
        conv("num_output: 4 group: 4 kernel_size: 3", "ConvolutionDepthwise"),
        [(4, 1, 3, 3), (4,)],
    ),
    "deconvolution": (
        conv("num_output: 6 kernel_size: 4 stride: 2 pad: 1", "Deconvolution"),
        [(4, 6, 4, 4), (6,)],
    ),
    "max_rounds_up": (pool("pool: MAX kernel_size: 3 stride: 2"), []),
    "max_rounds_down": (pool("kernel_size: 3 stride: 2 ceil_mode: false"), []),
    "max_drops_window_in_padding": (pool("kernel_size: 2 stride: 2 pad: 1"), []),
    "average_overhangs": (pool("pool: AVE kernel_size: 3 stride: 2"), []),
    "average_overhangs_padding": (pool("pool: AVE kernel_size: 3 stride: 2 pad: 1"), []),
    "global": (pool("pool: MAX global_pooling: true"), []),
    "dense": (layer("InnerProduct", "inner_product_param { num_output: 5 }"), [(5, 360), (5,)]),
    "dense_axis": (
        layer("InnerProduct", "inner_product_param { num_output: 5 axis: 2 }"),
        [(5, 90), (5,)],
    ),
    "lrn": (layer("LRN", "lrn_param { local_size: 3 alpha: 0.5 }"), []),
    "mvn": (layer("MVN", "mvn_param { across_channels: true }"), []),
    "batch_norm": (layer("BatchNorm", "batch_norm_param { eps: 0.01 }"), [(4,), (4,), (1,)]),
    "scale": (layer("Scale", "scale_param { bias_term: true }"), [(4,), (4,)]),
    "normalize": (
        layer("Normalize", "norm_param { across_spatial: false channel_shared: false }"),
        [(4,)],
    ),
    "softmax": (layer("Softmax"), []),
    "leaky": (layer("ReLU", "relu_param { negative_slope: 0.1 }"), []),
    "relu6": (layer("Power", "power_param { scale: 5 }", tops="p") + layer("ReLU6", "", "p"), []),
    "prelu": (layer("PReLU"), [(4,)]),
    "elu": (layer("ELU"), []),
    "sigmoid": (layer("Sigmoid"), []),
    "abs": (layer("AbsVal"), []),
    "bnll": (layer("BNLL"), []),
    "power": (layer("Power", "power_param { power: 2 scale: -0.5 shift: 1 }"), []),
    "exp": (layer("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }"), []),
    "dropout": (TANH + layer("Dropout", "dropout_param { dropout_ratio: 0.3 }", "t"), []),
    "sum": (TANH + layer("Eltwise", "eltwise_param { coeff: 2 coeff: -1 }", "x t"), []),
    "product": (TANH + layer("Eltwise", "eltwise_param { operation: PROD }", "x t x"), []),
    "maximum": (TANH + layer("Eltwise", "eltwise_param { operation: MAX }", "x t"), []),
    "slice": (
        layer("Slice", "slice_param { axis: 2 slice_point: 2 }", "x", "a b")
        + layer("Concat", "concat_param { axis: 2 }", "b a"),
        [],
    ),
    "halves": (layer("Slice", "", "x", "a b") + layer("Concat", "", "b a"), []),
    "crop": (SMALLER + layer("Crop", "crop_param { offset: 1 offset: 2 }", "x s"), []),
    "reshape": (layer("Reshape", "reshape_param { shape { dim: 0 dim: -1 dim: 5 } }"), []),
    "reshape_part": (
        layer("Reshape", "reshape_param { shape { dim: 6 dim: -1 } axis: 1 num_axes: 2 }"),
        [],
    ),
    "flatten": (layer("Flatten", "flatten_param { end_axis: 2 }"), []),
    "permute": (layer("Permute", "permute_param { order: 0 order: 2 order: 3 order: 1 }"), []),
    "shuffle": (layer("ShuffleChannel", "shuffle_channel_param { group: 2 }"), []),
    "priors": (
        SMALLER
        + layer(
            "PriorBox",
            "prior_box_param { min_size: 3 max_size: 6 aspect_ratio: 2 aspect_ratio: 3 flip: true "
            "clip: true variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2 offset: 0.5 }",
            "s x",
        ),
        [],
    ),
}


@pytest.mark.parametrize("case", OPENCV_CASES)
def test_layer_matches_opencv(octavo: Octavo, tmp_path: Path, case: str) -> None:
    text, shapes = OPENCV_CASES[case]
    arrays = [random(shape, seed) for seed, shape in enumerate(shapes, 1)]
    if case == "batch_norm":
        arrays = [np.abs(array) for array in arrays]
    network = write_network(tmp_path, declare("x", SHAPE) + text, {"y": arrays})
    inputs = {"x": random(SHAPE)}
    expected = run_opencv(network, network.with_suffix(".caffemodel"), inputs, ["y"])
    check(octavo, network, inputs, expected, tmp_path)


def corner_aligned(x: np.ndarray, height: int, width: int) -> np.ndarray:
    for axis, size in ((2, height), (3, width)):
        places = np.linspace(0, x.shape[axis] - 1, size)
        x = np.apply_along_axis(lambda v, p=places: np.interp(p, np.arange(v.size), v), axis, x)
    return x


def window_means(x: np.ndarray) -> np.ndarray:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)).mean((4, 5))


NUMPY_CASES: dict[str, tuple[str, Shapes, Callable[..., np.ndarray]]] = {
    "bias": (
        layer("Bias", "bias_param { axis: 1 num_axes: 2 }"),
        [(4, 9)],
        lambda x, b: x + b[..., None],
    ),
    "scale_by_bottom": (
        GLOBAL + layer("Flatten", "", "g", "f") + layer("Scale", "scale_param { axis: 0 }", "x f"),
        [],
        lambda x: x * x.mean((2, 3), keepdims=True),
    ),
    "dense_transposed": (
        layer(
            "InnerProduct", "inner_product_param { num_output: 5 transpose: true bias_term: false }"
        ),
        [(360, 5)],
        lambda x, w: x.reshape(2, -1) @ w,
    ),
    "parameter": (
        layer("Parameter", "parameter_param { shape { dim: [2, 4, 9, 10] } }", "", "y")
        + layer("Eltwise", "", "y x", "y"),
        [SHAPE],
        lambda x, p: x + p,
    ),
    "lrn_within": (
        layer("LRN", "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }"),
        [],
        lambda x: x / (1 + window_means(x * x)) ** 0.75,
    ),
    "axpy": (
        TANH + GLOBAL + layer("Axpy", "", "g x t"),
        [],
        lambda x: x.mean((2, 3), keepdims=True) * x + np.tanh(x),
    ),
    "clip": (layer("Clip", "clip_param { min: -0.5 max: 1 }"), [], lambda x: x.clip(-0.5, 1)),
    "swish": (layer("Swish", "swish_param { beta: 2 }"), [], lambda x: x / (1 + np.exp(-2 * x))),
    "threshold": (layer("Threshold", "threshold_param { threshold: 0.5 }"), [], lambda x: x > 0.5),
    "log": (
        layer("Log", "log_param { base: 10 scale: 2 shift: 20 }"),
        [],
        lambda x: np.log10(2 * x + 20),
    ),
    "tile": (
        layer("Tile", "tile_param { axis: 2 tiles: 2 }"),
        [],
        lambda x: np.tile(x, (1, 1, 2, 1)),
    ),
    "argmax": (
        layer("ArgMax", "argmax_param { axis: 1 }"),
        [],
        lambda x: x.argmax(1, keepdims=True),
    ),
    "argmax_pairs": (
        layer("ArgMax", "argmax_param { out_max_val: true }"),
        [],
        lambda x: np.stack([x.reshape(2, -1).argmax(1), x.max((1, 2, 3))], 1).reshape(2, 2, 1, 1),
    ),
    "reduction": (
        layer("Reduction", "reduction_param { operation: ASUM axis: 2 coeff: 3 }"),
        [],
        lambda x: 3 * np.abs(x).sum((2, 3)),
    ),
    "embed": (
        layer("Threshold", tops="t")
        + layer("Embed", "embed_param { input_dim: 2 num_output: 3 }", "t"),
        [(2, 3), (3,)],
        lambda x, w, b: w[(x > 0).astype(int)] + b,
    ),
    "upsample": (
        layer("Upsample", "upsample_param { scale: 2 }"),
        [],
        lambda x: x.repeat(2, 2).repeat(2, 3),
    ),
    "interp": (
        layer("Interp", "interp_param { zoom_factor: 2 }"),
        [],
        lambda x: corner_aligned(x, 17, 19),
    ),
}


@pytest.mark.parametrize("case", NUMPY_CASES)
def test_layer_matches_its_formula(octavo: Octavo, tmp_path: Path, case: str) -> None:
    text, shapes, formula = NUMPY_CASES[case]
    arrays = [random(shape, seed) for seed, shape in enumerate(shapes, 1)]
    network = write_network(tmp_path, declare("x", SHAPE) + text, {"y": arrays})
    x = random(SHAPE)
    check(octavo, network, {"x": x}, {"y": formula(x, *arrays)}, tmp_path)


def test_old_syntax_with_layers_in_place_matches_opencv(octavo: Octavo, tmp_path: Path) -> None:
    text = """
        input: "x" input_dim: 2 input_dim: 4 input_dim: 9 input_dim: 10
        layers { name: "c" type: CONVOLUTION bottom: "x" top: "c" blobs_lr: 1 weight_decay: 1
                 convolution_param { num_output: 3 kernel_size: 3 } }
        layers { name: "r" type: RELU bottom: "c" top: "c" }
        layers { name: "y" type: INNER_PRODUCT bottom: "c" top: "y"
                 inner_product_param { num_output: 5 } }"""
    arrays = {"c": [random((3, 4, 3, 3)), random((3,))], "y": [random((5, 168)), random((5,))]}
    network = write_network(tmp_path, text, arrays, old=True)
    inputs = {"x": random(SHAPE)}
    expected = run_opencv(network, network.with_suffix(".caffemodel"), inputs, ["y"])
    check(octavo, network.with_suffix(".caffemodel"), inputs, expected, tmp_path)


def write_ssd(folder: Path, code: str, batch: int) -> Path:
    text = declare("x", (batch, *SHAPE[1:]))
    arrays = {}
    for head, outputs in (("loc", 16), ("conf", 12)):
        text += conv(f"num_output: {outputs} kernel_size: 3 stride: 2", top=head)
        text += layer(
            "Permute", "permute_param { order: 0 order: 2 order: 3 order: 1 }", head, f"{head}_last"
        )
        text += layer("Flatten", "", f"{head}_last", f"{head}_flat")
        arrays[head] = [random((outputs, 4, 3, 3), outputs) / 8, random((outputs,)) / 8]
    priors = "min_size: 3 max_size: 6 aspect_ratio: 2 flip: true clip: false"
    priors += " variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"
    text += layer("PriorBox", f"prior_box_param {{ {priors} }}", "loc x", "priors")
    text += layer("Sigmoid", "", "conf_flat", "scores")
    output = f"num_classes: 3 share_location: true background_label_id: 0 code_type: {code} "
    output += "keep_top_k: 30 confidence_threshold: 0.6 nms_param { nms_threshold: 0.3 top_k: 20 }"
    text += layer(
        "DetectionOutput", f"detection_output_param {{ {output} }}", "loc_flat scores priors"
    )
    return write_network(folder, text, arrays)


@pytest.mark.parametrize("code", ["CENTER_SIZE", "CORNER"])
def test_ssd_finds_opencvs_boxes(octavo: Octavo, tmp_path: Path, code: str) -> None:
    network = write_ssd(tmp_path, code, SHAPE[0])
    inputs = {"x": random(SHAPE)}
    rows = run_opencv(network, network.with_suffix(".caffemodel"), inputs, ["y"])["y"][0, 0]
    rows = rows[rows[:, 2] > 0]
    assert 10 < len(rows) < 60
    expected = np.zeros((1, 1, 60, 7), np.float32)
    expected[0, 0, : len(rows)] = rows[np.lexsort((-rows[:, 2], rows[:, 1], rows[:, 0]))]
    expected[0, 0, len(rows), 0] = -1
    check(octavo, network, inputs, {"y": expected}, tmp_path)


def test_ssd_quantizes(octavo: Octavo, tmp_path: Path) -> None:
    network = write_ssd(tmp_path, "CENTER_SIZE", 1)
    np.save(tmp_path / "x.npy", random((16, *SHAPE[1:])))
    # Rows change places when scores do, so the program may well find the outputs far apart.
    done = octavo(
        "quantize", network, "--data", tmp_path / "x.npy", "-o", tmp_path / "q.onnx", status=None
    )
    assert done.returncode in (0, 1), done.stderr
    inputs = {"x": random(SHAPE)[:1]}
    wanted = octavo.infer(network, inputs)["y"][0, 0]
    found = run_onnxruntime(tmp_path / "q.onnx", inputs)["y"][0, 0]
    best = wanted[wanted[:, 2].argmax()]
    # Eight bits move a score or a corner by about 0.005.
    assert np.abs(found - best).max(1).min() < 0.03


# The network, its weights, its input, and its outputs.
MODELS = {
    "lenet": ("lenet-caffe/lenet", "lenet_iter_10000", "data", (64, 1, 28, 28), ["prob"]),
    "pnet": ("mtcnn-caffe/det1", "det1", "data", (1, 3, 12, 12), ["conv4-2", "prob1"]),
    "rnet": ("mtcnn-caffe/det2", "det2", "data", (1, 3, 24, 24), ["conv5-2", "prob1"]),
    "ultraface": (
        "ultraface-rfb-320/RFB-320",
        "RFB-320",
        "input",
        (1, 3, 240, 320),
        ["boxes", "scores"],
    ),
}


def samples_for(model: str, shape: tuple[int, ...]) -> np.ndarray:
    if model == "lenet":
        files = sorted(shared_path("data/mnist-test/images").iterdir())[:64]
        return cv2.dnn.blobFromImages(
            [cv2.imread(str(f), cv2.IMREAD_GRAYSCALE) for f in files], 1 / 256
        )
    images = [cv2.imread(str(f)) for f in sorted(shared_path("data/face-photos").glob("*.jpg"))]
    return cv2.dnn.blobFromImages(
        images, 1 / 128, (shape[3], shape[2]), (127, 127, 127), swapRB=True
    )


@pytest.mark.parametrize("model", MODELS)
def test_real_model_matches_opencv_and_quantizes(
    octavo: Octavo, tmp_path: Path, model: str
) -> None:
    stem, weights, name, shape, outputs = MODELS[model]
    network = shared_path(f"models/{stem}.prototxt")
    samples = samples_for(model, shape)
    inputs = {name: samples[: shape[0]]}
    expected = run_opencv(network, network.with_name(f"{weights}.caffemodel"), inputs, outputs)
    check(octavo, network, inputs, expected, tmp_path)

    np.save(tmp_path / "samples.npy", samples)
    octavo("quantize", network, "--data", tmp_path / "samples.npy", "-o", tmp_path / "int8.onnx")
    for output, value in run_onnxruntime(tmp_path / "int8.onnx", inputs).items():
        # Far below what eight bits give, and far above what a misplaced scale leaves.
        assert sqnr_db(value, expected[output]) > 15, output


def test_pnet_takes_any_size(octavo: Octavo) -> None:
    network = shared_path("models/mtcnn-caffe/det1.prototxt")
    inputs = {"data": random((1, 3, 37, 50))}
    expected = run_opencv(network, network.with_suffix(".caffemodel"), inputs, ["prob1"])
    found = octavo.infer(network, inputs, "--shape", "[1,3,37,50]")
    assert range_error(found["prob1"], expected["prob1"]) <= TOLERANCE


def test_lenet_has_its_known_accuracy(octavo: Octavo) -> None:
    labels = shared_path("data/mnist-test/labels.txt")
    report = octavo.json(
        "eval", shared_path("models/lenet-caffe/lenet.prototxt"), "--data", labels, "--scale", 256
    )
    assert report["samples"] == 500
    assert report["metrics"]["top1"] == pytest.approx(99.0, abs=0.5)


def test_a_dense_layer_is_the_same_in_every_form(octavo: Octavo, tmp_path: Path) -> None:  # P27
    def dense(settings: str, top: str = "y") -> str:
        return layer(
            "InnerProduct", f"inner_product_param {{ num_output: 10 {settings} }}", tops=top
        )

    image = layer("Reshape", "reshape_param { shape { dim: [0, -1, 1, 1] } }", tops="i")
    filters = layer("Convolution", "convolution_param { num_output: 10 kernel_size: 1 }", "i")
    forms = [
        (dense(""), {"y": [WEIGHTS.T, BIAS]}),
        (dense("transpose: true"), {"y": [WEIGHTS, BIAS]}),
        (dense("bias_term: false", "p") + layer("Bias", "", "p"), {"p": [WEIGHTS.T], "y": [BIAS]}),
        (image + filters, {"y": [WEIGHTS.T[..., None, None], BIAS]}),
    ]
    models = (write_network(tmp_path, declare("x", (1, 24)) + text, own) for text, own in forms)
    check_dense_forms(octavo, tmp_path, models)
