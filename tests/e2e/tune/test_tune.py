"""`octavo tune` as its users meet it, on a real classifier and real digits."""

import json
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from PIL import Image

from support import OnnxRuntime


@pytest.fixture(scope="module")
def digits(shared):
    folder = shared("data/mnist-test")
    lines = (line.split() for line in (folder / "labels.txt").read_text().splitlines())
    return [(folder / name, int(label)) for name, label in lines]


@pytest.fixture(scope="module")
def job(shared):
    model = shared("models/mnist-onnx/mnist-8.onnx")
    data = shared("data/mnist-test/labels.txt")
    return ["tune", model, "--data", data, "--scale", "255", "--threads", "1"]


@pytest.fixture(scope="module")
def endless(job):
    """A search of a thousand candidates, on the slowest kernels, for a goal that no model meets."""
    sweep = ["--strategy", "sweep", "--threshold-step", "0.05", "--threshold-boundary", "50"]
    return [*job, "--min-sqnr", "300", *sweep, "--cache", "0", "--isa", "scalar"]


def mark_of(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}["octavo.tuning"]


def test_p19_the_verdict_is_that_of_the_written_model(octavo, job, digits, tmp_path):
    output = tmp_path / "tuned.onnx"
    result = octavo.json(*job, "--max-drop", 2, "--min-sqnr", 48, "-o", output)
    assert result["budget_met"]
    assert result["changes"]
    assert not result["points"][0]["within_budget"]
    assert mark_of(output) == "within budget"
    assert sorted(tmp_path.iterdir()) == [output]

    held_out = [digits[index] for index in result["held_out"]]
    listed = tmp_path / "held_out.txt"
    listed.write_text("".join(f"{path} {label}\n" for path, label in held_out))
    again = octavo.json("eval", output, "--data", listed, "--reference", job[1])
    assert again["metrics"] == result["metrics"]
    assert again["sqnr_db"] == pytest.approx(result["verdicts"][1]["measured"], abs=1e-9)

    def top1(model):
        run = OnnxRuntime(model, optimize=False)
        images = (
            np.asarray(Image.open(path), np.float32)[None, None] / 255 for path, _ in held_out
        )
        answers = [next(iter(run({"Input3": image}).values())).argmax() for image in images]
        return 100 * np.mean(np.array(answers) == [label for _, label in held_out])

    assert top1(job[1]) - top1(output) == pytest.approx(result["verdicts"][0]["measured"])


def test_it_says_when_the_data_cannot_resolve_the_budget(octavo, job, tmp_path):
    done = octavo(*job, "--samples", 60, "--max-drop", 0.5, "-o", tmp_path / "m.oct")
    assert "On 30 samples that the search never saw" in done.stdout
    assert "95% interval" in done.stdout
    assert "too small to resolve this budget" in done.stderr
    assert "held out would do" in done.stderr
    assert "best so far: top1" in done.stderr
    assert max(map(len, done.stdout.splitlines()[:-2])) <= 80


def test_p16_a_time_limit_ends_an_impossible_search_with_a_model(octavo, endless, tmp_path):
    output = tmp_path / "m.onnx"
    result = octavo.json(*endless, "--time-limit", "0.8s", "-o", output, status=1)
    assert (result["budget_met"], result["end"]) == (False, "time_limit")
    assert mark_of(output) == "over budget; the search ran out of time"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_p16_it_resumes_after_a_signal(octavo, job, endless, tmp_path, stop):
    output, checkpoint = tmp_path / "m.onnx", tmp_path / "m.onnx.checkpoint"
    command = [str(part) for part in (octavo.program, *endless, "-o", output, "--json")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        while not checkpoint.exists() or checkpoint.read_text().count("\n") < 6:
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(stop)
        printed, messages = process.communicate()
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert json.loads(printed)["end"] == "interrupted"
        assert "--resume" in messages
        assert mark_of(output) == "over budget; the search was interrupted"

    # What was measured holds for any limit and any boundary.
    short = [*job, "--min-sqnr", "10", "--strategy", "sweep", "--threshold-boundary", "100"]
    other_labels = [*short, "--isa", "scalar", "--labels", "none"]
    assert "checkpoint" in octavo.error(*other_labels, "-o", output, "--resume")
    resumed = octavo.json(*short, "--isa", "scalar", "-o", output, "--resume")
    assert resumed["search"]["passes"] == 0
    assert [point["label"] for point in resumed["points"]] == ["threshold 100%"]
    assert not checkpoint.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold-step", "1"], "goes with --strategy sweep"),
        (["--strategy", "sweep", "--acc-drop-skip", "1"], "goes with --strategy halving"),
        (["--time-limit", "soon"], "--time-limit"),
        (["--time-limit", "0"], "more than 0"),
        (["--min-agreement", "101"], "from 0 to 100"),
        (["--raise-to", "int4"], "int16 or fp32"),
    ],
)
def test_bad_options_are_refused_before_the_work(octavo, job, tmp_path, options, message):
    assert message in octavo.error(*job, *options, "-o", tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
