"""The speed benchmark still runs, on a tiny network. Nothing here judges a time."""

import importlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from support import ROOT, Octavo, require, shared_path

PEERS = Path(os.environ.get("OCTAVO_CACHE", Path.home() / ".cache/octavo")) / "python-peers"
CAN_HOLD = {"avx2", "cpuid_fault"} <= set(Path("/proc/cpuinfo").read_text().split())


def run_speed(octavo: Octavo, models: Path, *arguments: str | Path) -> str:
    require(octavo.program.parent / "benchmarks/speed_worker", "run `make test`")
    options = ["--threads", "1", "--turn", "1", *(["--avx2"] if CAN_HOLD else [])]
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/speed.py", *arguments, *options],
        env=os.environ | {"OCTAVO": str(octavo.program), "OCTAVO_MODELS": str(models)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_speed_races_all_sides(octavo: Octavo, tmp_path: Path) -> None:
    shared_path("models/resnet8-cifar10-tflite")
    chart = tmp_path / "speed.svg"
    printed = run_speed(octavo, tmp_path, "resnet8", "--rounds", "1", "--chart", chart)
    if CAN_HOLD:
        assert "Kernels: Octavo avx2, ONNX Runtime saturating, OpenVINO avx2." in printed

    row = next(line for line in printed.splitlines() if line.startswith("| ResNet-8 |"))
    ours, *peers, speed = (float(cell.split()[0]) for cell in row.split("|")[2:-1])
    rounding = 0.005
    assert (min(peers) - rounding) / (ours + rounding) - rounding <= speed
    assert speed <= (min(peers) + rounding) / (ours - rounding) + rounding
    assert "refused" not in printed
    assert f"{ours:.2f} ms" in list(ElementTree.parse(chart).getroot().itertext())


def save_small_network(path: Path) -> None:
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        small (float[1, 3, 12, 20] input) => (float[1, 8, 10, 18] output) {
            a = Conv <kernel_shape = [3, 3]> (input, first)
            b = Relu(a)
            output = Conv <kernel_shape = [1, 1]> (b, second)
        }""")
    for name, shape in (("first", (16, 3, 3, 3)), ("second", (8, 16, 1, 1))):
        weights = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    path.parent.mkdir()
    onnx.save(model, path)


def test_the_wide_report_follows_from_the_raw_timings(octavo: Octavo, tmp_path: Path) -> None:
    """The peers that need the optional environment take part where it is installed."""
    shared_path("data/imagenet-val-1300")
    save_small_network(tmp_path / "wide/espcn.onnx")
    sides = ["octavo", "onnxruntime", "openvino", *(["litert", "mnn", "ncnn"] * PEERS.exists())]
    saved = tmp_path / "timings.json"
    printed = run_speed(
        octavo, tmp_path, "espcn", "--wide", "all", "--save", saved, "--sides", *sides
    )
    assert "## The tuning half" in printed
    assert "held-out" not in printed

    timings = json.loads(saved.read_text())["timings"]
    rows = [line.split(" | ") for line in printed.splitlines() if line.startswith("| espcn |")]
    for precision, row in zip(("int8", "fp32"), rows, strict=False):
        ours, *peers = (t for t in timings if t["precision"] == precision and not t["guest"])
        assert [ours["side"], *dict.fromkeys(peer["side"] for peer in peers)] == sides
        best = min(statistics.median(peer["rounds_ms"]) for peer in peers)
        speed = best / statistics.median(ours["rounds_ms"])
        assert row[3].rstrip(" |") == f"{speed:.2f}"
        assert f"{precision.upper()}, 1 thread, worst: at least" in printed
        assert f"| {speed:.2f} (espcn) |" in printed
        leader = min(peers, key=lambda peer: peer["rounds_ms"][0])
        assert len(ours["rounds_ms"]) == 5
        assert len(leader["rounds_ms"]) > 1, "the fastest peer does not drop out at once"
    guests = {timing["form"] for timing in timings if timing["guest"]}
    assert guests == {"QDQ", "QOperator", "NNCF", *["LiteRT"] * PEERS.exists()}


def run_script(octavo: Octavo, name: str, *arguments: str, **environment: str) -> list[list[str]]:
    """Returns the cells of the table that a benchmark prints, without its header."""
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / name, *arguments],
        env=os.environ | {"OCTAVO": str(octavo.program)} | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    lines = [line for line in done.stdout.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def test_workflows_are_timed_through_both_interfaces(octavo: Octavo) -> None:
    shared_path("models/resnet8-cifar10-tflite")
    require(octavo.program.parent / "python/octavo", "run `make test`")
    rows = run_script(octavo, "workflows.py", "resnet8", "--rounds", "1")
    assert [row[1].split("`")[1] for row in rows] == ["eval", "run", "compile", "calibrate", "tune"]
    for *_, python, peer, speed in rows[:-1]:
        assert float(speed) == pytest.approx(float(peer) / float(python), rel=0.02, abs=0.01)


def test_the_kernels_shares_add_up(octavo: Octavo, tmp_path: Path) -> None:
    shared_path("data/imagenet-val-1300")
    save_small_network(tmp_path / "wide/espcn.onnx")
    *kernels, whole = run_script(
        octavo, "step_limits.py", "tuning", "espcn", OCTAVO_MODELS=str(tmp_path)
    )
    assert whole[:2] == ["All steps", "100"]
    assert any(row[0].startswith("`gemm") for row in kernels)
    assert sum(int(row[1]) for row in kernels) == pytest.approx(100, abs=len(kernels))


@pytest.mark.parametrize(
    ("noise", "quantized", "random_weights", "passes"),
    [
        (0.001, False, False, True),
        (0.1, False, False, False),
        (0.1, True, True, True),
        (1, True, True, False),
        (1, True, False, True),
        (10, True, False, False),
        (np.nan, True, False, False),
        (np.nan, False, False, False),
    ],
)
def test_a_broken_conversion_does_not_count(
    monkeypatch: pytest.MonkeyPatch,
    noise: float,
    quantized: bool,
    random_weights: bool,
    passes: bool,
) -> None:
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    disagreement = importlib.import_module("harness.converters.agreement").disagreement
    wanted, error = np.random.default_rng(0).standard_normal((2, 1000))
    fault = disagreement(wanted + noise * error, wanted, quantized, random_weights)
    assert (fault is None) == passes
    assert "shape" in disagreement(wanted[1:], wanted, quantized, random_weights)
