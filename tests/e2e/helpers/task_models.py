"""Small models of eight kinds, each with samples and a measure of how well it does its task.

The measures are written with NumPy and run on ONNX Runtime, so they owe nothing to the verdict.
Each compares a model's outputs with the float model's, and is 1 where the two are equal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from onnx_sketch import Sketch, port
from support import OnnxRuntime, Tensors

SAMPLES = 240


@dataclass
class Task:
    model: Path
    draw: Callable[[], Tensors]  # Fresh samples at each call.
    quality: Callable[[np.ndarray, np.ndarray], float]  # Of the output y, beside the float one.
    is_streaming: bool = False

    def outputs(self, model: Path, samples: Tensors) -> np.ndarray:
        session = OnnxRuntime(model, optimize=False)
        found, carried = [], {}
        for i in range(len(samples["x"])):
            results = session(
                {name: values[i : i + 1] for name, values in samples.items()} | carried
            )
            carried = {"state": results["next_state"]} if self.is_streaming else {}
            found.append(results["y"][0])
        return np.array(found)


def r_squared(found: np.ndarray, wanted: np.ndarray) -> float:
    variation = np.square(wanted - wanted.mean(axis=0)).sum()
    return float(1 - np.square(found - wanted).sum() / variation)


def intersection_over_union(found: np.ndarray, wanted: np.ndarray) -> float:
    return float((found & wanted).sum() / (found | wanted).sum())


def blocks(s: Sketch, side: int, block: int) -> np.ndarray:
    """Images of coloured squares, with a little noise."""
    colours = s.normal(SAMPLES, 3, side // block, side // block)
    noise = s.normal(SAMPLES, 3, side, side, deviation=0.1)
    return colours.repeat(block, 2).repeat(block, 3) + noise


def classifier(path: Path, seed: int) -> Task:
    """Bare logits: nothing tells Octavo that they are class scores."""
    s = Sketch(seed)
    x = s.Relu(s.conv(s.Relu(s.conv("x", 3, 16, strides=[2, 2])), 16, 16, strides=[2, 2]))
    s.save(path, [port("x", [1, 3, 16, 16])], y=s.dense(s.Flatten(x), 256, 10))

    def top1(found, wanted):
        return float(np.mean(found.argmax(1) == wanted.argmax(1)))

    return Task(path, lambda: {"x": blocks(s, 16, 4)}, top1)


def detector(path: Path, seed: int) -> Task:
    """YOLOv8's layout: a box in pixels and three class scores for each of 64 cells."""
    s = Sketch(seed)
    features = s.Relu(s.conv(s.Relu(s.conv("x", 3, 16, strides=[2, 2])), 16, 16, strides=[2, 2]))
    cells = np.mgrid[2:32:4, 2:32:4].reshape(1, 2, 64)
    anchors = np.concatenate([cells, np.full((1, 2, 64), 6)], axis=1).astype(np.float32)
    boxes = s.Add(s.Reshape(s.conv(features, 16, 4, 1), [1, 4, 64]), anchors)
    weights = s.normal(3, 16, 1, 1, deviation=1.5)
    logits = s.Conv(features, weights - weights.mean(axis=1, keepdims=True), np.full(3, -4.0))
    scores = s.Sigmoid(s.Reshape(logits, [1, 3, 64]))
    s.save(path, [port("x", [1, 3, 32, 32])], y=s.Concat(boxes, scores, axis=1))

    def matched(found, wanted):
        is_near = np.abs(found[:, :4] - wanted[:, :4]).max(axis=1, keepdims=True) < 1.5
        confident, expected = found[:, 4:] > 0.5, wanted[:, 4:] > 0.5
        return float((confident & expected & is_near).sum() / (confident | expected).sum())

    return Task(path, lambda: {"x": blocks(s, 32, 8)}, matched)


def segmenter(path: Path, seed: int) -> Task:
    """Its output is a map of class numbers."""
    s = Sketch(seed)
    logits = s.conv(s.Relu(s.conv(s.Relu(s.conv("x", 3, 16)), 16, 16)), 16, 4, 1)
    s.save(path, [port("x", [1, 3, 16, 16])], y=s.Cast(s.ArgMax(logits, axis=1, keepdims=0), to=1))

    def mean_iou(found, wanted):
        classes = [c for c in range(4) if np.mean(wanted == c) > 0.05]
        return float(np.mean([intersection_over_union(found == c, wanted == c) for c in classes]))

    return Task(path, lambda: {"x": blocks(s, 16, 4)}, mean_iou)


def regressor(path: Path, seed: int) -> Task:
    """A temperature in kelvins, whose offset is far larger than its variation."""
    s = Sketch(seed)
    hidden = s.Relu(s.dense(s.Relu(s.dense("x", 16, 64)), 64, 64))
    s.save(path, [port("x", [1, 16])], y=s.Add(s.Mul(s.dense(hidden, 64, 1), 4.0), 290.0))
    return Task(path, lambda: {"x": s.normal(SAMPLES, 16)}, r_squared)


