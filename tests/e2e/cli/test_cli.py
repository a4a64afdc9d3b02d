"""The commands do what the manual says, and print what scripts rely on."""

import gzip
import json
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

from networks import fashion_path
from support import ROOT, centred_sqnr_db, range_error, run_onnxruntime

MODEL = ROOT / "demo/fashion.onnx"
COMMANDS = ["quantize", "calibrate", "eval", "run", "bench", "profile", "inspect", "compile"]
COUNT = 60
# The bar for float results throughout: only the order of the sums differs.
FLOAT_TOLERANCE = 1e-4


class Garments:
    """The first test images of Fashion-MNIST, as PNG files with a list."""

    def __init__(self, folder: Path) -> None:
        def read(name: str, offset: int) -> np.ndarray:
            with gzip.open(fashion_path(name)) as file:
                return np.frombuffer(file.read(offset + COUNT * 784), np.uint8, offset=offset)

        self.pixels = read("t10k-images-idx3", 16).reshape(COUNT, 1, 28, 28)
        self.labels = read("t10k-labels-idx1", 8)[:COUNT]
        self.tensors = self.pixels / np.float32(255)
        self.logits = run_onnxruntime(MODEL, {"image": self.tensors})["logits"]
        self.files = [folder / f"{i}.png" for i in range(COUNT)]
        for file, image in zip(self.files, self.pixels, strict=True):
            Image.fromarray(image[0]).save(file)
        self.list = folder / "labels.txt"
        self.list.write_text("".join(f"{i}.png {label}\n" for i, label in enumerate(self.labels)))

    def top1(self, logits: np.ndarray) -> float:
        return 100 * float(np.mean(logits.argmax(axis=1) == self.labels))


@pytest.fixture(scope="module")
def data(tmp_path_factory) -> Garments:
    return Garments(tmp_path_factory.mktemp("garments"))


@pytest.fixture(scope="module")
def quantized(octavo, data, tmp_path_factory):
    """The INT8 model, and what quantize said of it."""
    path = tmp_path_factory.mktemp("int8") / "int8.onnx"
    return path, octavo.json("quantize", MODEL, "--data", data.list, "--scale", 255, "-o", path)


def assert_fits_a_terminal(text: str) -> None:
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_with_real_options_that_the_manual_lists(octavo, command):
    text = octavo(command, "--help").stdout
    assert_fits_a_terminal(text)
    assert command in octavo("--help").stdout
    assert not re.search(r"^  --\S+ [A-Z]+[a-z]", text, re.M)  # A description touches its option.
    example = shlex.split(text.split("Example:\n")[1].splitlines()[0])
    assert example[:2] == ["octavo", command]
    assert example[2] in octavo.error(*example[1:])  # Only its model is missing.
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert [name for name in re.findall(r"--[a-z-]+", text) if name not in manual] == []


def test_quantize_reports_both_models(quantized):
    path, report = quantized
    assert (report["calibration_samples"], report["held_out_samples"]) == (48, 12)
    assert report["bytes"]["int8"] == path.stat().st_size < report["bytes"]["float"]
    assert report["metrics"].keys() == report["reference_metrics"].keys() >= {"top1"}
    assert report["latency_ms"].keys() == {"float", "int8"}
    assert sum(layer["share"] for layer in report["layers"]) == pytest.approx(100)
    assert not report["collapsed"]
    onnx.checker.check_model(path, full_check=True)


def test_quantize_prints_a_table_and_keeps_progress_out_of_it(octavo, data, tmp_path):
    done = octavo("quantize", MODEL, "--data", data.list, "--scale=255", "-o", tmp_path / "q.onnx")
    assert_fits_a_terminal(done.stdout)
    for pattern in [
        r"float +INT8",
        r"top-1 +[\d.]+% +[\d.]+%",
        r"agreement +[\d.]+%",
        "SQNR",
        "kB",
    ]:
        assert re.search(pattern, done.stdout)
    assert "12/12" in done.stderr
    assert "\r" not in done.stderr


def test_quantize_says_that_one_sample_leaves_none_to_hold_out(octavo, data, tmp_path):
    np.save(tmp_path / "one.npy", data.tensors[:1])
    done = octavo("quantize", MODEL, "--data", tmp_path / "one.npy", "-o", tmp_path / "q.onnx")
    assert "Nothing could be held out" in done.stdout


