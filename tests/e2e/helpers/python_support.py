"""What the tests of the Python package share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import numpy as np
from PIL import Image

from onnx_sketch import Sketch, port
from support import run_onnxruntime


def classifier(path: Path, batch: int | str = "batch") -> Path:
    """Takes "image" [batch, 3, 8, 8], and gives "scores" for 5 classes."""
    s = Sketch(1)
    features = s.Flatten(s.Relu(s.conv(s.Relu(s.conv("image", 3, 8)), 8, 4)))
    return s.save(path, [port("image", [batch, 3, 8, 8])], scores=s.dense(features, 256, 5))


def labelled(model: Path, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Samples for classifier(), with ONNX Runtime's classes as labels, but every fourth wrong."""
    x = np.random.default_rng(count).normal(size=(count, 3, 8, 8)).astype(np.float32)
    y = run_onnxruntime(model, {"image": x})["scores"].argmax(1)
    y[::4] = (y[::4] + 1) % 5
    return x, y


def batches(size: int, *arrays: np.ndarray) -> list[list[np.ndarray]]:
    """As a DataLoader gives them."""
    return [[a[i : i + size] for a in arrays] for i in range(0, len(arrays[0]), size)]


def image_folder(folder: Path, count: int) -> Path:
    folder.mkdir()
    pixels = np.random.default_rng(2).integers(0, 256, (count, 12, 10, 3), np.uint8)
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(folder / f"{index:03}.png")
    return folder


def run_script(
    package: ModuleType, script: str, *arguments: object, python: Path | str = sys.executable
) -> str:
    """Runs a program that can import the package, and returns what it printed."""
    environment = os.environ | {"PYTHONPATH": str(Path(package.__path__[0]).parent)}
    command = [python, "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
