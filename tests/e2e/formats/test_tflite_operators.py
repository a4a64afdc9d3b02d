"""Small TFLite models, one kind of operator at a time, against LiteRT and through ONNX."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema

from dense_layer import BIAS, WEIGHTS, check_dense_forms
from support import Octavo, Tensors, range_error, run_onnxruntime
from tflite_support import RELU, RELU6, RELU_N1_TO_1, SAME, TANH, VALID, Net, options, run_litert

Build = Callable[[Net], object]
IMAGE = (2, 7, 6, 4)


def window(kind: str, padding: int = SAME, activation: int = 0, **fields: int) -> Any:
    strides = {"strideH": 2, "strideW": 1}
    return options(kind, padding=padding, fusedActivationFunction=activation, **strides | fields)


def pool(name: str) -> Build:
    return lambda n: n.op(name, [n.x(*IMAGE)], window("Pool2D", filterHeight=3, filterWidth=2))


def apply(name: str, *operands: Any, settings: Any = None, to: str = "float32") -> Build:
    """One operator. A tuple is the shape of an input, an array an input, all else a constant."""

    def operand(n: Net, value: Any) -> int:
        if isinstance(value, tuple):
            return n.x(*value)
        return n.input(value) if isinstance(value, np.ndarray) else n.constant(value)

    return lambda n: n.op(name, [operand(n, value) for value in operands], settings, n.tensor(to))


def resize(name: str, kind: str, **fields: bool) -> Build:
    return apply(name, IMAGE, [10, 4], settings=options(kind, **fields))


def transposed_convolution(padding: int, height: int, width: int) -> Build:
    return lambda n: n.op(
        "TRANSPOSE_CONV",
        [n.constant([2, height, width, 5]), n.w(5, 3, 2, 4), n.x(*IMAGE), n.w(5)],
        window("TransposeConv", padding, RELU),
    )


def lstm(*, full: bool) -> Build:
    """As Keras converts it, or with peepholes, a projection and coupled gates."""

    def build(n: Net) -> None:
        width = 3 if full else 5

        def gates(*shape: int) -> list[int]:
            return [-1 if full else n.w(*shape)] + [n.w(*shape) for _ in range(3)]

        states = [n.tensor(shape=(2, width)), n.tensor(shape=(2, 5))]
        for state in states:
            n.graph.tensors[state].isVariable = True
        peepholes = [-1, n.w(5), n.w(5)] if full else [-1] * 3
        projection = [n.w(3, 5), n.w(3)] if full else [-1] * 2
        x = n.x(6, 2, 4) if full else n.x(2, 6, 4)
        settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=0.7)
        settings.timeMajor, settings.projClip = full, 0.9 * full
        operands = [x, *gates(5, 4), *gates(5, width), *peepholes, *gates(5), *projection, *states]
        n.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands + [-1] * 4, settings)

    return build


def while_loop(n: Net) -> None:
    test, body = Net(n), Net(n)
    count, _ = test.input(np.array(0, "int32")), test.x(2, 3)
    test.op("LESS", [count, test.constant(4)], None, test.tensor("bool"))
    count, x = body.input(np.array(0, "int32")), body.x(2, 3)
    more = body.op("ADD", [count, body.constant(1)], None, body.tensor("int32"))
    y = body.op("FULLY_CONNECTED", [x, body.w(3, 3), -1], None, body.tensor(shape=(2, 3)))
    body.graph.outputs = more + y
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    n.op("WHILE", [n.constant(1), n.x(2, 3)], settings, n.tensor("int32"), n.tensor())


def if_else(n: Net) -> None:
    for name in ("ABS", "NEG"):
        branch = Net(n)
        branch.op(name, [branch.x(2, 3)])
    settings = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    n.op("IF", [n.input(np.array([False])), n.x(2, 3)], settings)


def spectrum(part: str, samples: int) -> Build:
    def build(n: Net) -> None:
        bins = n.op(
            "RFFT2D", [n.x(3, 1, samples), n.constant([1, 16])], None, n.tensor("complex64")
        )
        n.op(part, n.op("RESHAPE", [*bins, n.constant([3, -1])], None, n.tensor("complex64")))

    return build


def sparse_weights(n: Net) -> None:
    """[4,6] in blocks of 1x2, of which five are stored."""
    stored = n.w(10)
    tensor = n.graph.tensors[stored]
    tensor.shape, tensor.sparsity = [4, 6], schema.SparsityParametersT()
    tensor.sparsity.traversalOrder, tensor.sparsity.blockMap = [0, 1, 2], [1]
    rows, blocks, inside = tensor.sparsity.dimMetadata = [
        schema.DimensionMetadataT() for _ in range(3)
    ]
    rows.denseSize, inside.denseSize, blocks.format = 4, 2, schema.DimensionType.SPARSE_CSR
    blocks.arraySegmentsType, blocks.arraySegments = 1, schema.Int32VectorT()
    blocks.arrayIndicesType, blocks.arrayIndices = 3, schema.Uint8VectorT()
    blocks.arraySegments.values, blocks.arrayIndices.values = [0, 2, 2, 3, 5], [0, 2, 1, 1, 2]
    n.op("FULLY_CONNECTED", [n.x(2, 6), *n.op("DENSIFY", [stored]), -1])


def float16_weights(n: Net) -> None:
    weights = n.op("DEQUANTIZE", [n.constant(n.values(5, 3, 3, 4).astype("float16"))])
    n.op("CONV_2D", [n.x(*IMAGE), *weights, n.w(5)], window("Conv2D"))


def suppression(name: str, *sigma: float) -> Build:
    def build(n: Net) -> None:
        corners = n.values(12, 2)
        boxes = n.input(np.hstack([corners, corners + 2]))
        limits = [n.constant(value) for value in (9, 0.3, -0.5, *sigma)]
        outputs = [n.tensor("int32"), *[n.tensor() for _ in sigma], n.tensor("int32")]
        n.op(name, [boxes, n.x(12), *limits], None, *outputs)

    return build


MASK = np.array([[True, False, True], [False, False, True]])
WHOLE = np.array([[7, -7, 3], [-4, 0, 9]], "int32")
PADS = [[0, 0], [2, 1], [1, 2], [0, 0]]

FLOAT_CASES: dict[str, Build] = {
    "grouped dilated convolution": lambda n: n.op(
        "CONV_2D",
        [n.x(*IMAGE), n.w(6, 2, 3, 2), n.w(6)],
        window("Conv2D", SAME, RELU6, dilationWFactor=2),
    ),
    "depthwise with a multiplier": lambda n: n.op(
        "DEPTHWISE_CONV_2D",
        [n.x(*IMAGE), n.w(1, 3, 2, 8), n.w(8)],
        window("DepthwiseConv2D", VALID, RELU_N1_TO_1, depthMultiplier=2, dilationHFactor=2),
    ),
    "3-D convolution": lambda n: n.op(
        "CONV_3D", [n.x(1, 5, 6, 4, 3), n.w(2, 3, 1, 3, 4), n.w(4)], window("Conv3D", strideD=2)
    ),
    "transposed same": transposed_convolution(SAME, 14, 6),
    "transposed valid": transposed_convolution(VALID, 15, 7),
    "dense of an image": lambda n: n.op("FULLY_CONNECTED", [n.x(*IMAGE), n.w(3, 24), n.w(3)]),
    "dense that keeps axes": lambda n: n.op(
        "FULLY_CONNECTED", [n.x(*IMAGE), n.w(3, 4), -1], options("FullyConnected", keepNumDims=True)
    ),
    "batched product": apply(
        "BATCH_MATMUL", (2, 4, 3), (1, 5, 4), settings=options("BatchMatMul", adjX=True, adjY=True)
    ),
    "average pool": pool("AVERAGE_POOL_2D"),
    "l2 pool": pool("L2_POOL_2D"),
    "l2 normalization": apply("L2_NORMALIZATION", IMAGE, settings=options("L2Norm")),
    "local response": apply(
        "LOCAL_RESPONSE_NORMALIZATION",
        IMAGE,
        settings=options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.75),
    ),
    "softmax with beta": apply("SOFTMAX", (3, 5), settings=options("Softmax", beta=0.4)),
    "bilinear corners": resize("RESIZE_BILINEAR", "ResizeBilinear", alignCorners=True),
    "bilinear centres": resize("RESIZE_BILINEAR", "ResizeBilinear", halfPixelCenters=True),
    "nearest": resize("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    "nearest centres": resize(
        "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", halfPixelCenters=True
    ),
    "space to batch": apply("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[1, 0], [1, 2]]),
    **{name: apply(name, (3, 5)) for name in ("ELU", "HARD_SWISH", "RELU_0_TO_1", "SIGN", "RELU")},
    **{name: apply(name, (3, 5), (3, 5)) for name in ("ADD_N", "SQUARED_DIFFERENCE", "FLOOR_MOD")},
    "gelu": apply("GELU", (3, 5), settings=options("Gelu", approximate=True)),
    "sqrt": apply("SQRT", np.array([0, 2, 9], "float32")),
    "floor division": apply("FLOOR_DIV", WHOLE, [2, 2, -2], to="int32"),
    "xor": apply("BITWISE_XOR", WHOLE, [2, 5, -2], to="int32"),
    "equal": apply("EQUAL", WHOLE, [7, 0, 3], to="bool"),
    "less or equal": apply("LESS_EQUAL", WHOLE, [7, -1, 3], to="bool"),
    "and": apply("LOGICAL_AND", MASK, MASK[::-1].copy(), to="bool"),
    "cast": apply("CAST", np.array([-2.7, 0.5, 3.9], "float32"), to="int32"),
    **{
        name: apply(name, (2, 3, 4), [-1, 0, 2], settings=options("Reducer"))
        for name in ("SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    },
    "any": apply("REDUCE_ANY", MASK, 0, settings=options("Reducer", keepDims=True), to="bool"),
    "all": apply("REDUCE_ALL", MASK, 0, settings=options("Reducer"), to="bool"),
    "cumulative sum": apply("CUMSUM", (3, 4), 1, settings=options("Cumsum", exclusive=True)),
    "top k": lambda n: n.op(
        "TOPK_V2", [n.x(3, 9), n.constant(4)], None, n.tensor(), n.tensor("int32")
    ),
    "fake quantization": apply(
        "FAKE_QUANT", (4, 9), settings=options("FakeQuant", min=-1.1, max=2, numBits=8)
    ),
    "reshape by option": apply("RESHAPE", (2, 6), settings=options("Reshape", newShape=[-1, 4])),
    "squeeze": apply("SQUEEZE", (1, 3, 1), settings=options("Squeeze", squeezeDims=[-1])),
    "expand dims": apply("EXPAND_DIMS", (2, 3), -2),
    "rank": apply("RANK", IMAGE, to="int32"),
    "zeros like": apply("ZEROS_LIKE", (2, 3)),
    "fill": apply("FILL", [2, 3], ()),
    "range": apply("RANGE", np.array(9, "int32"), 1, -3, to="int32"),
    "broadcast": apply("BROADCAST_TO", (3, 1), [2, 3, 4]),
    "broadcast shapes": apply("BROADCAST_ARGS", [3, 1], [2, 1, 4], to="int32"),
    "tile": apply("TILE", (2, 3), [2, 2]),
    "reverse": apply("REVERSE_V2", (2, 3), [1]),
    "split by sizes": lambda n: n.op(
        "SPLIT_V",
        [n.x(2, 7), n.constant([2, -1]), n.constant(-1)],
        options("SplitV", numSplits=2),
        n.tensor(),
        n.tensor(),
    ),
    "slice by offsets": apply(
        "STRIDED_SLICE",
        (5, 6),
        [1, 2],
        [3, 2],
        [2, 1],
        settings=options("StridedSlice", offset=True),
    ),
    "pad with a value": apply("PADV2", IMAGE, PADS, 1.5),
    "reflect": apply("MIRROR_PAD", IMAGE, PADS, settings=options("MirrorPad", mode=0)),
    "symmetric": apply("MIRROR_PAD", IMAGE, PADS, settings=options("MirrorPad", mode=1)),
    "batched gather": apply(
        "GATHER", (2, 4, 3), [[3, 0], [1, 1]], settings=options("Gather", axis=1, batchDims=1)
    ),
    "gather by coordinates": apply("GATHER_ND", (3, 4, 2), [[2, 3], [0, 1]]),
    "embedding": apply("EMBEDDING_LOOKUP", [2, 0, 2], (3, 4)),
    "scatter": apply("SCATTER_ND", [[1], [3], [1]], (3, 2), [4, 2]),
    "one hot": apply("ONE_HOT", WHOLE, 8, 2.0, -1.0, settings=options("OneHot", axis=-1)),
    "select rows": apply("SELECT", np.array([True, False]), (2, 3), (2, 3)),
    "select": apply("SELECT_V2", MASK, (3,), (2, 1)),
    "where": apply("WHERE", MASK, to="int64"),
    "lstm": lstm(full=False),
    "lstm with projection": lstm(full=True),
    "while": while_loop,
    "if": if_else,
    "magnitudes": spectrum("COMPLEX_ABS", 16),
    "real part of a padded row": spectrum("REAL", 11),
    "imaginary part of a cut row": spectrum("IMAG", 20),
    "sparse weights": sparse_weights,
    "float16 weights": float16_weights,
    "suppression": suppression("NON_MAX_SUPPRESSION_V4"),
    "suppression with scores": suppression("NON_MAX_SUPPRESSION_V5", 0.0),
}


def results(octavo: Octavo, net: Net, folder: Path) -> tuple[Tensors, list[Tensors]]:
    """LiteRT's outputs; then Octavo's, and those of its ONNX export in ONNX Runtime."""
    model, exported = net.save(folder / "net.tflite"), folder / "net.onnx"
    expected = run_litert(model, net.feed)
    octavo("compile", model, "-o", exported)
    ours = [octavo.infer(model, net.feed), run_onnxruntime(exported, net.feed, optimize=False)]
    for outputs in ours:
        assert {k: v.dtype for k, v in outputs.items()} == {k: v.dtype for k, v in expected.items()}
    return expected, ours


@pytest.mark.parametrize("case", FLOAT_CASES)
def test_float_operator_matches_litert(octavo: Octavo, tmp_path: Path, case: str) -> None:
    net = Net()
    FLOAT_CASES[case](net)
    expected, ours = results(octavo, net, tmp_path)
    for outputs in ours:
        for name, wanted in expected.items():
            assert range_error(outputs[name], wanted) < 1e-4  # Sums in another order.


def quantized_layer(
    name: str, dtype: str, shape: tuple[int, ...], axis: int, settings: Any
) -> Build:
    """int8 weights are symmetric, with a scale for each channel; uint8 ones have any zero."""

    def build(n: Net) -> None:
        channels, shift = shape[axis], 128 * (dtype == "uint8")
        scales = np.linspace(0.002, 0.005, channels) if dtype == "int8" else np.array([0.004])
        weights = n.constant(n.values(*shape, dtype=dtype), (scales.tolist(), shift * 3 // 4, axis))
        offsets = n.random.integers(-5000, 5000, channels, "int32")
        bias = n.constant(offsets, ((scales * 0.02).tolist(), 0, 0))
        x = n.input(n.values(*IMAGE, dtype=dtype), (0.02, shift - 9))
        operands = [x, weights, bias]
        if name == "TRANSPOSE_CONV":
            operands = [n.constant([2, 14, 6, channels]), weights, x, bias]
        n.op(name, operands, settings, n.tensor(dtype, quantization=(0.04, shift - 30)))

    return build


def quantized(
    name: str, *constants: Any, settings: Any = None, inputs: int = 1, **out: Any
) -> Build:
    def build(n: Net) -> None:
        quantizations = [(0.05, -9), (0.03, 20)][:inputs]
        operands = [
            n.input(n.values(*IMAGE, dtype="int8"), quantization) for quantization in quantizations
        ]
        output = n.tensor(
            out.get("to", "int8"), quantization=out.get("quantization", quantizations[0])
        )
        n.op(name, operands + [n.constant(value) for value in constants], settings, output)

    return build


def quantized_pad(n: Net) -> None:
    quantization = (0.05, -9)
    x, value = (
        n.input(n.values(*IMAGE, dtype="int8"), quantization),
        n.constant(np.array(40, "int8"), quantization),
    )
    n.op("PADV2", [x, n.constant(PADS), value], None, n.tensor("int8", quantization=quantization))


def quantized_table(n: Net) -> None:
    table, rows = n.constant(n.values(10, 4, dtype="int8"), (0.1, 3)), n.input(np.abs(WHOLE))
    n.op("GATHER", [table, rows], options("Gather"), n.tensor("int8", quantization=(0.1, 3)))


def four_bit_weights(n: Net) -> None:
    weights = n.constant(n.values(3 * 24 // 2, dtype="int8"), (0.05, 0))
    n.graph.tensors[weights].type, n.graph.tensors[weights].shape = schema.TensorType.INT4, [3, 24]
    x = n.input(n.values(2, 24, dtype="int8"), (0.02, 5))
    n.op("FULLY_CONNECTED", [x, weights, -1], None, n.tensor("int8", quantization=(0.04, 0)))


def sixteen_bit_activations(n: Net) -> None:
    x = n.input(n.values(2, 24, dtype="int16"), (1e-4, 0))
    weights = n.constant(n.values(3, 24, dtype="int8"), (0.004, 0))
    bias = n.constant(np.array([900000, -5, -2000000], "int64"), (4e-7, 0))
    settings = options("FullyConnected", quantizedBiasType=schema.TensorType.INT64)
    n.op("FULLY_CONNECTED", [x, weights, bias], settings, n.tensor("int16", quantization=(4e-4, 0)))


LAYERS = {
    "CONV_2D": ((5, 3, 3, 4), 0, window("Conv2D", SAME, RELU6)),
    "DEPTHWISE_CONV_2D": (
        (1, 3, 3, 8),
        3,
        window("DepthwiseConv2D", SAME, RELU, depthMultiplier=2),
    ),
    "FULLY_CONNECTED": ((5, 24), 0, options("FullyConnected", fusedActivationFunction=RELU)),
    "TRANSPOSE_CONV": ((5, 3, 3, 4), 0, window("TransposeConv")),
}

QUANTIZED_CASES: dict[str, Build] = {
    **{
        f"{name} {dtype}": quantized_layer(name, dtype, *layer)
        for name, layer in LAYERS.items()
        for dtype in ("int8", "uint8")
    },
    "add": quantized("ADD", settings=options("Add", fusedActivationFunction=RELU), inputs=2),
    "mul": quantized("MUL", inputs=2, quantization=(0.2, 4)),
    "average": quantized(
        "AVERAGE_POOL_2D", settings=window("Pool2D", filterHeight=3, filterWidth=2)
    ),
    "maximum": quantized("MAX_POOL_2D", settings=window("Pool2D", filterHeight=3, filterWidth=2)),
    "mean": quantized("MEAN", [1, 2], settings=options("Reducer"), quantization=(0.01, 0)),
    "logistic": quantized("LOGISTIC", quantization=(1 / 256, -128)),
    "hard swish": quantized("HARD_SWISH"),
    "softmax": quantized(
        "SOFTMAX", settings=options("Softmax", beta=1), quantization=(1 / 256, -128)
    ),
    "requantize": quantized("QUANTIZE", to="uint8", quantization=(0.07, 100)),
    "pad": quantized("PAD", PADS),
    "pad with a value": quantized_pad,
    "table": quantized_table,
    "4-bit weights": four_bit_weights,
    "16-bit activations": sixteen_bit_activations,
}


@pytest.mark.parametrize("case", QUANTIZED_CASES)
def test_quantized_operator_matches_litert(octavo: Octavo, tmp_path: Path, case: str) -> None:
    net = Net()
    QUANTIZED_CASES[case](net)
    expected, ours = results(octavo, net, tmp_path)
    for outputs in ours:
        for name, wanted in expected.items():
            assert outputs[name].shape == wanted.shape
            # TFLite multiplies in fixed point and rounds ties away from zero.
            assert np.abs(outputs[name].astype(int) - wanted).max() <= 1


@pytest.mark.parametrize("threshold", [0.0, 0.96875, 2.0], ids=["many", "few", "none"])
@pytest.mark.parametrize("regular", [False, True], ids=["fast", "regular"])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_detections_match_litert(
    octavo: Octavo, tmp_path: Path, dtype: str, regular: bool, threshold: float
) -> None:
    net = Net()

    def stored(q: np.ndarray, scale: float, zero: int) -> tuple[np.ndarray, Any]:
        if dtype == "uint8":
            return q.astype(dtype), (scale, zero)
        return ((q - zero) * scale).astype(dtype), None

    operands = [
        net.input(*stored(net.random.integers(0, 256, (1, 60, 6)), 0.02, 128)),
        net.input(*stored(net.random.permutation(256)[:240].reshape(1, 60, 4), 1 / 256, 0)),
        net.constant(*stored(net.random.integers(50, 150, (60, 4)), 1 / 256, 0)),
    ]
    settings = {"num_classes": 3, "max_detections": 12, "max_classes_per_detection": 1}
    settings |= {"detections_per_class": 5, "use_regular_nms": regular}
    scales = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    limits = {"nms_score_threshold": threshold, "nms_iou_threshold": 0.4}
    outputs = [net.tensor() for _ in range(4)]
    net.op("TFLite_Detection_PostProcess", operands, settings | scales | limits, *outputs)

    expected, ours = results(octavo, net, tmp_path)
    *lists, count = expected
    found = int(expected[count][0])
    assert {0.0: found == 12, 0.96875: 0 < found < 12, 2.0: found == 0}[threshold]
    for actual in ours:
        assert actual[count].tolist() == [found]
        for name in lists:  # TFLite leaves what lies past the count undefined.
            assert actual[name].shape == expected[name].shape
            np.testing.assert_allclose(
                actual[name][:, :found], expected[name][:, :found], atol=1e-6
            )
            assert not actual[name][:, found:].any()


def test_tensors_with_one_name_stay_apart(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    net.op("ADD", [*net.op("ABS", [net.x(3)]), net.constant([1.0, 2.0, 3.0])])
    for tensor in net.graph.tensors[1:]:
        tensor.name = "y"
    outputs = octavo.infer(net.save(tmp_path / "net.tflite"), net.feed)
    np.testing.assert_allclose(outputs["y"], np.abs(net.feed["t0"]) + np.arange(1, 4), rtol=1e-6)


def test_packed_dictionary_gives_class_names(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    net.op("ABS", [net.x(1, 2)])
    model = net.save(tmp_path / "net.tflite")
    with zipfile.ZipFile(model, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "metadata.json", '{"stride": 64, "names": {"0": "cat", "1": "caf\\u00e9"}}'
        )
    octavo("compile", model, "-o", tmp_path / "net.onnx")
    metadata = {entry.key: entry.value for entry in onnx.load(tmp_path / "net.onnx").metadata_props}
    assert (metadata["octavo.class_names"], metadata["octavo.stride"]) == ("cat\ncafé", "64")


def test_all_that_is_unsupported_is_listed(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    x = net.x(2, 16)
    shuffled = options("FullyConnected", weightsFormat=1)
    net.graph.outputs = [
        *net.op("FlexErf", [x], {}),
        *net.op("MATRIX_DIAG", [x]),
        *net.op("FULLY_CONNECTED", [x, net.w(4, 16)], shuffled),
        *net.op("ABS", [x], options("Random", seed=7)),
    ]
    message = octavo.error("inspect", net.save(tmp_path / "net.tflite"))
    for part in ("net.tflite", "FlexErf", "MATRIX_DIAG", "shuffled", "(ABS): attribute"):
        assert part in message


def test_an_option_that_our_schema_lacks_is_refused(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    net.op("FULLY_CONNECTED", [net.x(2, 6), net.w(4, 6)], options("FullyConnected", quantSpec=[1]))
    assert "attribute 'number 5'" in octavo.error("inspect", net.save(tmp_path / "net.tflite"))


def test_options_that_are_left_out_have_their_defaults(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    net.op("SOFTMAX", [net.x(1, 4)])
    net.graph.operators[0].builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
    (y,) = octavo.infer(net.save(tmp_path / "net.tflite"), net.feed).values()
    assert y.tolist() == [[0.25] * 4]  # The default beta is 0.


def test_an_operator_code_that_our_schema_lacks_is_named(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    net.op("ABS", [net.x(2)])
    net.model.operatorCodes[0].builtinCode = 9999
    assert "(operator 9999)" in octavo.error("inspect", net.save(tmp_path / "net.tflite"))


def test_weights_may_lie_after_the_flatbuffer(octavo: Octavo, tmp_path: Path) -> None:
    net, addend, offset = Net(), np.float32([1, 2, 3]), 4096
    net.op("ADD", [net.x(3), net.constant(addend)])
    buffer = net.model.buffers[-1]
    buffer.data, buffer.offset, buffer.size = None, offset, addend.nbytes
    model = net.save(tmp_path / "net.tflite")
    model.write_bytes(model.read_bytes().ljust(offset, b"\0") + addend.tobytes())
    (y,) = octavo.infer(model, net.feed).values()
    assert y.tolist() == (net.feed["t0"] + addend).tolist()
    model.write_bytes(model.read_bytes()[:-1])
    assert "lies past its end" in octavo.error("inspect", model)


def test_subgraph_that_calls_itself_is_refused(octavo: Octavo, tmp_path: Path) -> None:
    net = Net()
    flag = net.input(np.array(True))
    net.op("IF", [flag, flag], options("If"), net.tensor("bool"))
    assert "too deeply" in octavo.error("inspect", net.save(tmp_path / "net.tflite"))


def test_a_dense_layer_is_the_same_in_every_form(octavo: Octavo, tmp_path: Path) -> None:  # P27
    def connected(n: Net, x: int) -> None:
        operands = [x, n.constant(WEIGHTS.T), n.constant(BIAS)]
        n.op("FULLY_CONNECTED", operands, options("FullyConnected"))

    def multiplied(n: Net, x: int) -> None:
        product = n.op("BATCH_MATMUL", [x, n.constant(WEIGHTS)], options("BatchMatMul"))
        n.op("ADD", [*product, n.constant(BIAS)], options("Add"))

    def convolved(n: Net, x: int) -> None:
        image = n.op("RESHAPE", [x, n.constant([1, 1, 1, 24])])
        operands = [*image, n.constant(WEIGHTS.T[:, None, None]), n.constant(BIAS)]
        n.op("CONV_2D", operands, window("Conv2D", strideH=1))

    def written(form: Callable[[Net, int], None]) -> Path:
        net = Net()
        form(net, net.x(1, 24))
        net.graph.tensors[0].name = "x"
        return net.save(tmp_path / "dense.tflite")

    check_dense_forms(octavo, tmp_path, map(written, (connected, multiplied, convolved)))
