"""Forks, signals, limits on memory, and sums that do not fit 32 bits."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from onnx_sketch import Sketch, port


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def perceptron(width=256, depth=20, samples=600):
    s, x = Sketch(), "x"
    for _ in range(depth):
        x = s.Tanh(s.dense(x, width, width))
    np.save("d.npy", s.normal(samples, width))
    return s.save(Path("m.onnx"), [port("x", ["n", width])], y=x)


FORKING = """
import os, signal, warnings, numpy, octavo
warnings.simplefilter("ignore")
model, x = octavo.compile("m.onnx", threads=2), numpy.load("d.npy")
request, queue = octavo.InferRequest(model), octavo.InferQueue(model)
(wanted,) = request.run(x)
for rows in range(1, 40):
    queue.start(x[:rows])  # A new shape, so that a worker is making a plan.
    if (child := os.fork()) == 0:
        signal.alarm(60)
        assert (request.run(x)[0] == wanted).all()
        for call in (lambda: queue.start(x), queue.wait_all):
            try:
                call()
                os._exit(1)
            except octavo.BadInputError as error:
                assert "fork" in str(error)
        del request, queue
        with octavo.InferQueue(model) as fresh:
            fresh.start(x[:1])
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
queue.wait_all()
"""


def test_after_a_fork_a_request_works_and_a_queue_fails_at_once(octavo, oc):
    perceptron(depth=4, samples=64)
    environment = os.environ | {"PYTHONPATH": str(octavo.program.parent / "python")}
    subprocess.run([sys.executable, "-c", FORKING], env=environment, check=True, timeout=300)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_tune_ends_with_the_status_of_its_signal(octavo, stop):
    words = ["tune", perceptron(), "--data", "d.npy", "--min-sqnr", "60", "--isa", "scalar"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    # If pytest runs under nohup, its children ignore SIGHUP unless the signal is reset.
    command = ["env", "--default-signal", octavo.program, *words, "-o", "q.onnx"]
    with subprocess.Popen(command, **pipes) as process:
        process.stderr.readline()
        process.send_signal(stop)
        process.communicate()
    assert process.returncode == 128 + stop


def test_tune_discards_no_checkpoint(octavo):
    Path("q.onnx.checkpoint").write_text("hours of work")
    words = ("tune", perceptron(depth=2), "--data", "d.npy", "--min-sqnr", 20, "-o", "q.onnx")
    assert "--resume, or delete it" in octavo.error(*words)
    assert Path("q.onnx.checkpoint").read_text() == "hours of work"


@pytest.mark.parametrize(("depth", "bias"), [(100_000, 0), (40_000, 2_000_000_000)])
def test_sums_past_32_bits_stay_right(octavo, depth, bias):
    s = Sketch()
    grid = (1 / 255, np.uint8(0))
    x = s.DequantizeLinear(s.QuantizeLinear("x", *grid), *grid)
    product = s.MatMul(x, s.DequantizeLinear(np.full((depth, 4), 127, np.int8), 1 / 127))
    y = s.Add(product, s.DequantizeLinear(np.full(4, bias, np.int32), 1 / 255 / 127))
    model = s.save(Path("m.onnx"), [port("x", [1, depth])], y=y)
    found = octavo.infer(model, {"x": np.ones((1, depth), np.float32)})["y"]
    assert found == pytest.approx(np.full((1, 4), depth + bias / 255 / 127), rel=1e-3)


def wide_layer():
    s = Sketch()
    np.save("d.npy", s.normal(20, 100_000))
    return s.save(Path("m.onnx"), [port("x", ["n", 100_000])], y=s.dense("x", 100_000, 8))


def peak_megabytes(octavo, *words):
    """A small process starts it, because a child's peak begins at its parent's."""
    child = "os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])"
    script = f"import os, sys; print(os.wait4({child}, 0)[2].ru_maxrss)"
    command = [sys.executable, "-S", "-c", script, octavo.program, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Wrote" in done.stdout, done.stderr
    return int(done.stdout.split()[-1]) * 1024 / 1e6


@pytest.mark.parametrize("command", ["calibrate", "quantize", "tune"])
@pytest.mark.parametrize(
    "write", [wide_layer, lambda: perceptron(1024, 4, 100)], ids=["wide", "deep"]
)
def test_the_least_memory_limit_that_is_accepted_holds(octavo, command, write):
    output = "r.yaml" if command == "calibrate" else "q.onnx"
    words = [
        command,
        write(),
        "--data",
        "d.npy",
        "-o",
        output,
        *["--min-sqnr", 60] * (command == "tune"),
    ]
    least = int(re.search(r"needs (\d+) MB", octavo.error(*words, "--memory-limit", "1M"))[1])
    assert peak_megabytes(octavo, *words, "--memory-limit", f"{least}M") <= least
