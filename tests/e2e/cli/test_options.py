"""Every option that a command's --help lists has a test of its effect on that command."""

import csv
import json
import re
import shutil
from contextlib import chdir
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import openvino
import pytest
from PIL import Image

from onnx_sketch import Quantized
from option_lab import COUNT, Lab, photo, planes, stretched, write_material
from support import range_error, run_onnxruntime
from task_models import table_with_units, waveform_in

FITTING = "quantize tune calibrate"
SCORING = "quantize tune eval"
DATASETS = f"{FITTING} eval"
TIMING = "bench profile"
RUNNING = f"{DATASETS} check run {TIMING}"
MODELS = f"{RUNNING} inspect compile"
# The options that --help says are without effect.
IDLE = {
    "inspect": "--isa scalar --device reference",
    "compile": "--isa scalar --device reference",
    "calibrate": "--label-offset 1 --class-names classes.txt --device reference",
    "bench": "--class-names classes.txt",
    "profile": "--class-names classes.txt",
}

EFFECTS = []


def effect(options, commands):
    """Registers a check, which gets the Lab of each of the commands in turn."""

    def register(check):
        for command in commands.split():
            EFFECTS.append((command, options.split(), check))
        return check

    return register


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("material")):
        write_material()
        openvino.save_model(openvino.Core().read_model("plain.onnx"), "ir.xml")
        Path("ir.bin").rename("apart.bin")
        return Path.cwd()


@pytest.fixture
def folder(material, tmp_path, monkeypatch):
    for entry in material.iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    monkeypatch.chdir(tmp_path)


def expected(output="y"):
    return run_onnxruntime(Path("plain.onnx"), {"x": stretched()[None]})[output]


def written(lab, options, **how):
    """The model that the options lead to, by way of a recipe if the command writes one."""
    # The default search would go by measured times, and such small layers may be quicker in float.
    options += " --strategy sweep" * (lab.command == "tune")
    outcome = lab(options, **{"model": "plain.onnx"} | how)
    if lab.command == "calibrate":
        outcome = lab.other("quantize")("--recipe out.yaml", model="plain.onnx", data="")
    return Quantized(Path("out.onnx"), outcome.json)


def quantizers(model):
    constants = model.constants()
    return [[constants[name] for name in node.input[1:]] for node in model.nodes("QuantizeLinear")]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


# Images.


def resized(size, how=Image.BILINEAR, box=None):
    return planes(photo().crop(box).resize(size, how))


def per_channel(*values):
    return np.reshape(values, (3, 1, 1))


def letterboxed(grey):
    canvas = Image.new("RGB", (8, 8), (grey,) * 3)
    canvas.paste(photo().resize((8, 5), Image.BILINEAR), (0, 1))
    return planes(canvas)


IMAGENET = per_channel(0.485, 0.456, 0.406), per_channel(0.229, 0.224, 0.225)
PREPROCESSING = {
    "--preset imagenet --resize stretch": (stretched() / 255 - IMAGENET[0]) / IMAGENET[1],
    "--mean 1,20,3 --scale 2,4,8": (stretched() - per_channel(1, 20, 3)) / per_channel(2, 4, 8),
    "--range neg1to1 --channel-order bgr": stretched()[::-1] / 127.5 - 1,
    "--resize 12 --crop 8": resized((18, 12))[:, 2:10, 5:13],
    "--crop 16": resized((8, 8), box=(4, 0, 20, 16)),
    "--central-fraction 0.5 --interpolation bicubic": resized(
        (8, 8), Image.BICUBIC, (6, 4, 18, 12)
    ),
    # OpenCV's nearest pixel is the first of each stretch, and Pillow's the middle one.
    "--resize-style opencv --interpolation nearest": planes(photo())[:, ::2, ::3],
    "--resize letterbox --pad-value 7": letterboxed(7),
    "--reverse-input-channels --mean-values [1,20,3] --scale-values [2]": (
        stretched()[::-1] - per_channel(1, 20, 3)
    )
    / 2,
}


