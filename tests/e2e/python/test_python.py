"""The Python package's jobs, against the command line and ONNX Runtime."""

import ast
import copy
import dataclasses
import itertools
import pickle
import re
import threading
import tracemalloc
import typing

import numpy as np
import onnx
import pytest
from PIL import Image

from onnx_sketch import Sketch, port
from python_support import batches, classifier, image_folder, labelled
from support import ROOT, run_onnxruntime, sqnr_db

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def model(tmp_path):
    return classifier(tmp_path / "net.onnx")


@pytest.fixture
def saved(tmp_path):
    def save(result, suffix=".onnx"):
        result.save(path := tmp_path / f"python{suffix}")
        return path.read_bytes()

    return save


@pytest.fixture
def written(octavo, tmp_path):
    def write(*arguments, suffix=".onnx"):
        octavo(*arguments, "-o", path := tmp_path / f"program{suffix}")
        return path.read_bytes()

    return write


def test_every_form_of_model_and_data_gives_the_programs_bytes(oc, model, saved, written, tmp_path):
    x, y = labelled(model, 270)  # More than is kept of a stream.
    np.save(tmp_path / "x.npy", x)
    expected = written("quantize", model, "--data", tmp_path / "x.npy", "--samples", 20)
    order = np.random.default_rng(0).permutation(len(x))

    class Indexed:
        def __len__(self):
            return len(x)

        def __getitem__(self, index):
            return x[index], int(y[index])

    for source, data in [
        (model, tmp_path / "x.npy"),
        (str(model), x),
        (model.read_bytes(), (x, y)),
        (onnx.load(model), {"image": x}),
        (oc.read_model(model), batches(32, x[order], y[order])),
        (model, [{"image": batch} for (batch,) in batches(7, np.asfortranarray(x))]),
        (model, Indexed()),
    ]:
        assert saved(oc.quantize(source, data=data, samples=20)) == expected, type(data)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"preset": "imagenet", "embed": True}, "--preset imagenet --embed"),
        (
            {"mean": (120, 110.5, 100), "scale": {"image": 58.0}, "resize": (10, 9), "crop": 8},
            "--mean 120,110.5,100 --scale image=58 --resize 10x9 --crop 8",
        ),
        (
            {"layout": "nchw->nhwc", "batch": 2, "range": "0to1", "channel_order": "bgr"},
            "--layout nchw->nhwc --batch 2 --range 0to1 --channel-order bgr",
        ),
        (
            {"shape": (1, 3, 8, 8), "target": "openvino", "ignore_layer_types": "MatMul"}
            | {"scale": 1},
            "--scale 1 --shape 1,3,8,8 --target openvino --ignore-layer-types MatMul",
        ),
    ],
)
def test_keywords_mean_what_the_flags_do(oc, model, saved, written, tmp_path, options, flags):
    images = image_folder(tmp_path / "images", 20)
    result = oc.quantize(model, images, **options)
    for suffix in (".onnx", ".oct"):
        expected = written("quantize", model, "--data", images, *flags.split(), suffix=suffix)
        assert saved(result, suffix) == expected


def test_recipes_are_the_programs(oc, model, saved, written, tmp_path):
    x, y = labelled(model, 40)
    np.savez(data := tmp_path / "data.npz", image=x, labels=y)
    recipe = oc.calibrate(model, ({"image": a, "labels": b} for a, b in batches(16, x, y)))
    assert saved(recipe, ".yaml") == written("calibrate", model, "--data", data, suffix=".yaml")
    expected = written("quantize", model, "--recipe", tmp_path / "program.yaml")
    assert saved(oc.quantize(model, recipe=tmp_path / "python.yaml")) == expected
    assert saved(oc.apply_recipe(oc.read_model(model), recipe)) == expected


def test_an_endless_generator_that_reuses_its_buffer_is_read_no_further_than_needed(
    oc, model, saved
):
    x, _ = labelled(model, 210)
    taken = itertools.count()

    def endless():
        buffer = np.empty((10, 3, 8, 8), np.float32)
        for (batch,) in itertools.cycle(batches(10, x)):
            next(taken)
            buffer[:] = batch
            yield buffer

    result = oc.quantize(model, endless(), samples=10)
    assert next(taken) == 21
    assert saved(result) == saved(oc.quantize(model, x, samples=10))


def test_held_out_indices_are_positions_in_the_stream(oc, model):
    x, y = labelled(model, 300)
    result = oc.quantize(model, batches(64, x, y), samples=10)
    indices = result.held_out_indices
    assert max(indices) >= 210
    assert oc.evaluate(result.model, (x[indices], y[indices])).metrics == result.evaluation.metrics


