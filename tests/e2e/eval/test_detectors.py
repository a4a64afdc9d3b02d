"""A flawless detector scores 100 in every layout, on data in every form, or is refused."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import task_models
from browser import Browser
from onnx_sketch import Sketch, port
from support import OnnxRuntime, require

NAMES = ["bus", "ant", "cow"]
LABEL = "1 0.5 0.25 0.5 0.25\n"
CENTRE, CORNERS = [32, 16, 32, 16], [16, 8, 48, 24]  # Of 64 pixels.
ULTRALYTICS = {"author": "Ultralytics", "task": "detect", "names": str(dict(enumerate(NAMES)))}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_detector(outputs, metadata=None):
    """It gives these outputs for any image."""
    s = Sketch()
    nothing = s.Mul(s.ReduceMean("x", keepdims=0), 1e-30)
    values = {f"y{i}": s.Add(nothing, np.float32(output)) for i, output in enumerate(outputs)}
    model = onnx.load(s.save(Path("m.onnx"), [port("x", [1, 3, 64, 64])], **values))
    helper.set_model_props(model, metadata or {})
    onnx.save(model, "m.onnx")


def table(rows, first, rest=None):
    values = np.tile(np.float32(rest if rest is not None else [0] * len(first)), (1, rows, 1))
    values[0, 0] = first
    return values


def v8(extra=()):
    return table(84, [*CENTRE, 0, 0.9, 0, *extra], [5, 5, 4, 4, 0, 0, 0, *extra]).transpose(0, 2, 1)


FRACTIONS = np.divide(CENTRE, 64).tolist()
PROTOTYPES = np.zeros((1, 2, 16, 16))
POINTS = [20, 20, 0.5] * 2
LAYOUTS = {
    "yolov8": ([v8()], {}),
    "yolov8 with masks": ([v8([-3, 7]), PROTOTYPES], {}),
    "yolov8-pose": ([v8(POINTS)], ULTRALYTICS | {"task": "pose"}),
    "yolov5": ([table(252, [*CENTRE, 0.9, 0, 1, 0], [5, 5, 4, 4, 0, 0, 1, 0])], {}),
    "yolov10 of 100 rows": ([table(100, [*CORNERS, 0.9, 1])], {}),
    "yolov10 with masks": ([table(100, [*CORNERS, 0.9, 1, -3, 7]), PROTOTYPES], {}),
    "yolov10 with keypoints": (
        [table(300, [*CORNERS, 0.9, 1, *POINTS])],
        ULTRALYTICS | {"task": "pose", "args": "{'batch': 1, 'nms': True}"},
    ),
    "rtdetr": ([table(300, [*FRACTIONS, 0, 0.9, 0], [0.1, 0.1, 0.1, 0.1, 0, 0, 0])], {}),
    "rtdetr by Hugging Face": ([table(300, [-5, 3, -5], [-6] * 3), table(300, FRACTIONS)], {}),
    "detr": ([table(100, [0, 9, 0, 0], [0, 0, 0, 9]), table(100, FRACTIONS)], {}),
}


def write_split(images, labels, count=2, label=LABEL):
    for folder in (images, labels):
        Path(folder).mkdir(parents=True, exist_ok=True)
    for i in range(count):
        noise = np.random.default_rng([i, count]).integers(0, 256, (64, 64, 3), np.uint8)
        Image.fromarray(noise).save(f"{images}/{i}.png")
        Path(labels, f"{i}.txt").write_text(label)


def scored(octavo, data, *options):
    report = octavo.json("eval", "m.onnx", "--data", data, "--range", "0to1", *options)
    return report["metrics"]["map"], report["samples"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_decoder_is_chosen_and_named(octavo, layout):
    write_detector(*LAYOUTS[layout])
    write_split("d/images", "d/labels")
    command = ("eval", "m.onnx", "--data", "d", "--range", "0to1")
    report = octavo.json(*command)
    assert (report["metrics"]["map"], report["decoder"]) == (100, layout.split()[0])
    assert f"decoder '{report['decoder']}'" in octavo(*command).stdout


@pytest.mark.parametrize(
    ("outputs", "metadata", "cause"),
    [
        ([v8(POINTS)], {}, "yolov8-pose"),
        ([v8().transpose(0, 2, 1)], {}, "objectness"),
        ([v8([0.3])], ULTRALYTICS | {"task": "obb"}, "oriented"),
        ([table(99, [0, 9, 0], [9, 0, 0]), table(99, FRACTIONS)], {}, "raw"),
    ],
)
def test_an_unclear_layout_is_refused(octavo, outputs, metadata, cause):
    write_detector(outputs, metadata)
    write_split("d/images", "d/labels")
    assert cause in octavo.error("eval", "m.onnx", "--data", "d", "--range", "0to1")


@pytest.mark.parametrize(
    "yaml",
    [
        "train: images/train\nval: images/val\nnames:\n  0: bus\n  1: ant\n  2: cow\n",
        "path: /elsewhere/d\r\ntrain: images/train\r\nval: [images/val]\r\ntest:\r\nnc: 3\r\n",
        "train: ../images/train\nval: ../images/val\nnames: ['bus', 'ant', 'cow']\n",
        "path: .\ntrain: images/train\nval: val.txt  # a list\n",
    ],
)
def test_a_data_yaml_gives_its_split_for_validation(octavo, yaml):
    write_detector([v8()], ULTRALYTICS)
    write_split("d/images/train", "d/labels/train", 3, label="0 0.1 0.1 0.1 0.1")
    write_split("d/images/val", "d/labels/val")
    Path("d/val.txt").write_text("./images/val/0.png\n./images/val/1.png\n")
    Path("d/data.yaml").write_text(yaml, newline="")
    for data in ("d/data.yaml", "d", "d/images/val", "d/val.txt"):
        assert scored(octavo, data) == (100, 2), data
    assert scored(octavo, "d/data.yaml", "--split", "train") == (0, 3)


@pytest.mark.parametrize("data", ["d", "d/data.yaml", "d/valid", "d/valid/images"])
def test_the_datas_names_are_matched_to_the_models(octavo, data):
    write_detector([v8()], ULTRALYTICS)
    for split in ("train", "valid"):
        write_split(f"d/{split}/images", f"d/{split}/labels", label="0" + LABEL[1:])
    Path("d/data.yaml").write_text("train: ../train/images\nval: ../valid/images\nnames: [ant]\n")
    assert scored(octavo, data) == (100, 2)


@pytest.mark.parametrize(
    ("label", "more"),
    [
        ("1 0.25 0.125 0.75 0.2 0.6 0.375 0.3 0.3", ""),
        ("1 0.5 0.25 0.5 0.25 0.3 0.2 2 0.6 0.3 1", ""),
        ("1 0.5 0.25 0.5 0.25 0.3 0.2 0.6 0.3", "kpt_shape: [2, 2]"),
    ],
)
def test_polygons_and_keypoints_give_their_boxes(octavo, label, more):
    write_detector([v8()])
    write_split("d/images/val", "d/labels/val", label=label)
    Path("d/data.yaml").write_text(f"val: images/val\n{more}")
    assert scored(octavo, "d/data.yaml") == (100, 2)


def write_coco(path, categories, used):
    images = [{"id": i, "file_name": f"{i}.png"} for i in range(2)]
    boxes = [{"image_id": i, "category_id": used, "bbox": [16, 8, 32, 16]} for i in range(2)]
    listed = [{"id": i, "name": name, "supercategory": "things"} for i, name in categories.items()]
    Path(path).write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": listed})
    )


def test_coco_categories_follow_the_same_rule(octavo):
    write_split("d/valid", "unused")
    file = "d/valid/_annotations.coco.json"
    write_detector([v8()])
    write_coco(file, dict(enumerate(["things", *NAMES])), used=2)
    assert scored(octavo, file) == scored(octavo, "d") == (100, 2)
    write_coco(file, {7: "ant", 9: "other"}, used=7)
    assert "the data has 2 classes" in octavo.error("eval", "m.onnx", "--data", file, "--scale", 1)
    write_detector([v8()], ULTRALYTICS)
    assert scored(octavo, file) == (100, 2)


def test_one_command_quantizes_a_yolo_and_reports_its_boxes(octavo, tmp_path):
    task = task_models.detector(Path("float.onnx"), 1)
    model = onnx.load(task.model)
    helper.set_model_props(model, ULTRALYTICS)
    # Its features were made for inputs around 0.
    model.graph.input[0].name = "images"
    s = Sketch(9)
    s.nodes.append(helper.make_node("Mul", [s.Sub("images", 0.5), s.constant(6.0)], ["x"]))
    for node in reversed(s.nodes):
        model.graph.node.insert(0, node)
    model.graph.initializer.extend(s.constants)
    onnx.save(model, "yolo.onnx")
    for split in ("train", "val"):
        write_split(f"d/images/{split}", f"d/labels/{split}", 0)
        pixels = np.clip(255 * (task.draw()["x"][:80] / 6 + 0.5), 0, 255).astype(np.uint8)
        for i, head in enumerate(
            task.outputs(task.model, {"x": np.float32(pixels / 255 - 0.5) * 6})
        ):
            Image.fromarray(pixels[i].transpose(1, 2, 0)).save(f"d/images/{split}/{i}.png")
            rows = [(c, *np.clip(head[:4, k] / 32, 0, 1)) for c, k in np.argwhere(head[4:] > 0.4)]
            Path(f"d/labels/{split}/{i}.txt").write_text(
                "\n".join(" ".join(map(str, r)) for r in rows)
            )
    Path("d/data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {NAMES}\n")

    command = ("quantize", "yolo.onnx", "--data", "d/data.yaml", "-o", "q.onnx")
    report = octavo.json(*command, "--report", "r.html", "--report-images")
    assert (report["calibration_samples"], report["held_out_samples"]) == (80, 80)
    assert report["metrics"]["map50"] > report["reference_metrics"]["map50"] - 5 > 80
    require(shutil.which("chromium") or "chromium", "install Debian's package")
    with closing(Browser()) as page:
        page.open(tmp_path / "r.html")
        assert f"to {report['metrics']['map']:.3g}%" in page.each("#verdict h2")[0]
        rows = [row for row in page.each("#detections .precision .clip") if row in NAMES]
        changes = page("report.detections")
        assert [c["title"] for c in changes["classes"]] == rows != []
        mean = np.mean([c["value"] for c in changes["classes"]])
        assert mean == pytest.approx(report["metrics"]["map"], abs=1e-3)
        assert changes["sizes"][0]["value"] == pytest.approx(mean, abs=1e-3)
        assert 0 < changes["lost"] + changes["gained"] < changes["kept"] / 10
        assert page.each("#detections rect.lost, #detections rect.gained") != []
        assert page.problems == []


@pytest.mark.parametrize(
    ("shape", "options", "size", "content"),
    [
        ((48, 320), "--resize fit-height", (48, 320), 144),
        ((48, 100), "--resize fit-height", (48, 100), 100),
        (("h", "w"), "--resize fit-height:32 --size-multiple 40", (40, 120), 96),
        (("h", "w"), "--size-multiple 32", (32, 96), 96),
        (("h", "w"), "--resize letterbox:60x40", (40, 60), 60),
    ],
)
def test_sizes_for_ocr_and_for_open_inputs(octavo, shape, options, size, content):
    s = Sketch()
    s.save(Path("m.onnx"), [port("x", [1, 3, *shape])], y=s.Identity("x"))
    Image.new("RGB", (90, 30), "white").save("line.png")
    octavo("compile", "m.onnx", "--range", "0to255", *options.split(), "-o", "m.oct")
    octavo("run", "m.oct", "line.png", "-o", "y.npy")
    seen = np.load("y.npy")[0, 0]
    assert seen.shape == size
    assert seen[size[0] // 2].tolist() == [255] * content + [128] * (size[1] - content)


def pycocotools_map(infer, folder):
    """With DETR's own preprocessing and decoding, and COCO's ids for the labels."""
    ids = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
    images, truth, found = [], [], []
    mean, std = np.float32(255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]))
    for n, path in enumerate(sorted((folder / "images").iterdir())):
        image = Image.open(path).convert("RGB")
        images.append({"id": n})

        def in_pixels(box, size=image.size):
            return (
                np.array([box[0] - box[2] / 2, box[1] - box[3] / 2, *box[2:]]) * (size * 2)
            ).tolist()

        labels = folder / f"labels/{path.stem}.txt"
        for line in labels.read_text().splitlines() if labels.exists() else []:
            label, *box = map(float, line.split())
            truth.append({"image_id": n, "category_id": ids[int(label)], "bbox": in_pixels(box)})
        pixels = (np.asarray(image.resize((512, 512), Image.BILINEAR), np.float32) - mean) / std
        logits, boxes = infer({"pixel_values": pixels.transpose(2, 0, 1)[None].copy()})
        scores = (np.exp(logits[0]) / np.exp(logits[0]).sum(axis=1, keepdims=True))[:, :-1]
        for row, box in zip(scores, boxes[0], strict=True):
            best = {"category_id": int(row.argmax()), "score": float(row.max())}
            found.append(best | {"image_id": n, "bbox": in_pixels(box)})
    for i, entry in enumerate(truth):
        entry.update(id=i + 1, iscrowd=0, area=entry["bbox"][2] * entry["bbox"][3])
    coco = COCO()
    categories = [{"id": i} for i in ids]
    coco.dataset = {"info": {}, "images": images, "annotations": truth, "categories": categories}
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return 100 * evaluation.stats[0]


@pytest.mark.slow
def test_detr_has_the_map_of_pycocotools(octavo, oc, shared, cached_model):
    data, model = shared("data/coco-val2017-128"), cached_model("detr")
    shutil.copy(model, "detr.onnx")
    Path("preprocessor_config.json").write_text(
        '{"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225], "size": 800}'
    )
    others = shared("data/imagenet-one-per-class")
    octavo("quantize", "detr.onnx", "--data", others, "--samples", 16, "-o", "q.onnx")
    # Two runtimes round an INT8 transformer apart, so that one is scored on Octavo's own outputs.
    original = OnnxRuntime(Path("detr.onnx"))
    for path, infer in {
        "detr.onnx": lambda inputs: original(inputs).values(),
        "q.onnx": oc.InferRequest(oc.compile("q.onnx")).run,
    }.items():
        ours, theirs = octavo.json("eval", path, "--data", data), pycocotools_map(infer, data)
        print(f"{path}: mAP {ours['metrics']['map']:.2f}, and by pycocotools {theirs:.2f}")
        assert theirs > 30
        assert ours["metrics"]["map"] == pytest.approx(theirs, abs=0.02)
