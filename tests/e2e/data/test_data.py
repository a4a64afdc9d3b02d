"""Images, arrays and metrics, judged by Pillow, OpenCV, NumPy and pycocotools."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from support import Octavo, OnnxRuntime

Shared = Callable[[str], Path]
Record = dict[str, Any]

FILTERS = {
    "nearest": (Image.Resampling.NEAREST, cv2.INTER_NEAREST),
    "bilinear": (Image.Resampling.BILINEAR, cv2.INTER_LINEAR),
    "bicubic": (Image.Resampling.BICUBIC, cv2.INTER_CUBIC),
    "area": (Image.Resampling.BOX, cv2.INTER_AREA),
}


def identity(folder: Path, shape: list[int | str], dtype: Any = np.float32) -> Path:
    """A model from "x" to "y" that shows what it was fed."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = ([helper.make_tensor_value_info(name, element, shape)] for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "identity", x, y)
    path = folder / "identity.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


class Viewer:
    """Shows the pixels that an NHWC model gets from an image file."""

    def __init__(self, octavo: Octavo, folder: Path) -> None:
        self.octavo = octavo
        self.folder = folder

    def __call__(self, image: Path, *args: object, size: tuple[int, int] | None = None) -> Any:
        width, height = size or ("w", "h")
        model = identity(self.folder, [1, height, width, 3])
        scale = () if {"--preset", "--range", "--mean"} & {*args} else ("--range", "0to255")
        self.octavo("run", model, image, "-o", self.folder / "out.npz", *scale, *args)
        return np.load(self.folder / "out.npz")["y"][0]


@pytest.fixture
def view(octavo: Octavo, tmp_path: Path) -> Viewer:
    return Viewer(octavo, tmp_path)


def noise(path: Path, width: int, height: int) -> Image.Image:
    """Noise is the hardest picture to resample alike: any shift in a filter shows."""
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    image = Image.fromarray(pixels)
    image.save(path)
    return image


def largest_difference(actual: np.ndarray, expected: Any) -> float:
    assert actual.shape == np.shape(expected)
    return float(np.abs(actual - np.asarray(expected)).max())


@pytest.mark.parametrize("folder", ["jpeg-exif", "jpeg-photos", "jpeg-variants", "bmp"])
def test_format_cases_decode_as_in_pillow(view: Viewer, shared: Shared, folder: str) -> None:
    files = shared(f"format-cases/{folder}").iterdir()
    images = [path for path in files if path.suffix.lower() in (".jpg", ".jpeg", ".bmp")]
    assert images
    for path in images:
        expected = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        # Both use libjpeg-turbo, but round the product of CMYK inks differently.
        assert largest_difference(view(path), expected) <= 1, path.name


@pytest.mark.parametrize(
    ("form", "mode"),
    [
        ("WEBP", "RGB"),
        *(("TIFF", mode) for mode in ("RGB", "RGBA", "L", "P", "1", "CMYK")),
        ("WEBP", "RGBA"),
        ("PPM", "RGB"),
        ("PPM", "L"),
    ]
    + [("BMP", mode) for mode in ("1", "L", "P", "RGB", "RGBA")],
)
def test_formats_are_known_by_content(view: Viewer, tmp_path: Path, form: str, mode: str) -> None:
    path = tmp_path / "misnamed.jpg"
    noise(path, 13, 7).convert(mode).save(path, form)
    assert largest_difference(view(path), Image.open(path).convert("RGB")) == 0


@pytest.mark.parametrize("method", FILTERS)
@pytest.mark.parametrize(
    "size", [(32, 24), (48, 30), (7, 5), (150, 131), (200, 21), (96, 1), (50, 124)]
)
def test_resizing_equals_pillows_and_is_within_a_level_of_opencvs(
    view: Viewer, tmp_path: Path, method: str, size: tuple[int, int]
) -> None:
    path = tmp_path / "noise.png"
    image = noise(path, 96, 60)
    pillow, opencv = FILTERS[method]
    options = ["--interpolation", method]
    assert largest_difference(view(path, *options, size=size), image.resize(size, pillow)) == 0
    expected = cv2.resize(np.asarray(image), size, interpolation=opencv)
    options += ["--resize-style", "opencv"]
    assert largest_difference(view(path, *options, size=size), expected) <= 1


def test_the_imagenet_preset_crops_as_torchvision(view: Viewer, tmp_path: Path) -> None:
    path = tmp_path / "noise.png"
    resized = noise(path, 500, 375).resize((341, 256), Image.Resampling.BILINEAR)
    actual = view(path, "--preset", "imagenet", size=(224, 224))
    levels = np.rint((actual * [0.229, 0.224, 0.225] + [0.485, 0.456, 0.406]) * 255)
    assert largest_difference(levels, resized.crop((58, 16, 282, 240))) == 0


def test_a_central_fraction_is_cut_before_resizing(view: Viewer, tmp_path: Path) -> None:
    path = tmp_path / "noise.png"
    expected = noise(path, 100, 60).crop((6, 3, 94, 57)).resize((32, 32), Image.Resampling.BILINEAR)
    assert largest_difference(view(path, "--central-fraction", 0.875, size=(32, 32)), expected) == 0


@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">f2", "u1", ">i8", "?"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_read_in_any_order_and_type(
    octavo: Octavo, tmp_path: Path, dtype: str, order: Any
) -> None:
    values = np.random.default_rng(0).integers(0, 4, (5, 2, 3)).astype(dtype, order=order)
    model = identity(tmp_path, ["n", 2, 3])
    np.save(tmp_path / "a.npy", values)
    np.savez(tmp_path / "b.npz", x=values)
    np.savez_compressed(tmp_path / "c.npz", x=values)
    np.save(tmp_path / "targets.npy", values.astype(np.float32, order="C") + 0.5)
    for name in ("a.npy", "b.npz", "c.npz"):
        octavo("run", model, tmp_path / name, "-o", tmp_path / "out.npz")
        assert np.array_equal(np.load(tmp_path / "out.npz")["y"], values)
        data = ["--data", tmp_path / name, "--labels", tmp_path / "targets.npy"]
        assert octavo.json("eval", model, *data)["metrics"] == {"mae": 0.5, "rmse": 0.5}