def test_a_stream_is_evaluated_in_pieces_with_the_same_scores(oc, model):
    x, y = labelled(model, 600)
    int8 = oc.quantize(model, x[:50]).model
    whole = oc.evaluate(int8, (x, y), reference=model)
    assert whole.reference_metrics["top1"] == 75
    pieces = oc.evaluate(int8, iter(batches(64, x, y)), reference=model)
    assert dataclasses.replace(pieces, clipped_inputs=whole.clipped_inputs) == whole


def test_errors_of_a_stream_and_of_its_metric_come_out_as_they_are(oc, model):
    x, y = labelled(model, 300)  # More than one shard.

    def broken():
        yield from batches(100, x, y)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        oc.evaluate(model, broken())
    with pytest.raises(KeyError):
        oc.evaluate(model, batches(100, x, y), metric=lambda outputs, label: {}[label])
    with pytest.raises(oc.CancelledError):
        oc.evaluate(model, batches(100, x, y), progress=lambda stage, *_: stage != "evaluating")


def test_a_long_stream_is_not_held_in_memory(oc, tmp_path):
    s = Sketch()
    pooled = s.Flatten(s.GlobalAveragePool("x"))
    wide = s.save(tmp_path / "wide.onnx", [port("x", ["n", 4, 64, 64])], y=s.dense(pooled, 4, 2))
    random = np.random.default_rng(0)
    tracemalloc.start()
    try:
        recipe = oc.calibrate(wide, (random.random((4, 4, 64, 64), "f") for _ in range(50)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert recipe.samples == 200
    assert peak < 200 * 4 * 64 * 64 * 4 / 3


def test_samples_are_spread_as_in_a_file(oc, octavo, model, tmp_path):
    x, y = labelled(model, 97)
    np.savez(data := tmp_path / "data.npz", image=x, labels=y)
    for count in (7, 31):
        printed = octavo.json("eval", model, "--data", data, "--samples", count)
        assert oc.evaluate(model, (x, y), samples=count).metrics == pytest.approx(
            printed["metrics"]
        )


def test_pillow_images_are_preprocessed_as_files_are(oc, model, tmp_path):
    paths = sorted(image_folder(tmp_path / "images", 6).iterdir())
    pictures = [Image.open(path) for path in paths]
    expected = oc.calibrate(model, tmp_path / "images", preset="imagenet").ranges
    assert oc.calibrate(model, pictures, preset="imagenet").ranges == expected
    assert oc.calibrate(model, paths, preset="imagenet").ranges == expected


def test_a_fixed_batch_takes_a_ragged_last_one(oc, model, tmp_path):
    x, y = labelled(model, 22)
    fixed = classifier(tmp_path / "fixed.onnx", batch=4)
    evaluation = oc.evaluate(fixed, batches(4, x, y))
    assert (evaluation.samples, evaluation.metrics["top1"]) == (22, pytest.approx(100 * 16 / 22))


def test_functions_and_classes_are_metrics_and_run_on_the_callers_thread(oc, model):
    x, y = labelled(model, 40)
    threads = set()

    def hit(outputs, label):
        threads.add(threading.current_thread())
        return outputs[0].argmax() == label

    class Largest(oc.Metric):
        largest = -np.inf

        def add(self, outcome):
            self.largest = max(self.largest, outcome.outputs[0].max())

        def scores(self):
            return {"largest": self.largest}

    largest = run_onnxruntime(model, {"image": x})["scores"].max()
    metrics = oc.evaluate(model, (x, y), metric=[hit, Largest, "top1"], threads=2).metrics
    assert list(metrics.items()) == [
        ("hit", 0.75),
        ("largest", pytest.approx(largest)),
        ("top1", 75),
    ]
    assert threads == {threading.current_thread()}


def test_an_exception_in_the_users_code_comes_out_as_it_is(oc, model):
    x, y = labelled(model, 20)
    with pytest.raises(ZeroDivisionError):
        oc.quantize(model, (x, y), metric=lambda outputs, label: 1 / 0)
    with pytest.raises(oc.BadInputError, match="not one finite number"):
        oc.evaluate(model, (x, y), metric=lambda outputs, label: outputs[0])


@pytest.mark.filterwarnings("ignore:.*too few to be sure")
def test_tune_takes_a_function_and_warns_of_a_missed_budget(oc, model):
    data = batches(16, *labelled(model, 60))

    def loss(outputs, label):
        return np.logaddexp.reduce(outputs[0][0]) - outputs[0][0, label]

    result = oc.tune(model, data, metric=loss, higher_is_better=False, max_drop=5)
    assert result.budget_met
    assert [(v.goal, v.metric, v.relative) for v in result.verdicts] == [("max_drop", "loss", True)]
    assert "loss" in result.report_page()
    with pytest.warns(oc.OctavoWarning) as caught:
        assert not oc.tune(model, data, target_accuracy=99.9).budget_met
    assert "out of reach" in str(caught[0].message)
    assert "budget is missed" in str(caught[-1].message)


def test_a_collapse_is_never_silent(oc, tmp_path):
    s = Sketch()  # The second layer takes the small difference of two large channels.
    first, second = s.normal(16, 8), s.normal(8, 4)
    features = s.Abs(s.MatMul("x", np.hstack([first, first * 1.0001])))
    y = s.MatMul(features, np.vstack([second, -second]), name="fc")
    path = s.save(tmp_path / "net.onnx", [port("x", ["n", 16])], y=y)
    x = s.normal(60, 16)
    with pytest.raises(oc.CollapseError, match=r"ignore_layer_names=\['fc'") as raised:
        oc.quantize(path, x, no_fallback=True)
    assert raised.value.result.collapsed
    with pytest.warns(oc.OctavoWarning, match="accuracy collapsed"):
        assert oc.quantize(path, x, no_fallback=True, allow_collapse=True).collapsed
    assert not oc.quantize(path, x).collapsed


def test_warnings_point_at_the_caller(oc, model):
    x, _ = labelled(model, 20)
    x[3] *= 1000
    with pytest.warns(oc.OctavoWarning) as caught:
        oc.calibrate(model, x)
    assert [str(w.message)[:14] for w in caught] == ["sample 3: inpu"]
    assert {w.filename for w in caught} == {__file__}


def test_bad_input_is_named(oc, model, tmp_path):
    x, y = labelled(model, 8)
    used = iter(())
    for call, kind, message in [
        (lambda: oc.read_model(tmp_path / "absent.onnx"), oc.BadInputError, "absent.onnx"),
        (lambda: oc.read_model(b"nonsense"), oc.Error, "^the model: "),
        (lambda: oc.read_model(7), TypeError, "not int"),
        (lambda: oc.read_model(model).save(tmp_path / "a.txt"), oc.UnsupportedError, "a.txt"),
        (lambda: oc.quantize(model, x, sample=3), TypeError, "did you mean 'samples'"),
        (lambda: oc.quantize(model, x, threads="2"), ValueError, "threads: expected a whole"),
        (lambda: oc.quantize(model, used), oc.BadInputError, "the data is empty"),
        (lambda: oc.quantize(model, (x, y[:5])), oc.BadInputError, "5 in the labels"),
        (lambda: oc.quantize(model, [(x, y[:5])]), oc.BadInputError, "item 0.* 5 labels"),
        (lambda: oc.quantize(model, [(x, y, y)]), oc.BadInputError, "has 3 members"),
        (lambda: oc.quantize(model, [object()]), oc.BadInputError, "expected an array"),
        (lambda: oc.quantize(model, x[:, :2]), oc.BadInputError, "sample 0: input 'image'"),
        (lambda: oc.quantize(model, [x], skip_bad=True), oc.BadInputError, "skip_bad="),
        (lambda: oc.evaluate(model, (x, y), metric="tpo1"), oc.Error, "tpo1"),
        (lambda: oc.read_model(model, weights="w.bin"), oc.BadInputError, "leave weights= out"),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_options_in_errors_and_findings_are_spelled_as_python_takes_them(oc, model):
    assert str(oc.Error("`batch`: cut with `outputs=a,b`, or load it with `extension`")) == (
        "batch: cut with outputs=['a', 'b'], or load it with octavo.load_extension()"
    )
    x, _ = labelled(model, 1)
    failed = oc.check(model, x, expected=run_onnxruntime(model, {"image": x})["scores"] + 1)
    assert "outputs=" in repr(failed)
    assert not any("`" in finding.text + finding.remedy for finding in failed.findings)


def test_progress_goes_to_a_function_that_can_cancel_or_to_a_bar(oc, model, capsys):
    x, _ = labelled(model, 20)
    calls = []
    oc.calibrate(model, x, progress=lambda *call: calls.append(call))
    assert {("calibrating", 0, 20), ("calibrating", 20, 20)} <= set(calls)
    with pytest.raises(oc.CancelledError):
        oc.calibrate(model, x, progress=lambda *_: False)
    oc.calibrate(model, x)
    assert capsys.readouterr().err == ""
    oc.calibrate(model, x, progress=True)
    *shown, last, _ = capsys.readouterr().err.split("\r")
    assert f"calibrating [{'#' * 24}] 20/20" in [line.strip() for line in shown]
    assert last.isspace()


def test_results_show_themselves(oc, model):
    x, y = labelled(model, 40)
    result = oc.quantize(model, batches(8, x, y))
    assert re.search(r"top-1 +[\d.]+% +[\d.]+%", repr(result))
    for shown in (result, oc.check(model), oc.profile(model, iterations=1)):
        assert re.fullmatch(r'<iframe srcdoc="&lt;![^"<>]+"[^<>]*></iframe>', shown._repr_html_())

    def score(outputs, label):
        return 1

    score.__name__ = "<b>"
    assert "<td>&lt;b&gt;</td>" in oc.evaluate(model, x, metric=score)._repr_html_()
    unpickled = pickle.loads(pickle.dumps(result))
    assert unpickled.evaluation == result.evaluation
    assert repr(unpickled) == repr(result)


def test_check_passes_and_fails(oc, model):
    x, _ = labelled(model, 2)
    expected = run_onnxruntime(model, {"image": x})
    assert oc.check(model, x, expected=expected)
    failed = oc.check(model, x, expected=expected["scores"] + 1)
    assert not failed
    assert not all(measure.passed for measure in failed.outputs[0].measures)
    assert len(oc.check(model, reference=model, layers=True).layers) >= 3


def test_timing(oc, model):
    timed = oc.benchmark(model, iterations=5, batch=2)
    assert (len(timed.latencies_ms), timed.shapes) == (5, [[2, 3, 8, 8]])
    assert timed.percentile_ms(100) == max(timed.latencies_ms)
    assert sum(layer.share for layer in oc.profile(model, iterations=2).layers) == pytest.approx(
        100
    )


def test_preprocessing_is_built_in_and_survives_pickling(oc, model):
    original = oc.read_model(model, layout="nchw")
    steps = [oc.step.ConvertType(), oc.step.ReverseChannels(), oc.step.Scale([64])]
    built = oc.add_preprocessing(original, dtype=np.uint8, layout="NHWC", steps=steps)
    assert built.inputs == [oc.TensorInfo("image", "uint8", ["batch", 8, 8, 3], oc.Layout("nhwc"))]
    assert original.inputs[0].layout.permutation_to("nhwc", 4) == [0, 2, 3, 1]
    twin = copy.copy(built)
    twin.set_batch(2)
    assert (built.batch(), twin.batch()) == ("batch", 2)

    pixels = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    x = pixels[..., ::-1].transpose(0, 3, 1, 2) / np.float32(64)
    (scores,) = oc.InferRequest(oc.compile(pickle.loads(pickle.dumps(twin)))).run(pixels)
    assert sqnr_db(scores, run_onnxruntime(model, {"image": x})["scores"]) > 100


def calls_into_the_module():
    """Yields the name and the arguments of each use of a function of _core, or None if unknown."""
    for path in (ROOT / "python/octavo").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
            if called.startswith("_core."):
                yield called.removeprefix("_core."), node.args
            elif called == "derived" and isinstance(node.args[1], ast.Constant):
                yield node.args[1].value, node.args[1:]
            elif called == "self._change":
                yield node.args[0].value, node.args
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "_core":
                yield node.attr, None


def test_the_package_calls_just_what_the_module_has_with_its_number_of_arguments(oc):
    calls = list(calls_into_the_module())
    assert {name for name, _ in calls} == {name for name in dir(oc._core) if name[0] != "_"}
    for name, arguments in calls:
        if arguments and not any(isinstance(argument, ast.Starred) for argument in arguments):
            # The arguments are counted first, and then the first of them is refused.
            with pytest.raises((oc.Error, AttributeError, TypeError)) as raised:
                getattr(oc._core, name)(*[object()] * len(arguments))
            assert "wrong number" not in str(raised.value), name


def test_keywords_are_options_of_the_program(oc, octavo):
    flags = set(
        re.findall(
            r"--([\w-]+)", octavo("tune", "--help").stdout.replace("-", "_").replace("__", "--")
        )
    )
    own = {"progress", "allow_collapse", "higher_is_better", "metric_is_percentage", "checkpoint"}
    keywords = typing.get_args(typing.get_type_hints(oc.tune)["options"])[0].__annotations__
    assert set(keywords) - flags <= own | {"random_weights"}