def test_eval_agrees_with_onnxruntime_on_any_threads_and_batch(octavo, data):
    options = ("eval", MODEL, "--data", data.list, "--range", "0to1")
    report = octavo.json(*options, "--threads", 1)
    assert report["samples"] == COUNT
    assert report["metrics"]["top1"] == pytest.approx(data.top1(data.logits))
    assert octavo.json(*options, "--threads", 2, "--batch", 7) == report
    assert octavo.json(*options, "--samples", 9)["samples"] == 9


def test_eval_gives_the_stored_preprocessing_to_the_reference_too(octavo, data, quantized):
    report = octavo.json("eval", quantized[0], "--data", data.list, "--reference", MODEL)
    logits = octavo.infer(quantized[0], {"image": data.tensors})["logits"]
    same = logits.argmax(axis=1) == data.logits.argmax(axis=1)
    assert report["metrics"]["top1"] == pytest.approx(data.top1(logits))
    assert report["reference_metrics"]["top1"] == pytest.approx(data.top1(data.logits))
    assert report["agreement"] == pytest.approx(100 * same.mean())
    # The two float models differ some 60 dB further down.
    assert report["sqnr_db"] == pytest.approx(centred_sqnr_db(logits, data.logits), abs=0.05)
    assert report["clipped_inputs"] == 0


def test_embedding_changes_the_input_and_not_the_score(octavo, data, quantized, tmp_path):
    path = tmp_path / "embedded.onnx"
    octavo("quantize", MODEL, "--data", data.list, "--scale", 255, "--embed", "-o", path)
    embedded = run_onnxruntime(path, {"image": data.pixels.transpose(0, 2, 3, 1)}, optimize=False)
    plain = run_onnxruntime(quantized[0], {"image": data.tensors}, optimize=False)
    # Pixels land on the same quantization levels either way.
    assert range_error(embedded["logits"], plain["logits"]) < FLOAT_TOLERANCE
    options = ("--data", data.list, "--reference", MODEL)
    assert octavo.json("eval", path, *options) == octavo.json("eval", quantized[0], *options)


def test_other_preprocessing_than_the_stored_one_is_reported(octavo, data, quantized):
    done = octavo("eval", quantized[0], "--data", data.list, "--range", "neg128to127", "--json")
    assert "differs from that stored" in done.stderr
    assert "clipped" in done.stderr
    # Calibration saw 0..1; these pixels are whole numbers from -128 up.
    assert json.loads(done.stdout)["clipped_inputs"] > 95
    assert "clipped" in octavo("run", quantized[0], data.files[0], "--scale", 1).stderr


def test_model_optimizers_options_go_into_the_graph(octavo, data, tmp_path):
    path = tmp_path / "model.onnx"
    options = ("--mean_values", "[10]", "--scale_values", "[255]", "--layout", "nchw->nhwc")
    octavo("compile", MODEL, *options, "-o", path)
    pixels = data.pixels.transpose(0, 2, 3, 1) + np.float32(10)
    logits = run_onnxruntime(path, {"image": pixels})["logits"]
    assert range_error(logits, data.logits) < FLOAT_TOLERANCE

    # The reference is given the same normalisation, and neither model is given it twice.
    compare = ("eval", path, "--data", data.list, "--samples", 5, "--reference", MODEL)
    for extra in [(), options[:4], ("--embed",)]:
        assert octavo.json(*compare, *extra)["sqnr_db"] > -20 * np.log10(FLOAT_TOLERANCE)


def test_run_names_the_top_classes_and_joins_its_runs(octavo, data, tmp_path):
    names = [f"garment\x1b[31m {i}" for i in range(10)]
    (tmp_path / "names.txt").write_text("\n".join(names))
    options = ("run", MODEL, *data.files[:3], "--scale", 255, "--batch", 2, "--top", 2)
    options += ("--class_names", tmp_path / "names.txt")
    text = octavo(*options, "-o", tmp_path / "out.npz").stdout
    assert_fits_a_terminal(text)
    assert f"garment\\x1b[31m {data.logits[0].argmax()}" in text
    assert range_error(np.load(tmp_path / "out.npz")["logits"], data.logits[:3]) < FLOAT_TOLERANCE
    top = octavo.json(*options)["results"][1]["outputs"][0]["top"]
    assert [entry["name"] for entry in top] == [names[i] for i in np.argsort(-data.logits[1])[:2]]