def test_a_large_compressed_archive_is_read_in_rows(octavo: Octavo, tmp_path: Path) -> None:
    labels = np.arange(1200) * 3
    rows = np.eye(4096, dtype=np.float32)[labels]  # More than is unpacked in memory.
    np.savez_compressed(tmp_path / "set.npz", x=rows, labels=labels)
    result = octavo.json("eval", identity(tmp_path, [1, 4096]), "--data", tmp_path / "set.npz")
    assert (result["samples"], result["metrics"]["top1"]) == (1200, 100)


def test_mean_iou_equals_numpys(octavo: Octavo, tmp_path: Path) -> None:
    confusion = np.zeros((3, 3))
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    for width in (9, 14):
        predicted = np.asarray(noise(tmp_path / f"images/{width}.png", width, 8)).argmax(-1)
        truth = np.where(np.arange(width) % 2, predicted, 1).astype(np.uint8)
        truth[0] = 255
        mask = Image.fromarray(truth)
        mask.putpalette(bytes(range(256)) * 3)
        mask.save(tmp_path / f"masks/{width}.png")
        np.add.at(confusion, (truth[1:], predicted[1:]), 1)
    right = confusion.diagonal()
    expected = 100 * np.mean(right / (confusion.sum(0) + confusion.sum(1) - right))
    model = identity(tmp_path, [1, 3, "h", "w"])
    result = octavo.json("eval", model, "--data", tmp_path, "--range", "0to255")
    assert result["metrics"]["miou"] == pytest.approx(expected)


def coco_of(root: Path, crowd_every: int) -> Record:
    """The YOLO labels in `root` as COCO's JSON, with gaps in the ids of its categories."""
    images: list[Record] = []
    boxes: list[Record] = []
    for number, path in enumerate(sorted((root / "images").iterdir())):
        width, height = Image.open(path).size
        images.append({"id": number, "file_name": path.name, "width": width, "height": height})
        labels = root / "labels" / f"{path.stem}.txt"
        for line in labels.read_text().splitlines() if labels.exists() else []:
            label, x, y, w, h = map(float, line.split())
            box = [(x - w / 2) * width, (y - h / 2) * height, w * width, h * height]
            boxes.append({"id": len(boxes) + 1, "image_id": number, "category_id": 2 * int(label)})
            crowd = crowd_every > 0 and len(boxes) % crowd_every == 0
            boxes[-1] |= {"bbox": box, "area": box[2] * box[3], "iscrowd": int(crowd)}
    categories = [{"id": 2 * label, "name": str(label)} for label in range(80)]
    return {"info": {}, "images": images, "annotations": boxes, "categories": categories}


def fastestdet_boxes(output: np.ndarray, image: Record) -> list[Record]:
    """Decodes [85, 22, 22] as the model's authors describe, with OpenCV's suppression."""
    rows, columns = np.indices(output.shape[1:])
    centres = (np.stack([columns, rows]) + np.tanh(output[1:3])).reshape(2, -1).T / 22
    sizes = 1 / (1 + np.exp(-output[3:5].reshape(2, -1).T))
    scores = (output[0] ** 0.6 * output[5:].max(0) ** 0.4).ravel()
    labels = output[5:].argmax(0).ravel()
    boxes = np.hstack([centres - sizes / 2, sizes])
    found = []
    for i in cv2.dnn.NMSBoxesBatched(boxes, scores, labels.astype(np.int32), 0.001, 0.6)[:100]:
        corners = np.clip([boxes[i, :2], boxes[i, :2] + boxes[i, 2:]], 0, 1)
        start, end = corners * [image["width"], image["height"]]
        found.append({"image_id": image["id"], "category_id": 2 * int(labels[i])})
        found[-1] |= {"bbox": [*start, *(end - start)], "score": float(scores[i])}
    return found


@pytest.mark.parametrize("crowd_every", [0, 7], ids=["yolo-folder", "coco-with-crowds"])
def test_map_equals_pycocotools(
    octavo: Octavo, shared: Shared, tmp_path: Path, crowd_every: int
) -> None:
    root = shared("data/coco-val2017-128")
    model = shared("models/fastestdet-onnx/FastestDet.onnx")
    annotations = tmp_path / "instances.json"
    annotations.write_text(json.dumps(coco_of(root, crowd_every)))
    truth = COCO(annotations)
    session = OnnxRuntime(model)
    detections = []
    for image in truth.dataset["images"]:
        picture = Image.open(root / "images" / image["file_name"]).convert("RGB")
        pixels = np.asarray(picture.resize((352, 352), Image.Resampling.BILINEAR), np.float32)
        output = session({"input.1": pixels[None, :, :, ::-1].transpose(0, 3, 1, 2) / 255})["758"]
        detections += fastestdet_boxes(output[0], image)
    judge = COCOeval(truth, truth.loadRes(detections), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()

    data = [annotations, "--data-root", root / "images"] if crowd_every else [root]
    result = octavo.json("eval", model, "--data", *data, "--channel-order", "bgr", "--scale", 255)
    expected = dict(zip(["map", "map50", "map75"], 100 * judge.stats[:3], strict=True))
    assert expected["map50"] > 20
    # The detections differ only by the rounding of pixels and of the two engines.
    assert result["metrics"] == pytest.approx(expected, abs=0.1)