def preprocesses(options, wanted):
    def reaches_the_network(lab):
        assert lab.in_action(options).saw(wanted)

    effect(" ".join(re.findall(r"--(\S+)", options)), MODELS)(reaches_the_network)


for line, tensor in PREPROCESSING.items():
    preprocesses(line, tensor)


def takes_nhwc(lab, options):
    np.save("nhwc.npy", [stretched(i).transpose(1, 2, 0).astype("B") for i in range(COUNT)])
    np.save("one.npy", np.load("nhwc.npy")[:1])
    labels = "--labels labels.npy" * (lab.command == "eval")
    return lab.in_action(f"{options} {labels}", data="nhwc.npy", sample="one.npy")


@effect("layout", MODELS)
def transposes(lab):
    assert takes_nhwc(lab, "--layout nchw->nhwc").saw(stretched())


@effect("source-layout target-layout", MODELS)
def transposes_in_two_steps(lab):
    outcome = takes_nhwc(lab, "--source-layout ncwh --target-layout nhwc")
    assert outcome.saw(stretched().transpose(0, 2, 1))


@effect("embed", MODELS)
def embeds(lab):
    if lab.command == "calibrate":
        assert "takes the recipe" in lab.refusal("--embed")
        return
    if lab.command in ("quantize", "tune"):
        lab("--embed --scale 2")
        np.save("one.npy", stretched().transpose(1, 2, 0)[None].astype("B"))
        outcome = lab.other("run")(model="out.onnx", sample="one.npy")
    else:
        outcome = takes_nhwc(lab, "--embed --scale 2")
    assert outcome.saw(stretched() / 2)
    assert "applies to images" not in outcome.messages


# The model.


@effect("shape", MODELS)
def reshapes(lab):
    assert lab.in_action("--shape 1,3,6,10").saw(resized((10, 6)))


@effect("size-multiple", MODELS)
def rounds_open_sides(lab):
    outcome = lab.in_action("--size-multiple 10", model="open.onnx")
    assert outcome.saw(resized((20, 20)))


@effect("batch", MODELS)
def batches(lab):
    Path("pairs").mkdir()
    for i in range(4):
        np.savez(f"pairs/{i}.npz", x=[stretched(i), stretched(i + 4)])
    if lab.command in ("quantize", "tune"):
        lab("--batch 2")
        assert lab.other("inspect")(model="out.onnx")["inputs"][0]["shape"][0] == 2
        return
    reference = "--reference net.onnx" * (lab.command == "eval")
    outcome = lab.in_action(f"--batch 2 {reference}", data="pairs", sample="pairs/0.npz")
    assert {len(tensor) for tensor in outcome.tensors} == {2}


@effect("inputs", MODELS)
def cuts_before(lab):
    (negation,) = (node for node in onnx.load("net.onnx").graph.node if node.op_type == "Neg")
    outcome = lab.in_action(f"--inputs {negation.output[0]} --outputs z", data="images")
    assert outcome.saw(stretched())
    assert not outcome.saw(-stretched())


@effect("outputs", MODELS)
def cuts_after(lab):
    outcome = lab.in_action("--outputs z", data="images")
    assert outcome.saw(-stretched())
    assert not outcome.saw(stretched())


@effect("weights", MODELS)
def finds_the_weights(lab):
    assert "ir.bin" in lab.refusal(model="ir.xml")
    lab("--weights apart.bin", model="ir.xml")


@effect("random-weights", TIMING)
def makes_up_weights(lab):
    Path("net.prototxt").write_text(
        'input: "x" input_shape {dim: 1 dim: 3 dim: 8 dim: 8} layer {name: "y" bottom: "x" top: "y"'
        ' type: "InnerProduct" inner_product_param {num_output: 2}}'
    )
    assert "weights" in lab.refusal(model="net.prototxt")
    lab("--random-weights", model="net.prototxt")