def test_run_takes_inputs_in_turn_or_by_name_and_converts_their_types(octavo, tmp_path):
    ports = [helper.make_tensor_value_info(name, TensorProto.INT64, [2]) for name in "aby"]
    graph = helper.make_graph([helper.make_node("Sub", "ab", "y")], "g", ports[:2], ports[2:])
    onnx.save(helper.make_model(graph), tmp_path / "sub.onnx")
    np.save(tmp_path / "a.npy", np.array([5, 7], np.int32))
    np.save(tmp_path / "b.npy", np.array([1, 2], np.uint8))
    for files in [("a.npy", "b.npy"), ("b=b.npy", "a=a.npy")]:
        octavo("run", "sub.onnx", *files, "-o", "y.npy", cwd=tmp_path)
        assert np.load(tmp_path / "y.npy").tolist() == [4, 5]


def test_bench_reports_what_it_ran(octavo):
    done = octavo("bench", MODEL, "--iterations", 5, "--threads", 1, "--isa", "scalar", "--json")
    report = json.loads(done.stdout)
    assert (report["iterations"], report["threads"], report["isa"]) == (5, 1, "scalar")
    assert "timed as [1,1,28,28]" in done.stderr
    report = octavo.json("bench", MODEL, "--iterations", 3, "--shape", "image[4,1,28,28]")
    latency = report["latency_ms"]
    assert latency["min"] <= latency["median"] <= latency["max"]
    assert report["throughput"] == pytest.approx(4 * 3 / report["duration_s"])
    assert_fits_a_terminal(octavo("bench", MODEL, "--time", 0.01).stdout)


def test_profile_lists_steps_and_flags_those_without_a_kernel(octavo, quantized, tmp_path):
    layers = octavo.json("profile", quantized[0], "--iterations", 3)["layers"]
    assert all(
        layer.keys() >= {"name", "kernel", "precision", "time_ms", "mflops"} for layer in layers
    )
    assert max(layers, key=lambda layer: layer["mflops"])["precision"] == "int8"

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4, 4]) for name in "xy")
    node = helper.make_node("Trilu", "x", "y", name="\x1b]0;" + "long/" * 40)
    onnx.save(helper.make_model(helper.make_graph([node], "g", [x], [y])), tmp_path / "m.onnx")
    text = octavo("profile", tmp_path / "m.onnx", "--iterations", 3).stdout
    assert_fits_a_terminal(text)
    assert "* Trilu" in text


def test_inspect_marks_a_layout_that_it_guessed(octavo, quantized):
    report = octavo.json("inspect", quantized[0])
    (image,) = report["inputs"]
    assert image["shape"] == ["batch", 1, 28, 28]
    assert (image["layout"], image["guessed_layout"]) == (None, "[N,C,H,W]")
    assert image["preprocessing"] == {"scale": "255"}
    assert report["precision"] == "int8"
    convolutions = [node for node in onnx.load(MODEL).graph.node if node.op_type == "Conv"]
    assert octavo.json("inspect", MODEL)["operators"]["Conv"] == len(convolutions)
    assert_fits_a_terminal(octavo("inspect", quantized[0]).stdout)
    assert octavo("inspect", MODEL, "--graph").stdout.startswith("input %image: float32[batch,")


def test_a_job_file_holds_any_option_and_flags_override_it(octavo, data):
    job = data.list.with_name("job.yaml")
    lines = [f"model: {MODEL}", "data: labels.txt", "scale: {image: [255]}", "label_offset: 0"]
    lines += ["samples: 5", "json: yes", "output: unused.onnx"]
    job.write_text("\r\n".join(lines), encoding="utf-16")
    done = octavo("eval", "--config", job, "--samples", COUNT)
    assert json.loads(done.stdout)["metrics"]["top1"] == pytest.approx(data.top1(data.logits))
    assert "eval does not use 'output'" in done.stderr
    job.write_text("\r".join(lines).replace(": ", ":\N{NO-BREAK SPACE}"), encoding="utf-8")
    assert "Scored 5 samples" in octavo("eval", "--config", job, "--json=false").stdout


