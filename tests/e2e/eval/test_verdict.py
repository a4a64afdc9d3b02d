"""The verdict judges each output as what it is, in every command that compares two models."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

import task_models
from onnx_sketch import Sketch, port, quantize
from support import centred_sqnr_db, run_onnxruntime, sqnr_db


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def changed(source, target, change):
    """Writes a copy in which `change` has made each constant anew."""
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(change(values).astype(values.dtype), tensor.name))
    onnx.save(model, target)
    return target


def compared(octavo, model, reference, samples, status):
    np.savez("samples.npz", **samples)
    return octavo.json(
        "eval", model, "--reference", reference, "--data", "samples.npz", status=status
    )


def failures(report):
    return [(row["name"], row["kind"]) for row in report["outputs"] if not row["passed"]]


def pair(build, shape=(1, 8)):
    """The models that `build` makes from a sketch: ruined, and sound."""
    paths = []
    for name in ("ruined", "sound"):
        s = Sketch()
        outputs = build(s, name == "ruined")
        paths.append(s.save(Path(f"{name}.onnx"), [port("x", shape)], **outputs))
    return paths


def test_boxes_do_not_drown_a_detectors_scores(octavo):
    task = task_models.detector(Path("float.onnx"), 1)
    blind = changed(task.model, "blind.onnx", lambda v: v - 30 if np.all(v == -4) else v)
    samples = task.draw()
    assert sqnr_db(task.outputs(blind, samples), task.outputs(task.model, samples)) > 35
    report = compared(octavo, blind, task.model, samples, 1)
    assert failures(report) == [("detections", "detections")]
    assert report["agreement"] == 0


def test_a_constant_offset_is_no_signal(octavo):
    task = task_models.regressor(Path("float.onnx"), 1)
    samples = task.draw()
    sound = quantize(octavo, task.model, task.draw()).path
    ruined = changed(sound, "ruined.onnx", lambda v: np.roll(v, 1) if v.shape == (64, 64) else v)
    found, wanted = (task.outputs(model, samples) for model in (ruined, task.model))
    assert sqnr_db(found, wanted) > 30
    report = compared(octavo, ruined, task.model, samples, 1)
    assert report["sqnr_db"] == pytest.approx(centred_sqnr_db(found, wanted), abs=0.05)
    assert "agreement" not in report

    # One input is enough to show it.
    worst = np.abs(found - wanted).argmax()
    np.save("one.npy", samples["x"][[worst]])
    octavo("check", ruined, "one.npy", "--reference", task.model, status=1)
    for sample in samples["x"][:20]:
        np.save("one.npy", sample[None])
        octavo("check", sound, "one.npy", "--reference", task.model)


@pytest.mark.parametrize("evidence", ["none", "softmax", "labels", "names"])
def test_a_vector_holds_class_scores_only_on_evidence(octavo, evidence):
    s = Sketch()
    y = s.dense("x", 8, 6)
    s.save(Path("m.onnx"), [port("x", [1, 8])], y=s.Softmax(y) if evidence == "softmax" else y)
    data = {"x": s.normal(100, 8)} | (
        {"labels": np.arange(100) % 6} if evidence == "labels" else {}
    )
    Path("names.txt").write_text("\n".join("abcdef"))
    options = ["--class-names", "names.txt"] * (evidence == "names")
    report = quantize(octavo, Path("m.onnx"), data, *options).report
    (kind,) = (row["kind"] for row in report["outputs"] if row["name"] == "y")
    assert kind == ("values" if evidence == "none" else "class_scores")
    assert ("agreement" in report) == (evidence != "none")


def test_a_ruined_second_output_is_the_headline(octavo):
    def build(s, ruined):
        return {
            "classes": s.Softmax(s.dense("x", 8, 5)),
            "age": s.Mul(s.dense("x", 8, 1), -0.01 if ruined else 0.01),
        }

    report = compared(octavo, *pair(build), {"x": Sketch().normal(60, 8)}, 1)
    assert (failures(report), report["sqnr_output"]) == ([("age", "values")], "'age'")
    assert report["sqnr_db"] == pytest.approx(-6, abs=1)


@pytest.mark.parametrize("joined_by", ["Concat", "one layer"])
def test_each_part_of_an_output_is_judged_by_itself(octavo, joined_by):
    def build(s, ruined):
        large, small = s.normal(8, 4) * 300, s.normal(8, 2) * (0 if ruined else 1)
        if joined_by == "Concat":
            return {"y": s.Concat(s.MatMul("x", large), s.Tanh(s.MatMul("x", small)), axis=1)}
        return {"y": s.MatMul("x", np.hstack([large, small]))}

    report = compared(octavo, *pair(build), {"x": Sketch().normal(60, 8)}, 1)
    assert [row["slice"] for row in report["outputs"] if not row["passed"]] == ["[:,4:6]"]


def test_class_numbers_are_not_magnitudes(octavo):
    def build(s, ruined):
        logits = s.conv("x", 3, 4, 1)
        # Neighbouring classes trade places, and all of them have large numbers.
        swapped = s.Gather(logits, [1, 0, 3, 2] if ruined else [0, 1, 2, 3], axis=1)
        return {"y": s.Add(s.ArgMax(swapped, axis=1, keepdims=0), 100)}

    paths = pair(build, (1, 3, 8, 8))
    for path in paths:
        model = onnx.load(path)
        model.graph.output[0].CopyFrom(port("y", None, np.int64))
        onnx.save(model, path)
    report = compared(octavo, *paths, {"x": Sketch().normal(20, 3, 8, 8)}, 1)
    assert (failures(report), report["agreement"]) == ([("y", "classes")], 0)


def test_an_output_of_another_length_is_a_failure(octavo):
    def build(s, ruined):
        values = s.Reshape(s.dense("x", 8, 64), [-1])
        return {"y": s.Compress(values, s.Greater(values, 0.05 if ruined else 0.0))}

    report = compared(octavo, *pair(build), {"x": Sketch().normal(30, 8)}, 1)
    assert "cannot be compared" in report["problem"]


def test_a_labelled_metric_counts(octavo):
    """Every answer is a near tie, so an error of 30 dB loses half of them."""

    def build(s, ruined):
        return {"y": s.Add("x", np.array([0, 0.05 * ruined]))}

    x = Sketch().normal(200, 1) + np.float32([0.01, 0]) * np.resize([1, -1], (200, 1))
    samples = {"x": x.astype(np.float32), "labels": x.argmax(axis=1)}
    report = compared(octavo, *pair(build, (1, 2)), samples, 1)
    assert (report["metrics"]["top1"], report["reference_metrics"]["top1"]) == (50, 100)
    assert failures(report) == [("top1", "metric")]


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
def test_a_heavy_tail_stays_in_the_comparison(octavo, activation):
    """Behind a Tanh, one layer in float mends it. Behind a Relu, every layer sees the tail."""
    s = Sketch()
    hidden = getattr(s, activation)(s.dense("x", 8, 32))
    y = s.dense(s.Relu(s.dense(hidden, 32, 32)), 32, 1)
    model = s.save(Path("m.onnx"), [port("x", ["n", 8])], y=y)
    seen, unseen = s.normal(2, 600, 8) * np.where(np.arange(4800) % 240, 1, 150).reshape(600, 8)
    np.save("d.npy", seen)
    command = ("quantize", model, "--data", "d.npy", "-o", "q.onnx")
    report = octavo.json(*command, status=int(activation == "Relu"))
    found, wanted = (
        run_onnxruntime(path, {"x": np.float32(unseen)}, optimize=False)["y"]
        for path in (Path("q.onnx"), model)
    )
    assert report["sqnr_db"] == pytest.approx(centred_sqnr_db(found, wanted), abs=4)


def test_a_budget_on_a_useless_float_model_is_refused(octavo):
    task = task_models.classifier(Path("m.onnx"), 1)
    samples = task.draw()
    np.savez("d.npz", **samples, labels=task.outputs(task.model, samples).argmin(axis=1))
    message = octavo.error("tune", task.model, "--data", "d.npz", "--max-drop", 1, "-o", "q.onnx")
    assert "the float model's top1 is only 0%" in message


def test_the_int8_share_counts_attention_and_the_latency_names_its_engine(octavo):
    s = Sketch()
    query, key, value = (s.dense("x", 16, 16) for _ in range(3))
    scores = s.Softmax(s.Mul(s.MatMul(query, s.Transpose(key, perm=[0, 2, 1])), 0.25))
    model = s.save(Path("m.onnx"), [port("x", [1, 96, 16])], y=s.MatMul(scores, value))
    report = quantize(octavo, model, {"x": s.normal(40, 96, 16)}, "--no-fallback").report
    assert report["int8_share"] == pytest.approx(100 * 3 * 16 / (3 * 16 + 2 * 96))
    assert report["engine"] == "octavo"
    text = octavo(
        "quantize", model, "--data", "m.npz", "--target", "openvino", "-o", "q.onnx"
    ).stdout
    assert "Octavo's engine" in " ".join(text.split())


@pytest.mark.parametrize("place", [0, 7, 15])
def test_a_nan_for_an_int8_model_is_an_error_that_names_the_input(octavo, oc, place):
    task = task_models.regressor(Path("m.onnx"), 1)
    path = quantize(octavo, task.model, task.draw()).path
    x = np.ones((1, 16), np.float32)
    x[0, place] = np.nan
    np.save("x.npy", x)
    assert re.search("input 'x' .*NaN", octavo.error("run", path, "x.npy"))
    request = oc.InferRequest(oc.compile(path))
    with pytest.raises(oc.BadInputError, match="input 'x'"):
        request.run(x)
    assert np.isfinite(request.run(np.nan_to_num(x))[0]).all()
    assert np.isnan(octavo.infer(task.model, {"x": x})["y"]).all()


def test_the_report_holds_no_pixels_and_no_absolute_path(octavo, tmp_path):
    task = task_models.classifier(tmp_path / "m.onnx", 1)
    (folder := tmp_path / "patients").mkdir()
    for i, pixels in enumerate(task.draw()["x"][:60]):
        image = np.clip(128 + 40 * pixels.transpose(1, 2, 0), 0, 255).astype(np.uint8)
        Image.fromarray(image).save(folder / f"{i}.png")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    files = ["-o", tmp_path / "q.onnx", f"--report={tmp_path / 'r.html'}", "--json"]
    words = ["quantize", task.model, "--data", folder, "--mean", 128, "--scale", 40, *files]
    for cwd in (tmp_path, elsewhere):
        assert not json.loads(octavo(*words, cwd=cwd).stdout)["collapsed"]
        page = Path("r.html").read_text()
        assert "data:image/" not in page
        assert tmp_path.name not in page
        assert ".png" in page