@effect("extension", MODELS)
def loads_operators(lab):
    assert lab.in_action("--extension spy.so").saw(stretched())
    assert "absent.so" in lab.refusal("--extension absent.so")


@effect("class-names", f"{SCORING} check run inspect compile")
def names_classes(lab):
    outcome = lab.in_action("--class-names classes.txt", data="named.txt")
    if lab.command in SCORING:
        assert float_scores(lab, outcome)["top1"] == 100
    if lab.command in ("quantize", "tune"):
        outcome = lab.other("run")(model="out.onnx")
    if lab.command != "eval":
        assert f"kind{expected().argmax()}" in json.dumps(outcome.json)


# General.


@effect("threads", RUNNING)
def limits_threads(lab):
    assert lab("--threads 1").threads == 1 < lab("--threads 3").threads


@effect("threads", "inspect compile synth")
def gives_the_same_on_any_threads(lab):
    results = []
    for threads in (1, 3):
        shutil.rmtree("made", ignore_errors=True)
        outcome = lab(f"--threads {threads}")
        results.append(
            (outcome.json, [path.read_bytes() for path in sorted(Path().glob("made/*"))])
        )
    assert results[0] == results[1]
    assert "--threads" in lab.refusal("--threads -1")


def rounds_otherwise(lab, options):
    usual, other = ({x.tobytes() for x in lab(line).tensors} for line in ("", options))
    return usual != other


@effect("isa", RUNNING)
def chooses_kernels(lab):
    best = lab.other("bench")()["isa"]
    assert rounds_otherwise(lab, "--isa scalar") == (best != "scalar")


@effect("device", f"{SCORING} check run {TIMING}")
def runs_the_reference(lab):
    assert rounds_otherwise(lab, "--device reference")


@effect("config json", f"{MODELS} synth")
def reads_a_job_file_and_prints_json(lab):
    if lab.command == "synth":
        Path("job.yaml").write_text("seed: 77")
        assert lab("--config job.yaml --json")["seed"] == 77
        shutil.rmtree("made")
    else:
        Path("job.yaml").write_text("scale: 2")
        assert lab.in_action("--config job.yaml --json").saw(stretched() / 2)
    text = lab.octavo(*lab.line("", "plain.onnx", "list.txt", "images/00.png")).stdout
    assert text[0] != "{"


@effect("output", f"{FITTING} compile")
def names_the_file(lab):
    name, start = ("r.yml", b"version: 1") if lab.command == "calibrate" else ("m.oct", b"OCT")
    lab(f"--output {name}")
    assert start in Path(name).read_bytes()[:200]


@effect("report", "quantize tune check profile")
def writes_a_page(lab):
    lab("--report page.html")
    assert "side_last" in Path("page.html").read_text()


@effect("report-images", "quantize tune")
def shows_samples_on_request(lab):
    pages = []
    for options in ("", "--report-images"):
        lab(f"--report page.html {options}")
        pages.append(Path("page.html").read_text())
    assert ["data:image/" in page for page in pages] == [False, True]


# Data.


def from_data(lab, options):
    """A profile is of one sample, and the other commands take all that are offered."""
    every = "--samples 0" if lab.command == "bench" else ""
    return lab(f"{options} {every}", sample="")


def float_scores(lab, outcome):
    return outcome["metrics" if lab.command == "eval" else "reference_metrics"]


@effect("data data-root", f"{DATASETS} {TIMING}")
def finds_samples(lab):
    outcome = from_data(lab, "--data lists/list.txt --data-root .")
    assert outcome.photos() == (1 if lab.command == "profile" else COUNT)