@pytest.mark.slow
def test_a_preset_scores_the_same_stored_or_embedded(octavo, cached_model, shared, tmp_path):
    calibration = ("--data", shared("data/imagenet-one-per-class/labels.txt"), "--samples", 32)
    data = ("--data", shared("data/imagenet-val-1300/labels.txt"), "--samples", 200)
    stored, embedded = tmp_path / "stored.onnx", tmp_path / "embedded.onnx"
    command = ("quantize", cached_model("resnet18"), *calibration, "--preset", "imagenet")
    octavo(*command, "-o", stored)
    octavo(*command, "--embed", "-o", embedded)
    given = octavo.json("eval", stored, *data, "--preset", "imagenet")["metrics"]
    report = octavo.json("eval", embedded, *data, "--reference", stored)
    print(given, report)
    assert report["reference_metrics"] == given
    # A pixel level on a rounding tie may land one level away, and turn one near tie.
    assert report["metrics"]["top1"] == pytest.approx(given["top1"], abs=0.5)


@pytest.mark.parametrize("words", ["-o out.onnx", "-oout.onnx", "-o=out.onnx", "--output=out.onnx"])
def test_the_output_may_be_spelt_in_any_usual_way(octavo, tmp_path, words):
    octavo("compile", MODEL, *words.split(), cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["out.onnx"]


def test_bounds_on_an_axis_are_not_dropped_silently(octavo):
    assert "2..8 is taken as ?" in octavo("inspect", MODEL, "--shape", "2..8,1,28,28").stderr


def test_inspect_counts_operators_before_and_after_optimization(octavo, tmp_path):
    nodes = [
        helper.make_node("Transpose", "x", "a"),
        helper.make_node("Relu", "a", "b"),
        helper.make_node("Transpose", "b", "y"),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 3]) for name in "xy")
    model = tmp_path / "model.onnx"
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y])), model)
    report = octavo.json("inspect", model)
    assert report["operators"] == {"Relu": 1, "Transpose": 2}
    assert report["optimized_operators"] == {"Relu": 1}
    assert re.search(r"2 +- +Transpose", octavo("inspect", model).stdout)
    assert "Transpose" not in octavo("inspect", model, "--graph", "--optimized").stdout


def test_raw_files_of_another_type_feed_a_float_model(octavo, data, tmp_path):
    for i, pixels in enumerate(data.pixels):
        (pixels.astype(np.int16) - 128).astype(np.int8).tofile(tmp_path / f"{i}.bin")
    listed = tmp_path / "labels.txt"
    listed.write_text(data.list.read_text().replace(".png", ".bin"))
    assert "--raw" in octavo.error("eval", MODEL, "--data", listed)
    raw = f"--raw=int8,{1 / 255},-128"
    score = octavo.json("eval", MODEL, "--data", listed, raw)["metrics"]["top1"]
    assert score == pytest.approx(data.top1(data.logits))
    octavo("run", MODEL, tmp_path / "0.bin", raw, "-o", tmp_path / "out.npy")
    assert range_error(np.load(tmp_path / "out.npy"), data.logits[:1]) < FLOAT_TOLERANCE


@pytest.mark.parametrize(("stored", "typed"), [(":0", ""), ("", ":0")])
def test_names_may_have_tensorflows_index_or_not(octavo, tmp_path, stored, typed):
    x, y = (
        helper.make_tensor_value_info(name + stored, TensorProto.FLOAT, ["n"])
        for name in ("in/x", "out/y")
    )
    graph = helper.make_graph([helper.make_node("Neg", [x.name], [y.name])], "g", [x], [y])
    onnx.save(helper.make_model(graph), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    line = f"in/x{typed}=x.npy --shape in/x{typed}[2] --outputs out/y{typed} -o y.npz"
    octavo("run", "net.onnx", *line.split(), cwd=tmp_path)
    assert np.load(tmp_path / "y.npz")[y.name].tolist() == [-1, -2]
