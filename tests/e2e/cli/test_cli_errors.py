"""Bad usage and bad input exit with status 2 and the cause, and leave no trace."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import ROOT

MODEL = ROOT / "demo/fashion.onnx"


@pytest.fixture
def folder(tmp_path, monkeypatch) -> Path:
    """The working folder, with a model, samples for it and an earlier output."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL, "model.onnx")
    np.save("data.npy", np.random.default_rng(0).random((6, 1, 28, 28), np.float32))
    Path("out.onnx").write_text("earlier")
    return tmp_path


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def save_model(nodes: list[onnx.NodeProto], size: int, **constants: np.ndarray) -> None:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, size]) for name in "xy")
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y], tensors)), "model.onnx")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "command is missing"),
        ("quantise model.onnx", "did you mean 'quantize'"),
        ("distil model.onnx", "they are: quantize"),
        ("inspect", "model is missing"),
        ("inspect model.onnx extra", "unexpected argument 'extra'"),
        ("inspect absent.onnx", "absent.onnx"),
        ("inspect data.npy", "data.npy"),
        ("inspect model.onnx --treads 2", "did you mean '--threads'"),
        ("inspect model.onnx -x", "-x"),
        ("inspect model.onnx --threads", "--threads needs a value"),
        ("inspect model.onnx --threads --embed", "--threads needs a value"),
        ("inspect model.onnx --threads two", "'two' is not a whole number"),
        ("inspect model.onnx --threads 1 --threads 2", "more than once"),
        ("inspect model.onnx --shape 1,28", "number of axes"),
        ("inspect model.onnx --layout nc", "rank 4"),
        ("inspect model.onnx --preset imagnet", "imagenet"),
        ("inspect model.onnx --scale 0", "cannot be 0"),
        ("inspect model.onnx --outputs logit", "did you mean 'logits'"),
        ("bench model.onnx --isa mmx", "scalar"),
        ("bench model.onnx --iterations 0", "--iterations"),
        ("run model.onnx data.npy --raw byte", "they are: float32"),
        ("run model.onnx data.npy --raw int8,0", "a scale above 0"),
        ("run model.onnx", "input is missing"),
        ("run model.onnx absent.png", "absent.png"),
        ("run model.onnx data.npy -o data.npy", "overwrite an input"),
        ("run model.onnx data.npy -o out.txt", ".npz"),
        ("eval model.onnx", "--data is missing"),
        ("eval model.onnx --data data.npy", "--reference"),
        ("eval model.onnx --data data.npy --metric top1,mAPP", "mAPP"),
        ("compile model.onnx", "--output is missing"),
        ("compile model.onnx -o ./model.onnx", "overwrite an input"),
        ("compile model.onnx -o out.onnx --preset imagenet", "the mean has 3 values"),
        ("compile model.onnx -o out.oct --precision int8", "octavo quantize"),
        ("quantize model.onnx --data data.npy -o absent/out.onnx", "folder absent does not exist"),
        ("quantize model.onnx --data data.npy -o out.tflite", "must end in .onnx"),
        ("quantize model.onnx --data data.npy -o out.onnx --samples 0", "--samples"),
        ("quantize model.onnx --data absent -o out.onnx", "absent"),
    ],
)
def test_bad_usage_names_its_cause(octavo, folder, line, cause):
    before = contents(folder)
    done = octavo(*line.split(), status=2)
    assert cause in done.stderr
    assert done.stdout == ""
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (MODEL.read_bytes()[:5000], "truncated"), (b"<html></html>", "not a model")],
    ids=["empty", "truncated", "html"],
)
def test_a_broken_model_is_named_once(octavo, folder, content, cause):
    Path("model.onnx").write_bytes(content)
    message = octavo.error("quantize", "model.onnx", "--data", "data.npy", "-o", "out.onnx")
    assert message.count("model.onnx") == 1
    assert cause in message
    assert Path("out.onnx").read_text() == "earlier"