@effect("split", DATASETS)
def chooses_a_split(lab):
    for split, pattern in (("train", "0[0-4].png"), ("val", "1*.png")):
        Path("parts", split).mkdir(parents=True)
        for path in Path("images").glob(pattern):
            shutil.copy(path, f"parts/{split}")
    reference = "--reference net.onnx" * (lab.command == "eval")
    assert lab(f"--data parts --split train {reference}", status=None).photos() == 5


@effect("samples", f"{DATASETS} {TIMING}")
def counts_samples(lab):
    count = 1 if lab.command == "profile" else 4
    outcome = lab(f"--data list.txt --samples {count}", sample="")
    assert (
        outcome["calibration_samples"] if lab.command == "quantize" else outcome.photos()
    ) == count


@effect("raw", RUNNING)
def decodes_raw_files(lab):
    outcome = lab("--raw int8,1,-128", data="raw.txt", sample="raw/00.bin")
    assert outcome.saw(stretched())
    assert "no effect" not in outcome.messages


@effect("skip-bad", DATASETS)
def skips_bad_samples(lab):
    assert "bad.txt" in lab.refusal(data="bad.txt")
    assert lab("--skip-bad", data="bad.txt").photos() == COUNT


@effect("labels", DATASETS)
def takes_labels(lab):
    if lab.command == "calibrate":
        assert lab("--labels half.txt", data=".").photos() == COUNT // 2
    else:
        assert float_scores(lab, lab("--labels labels.npy", data="images"))["top1"] == 100


@effect("label-offset", SCORING)
def shifts_labels(lab):
    assert float_scores(lab, lab("--label-offset -1", data="shifted.txt"))["top1"] == 100


@effect("metric metric-output", SCORING)
def chooses_what_is_scored(lab):
    network = (run_onnxruntime(Path("plain.onnx"), {"x": stretched(i)[None]}) for i in range(COUNT))
    np.save("z.npy", [outputs["z"][0] + 2 for outputs in network])
    outcome = lab("--labels z.npy --metric rmse --metric-output z", data="images")
    assert float_scores(lab, outcome) == {"rmse": pytest.approx(2, abs=1e-3)}


@effect("decoder score-threshold nms-threshold", SCORING)
def decodes_boxes(lab):
    def map_with(options):
        outcome = lab(f"--labels boxes --decoder {options}", model="detector.onnx", data="images")
        return float_scores(lab, outcome)["map"]

    # The better box is the one with the lower score.
    assert map_with("yolov5 --score-threshold 0.95") == 0
    assert 0 < map_with("yolov5") < map_with("yolov5 --nms-threshold 0.9")
    assert "ssd" in lab.refusal(
        "--labels boxes --decoder ssd", model="detector.onnx", data="images"
    )


@effect("ignore-label", SCORING)
def ignores_pixels(lab):
    outcomes = (
        lab(f"--labels masks {options}", model="segmenter.onnx", data="images")
        for options in ("", "--ignore-label 0")
    )
    counted, ignored = (float_scores(lab, outcome)["pixel_accuracy"] for outcome in outcomes)
    assert counted < ignored == 100


@effect("reference", "eval check")
def compares(lab):
    outcome = lab("--reference net.onnx", model="plain.onnx")
    assert outcome.saw(stretched())
    assert outcome["sqnr_db"] > 100 if lab.command == "eval" else outcome["against"] == "reference"


# Quantization.


@effect("target", FITTING)
def writes_for_a_runtime(lab):
    assert all(zero.dtype == "b" for _, zero in quantizers(written(lab, "--target tensorrt")))


@effect("scheme per-tensor-weights", FITTING)
def chooses_scales(lab):
    model = written(lab, "--scheme power-of-two --per-tensor-weights")
    assert all(np.log2(scale) % 1 == 0 for scale, _ in quantizers(model))
    assert {model.constants()[node.input[1]].size for node in model.nodes("DequantizeLinear")} == {
        1
    }


