"""By default, quantize mends a model that plain INT8 would ruin, or says why it cannot."""

import re
import wave
from pathlib import Path

import numpy as np
import pytest

import task_models
from onnx_sketch import Quantized, Sketch, port, quantize
from support import OnnxRuntime, centred_sqnr_db, require
from task_models import Task, r_squared


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("target", ["octavo", "onnxruntime", "openvino", "tensorrt"])
def test_columns_with_their_own_units(octavo, target):
    model, data = task_models.table_with_units(Path())
    samples = dict(np.load(data))
    unseen = {"x": samples["x"][300:]}
    result = quantize(octavo, model, {"x": samples["x"][:300]}, "--target", target)
    assert set(result.reasons()) == {"first"}
    assert "fell back to float" in result.notes()
    task = Task(model, dict, r_squared)
    assert r_squared(task.outputs(result.path, unseen), task.outputs(model, unseen)) > 0.99


def test_the_saved_recipe_gives_the_mended_model_again(octavo):
    model, data = task_models.table_with_units(Path())
    octavo("quantize", model, "--data", data, "--save-recipe", "r.yaml", "-o", "first.onnx")
    octavo("quantize", model, "--data", data, "--recipe", "r.yaml", "-o", "again.onnx")
    assert Path("first.onnx").read_bytes() == Path("again.onnx").read_bytes()


def test_the_advice_is_a_remedy_that_was_measured(octavo):
    model, data = task_models.table_with_units(Path())
    command = ("quantize", model, "--data", data, "--no-fallback", "-o", "q.onnx")
    suspects = octavo.json(*command, status=1)["suspects"]
    assert suspects[0] == "first"
    assert octavo.json(*command, "--ignore-layer-names", ",".join(suspects))["sqnr_db"] > 25


def test_what_cannot_be_mended_fails_without_advice(octavo):
    s = Sketch()  # Its only layer takes the small difference of two large columns.
    s.save(Path("m.onnx"), [port("x", [1, 2])], y=s.MatMul("x", np.array([[1.0], [-1.0]])))
    np.save("d.npy", 1000 * s.normal(200, 1) + s.normal(200, 2))
    report = octavo.json("quantize", "m.onnx", "--data", "d.npy", "-o", "q.onnx", status=1)
    assert (report["collapsed"], report["suspects"]) == (True, [])


def test_tune_mends_an_output_that_its_goal_does_not_watch(octavo):
    s = Sketch()
    units = 10.0 ** np.arange(-3, 5)
    weights = s.normal(8, 5) * (units == units.max())[:, None] / units.max()
    classes = s.Softmax(s.MatMul("x", weights))
    hidden = s.Relu(s.MatMul("x", s.normal(8, 16) / units[:, None], name="fragile"))
    s.save(Path("m.onnx"), [port("x", [1, 8])], classes=classes, price=s.dense(hidden, 16, 1))
    np.save("d.npy", (s.normal(400, 8) * units).astype(np.float32))
    command = ("tune", "m.onnx", "--data", "d.npy", "--min-agreement", 80, "--strategy", "sweep")
    report = octavo.json(*command, "-o", "q.onnx")
    assert set(Quantized(Path("q.onnx"), report).reasons()) == {"fragile"}
    assert report["sqnr_db"] > 25


@pytest.mark.parametrize("precision", ["int8", "int16"])
def test_a_front_end_keeps_its_range_for_sounds_quieter_than_any_sample(octavo, precision):
    task = task_models.waveform_in(Path("m.onnx"), 1)
    result = quantize(octavo, task.model, task.draw(), "--precision", precision)
    assert result.report["layers"][0]["precision"] == "fp32"
    assert "30 dB quieter" in {row["condition"] for row in result.report["outputs"]}
    for gain in (1, 0.1, 0.03):
        sounds = {"x": task.draw()["x"] * np.float32(gain)}
        found, wanted = (task.outputs(model, sounds) for model in (result.path, task.model))
        assert centred_sqnr_db(found, wanted) > (25 if precision == "int8" else 50)


def test_states_that_are_zero_in_every_sample_are_fed_back(octavo):
    task = task_models.streaming(Path("m.onnx"), 1)
    result = quantize(octavo, task.model, task.draw())
    assert "'state'" in result.notes()
    stream = task.draw()
    found, wanted = (task.outputs(model, stream) for model in (result.path, task.model))
    assert centred_sqnr_db(found, wanted) > max(25, result.report["sqnr_db"] - 3)


def test_states_without_a_clear_output_are_refused_by_name(octavo):
    s = Sketch()
    hidden = s.Tanh(s.Add(s.dense("x", 4, 8), s.Add(s.dense("a", 8, 8), s.dense("b", 8, 8))))
    inputs = [port("x", [1, 4]), port("a", [1, 8]), port("b", [1, 8])]
    s.save(Path("m.onnx"), inputs, p=hidden, q=s.dense(hidden, 8, 8))
    zeros = np.zeros((50, 8), np.float32)
    np.savez("d.npz", x=s.normal(50, 4), a=zeros, b=zeros)
    message = octavo.error("quantize", "m.onnx", "--data", "d.npz", "-o", "q.onnx")
    assert re.search("only zeros for .*'a'.*'b'", message)


def recordings(*patterns):
    folder = require("/usr/share/pocketsphinx/test/data", "install pocketsphinx-testdata")
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
        if path.suffix == ".wav":
            with wave.open(str(path)) as file:
                pcm = file.readframes(file.getnframes())
        else:
            pcm = path.read_bytes()
        yield np.frombuffer(pcm, "<i2").astype(np.float32) / 32768


def detect_speech(session, sound):
    """Yields the inputs and the decision of each step: 512 new samples, after 64 of context."""
    state = np.zeros((2, 1, 128), np.float32)
    for chunk in np.lib.stride_tricks.sliding_window_view(np.pad(sound, (64, 0)), 576)[::512]:
        inputs = {"input": chunk[None], "state": state, "sr": np.array(16000)}
        probability, state = session(inputs).values()
        yield inputs, probability.item() > 0.5


@pytest.mark.parametrize("states", ["true", "zero"])
def test_silero_vad_keeps_its_decisions_on_quiet_speech(octavo, cached_model, states):
    model = cached_model("silero_vad")
    original = OnnxRuntime(model)
    Path("steps").mkdir()
    steps = (step for s in recordings("librivox/*.wav") for step, _ in detect_speech(original, s))
    for i, inputs in enumerate(steps):
        np.savez(f"steps/{i:05}.npz", **inputs | {"state": inputs["state"] * (states == "true")})
    octavo("quantize", model, "--data", "steps", "-o", "q.onnx")
    quantized = OnnxRuntime(Path("q.onnx"), optimize=False)
    for decibels in (0, -20, -30):
        sounds = [s * np.float32(10 ** (decibels / 20)) for s in recordings("cards/*.wav", "*.raw")]
        wanted, found = (
            np.array([speech for sound in sounds for _, speech in detect_speech(session, sound)])
            for session in (original, quantized)
        )
        print(f"{decibels} dB: {np.mean(wanted != found):.2%} of {len(wanted)} decisions changed")
        assert 0.2 < wanted.mean() < 0.9
        assert np.mean(wanted != found) <= 0.02
