"""bench and profile: their modes, their inputs and the files that they write."""

import csv
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

from support import ROOT, require, run_onnxruntime

MODEL = ROOT / "demo/fashion.onnx"
QUICK = ("--iterations", 3, "--threads", 2)
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = ['=1+2,"x"', "</text><b>&lt;", "a\n\\N\\", '"];n9[label="é']


def save_model(path: Path, nodes, inputs: dict, outputs: dict) -> Path:
    def ports(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    onnx.save(helper.make_model(helper.make_graph(nodes, "g", ports(inputs), ports(outputs))), path)
    return path


def save_relus(path: Path, **inputs) -> Path:
    nodes = [helper.make_node("Relu", [name], [f"{name}_out"]) for name in inputs]
    return save_model(path, nodes, inputs, {f"{name}_out": inputs[name] for name in inputs})


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", ("sync", 1, 2, 3)),
        ("--hint throughput", ("async", 2, 1, 4)),
        ("--api async", ("async", 2, 1, 4)),
        ("--api async --hint latency", ("async", 1, 2, 3)),
        ("--requests 5", ("async", 5, 1, 5)),
    ],
)
def test_bench_shares_out_threads_as_asked(octavo, options, expected):
    report = octavo.json("bench", MODEL, *QUICK, *options.split())
    keys = ("api", "requests", "threads_per_request", "iterations")
    assert tuple(report[key] for key in keys) == expected
    assert report["throughput"] == pytest.approx(report["iterations"] / report["duration_s"])
    assert report["peak_memory_bytes"] > MODEL.stat().st_size


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bench --api sync --requests 2", "--api sync runs one request"),
        ("bench --hint fast", "latency or throughput"),
        ("bench --percentiles 101", "at most 100"),
        ("bench --data-shape [1,3,28,28]", "[1,3,28,28] does not fit"),
        ("bench --data-shape [?,1,28,28]", "not fixed"),
        ("bench --samples 2", "applies to --data"),
        ("bench --csv absent/x.csv", "does not exist"),
        ("profile --data-shape [1,1,28,28][2,1,28,28]", "one run"),
        ("profile --svg x.png", "must end in .svg"),
        ("bench --device cuda", "--target tensorrt"),
        ("inspect --device NPU", "--target openvino"),
    ],
)
def test_bad_options_are_refused(octavo, words, message):
    command, *options = words.split()
    assert message in octavo.error(command, MODEL, *options)


def test_bench_cycles_shapes_and_writes_them_as_csv(octavo, tmp_path):
    model = save_relus(tmp_path / "m.onnx", a=[1, "n"], b=["m"], fixed=[2])
    options = ("--data-shape", "a[1,4][1,8],b[5],fixed[3]", "--percentiles", "25,99.9")
    done = octavo("bench", model, *QUICK, *options, "--csv", tmp_path / "t.csv", "--json")
    assert "ignored for input 'fixed'" in done.stderr
    report = json.loads(done.stdout)
    assert [(group["shapes"], group["iterations"]) for group in report["by_shape"]] == [
        ({"a": [1, length], "b": [5], "fixed": [2]}, 2) for length in (4, 8)
    ]
    latency = report["latency_ms"]
    assert (latency["p25"], latency["p99.9"]) == (latency["min"], latency["max"])
    rows = read_csv(tmp_path / "t.csv")
    assert [row["shapes"] for row in rows] == ["all", "[1,4] [5] [2]", "[1,8] [5] [2]"]
    assert float(rows[0]["median_ms"]) == pytest.approx(latency["median"], rel=1e-5)
    assert "as many" in octavo.error("bench", model, "--data-shape", "a[1,1][1,2][1,3],b[1][2]")


def test_bench_takes_images_in_turn_beside_an_image_info_input(octavo, tmp_path):
    model = save_relus(tmp_path / "m.onnx", image=[1, 3, "h", "w"], info=[1, 3])
    (folder := tmp_path / "images").mkdir()
    for height in (6, 7, 8):
        Image.new("RGB", (9, height)).save(folder / f"{height}.png")

    def sizes(*words):
        groups = octavo.json("bench", model, *words, *QUICK)["by_shape"]
        return [group["shapes"]["image"][2:] for group in groups]

    assert sizes(*sorted(folder.iterdir())) == [[6, 9], [7, 9], [8, 9]]
    assert sizes("--data", folder) == [[6, 9], [7, 9], [8, 9]]
    assert sizes("--data", folder, "--data-shape", "image=1,3,4,5") == [[4, 5]]