@effect("precision", f"{FITTING} compile")
def stores_two_bytes(lab):
    precision, dtype = ("fp16", "e") if lab.command == "compile" else ("int16", "h")
    constants = written(lab, f"--precision {precision}").constants().values()
    assert {array.dtype.char for array in constants if array.size > 100} == {dtype}


@effect("method threshold", FITTING)
def chooses_ranges(lab):
    lab(
        "--method percentile --threshold 80"
        + " --save-recipe out.yaml" * (lab.command != "calibrate")
    )
    first = re.search(r"range: \[.*?, (.*?)\]", Path("out.yaml").read_text())
    values = np.array([stretched(i) for i in range(COUNT)])
    assert np.percentile(values, 60) < float(first[1]) < np.percentile(values, 95)


@effect("int16-tensors", FITTING)
def widens_a_tensor(lab):
    types = [zero.dtype.char for _, zero in quantizers(written(lab, "--int16-tensors x"))]
    assert (types.count("H"), set(types)) == (1, {"B", "H"})


@effect("ignore-layer-names ignore-layer-types", FITTING)
def ignores_layers(lab):
    model = written(lab, "--ignore-layer-names side --ignore-layer-types MatMul")
    assert set(model.reasons()) == {"side", "last", "side_last"}


@effect("ignore-layer-names-path ignore-layer-types-path", FITTING)
def ignores_listed_layers(lab):
    Path("names.txt").write_text("last")
    Path("types.txt").write_text("Conv")
    model = written(lab, "--ignore-layer-names-path names.txt --ignore-layer-types-path types.txt")
    assert set(model.reasons()) == {"first", "side", "last"}


@effect("no-fallback", FITTING)
def mends_unless_told_not_to(lab):
    if lab.command == "calibrate":
        task = waveform_in(Path("sound.onnx"), 0)
        np.savez("sound.npz", **task.draw())
        for options, in_float in {"": {"fourier"}, "--no-fallback": set()}.items():
            lab(options, model="sound.onnx", data="sound.npz")
            again = lab.other("quantize")
            made = again("--recipe out.yaml", model="sound.onnx", data="")
            assert set(Quantized(Path("out.onnx"), made.json).reasons()) == in_float
        return
    model, data = table_with_units(Path())
    # The goal is met whatever happens, so that only the verdict can ask for a remedy.
    goal = "--min-sqnr -100" * (lab.command == "tune")
    assert not lab(goal, model=str(model), data=str(data))["collapsed"]
    assert lab(f"--no-fallback {goal}", model=str(model), data=str(data), status=1)["collapsed"]


@effect("memory-limit", FITTING)
def keeps_within_memory(lab):
    least = re.search(r"needs\D*(\d+)", lab.refusal("--memory-limit 2M"))[1]
    assert lab(f"--memory-limit {int(least) + 1}M --threads 16").threads < 16


@effect("data-free", "quantize calibrate")
def draws_its_own_images(lab):
    outcome = lab("--data-free --samples 4", data="", status=None)
    assert outcome.photos() == 0 < len(outcome.tensors)


@effect("recipe", "quantize tune compile")
def follows_a_recipe(lab):
    lab.other("calibrate")("--scheme symmetric", model="plain.onnx")
    assert {zero.dtype.char for _, zero in quantizers(written(lab, "--recipe out.yaml"))} == {"b"}


@effect("save-recipe", "quantize tune")
def saves_its_recipe(lab):
    lab("--scheme symmetric --save-recipe r.yaml", model="plain.onnx")
    again = written(lab.other("compile"), "--recipe r.yaml")
    assert {zero.dtype.char for _, zero in quantizers(again)} == {"b"}


@effect("merge", "calibrate")
def merges(lab):
    lab("--output a.yaml --samples 3")
    lab("--output b.yaml --samples 5")
    assert lab("--merge b.yaml", model="a.yaml", data="")["samples"] == 8


# Tuning. No search can reach 150 dB with a layer in INT8, so each goes all the way.


