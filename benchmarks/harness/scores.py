"""How near a model's outputs are to the float ones, and how well they do their task."""

import contextlib
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from harness.samples import Array


@dataclass(frozen=True)
class Scores:
    sqnr_db: float
    agreement: float | None  # In percent, as is the metric.
    metric: float | None


def sqnr_db(outputs: list[Array], reference: list[Array]) -> float:
    """Over all samples together."""
    actual, wanted = (np.concatenate(side, axis=None, dtype="f8") for side in (outputs, reference))
    return float(10 * np.log10(np.square(wanted).sum() / np.square(actual - wanted).sum()))


class Task:
    """Judges outputs, one for each of the files."""

    metric_name = ""

    def __init__(self, files: dict[Path, int]) -> None:
        self.files = files

    def answers(self, outputs: list[Array]) -> Array | None:
        """What two models agree on, or not, for each sample."""
        return None

    def metric(self, outputs: list[Array]) -> float | None:
        return None

    def scores(self, outputs: list[Array], reference: list[Array]) -> Scores:
        answers = self.answers(outputs)
        agreement = None if answers is None else 100 * np.mean(answers == self.answers(reference))
        return Scores(sqnr_db(outputs, reference), agreement, self.metric(outputs))


class Classification(Task):
    metric_name = "top-1"

    def answers(self, outputs: list[Array]) -> Array:
        return np.array([output.argmax() for output in outputs])

    def metric(self, outputs: list[Array]) -> float:
        return float(100 * np.mean(self.answers(outputs) == list(self.files.values())))


class ClassificationWithBackground(Classification):
    def answers(self, outputs: list[Array]) -> Array:
        return super().answers(outputs) - 1


class Embedding(Task):
    """No labels fit this task. Models agree where they find the same sentence the most similar."""

    def answers(self, outputs: list[Array]) -> Array:
        vectors = np.concatenate([tokens.mean(axis=1) for tokens in outputs])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        cosines = vectors @ vectors.T
        np.fill_diagonal(cosines, -1)
        return np.asarray(cosines.argmax(axis=1))


class Detection(Task):
    """FastestDet on images with YOLO labels. Boxes are rows (image, x, y, w, h, score, class)."""

    metric_name = "mAP"
    MAX_BOXES = 100
    MAX_OVERLAP = 0.6

    def metric(self, outputs: list[Array]) -> float:
        found = np.concatenate([self.boxes(*entry) for entry in enumerate(outputs)])
        with contextlib.redirect_stdout(io.StringIO()):
            truth = self.truth()
            evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
            evaluation.params.areaRng = evaluation.params.areaRng[:1]  # Objects of all sizes.
            evaluation.params.maxDets = [self.MAX_BOXES]
            evaluation.evaluate()
            evaluation.accumulate()
        precision = evaluation.eval["precision"]
        return float(100 * precision[precision >= 0].mean())

    def truth(self) -> COCO:
        objects = []
        for image, file in enumerate(self.files):
            labels = file.parents[1] / "labels" / f"{file.stem}.txt"
            for line in labels.read_text().splitlines() if labels.exists() else []:
                label, x, y, w, h = map(float, line.split())
                box = {"bbox": [x - w / 2, y - h / 2, w, h], "area": w * h, "iscrowd": 0}
                objects.append(box | {"image_id": image, "category_id": int(label)})
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(self.files))],
            "categories": [{"id": label} for label in range(80)],
            "annotations": [entry | {"id": number} for number, entry in enumerate(objects, 1)],
        }
        truth.createIndex()
        return truth

    def boxes(self, image: int, output: Array) -> Array:
        cells = output[0].reshape(output.shape[1], -1).astype("f8")
        side = output.shape[-1]
        centres = (np.indices((side, side))[::-1].reshape(2, -1) + np.tanh(cells[1:3])) / side
        sizes = 1 / (1 + np.exp(-cells[3:5]))
        low, high, areas = centres - sizes / 2, centres + sizes / 2, sizes.prod(axis=0)
        confidence = cells[0].clip(0) ** 0.6 * cells[5:].max(axis=0).clip(0) ** 0.4
        labels = cells[5:].argmax(axis=0)

        kept: list[list[float]] = []
        left = np.argsort(-confidence, kind="stable")
        while left.size and len(kept) < self.MAX_BOXES:
            best, left = left[0], left[1:]
            start, end = low[:, best].clip(0, 1), high[:, best].clip(0, 1)
            kept.append([image, *start, *(end - start), confidence[best], labels[best]])
            sides = np.minimum(high[:, left], high[:, [best]])
            sides -= np.maximum(low[:, left], low[:, [best]])
            shared = sides.clip(0).prod(axis=0)
            overlap = shared / (areas[left] + areas[best] - shared)
            left = left[(overlap <= self.MAX_OVERLAP) | (labels[left] != labels[best])]
        return np.array(kept)
