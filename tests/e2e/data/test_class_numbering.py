"""Labels reach the model's classes by name, by an order that nothing contradicts, or not at all."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image

from onnx_sketch import Sketch, port

NAMES = ["sea_lion", "Dog", "ant", "cat"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """It is always right: class k is an image in which pixel k is the brightest."""
    monkeypatch.chdir(tmp_path)
    s = Sketch()
    s.save(Path("m.onnx"), [port("x", ["n", 1, 4, 4])], y=s.MatMul(s.Flatten("x"), np.eye(16, 4)))


def with_names(names):
    model = onnx.load("m.onnx")
    helper.set_model_props(model, {"names": str(list(names))})
    onnx.save(model, "m.onnx")


def picture(path, k, seed=0):
    pixels = np.random.default_rng([k, seed]).integers(0, 90, 16, np.uint8)
    pixels[k] = 250
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.reshape(4, 4)).save(path)


def folders(names, root="d", count=6, suffix="png"):
    for k, name in names.items():
        for i in range(count):
            picture(f"{root}/{name}/{i}.{suffix}", k, seed=i + 100 * len(root))


def scored(octavo, *options, data="d", command="eval"):
    report = octavo.json(command, "m.onnx", "--data", data, "--scale", 255, *options)
    return report["metrics"].get("top1"), report["samples"]


def refusal(octavo, *options, data="d"):
    return octavo.error("eval", "m.onnx", "--data", data, "--scale", 255, *options)


@pytest.mark.parametrize("source", ["metadata", "option", "classes.txt", "config.json"])
@pytest.mark.parametrize("form", ["folders", "list"])
def test_names_are_matched_wherever_both_sides_have_them(octavo, source, form):
    folders({0: "Sea Lion", 1: "dog", 3: "cat"})
    data = "d" if form == "folders" else "d/list.csv"
    rows = [f"{p.parent.name}/{p.name},{p.parent.name}\n" for p in Path("d").glob("*/*")]
    Path("d/list.csv").write_text("".join(rows))
    if source == "metadata":
        with_names(NAMES)
    elif source == "config.json":
        Path(source).write_text(json.dumps({"id2label": dict(enumerate(NAMES))}))
    else:
        Path("names.txt" if source == "option" else "d/classes.txt").write_text("\n".join(NAMES))
    options = ["--class-names", "names.txt"] * (source == "option")
    assert scored(octavo, *options, data=data) == (100, 18)
    assert scored(octavo, *options, "-o", "q.onnx", data=data, command="quantize")[0] == 100
    assert scored(octavo, *options, "-o", "t.onnx", data=data, command="tune")[0] == 100


def test_python_follows_the_same_rule(oc):
    folders(dict(enumerate(NAMES)))
    with_names(NAMES)
    assert oc.evaluate("m.onnx", oc.open_dataset("d"), scale=255).metrics["top1"] == 100


def test_numbers_with_names_of_their_own_are_translated(octavo):
    folders({3: "0", 0: "1"})
    Path("d/classes.txt").write_text("cat\nsea lion\n")
    with_names(NAMES)
    assert scored(octavo) == (100, 12)


def test_names_may_lack_the_background_class(octavo):
    folders({1: "b", 2: "a", 3: "c"})
    with_names("bac")
    assert scored(octavo) == scored(octavo, "--label-offset", 1) == (100, 18)


@pytest.mark.parametrize("names", [None, ["one", "two", "three", "four"], ["n1", "b", "c", "n4"]])
def test_order_serves_where_the_counts_agree_and_nothing_contradicts_it(octavo, names):
    folders({0: "n1", 1: "n2", 2: "n3", 3: "n4"})
    if names:
        with_names(names)
    assert scored(octavo) == (100, 24)


@pytest.mark.parametrize(
    ("classes", "names", "words"),
    [
        ("abc", None, ["3 classes ('a', 'b', 'c')", "the model has 4"]),
        ("abcd", "bxyz", ["4 classes ('a', 'b', 'c', ...)", "4 classes ('b', 'x', 'y', ...)"]),
        (["ant", "catt"], NAMES, ["'catt'", "did you mean 'cat'"]),
    ],
)
def test_what_is_not_clear_is_refused_and_never_scored(octavo, classes, names, words):
    folders(dict(enumerate(classes)))
    if names:
        with_names(names)
    message = refusal(octavo)
    assert all(word in message for word in words), message
    assert scored(octavo, "-o", "q.onnx", command="quantize")[0] is None
    assert scored(octavo, "--reference", "m.onnx")[0] is None
    assert (
        "warning"
        not in octavo(
            "eval",
            "m.onnx",
            "--data",
            "d",
            "--scale",
            255,
            "--labels",
            "none",
            "--reference",
            "m.onnx",
        ).stderr
    )


def test_the_names_of_a_head_that_was_cut_off_are_not_used(octavo):
    folders({0: "x", 1: "y"})
    with_names("abcdefxy")
    assert scored(octavo, "-o", "q.onnx", command="quantize")[0] is None


def test_a_class_may_be_called_train(octavo):
    folders(dict(enumerate(["bus", "car", "ship", "train"])))
    assert scored(octavo) == (100, 24)


def test_a_root_with_splits_scores_only_that_for_validation(octavo):
    for split, count in {"train": 9, "val": 3, "test": 2}.items():
        folders(dict(enumerate("abcd")), f"d/{split}", count)
    assert "split 'val'" in octavo("eval", "m.onnx", "--data", "d", "--scale", 255).stderr
    assert [scored(octavo, *split) for split in ([], ["--split", "test"])] == [(100, 12), (100, 8)]
    report = octavo.json("quantize", "m.onnx", "--data", "d", "--scale", 255, "-o", "q.onnx")
    assert (report["calibration_samples"], report["held_out_samples"]) == (36, 12)
    calibrate = ("calibrate", "m.onnx", "--data", "d", "--scale", 255, "-o", "r.yaml")
    assert octavo.json(*calibrate)["samples"] == 36
    assert "no splits" in refusal(octavo, "--split", "val", data="d/val")


@pytest.mark.parametrize("folder", ["@eaDir", "#recycle", ".@__thumb", "$RECYCLE.BIN"])
def test_thumbnails_and_deleted_files_are_no_samples(octavo, folder):
    folders(dict(enumerate("abcd")))
    picture(f"d/a/{folder}/0.png/THUMB.jpg", 1)
    picture(f"d/{folder}/0.png", 1)
    assert scored(octavo) == (100, 24)


def test_images_are_read_or_refused_but_not_passed_over(octavo):
    folders({0: "a", 1: "b"})
    folders({2: "c", 3: "d"}, suffix="TIF")
    assert scored(octavo) == (100, 24)
    picture("d/a/moving.gif", 0)
    assert "moving.gif" in refusal(octavo)
    assert scored(octavo, "--skip-bad") == (100, 24)


def test_rows_of_labels_need_names_that_sort_in_one_way(octavo):
    labels = np.arange(12) % 4
    np.save("y.npy", labels)
    for i, k in enumerate(labels):
        picture(f"d/img{i}.png", k)
        picture(f"padded/img{i:02}.png", k)
    assert "'img11.png' before or after 'img2.png'" in refusal(octavo, "--labels", "y.npy")
    assert scored(octavo, "--labels", "y.npy", data="padded") == (100, 12)


@pytest.mark.parametrize("activation", ["Sigmoid", "Identity"])
def test_one_score_decides_between_two_classes(octavo, activation):
    s = Sketch()
    logit = s.MatMul(s.Flatten("x"), np.eye(16, 2) @ [[-0.5], [0.5]])
    s.save(Path("m.onnx"), [port("x", [1, 1, 4, 4])], y=getattr(s, activation)(logit))
    folders({0: "negative", 1: "positive"})
    picture("d/negative/wrong.png", 1)
    assert scored(octavo) == (pytest.approx(100 * 12 / 13), 13)


@pytest.mark.parametrize("saved_as", ["0 and 1", "png", "tif", "jpg", "1 bit"])
def test_black_and_white_masks_are_masks_of_two_classes(octavo, saved_as):
    s = Sketch()  # It calls everything background.
    s.save(
        Path("m.onnx"),
        [port("x", [1, 1, 64, 64])],
        y=s.Conv("x", np.zeros((2, 1, 1, 1)), [1.0, 0.0]),
    )
    mask = np.zeros((64, 64), np.uint8)
    mask[13:45, 11:43] = 1 if saved_as == "0 and 1" else 255
    Path("d/masks").mkdir(parents=True)
    picture("d/images/a.png", 0)
    image = Image.fromarray(mask).convert("1" if saved_as == "1 bit" else "L")
    image.save(f"d/masks/a.{saved_as if len(saved_as) == 3 else 'png'}")
    report = octavo.json("eval", "m.onnx", "--data", "d", "--scale", 255)
    assert report["metrics"] == {"miou": 37.5, "pixel_accuracy": 75}


def test_a_matrix_of_integers_in_each_npz_is_a_mask(octavo):
    s = Sketch()  # It calls everything background.
    everything = s.Conv("x", np.zeros((2, 1, 1, 1)), [1.0, 0.0])
    s.save(Path("m.onnx"), [port("x", [1, 1, 4, 4])], y=everything)
    Path("d").mkdir()
    np.savez("d/a.npz", x=np.zeros((1, 4, 4), np.float32), label=np.eye(4, dtype=np.uint8))
    report = octavo.json("eval", "m.onnx", "--data", "d")
    assert report["metrics"] == {"miou": 37.5, "pixel_accuracy": 75}


TABLES = {
    "plain": "a,b,label\n1.5,0,0\n0,2,1\n3,-1,0\n",
    "pandas": ",a,b,target\n0,1.5,0,0\n1,0,2,1\n2,3,-1,0\n",
    "spreadsheet": '\ufeff"Label";"a";"b"\r\n0;1.5;0\r\n1;0;2\r\n0;3;-1\r\n;;\r\n',
    "titled": "Sales, by week\n\na,b,label\n1.5,0,0\n0,2,1\n3,-1,0\n",
    "named classes": "a\tb\tclass\n1.5\t0\tno\n0\t2\tyes\n3\t-1\tno\n",
}


@pytest.fixture
def table_model():
    s = Sketch()
    s.save(Path("m.onnx"), [port("x", ["n", 2])], y=s.MatMul("x", np.eye(2)))


@pytest.mark.parametrize("form", TABLES)
def test_a_table_of_numbers(octavo, table_model, form):
    Path("t.csv").write_text(TABLES[form], newline="")
    report = octavo.json("eval", "m.onnx", "--data", "t.csv")
    assert (report["samples"], report["metrics"]["top1"]) == (3, 100)


def test_a_tables_labels_may_be_any_column_or_none(octavo, table_model):
    Path("t.csv").write_text("a,sold,b\n1,0,0\n0,0,2\n")
    assert (
        octavo.json("eval", "m.onnx", "--data", "t.csv", "--labels", "sold")["metrics"]["top1"]
        == 50
    )
    np.savetxt("bare.csv", Sketch().normal(60, 2), delimiter=",")
    assert octavo.json("quantize", "m.onnx", "--data", "bare.csv", "-o", "q.onnx")["sqnr_db"] > 30


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,label\n1,,0\n1,2,1\n", "line 2: column 'b' has ''"),
        ("a;b;label\n1,5;2;0\n1,5;2;1\n", "decimal points"),
        ("a,b,label\n#N/A,1,0\n1,2,1\n", "line 2: column 'a' has '#N/A'"),
        ("a,b,label\n1,NaN,0\n1,2,1\n", "line 2: column 'b' has 'NaN'"),
        ("a,b,label\n1,2\n1,2,1\n", "line 2: it has 2 values"),
        ("id,a,b,label\n1,1,2,0\n2,1,2,1\n", "3 values"),
    ],
)
def test_a_faulty_table_is_refused_with_the_place(octavo, table_model, text, cause):
    Path("t.csv").write_text(text)
    assert cause in octavo.error("eval", "m.onnx", "--data", "t.csv")