@effect("max-drop target-accuracy min-agreement min-sqnr", "tune")
def sets_goals(lab):
    outcome = lab("--max-drop 40 --target-accuracy 41 --min-agreement 42 --min-sqnr 150")
    assert sorted(verdict["limit"] for verdict in outcome["verdicts"]) == [40, 41, 42, 150]
    assert outcome["sqnr_db"] >= 150


@effect("holdout", "tune")
def holds_out(lab):
    outcome = lab("--holdout 3")
    assert (len(outcome["held_out"]), outcome["search"]["samples"]) == (3, COUNT - 3)


@effect("time-limit resume", "tune")
def stops_and_goes_on(lab):
    assert lab("--min-sqnr 150 --time-limit 0.001", status=None)["end"] == "time_limit"
    Path("out.onnx.checkpoint").write_text("not one")
    assert "out.onnx.checkpoint" in lab.refusal("--resume")


@effect("cache", "tune")
def caches(lab):
    cached, afresh = (lab(f"--strategy sweep --min-sqnr 150 --cache {n}") for n in ("1G", 0))
    assert cached["search"]["passes"] < afresh["search"]["passes"]


@effect("raise-to", "tune")
def raises_layers(lab):
    for precision in ("int16", "fp32"):
        changes = lab(f"--min-sqnr 60 --raise-to {precision}", status=None)["changes"]
        assert {change["to"] for change in changes if change["kind"] == "precision"} == {precision}


@effect("strategy threshold-step threshold-boundary", "tune")
def sweeps(lab):
    outcome = lab("--strategy sweep --min-sqnr 150 --threshold-step 7 --threshold-boundary 80")
    labels = " ".join(point["label"] for point in outcome["points"])
    assert set(re.findall(r"([\d.]+)%", labels)) == {"100", "93", "86"}


@effect("max-iter-per-node acc-drop-skip", "tune")
def halves(lab):
    def candidates(most, drop):
        options = f"--max-iter-per-node {most} --acc-drop-skip {drop}"
        return lab(f"--strategy halving --min-sqnr 150 {options}", status=1)["search"]["candidates"]

    assert max(candidates(1, 1000), candidates(3, 0.001)) < candidates(3, 1000)


# check and run.


@effect("input seed", "check")
def chooses_the_input(lab):
    assert lab("--input images/01.png", sample="").saw(stretched(1))
    first, again, other = (lab(f"--seed {seed}", sample="").tensors[0] for seed in (5, 5, 6))
    assert (first == again).all() and (first != other).any()


@effect("expected limits output save-expected csv", "check")
def judges_saved_outputs(lab):
    np.savez("wanted.npz", y=expected() * 1.1, z=expected("z"))
    files = "--expected wanted.npz --output found.npz --save-expected saved.npz --csv table.csv"
    lab(files, status=1)
    assert range_error(np.load("found.npz")["y"], expected()) < 1e-4
    assert range_error(np.load("saved.npz")["y"], expected() * 1.1) < 1e-6
    (row,) = (r for r in rows_of("table.csv") if (r["name"], r["measure"]) == ("y", "max_error"))
    assert float(row["value"]) == pytest.approx(100 / 11, abs=0.01)
    limits = "max_error=10,mean_error=10,l2_error=10,tolerance=10,relative_error=50"
    lab(f"--expected wanted.npz --limits {limits}")


@effect("layers", "check")
def compares_layers(lab):
    assert "layers" not in lab().json
    assert {"first", "side"} <= {layer["name"] for layer in lab("--layers")["layers"]}


@effect("expected-class", "check")
def expects_a_class(lab):
    lab(f"--expected-class {expected().argmax()} --outputs y")
    lab(f"--expected-class {expected().argmin()} --outputs y", status=1)