def test_unsupported_operators_are_all_listed(octavo, folder):
    save_model([helper.make_node("Frob", "x", "t"), helper.make_node("Twiddle", "t", "y")], 4)
    message = octavo.error("inspect", "model.onnx")
    assert "Frob" in message
    assert "Twiddle" in message


def test_empty_or_misshapen_data_is_refused(octavo, folder):
    Path("images").mkdir()
    Path("list.txt").touch()
    np.save("small.npy", np.zeros((6, 1, 20, 28), np.float32))
    for data, cause in [("images", "no "), ("list.txt", "empty"), ("small.npy", "[1,20,28]")]:
        message = octavo.error("quantize", "model.onnx", "--data", data, "-o", "out.onnx")
        assert data in message
        assert cause in message
    assert "[6,1,20,28]" in octavo.error("run", "model.onnx", "small.npy")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("data: data.npy\nsampels: 3", "job.yaml:2: unknown key 'sampels'; did you mean 'samples'"),
        ("label-offset: 1\nlabel_offset: 2", "job.yaml:2: the key 'label-offset' is repeated"),
        ("data: data.npy\nsamples:", "job.yaml:2: samples: the value is missing"),
        ("data: data.npy\nsamples: 1.5", "not a whole number"),
        ("data: [data.npy", "not valid YAML"),
        ("samples: 1\n---\nsamples: 2", "several YAML documents"),
        ("samples=3", "expected lines of 'option: value'"),
    ],
)
def test_a_bad_job_file_names_the_line(octavo, folder, text, cause):
    Path("job.yaml").write_text(text)
    assert cause in octavo.error("eval", "model.onnx", "--config", "job.yaml")


def test_a_collapse_exits_with_1(octavo, folder):
    # The sine of a large number keeps nothing of it once that is rounded to eight bits.
    random = np.random.default_rng(0)
    nodes = [helper.make_node("MatMul", "xw", "t"), helper.make_node("Sin", "t", "y")]
    save_model(nodes, 64, w=random.normal(0, 1000, (64, 64)).astype(np.float32))
    np.save("data.npy", random.random((100, 64), np.float32))
    done = octavo("quantize", "model.onnx", "--data", "data.npy", "-o", "out.onnx", status=1)
    assert "collapsed" in done.stderr


def test_a_write_that_fails_keeps_the_earlier_file(octavo, folder):
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    before = contents(folder)
    done = octavo("compile", "model.onnx", "-o", "out.onnx", status=2, preexec_fn=limit)
    assert "cannot write" in done.stderr
    assert contents(folder) == before


def test_an_interrupt_exits_with_130(octavo, folder):
    command = [octavo.program, "bench", "model.onnx", "--time", "600", "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130


@pytest.mark.parametrize("line", ["frob", "eval model.onnx --frob", "run model.onnx absent.png"])
def test_a_failure_prints_one_json_object_too(octavo, folder, line):
    assert octavo.json(*line.split(), status=2)["error"] in octavo.error(*line.split())


def test_a_closed_pipe_does_not_cost_the_output(octavo, folder):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"capture_output": False, "stdout": writer, "stderr": writer}
    octavo("quantize", "model.onnx", "--data", "data.npy", "-o", "out.onnx", **streams)
    octavo("run", "out.onnx", "data.npy", "-o", "out.npy", **streams)
    os.close(writer)
    assert np.load("out.npy").shape == (6, 10)


def test_arrays_that_nearly_fit_name_the_option_that_helps(octavo, folder):
    assert "give --batch 6" in octavo.error("run", "model.onnx", "data.npy", "--batch", 1)
    np.savez("pairs.npz", x=np.load("data.npy"), y=np.arange(6))
    line = ["eval", "model.onnx", "--data", "pairs.npz", "--reference", "model.onnx"]
    assert "--labels" in octavo.error(*line)
    assert "top1" in octavo.json(*line, "--labels", "y")["metrics"]
