"""Calibration, recipes and the options of quantize, on small models that are made here."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from support import ROOT, run_onnxruntime, sqnr_db

GOLDEN = ROOT / "tests/e2e/stored/recipe_v1.yaml"
METHODS = ["auto", "minmax", "trimmed", "percentile", "kl", "mse"]
SHAPE = (3, 6, 6)
# A handful of 8-bit roundings leave well over this.
SOUND_DB = 28


def save(path, nodes, inputs, outputs, weights) -> None:
    def ports(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    constants = [numpy_helper.from_array(np.float32(v), name) for name, v in weights.items()]
    graph = helper.make_graph(nodes, "net", ports(inputs), ports(outputs), constants)
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path
    )


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs.split(), [output], f"{output}_{op.lower()}", **attributes)


def pattern(*shape):
    """Weights that no release of NumPy can change."""
    return (np.arange(np.prod(shape)) ** 2 * 7 % 23 - 11).reshape(shape) / 32


def save_classifier(path="net.onnx", **changed) -> None:
    nodes = [
        node("Conv", "x w1 b1", "stem", pads=[1] * 4),
        node("Relu", "stem", "features"),
        node("Conv", "features w2", "body", strides=[2, 2]),
        node("Flatten", "body", "flat"),
        node("Gemm", "flat w3 b3", "y"),
    ]
    weights = {"w1": pattern(4, 3, 3, 3), "b1": pattern(4), "w2": pattern(3, 4, 2, 2)}
    weights |= {"w3": pattern(27, 5), "b3": pattern(5)} | changed
    save(path, nodes, {"x": [1, *SHAPE]}, {"y": [1, 5]}, weights)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """The working folder gets net.onnx, and these samples as data.npy."""
    monkeypatch.chdir(tmp_path)
    save_classifier()
    np.save("data.npy", normal(64, *SHAPE))
    return np.load("data.npy")


@pytest.fixture
def run(octavo):
    """Runs a line without quotes in it, on one thread unless it says otherwise."""

    def words(line):
        return [*line.split(), *([] if "--threads" in line else ["--threads", "1"])]

    return lambda line, status=0: octavo(*words(line), status=status)


@pytest.fixture
def report(octavo):
    return lambda line, status=0: octavo.json(*line.split(), "--threads", 1, status=status)


@pytest.fixture
def recipe(run) -> str:
    run("calibrate net.onnx --data data.npy -o recipe.yaml")
    return Path("recipe.yaml").read_text()


def constants(path) -> list[bytes]:
    """All but the shapes."""
    arrays = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    return [array.tobytes() for array in arrays if array.dtype != np.int64]


def quantizers(path) -> list[tuple[float, np.generic]]:
    """The scale and the zero point of each activation, in order."""
    graph = onnx.load(path).graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    inputs = [n.input for n in graph.node if n.op_type == "QuantizeLinear"]
    return [(float(values[scale]), values[zero][()]) for _, scale, zero in inputs]


def fidelity(path, x, reference="net.onnx") -> float:
    """Against the float model, with ONNX Runtime running both as they are written."""
    outputs = [run_onnxruntime(Path(m), {"x": x}, optimize=False)["y"] for m in (path, reference)]
    return sqnr_db(*outputs)


def precisions(result) -> dict[str, str]:
    return {layer["name"]: layer["precision"] for layer in result["layers"]}


def test_minmax_and_trimmed_ranges_are_those_that_numpy_finds(report, data):
    def input_range(options):
        first = report(f"calibrate net.onnx --data data.npy -o r.yaml {options}")["tensors"][0]
        return first["name"], first["low"], first["high"]

    assert input_range("--method minmax") == ("x", data.min(), data.max())
    lows, highs = np.sort(data.min((2, 3)), 0), np.sort(data.max((2, 3)), 0)
    assert input_range("--method trimmed --threshold 90") == ("x", lows[7].min(), highs[56].max())


def test_order_batch_and_threads_change_nothing(run, data):  # P38, P42
    np.save("shuffled.npy", np.random.default_rng(1).permutation(data))
    run("quantize net.onnx --data data.npy --samples 30 -o a.onnx --save-recipe a.yaml")
    run("quantize net.onnx --data shuffled.npy --samples 30 -o b.onnx --threads 8")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()
    for batch in (7, 64):
        options = f"net.onnx --data shuffled.npy --samples 30 --batch {batch} --threads 3"
        run(f"quantize {options} -o c.onnx")
        assert constants("c.onnx") == constants("a.onnx")
        assert onnx.load("c.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value == batch
        run(f"calibrate {options} -o c.yaml")
        assert Path("c.yaml").read_text() == Path("a.yaml").read_text()
    run("quantize net.onnx --data shuffled.npy --samples 30 --recipe a.yaml -o d.onnx")
    assert Path("a.onnx").read_bytes() == Path("d.onnx").read_bytes()


def test_a_batch_that_is_built_in_still_sees_every_sample(report):  # P42
    nodes = [node("Add", "x offsets", "shifted"), node("MatMul", "shifted w", "y")]
    weights = {"offsets": pattern(7, 4), "w": pattern(4, 4)}
    save("fixed.onnx", nodes, {"x": [7, 4]}, {"y": [7, 4]}, weights)
    for special in range(10):
        samples = np.float32(np.eye(10)[special, :, None] * 5 + pattern(10, 4) + 1)
        np.save("ten.npy", samples)
        result = report("calibrate fixed.onnx --data ten.npy --method minmax -o r.yaml")
        assert result["samples"] == 10
        assert result["tensors"][0]["high"] > 5


def test_shards_merge_into_the_recipe_of_one_run(run, recipe, data):
    for name, part in zip("abc", np.split(data, [5, 45]), strict=True):
        np.save("part.npy", part)
        run(f"calibrate net.onnx --data part.npy -o {name}.yaml")
    assert "warning" not in run("calibrate --merge c.yaml a.yaml b.yaml -o all.yaml").stderr
    assert Path("all.yaml").read_text() == recipe
    assert "5 of its samples" in run("calibrate --merge all.yaml a.yaml -o twice.yaml").stderr
    run("calibrate net.onnx --data part.npy --scheme symmetric -o d.yaml")
    assert "d.yaml: it differs" in run("calibrate --merge a.yaml d.yaml -o e.yaml", 2).stderr
    assert "--batch" in run("calibrate --merge a.yaml b.yaml --batch 2 -o e.yaml", 2).stderr


def test_a_recipe_serves_any_batch_and_no_other_model(run, recipe, data):  # P39
    run("compile net.onnx --recipe recipe.yaml --batch 4 -o four.onnx")
    run("compile net.onnx --batch 4 -o float.onnx")
    assert len(quantizers("four.onnx")) >= 3
    assert fidelity("four.onnx", normal(4, *SHAPE, seed=1), "float.onnx") > SOUND_DB
    weights = np.float32(pattern(3, 4, 2, 2))
    weights[1, 2, 0, 1] = np.nextafter(weights[1, 2, 0, 1], np.float32(1))
    save_classifier("other.onnx", w2=weights)
    for command in ("compile", "quantize"):
        message = run(f"{command} other.onnx --recipe recipe.yaml -o q.onnx", 2).stderr
        assert "recipe.yaml: it was made for another model" in message


def test_a_recipe_of_version_1_keeps_working(run, recipe):
    Path("golden.yaml").write_text(GOLDEN.read_text())
    run("compile net.onnx --recipe golden.yaml -o q.onnx")
    ranges = re.findall(r"range: \[(.*), (.*)\]", GOLDEN.read_text())
    scales = [(float(high) - float(low)) / 255 for low, high in ranges]
    assert sorted({scale for scale, _ in quantizers("q.onnx")}) == pytest.approx(sorted(scales))
    run("calibrate --merge golden.yaml -o same.yaml")
    assert Path("same.yaml").read_text() == GOLDEN.read_text()
    assert "68 samples" in run("calibrate --merge golden.yaml recipe.yaml -o more.yaml").stdout


def test_edits_take_effect(report, recipe):
    edited = re.sub(r'("x", range:) \[.*\]', r"\1 [-2, 6.5]", recipe)
    edited = re.sub(r'("features", range: .*) bits: 8', r"\1 bits: 16", edited)
    Path("recipe.yaml").write_text(
        edited.replace('"y_gemm", precision: int8', "y_gemm, precision: fp32")
    )
    for options in ("", "--data data.npy --method kl"):
        result = report(f"quantize net.onnx --recipe recipe.yaml -o q.onnx {options}")
        # The second reads the 16-bit tensor.
        assert precisions(result) == {"stem_conv": "int8", "body_conv": "fp32", "y_gemm": "fp32"}
        first, second = quantizers("q.onnx")
        assert first == (pytest.approx(8.5 / 255), 60)
        assert second[1].dtype == np.uint16
        assert result["samples"] == (12 if options else 0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version: 1", "version: 2", ":2: version: this release reads recipes of version 1"),
        ("method: auto", "methd: auto", "method"),
        ("per_channel", "per_chanel", "did you mean 'per_channel'"),
        ("precision: int8", "precision: int4", ":12: precision: 'int4' is not a precision"),
        ("bits: 8", "bits: 7", "bits: expected 8 or 16"),
        ("range: [-", "range: [9", "the low end is above the high one"),
        ("range: [0.0", "range: [.nan", "not a finite number"),
        ('{name: "x"', '{name: "xx"', "tensor 'xx'; did you mean 'x'"),
        ('"y_gemm", precision: int8', "y_gem, precision: fp32", "did you mean 'y_gemm'"),
        ('channel_lows: "', 'channel_lows: "AAAA', "the statistics are damaged"),
        ('channel_lows: "', 'channel_lows: "é', "the statistics are damaged"),
        ("layers:", "layers: [", "not valid YAML"),
    ],
)
def test_a_bad_edit_is_named(run, old, new, cause):
    Path("recipe.yaml").write_text(GOLDEN.read_text().replace(old, new, 1))
    message = run("compile net.onnx --recipe recipe.yaml -o q.onnx", 2).stderr
    assert "recipe.yaml" in message
    assert cause in message


def test_flags_override_what_the_tuner_chose(report, recipe):
    tuning = "tuning: {refit: false, layers: [{name: y_gemm, precision: int16}], tensors: []}\n"
    Path("recipe.yaml").write_text(recipe + tuning)
    line = "quantize net.onnx --recipe recipe.yaml -o q.onnx"
    assert precisions(report(line))["y_gemm"] == "int16"
    assert precisions(report(f"{line} --ignore-layer-names y_gemm"))["y_gemm"] == "fp32"


def test_held_out_samples_are_those_that_the_recipe_has_not_seen(run, recipe):
    assert (
        "12 of the 12"
        in run("quantize net.onnx --data data.npy --recipe recipe.yaml -o q.onnx").stderr
    )
    np.save("more.npy", np.concatenate([normal(50, *SHAPE, seed=1), np.load("data.npy")]))
    done = run("quantize net.onnx --data more.npy --samples 20 --recipe recipe.yaml -o q.onnx")
    assert "compared on 50 held out" in done.stdout
    assert "warning" not in done.stderr


def test_the_preprocessing_travels_in_the_recipe(run, report):  # P40
    run("calibrate net.onnx --data-free --samples 8 --range neg1to1 --channel-order bgr -o r.yaml")
    run("compile net.onnx --recipe r.yaml -o q.onnx")
    run("compile net.onnx --range neg1to1 --channel-order bgr -o float.onnx")
    assert onnx.load("q.onnx").metadata_props == onnx.load("float.onnx").metadata_props != []
    assert (
        "other preprocessing"
        in run("compile net.onnx --recipe r.yaml --scale 2 -o q.onnx", 2).stderr
    )
    Path("images").mkdir()
    for i, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (10, 6, 6, 3), np.uint8)):
        Image.fromarray(pixels).save(f"images/{i}.png")
    assert (
        report("quantize net.onnx --recipe r.yaml --data images --embed -o q.onnx")["samples"] == 2
    )
    done = run("quantize net.onnx --data-free --samples 8 --range neg1to1 -o q.onnx")
    assert "synthetic images" in done.stdout


@pytest.mark.parametrize(
    ("scheme", "types"),
    [
        ("asymmetric", ["uint8", "uint8"]),
        ("symmetric", ["int8", "int8"]),
        ("symmetric-uint8", ["int8", "uint8"]),
        ("power-of-two", ["int8", "int8"]),
    ],
)
def test_each_scheme_gives_its_quantizers(run, scheme, types):
    run(f"quantize net.onnx --data data.npy --scheme {scheme} --per-tensor-weights -o q.onnx")
    found = quantizers("q.onnx")
    assert [zero.dtype for _, zero in found[:2]] == types
    assert all(zero == 0 for _, zero in found) == (scheme != "asymmetric")
    assert all(np.log2(scale) % 1 == 0 for scale, _ in found) == (scheme == "power-of-two")
    graph = onnx.load("q.onnx").graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    scales = [values[n.input[1]] for n in graph.node if n.op_type == "DequantizeLinear"]
    assert all(np.ptp(scale) == 0 for scale in scales)
    assert fidelity("q.onnx", normal(1, *SHAPE, seed=1)) > SOUND_DB - 6  # One bit may go unused.


@pytest.mark.parametrize("options", ["int16 --data data.npy --method minmax", "fp16"])
def test_wider_precisions_are_more_exact(report, data, options):
    result = report(f"quantize net.onnx -o q.onnx --precision {options}")
    assert set(precisions(result).values()) == {options.split()[0]}
    assert fidelity("q.onnx", data[:1] / 2) > 60


def test_the_report_says_which_model_is_faster(report, recipe):  # P2
    result = report("quantize net.onnx --recipe recipe.yaml -o q.onnx")
    latency = result["latency_ms"]
    assert result["slower_than_float"] == (latency["int8"] > latency["float"])


def test_ignored_layers_stay_in_float(run, report, recipe):
    def in_float(options):
        result = report(f"quantize net.onnx --recipe recipe.yaml -o q.onnx {options}")
        return [name for name, precision in precisions(result).items() if precision == "fp32"]

    Path("names.txt").write_text("\ufeff stem_conv \r\n\r\n")
    Path("types.txt").write_text("FullyConnected")
    assert in_float("--ignore-layer-names b*,y_gem?") == ["body_conv", "y_gemm"]
    assert in_float("--ignore-layer-types conv") == ["stem_conv", "body_conv"]
    files = "--ignore_layer_names_path names.txt --ignore_layer_types_path types.txt"
    assert in_float(files) == ["stem_conv", "y_gemm"]
    done = run("calibrate net.onnx --data data.npy --ignore-layer-types Relu -o r.yaml", 2)
    assert "'Relu' matches no layer with weights" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--ignore-layer-names stem_conv,body_cnv", "'body_cnv'; did you mean 'body_conv'"),  # P6
        ("--ignore-layer-names /model.24/*", "no layer's name matches '/model.24/*'"),
        ("--ignore-layer-types Sigmoid", "the model has: "),
        ("--ignore-layer-names-path absent.txt", "absent.txt"),
        ("--int16-tensors feature", "did you mean 'features'"),
        ("--method entropy", "they are: auto, minmax"),
        ("--threshold 99", "trimmed and percentile"),
        ("--method trimmed --threshold 0.99", "between 50 and 100"),
        ("--target tensorrt --scheme asymmetric", "--scheme symmetric"),  # P11
        ("--target tensorrt --precision int16", "16-bit"),
        ("--target tensorrt --int16-tensors x", "16-bit"),
        ("--precision fp16 --scheme symmetric", "fp16"),
        ("--precision fp32", "nothing to quantize"),
        ("--data-free", "not both"),
        ("--memory-limit 10M", "it needs"),
        ("--memory-limit plenty", "not a size"),
        ("--save-recipe absent/r.yaml", "absent"),
    ],
)
def test_a_bad_request_is_refused_before_calibration(run, options, cause):
    message = run(f"quantize net.onnx --data data.npy -o q.onnx {options}", 2).stderr
    assert cause in message
    assert "calibrating" not in message
    assert not Path("q.onnx").exists()


def test_zeros_are_refused_and_a_dead_layer_gets_a_warning(run, data):  # P30
    np.save("zeros.npy", np.zeros_like(data))
    assert "preprocessing" in run("calibrate net.onnx --data zeros.npy -o r.yaml", 2).stderr
    save_classifier(b1=np.full(4, -100))
    warning = run("calibrate net.onnx --data data.npy -o r.yaml").stderr
    assert "'body_conv' (Conv) was zero on every calibration sample" in warning
    run("compile net.onnx --recipe r.yaml -o q.onnx")
    assert all(0 < scale < 1 for scale, _ in quantizers("q.onnx"))
    assert fidelity("q.onnx", data[:1]) > SOUND_DB


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_sample_that_is_not_finite_is_refused_wherever_it_falls(run, data, value):  # P32, P41
    for index in range(7):  # Some calibrate, and some are held out.
        samples = data[:7].copy()
        samples[index, 1, 2, 3] = value
        np.save("bad.npy", samples)
        message = run("quantize net.onnx --data bad.npy --samples 3 -o q.onnx", 2).stderr
        assert re.search(rf"bad.npy\D*{index}\D.*input 'x' holds a NaN or an infinity", message)


def test_the_first_node_that_is_not_finite_is_named(run):  # P32
    nodes = [node("Log", "x", "a"), node("Neg", "a", "b"), node("MatMul", "b w", "y")]
    save("log.onnx", nodes, {"x": [1, 4]}, {"y": [1, 4]}, {"w": pattern(4, 4)})
    samples = np.abs(normal(9, 4))
    samples[6, 2] = 0
    np.save("bad.npy", samples)
    message = run("calibrate log.onnx --data bad.npy -o r.yaml", 2).stderr
    assert re.search(r"bad.npy\D*6\D.*'a_log'", message)


@pytest.mark.parametrize("fault", ["pixel", "unnormalised"])
def test_an_outlier_is_named_and_sets_no_range(run, report, fault):  # P41
    samples = normal(300, *SHAPE)
    np.save("clean.npy", np.delete(samples, 123, 0))
    if fault == "pixel":
        samples[123, 0, 0, 0] = 10000
    else:
        samples[123] = samples[123] * 58 + 120
    np.save("bad.npy", samples)
    clean = report("calibrate net.onnx --data clean.npy --method minmax -o r.yaml")
    assert report("calibrate net.onnx --data bad.npy --method minmax -o r.yaml") == clean
    # Nothing tells it from a real sample, on which the model would be wrong.
    done = run("quantize net.onnx --data bad.npy -o q.onnx", 1)
    assert re.search(r"error: .*1 outlier, such as bad.npy: sample 123", done.stderr)
    assert re.search(r"warning: bad.npy\D*123\D.*outlier", done.stderr)
    assert fidelity("q.onnx", normal(1, *SHAPE, seed=1)) > SOUND_DB


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_any_length_and_empty_tensors(run, method):  # P35
    nodes = [
        helper.make_node("Constant", [], ["one"], value_ints=[1]),
        helper.make_node("Constant", [], ["end"], value_ints=[1000]),
        node("Slice", "x one end one", "later"),
        node("MatMul", "later w", "a"),
        node("MatMul", "x w2", "b"),
        node("Concat", "a b", "y", axis=1),
    ]
    weights = {"w": pattern(8, 4), "w2": -pattern(8, 4)}
    save("text.onnx", nodes, {"x": [1, "length", 8]}, {"y": [1, "twice", 4]}, weights)
    Path("texts").mkdir()
    for i, length in enumerate([1, 7, 128] * 3):
        np.savez(f"texts/{i}.npz", x=normal(1, length, 8, seed=i))
    run(f"quantize text.onnx --data texts --method {method} -o q.onnx")
    assert onnx.load("q.onnx").graph.input[0].type.tensor_type.shape.dim[1].dim_param == "length"
    assert fidelity("q.onnx", normal(1, 33, 8, seed=99) / 2, "text.onnx") > SOUND_DB


def test_a_collapse_names_the_layer_and_a_remedy_that_works(run, report):  # P41
    # The second layer takes the small difference of two large channels, which rounding destroys.
    nodes = [node("MatMul", "x w1", "a"), node("Abs", "a", "b"), node("MatMul", "b w2", "y")]
    first = np.hstack([pattern(16, 8), pattern(16, 8) * 1.0001])
    weights = {"w1": first, "w2": np.vstack([pattern(8, 4), -pattern(8, 4)])}
    save("net.onnx", nodes, {"x": [1, 16]}, {"y": [1, 4]}, weights)
    np.save("data.npy", normal(100, 16))
    message = run("quantize net.onnx --data data.npy -o q.onnx --no-fallback", 1).stderr
    names = re.search(r"--ignore-layer-names '(.*?)'", message)[1]
    assert names.startswith("y_matmul")
    remedy = f"--no-fallback --ignore-layer-names {names}"
    assert not report(f"quantize net.onnx --data data.npy -o q.onnx {remedy}")["collapsed"]