@effect("decoder score-threshold nms-threshold", "check")
def matches_boxes(lab):
    boxes = run_onnxruntime(Path("detector.onnx"), {"x": stretched()[None]})["y"]
    boxes[0, 1, 5] = 0
    np.save("first.npy", boxes)
    # The second box shows only above the score, and if the first does not suppress it.
    for options, status in {
        "": 0,
        "--nms-threshold 0.9": 1,
        "--nms-threshold 0.9 --score-threshold 0.7": 0,
    }.items():
        lab(
            f"--expected first.npy --decoder yolov5 {options}", model="detector.onnx", status=status
        )


@effect("top", "check run")
def lists_classes(lab):
    outcome = lab("--top 2")
    top = (outcome["results"][0] if lab.command == "run" else outcome)["outputs"][0]["top"]
    assert [entry["class"] for entry in top] == list(np.argsort(-expected()[0])[:2])


@effect("output", "run")
def saves_outputs(lab):
    lab("--output found.npz")
    assert range_error(np.load("found.npz")["z"], expected("z")) < 1e-4


# bench and profile.


@effect("iterations time", TIMING)
def runs_long_enough(lab):
    assert lab("--iterations 3")["iterations"] == 3
    # A run of this network takes microseconds; the time is a lower bound, and so safe to test.
    outcome = lab("--time 0.05", model="plain.onnx")
    assert outcome["duration_s"] >= 0.05 if lab.command == "bench" else outcome["iterations"] > 1


@effect("data-shape", TIMING)
def sizes_dynamic_inputs(lab):
    assert lab("--data-shape [1,3,6,10]", model="open.onnx").saw(resized((10, 6)))


@effect("hint api requests", "bench")
def queues_requests(lab):
    for options, mode in {
        "--hint throughput": ("async", 4),
        "--hint latency --api async": ("async", 1),
        "--api sync": ("sync", 1),
        "--requests 2": ("async", 2),
    }.items():
        outcome = lab(f"{options} --threads 4")
        assert (outcome["api"], outcome["requests"]) == mode


@effect("percentiles csv", "bench")
def tabulates_latencies(lab):
    latency = lab("--percentiles 50,100 --iterations 5 --csv table.csv")["latency_ms"]
    assert (latency["p50"], latency["p100"]) == (latency["median"], latency["max"])
    assert float(rows_of("table.csv")[0]["p100_ms"]) == pytest.approx(latency["max"], rel=1e-3)


@effect("csv dot svg trace", "profile")
def exports_steps(lab):
    outcome = lab("--csv s.csv --dot s.dot --svg s.svg --trace s.json")
    assert [row["name"] for row in rows_of("s.csv")] == [step["name"] for step in outcome["layers"]]
    assert "side_last" in Path("s.dot").read_text()
    assert "side_last" in "".join(ElementTree.parse("s.svg").getroot().itertext())
    assert "side_last" in {e["name"] for e in json.loads(Path("s.json").read_text())["traceEvents"]}


@effect("sort", "profile")
def sorts_steps(lab):
    text = lab.octavo(*lab.line("--sort", "plain.onnx", "", "")).stdout.split("\n\n")[0]
    shares = [float(share) for share in re.findall(r"(\d+\.\d)%", text)]
    assert len(shares) > 5
    assert shares == sorted(shares, reverse=True)


# inspect and synth.


@effect("graph optimized", "inspect")
def prints_the_graph(lab):
    assert "Identity" in lab("--graph")["graph"]
    assert "Identity" not in lab("--graph --optimized")["graph"]


@effect("output samples size seed", "synth")
def draws_images(lab):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        lab(f"--output {name} --samples 3 --size 12x10 --seed {seed}")
    assert [Image.open(path).size for path in Path("a").iterdir()] == [(12, 10)] * 3
    first, again, other = (Path(name, "000000.png").read_bytes() for name in "abc")
    assert first == again != other