def embedder(path: Path, seed: int) -> Task:
    s = Sketch(seed)
    vector = s.dense(s.Relu(s.dense(s.Relu(s.dense("x", 24, 128)), 128, 128)), 128, 128)
    s.save(path, [port("x", [1, 24])], y=s.Div(vector, s.ReduceL2(vector, axes=[1])))

    def shared_neighbours(found, wanted):
        def nearest(vectors):
            similarity = vectors @ wanted.T - 9 * np.eye(len(wanted))
            return similarity >= np.sort(similarity, axis=1)[:, [-5]]

        return intersection_over_union(nearest(found), nearest(wanted))

    return Task(path, lambda: {"x": s.normal(SAMPLES, 24)}, shared_neighbours)


def tones(s: Sketch, length: int) -> np.ndarray:
    """Three partials of very different strength, over a faint hiss."""
    pitch = s.random.uniform(0.05, 3, (SAMPLES, 3, 1))
    strength = 0.3 * 10 ** s.random.uniform(-2, 0, (SAMPLES, 3, 1))
    partials = strength * np.sin(pitch * np.arange(length))
    return partials.sum(axis=1).astype(np.float32) + s.normal(SAMPLES, length, deviation=1e-4)


def log_spectrum(s: Sketch, waveform: str) -> str:
    """32 bands, by a Fourier transform that is written as a convolution."""
    angles = np.outer(np.arange(1, 33), np.arange(64)) * np.pi / 32
    basis = np.concatenate([np.cos(angles), np.sin(angles)]) * np.hanning(64)
    spectrum = s.Conv(s.Unsqueeze(waveform, [1]), basis[:, None], strides=[32], name="fourier")
    real, imaginary = s.Split(s.Mul(spectrum, spectrum), axis=1, outputs=2)
    return str(s.Log(s.Add(s.Add(real, imaginary), 1e-9)))


def waveform_in(path: Path, seed: int) -> Task:
    """It tags a sound with eight separate decisions."""
    s = Sketch(seed)
    x = s.Mul(s.Add(log_spectrum(s, "x"), 10.0), 0.25)
    for inputs in (32, 64):
        x = s.Relu(s.Conv(x, s.normal(64, inputs, 3, deviation=(1.5 * inputs) ** -0.5)))
    logits = s.dense(s.ReduceMean(x, axes=[2], keepdims=0), 64, 8)
    s.save(path, [port("x", [1, 512])], y=s.Sigmoid(logits))

    def same_decisions(found, wanted):
        threshold = np.median(wanted, axis=0)
        return intersection_over_union(found > threshold, wanted > threshold)

    return Task(path, lambda: {"x": tones(s, 512)}, same_decisions)


def waveform_out(path: Path, seed: int) -> Task:
    s = Sketch(seed)
    x = s.ConvTranspose("x", s.normal(32, 16, 8, deviation=0.12), strides=[4], pads=[2, 2])
    x = s.Conv(s.LeakyRelu(x), s.normal(16, 16, 3, deviation=0.2), s.normal(16) / 9, pads=[1, 1])
    y = s.Tanh(s.Conv(s.LeakyRelu(x), s.normal(1, 16, 7, deviation=0.05), pads=[3, 3]))
    s.save(path, [port("x", [1, 32, 64])], y=y)
    return Task(path, lambda: {"x": s.normal(SAMPLES, 32, 64)}, r_squared)


def streaming(path: Path, seed: int) -> Task:
    """A recurrent cell. Its samples have a state of zero, as they have when people save them."""
    s = Sketch(seed)
    recalled = s.MatMul("state", 0.9 * np.linalg.qr(s.normal(32, 32))[0])
    state = s.Tanh(s.Add(s.Mul(s.dense("x", 16, 32), 0.3), recalled))
    inputs = [port("x", [1, 16]), port("state", [1, 32])]
    s.save(path, inputs, y=s.dense(state, 32, 4), next_state=state)

    def draw():
        return {"x": s.normal(SAMPLES, 16), "state": np.zeros((SAMPLES, 32), np.float32)}

    return Task(path, draw, r_squared, is_streaming=True)


KINDS = (classifier, detector, segmenter, regressor, embedder, waveform_in, waveform_out, streaming)


def table_with_units(folder: Path) -> tuple[Path, Path]:
    """A regressor whose columns range from thousandths to millions, and a file of samples."""
    s = Sketch()
    units = 10.0 ** np.arange(-3, 7, 0.625)
    x = s.Relu(s.MatMul("x", s.normal(16, 64) / units[:, None] / 4, name="first"))
    y = s.dense(s.Relu(s.dense(x, 64, 64, name="middle")), 64, 1, name="last")
    np.savez(folder / "table.npz", x=(s.normal(400, 16) * units).astype(np.float32))
    return s.save(folder / "table.onnx", [port("x", [1, 16])], y=y), folder / "table.npz"