def test_profile_takes_one_sample_of_a_dataset(octavo, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((5, 4), np.float32))
    words = ["profile", save_relus(tmp_path / "m.onnx", x=[1, 4]), "--data", tmp_path / "x.npy"]
    assert octavo.json(*words, *QUICK)["shapes"] == {"x": [1, 4]}
    assert "one run" in octavo.error(*words, "--samples", 2)


def test_the_reference_device_runs_no_kernel(octavo):
    inputs = {"image": np.random.default_rng(0).random((1, 1, 28, 28), np.float32)}
    logits = octavo.infer(MODEL, inputs, "--device", "reference")["logits"]
    np.testing.assert_allclose(logits, run_onnxruntime(MODEL, inputs)["logits"], atol=1e-4)
    report = octavo.json("profile", MODEL, "--device", "reference", "--iterations", 1)
    assert {layer["kernel"] for layer in report["layers"]} == {"reference"}


@pytest.fixture(scope="module")
def exported(octavo, tmp_path_factory) -> tuple[Path, dict]:
    """A chain of steps with hostile names, profiled once into every format."""
    folder = tmp_path_factory.mktemp("profile")
    values = ["<in>", "v1", "v2", "v3", "=out"]
    nodes = [
        helper.make_node(op, [values[i]], [values[i + 1]], name=HOSTILE[i])
        for i, op in enumerate(["Softmax", "Trilu", "LogSoftmax", "Trilu"])
    ]
    model = save_model(folder / "m.onnx", nodes, {"<in>": [4, 4]}, {"=out": [4, 4]})
    files = [word for kind in ("csv", "dot", "svg") for word in (f"--{kind}", folder / f"p.{kind}")]
    return folder, octavo.json("profile", model, *QUICK, *files, "--trace", folder / "p.json")


def shown(name: str) -> str:
    return name.replace("\n", "\\x0a")


def texts_of(svg: str) -> set[str | None]:
    return {text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")}


def test_profile_json_and_trace_keep_names_and_agree(exported):
    folder, report = exported
    layers = report["layers"]
    assert [layer["name"] for layer in layers] == HOSTILE
    assert [layer["inputs"] for layer in layers] == [[], [0], [1], [2]]
    assert [layer["reference"] for layer in layers] == [False, True, False, True]
    assert sum(layer["time_ms"] for layer in layers) == pytest.approx(report["total_ms"])
    assert layers[0]["of_limit"] == pytest.approx(
        layers[0]["mflops"] / layers[0]["time_ms"] / report["limit_gflops"]["fp32"]
    )
    events = json.loads((folder / "p.json").read_text())["traceEvents"][1:]
    assert [shown(event["name"]) for event in events] == list(map(shown, HOSTILE))
    assert events[-1]["ts"] + events[-1]["dur"] == pytest.approx(1e3 * report["total_ms"], abs=0.01)


def test_profile_rates_each_step_by_the_limit_that_binds_it(exported):
    folder, report = exported
    fastest_ms = 0
    for layer, row in zip(report["layers"], read_csv(folder / "p.csv"), strict=True):
        arithmetic_ms = layer["mflops"] / report["limit_gflops"]["fp32"]
        memory_ms = min(layer["bytes"] / layer["limit_gb_per_s"] / 1e6, layer["time_ms"])
        least_ms = max(arithmetic_ms, memory_ms)
        assert layer["of_roofline"] == pytest.approx(least_ms / layer["time_ms"])
        assert layer["memory_bound"] == (memory_ms > arithmetic_ms)
        assert float(row["limit_gb_per_s"]) == pytest.approx(layer["limit_gb_per_s"], rel=1e-3)
        fastest_ms += least_ms
    assert report["layers"][1]["memory_bound"], "Trilu does no arithmetic"
    assert report["of_roofline"] == pytest.approx(fastest_ms / report["total_ms"])


def test_profile_csv_and_svg_keep_names_as_text(exported):
    folder, _ = exported
    names = [row["name"] for row in read_csv(folder / "p.csv")]
    assert names == ["'" + HOSTILE[0], *map(shown, HOSTILE[1:])]
    assert texts_of((folder / "p.svg").read_text()) >= {"<in>", "=out", *map(shown, HOSTILE)}


def test_graphviz_reads_the_names_as_text(exported):
    dot = require(shutil.which("dot") or "dot", "install graphviz")
    command = [dot, "-Tsvg", exported[0] / "p.dot"]
    svg = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert texts_of(svg) >= {"<in>", "=out", *map(shown, HOSTILE)}
    assert (svg.count('class="node"'), svg.count('class="edge"')) == (6, 5)