@pytest.mark.parametrize(
    ("command", "options", "check"),
    [pytest.param(*entry, id=f"{entry[0]}-{'+'.join(entry[1])}") for entry in EFFECTS],
)
def test_an_option_does_what_the_help_says(octavo, folder, command, options, check):
    check(lab := Lab(octavo, command))
    assert {f"--{option}" for option in options} <= lab.words


def test_no_option_is_without_a_test(octavo):
    commands = re.findall(r"^  (\w+) ", octavo("--help").stdout.split("\nMODEL is")[0], re.M)
    assert set(commands) >= {command for command, _, _ in EFFECTS}
    for command in commands:
        used, _, idle = octavo(command, "--help").stdout.partition("but without effect:\n")
        listed = [set(re.findall(r"^  (?:-o, )?--(\S+)", text, re.M)) for text in (used, idle)]
        tested = {option for name, options, _ in EFFECTS if name == command for option in options}
        assert listed == [tested, set(re.findall(r"--(\S+)", IDLE.get(command, "")))], command


@pytest.mark.parametrize("command", IDLE)
def test_an_option_without_effect_says_so(octavo, folder, command):
    messages = Lab(octavo, command)(IDLE[command]).messages
    assert set(re.findall(r"(--\S+) has no effect", messages)) == set(IDLE[command].split()[::2])


def test_an_option_without_effect_says_so_in_a_job_file(octavo, folder):
    Path("idle.yaml").write_text("isa: scalar\n")
    assert Lab(octavo, "compile")("--config idle.yaml").messages.count("--isa has no effect") == 1


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("run", "--range 0to1 --mean 0.5", "--mean would undo it"),
        ("compile", "--range 0to1 --scale 2", "--scale would undo it"),
        ("run", "--pad-value 3", "goes with --resize letterbox"),
        ("eval", "--decoder yolov5", "goes with --metric map"),
        ("quantize", "--score-threshold 0.5", "goes with --metric map"),
        ("tune", "--nms-threshold 0.5 --metric top1", "goes with --metric map"),
        ("eval", "--ignore-label 0", "goes with --metric miou"),
        ("quantize", "--data images --metric-output z", "needs a metric"),
        ("check", "--limits layer_error=1", "goes with --layers"),
        ("tune", "--threshold-step 1", "goes with --strategy sweep"),
        ("tune", "--target-accuracy 0.76", "for 76%, give 76"),
        ("quantize", "--report-images", "goes with --report"),
    ],
)
def test_an_option_that_the_others_would_void_is_refused(octavo, folder, command, options, cause):
    assert cause in Lab(octavo, command).refusal(options)


@pytest.mark.parametrize(
    ("command", "options", "sample", "cause"),
    [
        ("run", "--raw int8", "images/00.png", "--raw does not apply"),
        ("run", "--raw int8 --crop 8", "raw/00.bin", "--crop applies to images"),
        ("run", "--raw int8 --crop 8 --mean-values [1]", "raw/00.bin", "--crop applies to images"),
        ("check", "--limits unmatched=1", "", "unmatched does not apply"),
        ("quantize", "--data images --label-offset 1", "", "--label-offset does not apply"),
        ("eval", "--data images --labels labels.npy --data-root .", "", "--data-root does not"),
        ("run", "--mean 0.5,0.4,0.4 --scale 0.2", "images/00.png", "multiply both by 255"),
    ],
)
def test_an_option_that_cannot_apply_to_the_samples_is_refused(
    octavo, folder, command, options, sample, cause
):
    assert cause in Lab(octavo, command).refusal(options, sample=sample)


@pytest.mark.parametrize(
    ("command", "options", "warning"),
    [
        ("bench", "--raw int8", "--raw has no effect"),
        ("check", "--mean 3", "--mean applies to images"),
        ("profile", "--preset imagenet", "--preset applies to images"),
    ],
)
def test_an_option_for_samples_draws_a_warning_where_there_are_none(
    octavo, folder, command, options, warning
):
    assert warning in Lab(octavo, command)(options, sample="").messages
