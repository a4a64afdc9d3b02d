"""Tiny models and data, and one way to give any command an option and see what became of it."""

import json
import math
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from PIL import Image

from onnx_sketch import Sketch, port
from support import ROOT, Octavo, run_onnxruntime

COUNT = 12
CLASSES = 6
RANGES = {"--preset", "--range", "--mean", "--scale", "--mean-values", "--scale-values", "--recipe"}


def photo(index: int = 0) -> Image.Image:
    random = np.random.default_rng(index)
    return Image.fromarray((random.random((16, 24, 3)) * random.uniform(60, 255, 3)).astype("B"))


def planes(image: Any) -> np.ndarray:
    return np.asarray(image, np.float32).transpose(2, 0, 1)


def stretched(index: int = 0) -> np.ndarray:
    return planes(photo(index).resize((8, 8), Image.BILINEAR))


def write_network(path: str, spy: bool, shape: Any = (1, 3, 8, 8)) -> None:
    """Spies see the input, its negative, and what a layer and a sigmoid make of it."""
    s = Sketch()

    def watched(x):
        return s.Spy(x, domain="test") if spy else s.Identity(x)

    def scores(x, name):
        return s.dense(s.Flatten(s.GlobalMaxPool(x)), 4, CLASSES, name=name)

    features = s.Conv(watched("x"), s.normal(4, 3, 3, 3) / 500, name="first")
    y = scores(watched(s.Sigmoid(features)), "last")
    side = s.Conv(watched(s.Neg("x")), s.normal(4, 3, 1, 1) / 500, name="side")
    z = s.Softmax(scores(side, "side_last"))
    model = onnx.load(s.save(Path(path), [port("x", shape)], y=y, z=z))
    if spy:
        model.opset_import.add(domain="test", version=1)
    onnx.save(model, path)


def write_map_networks() -> None:
    """A detector of two overlapping boxes, scored 0.9 and 0.6, and a segmenter of class 1 only."""
    boxes = np.zeros((1, 8, 6))
    boxes[0, :2] = [[4, 4, 4, 3.2, 1, 0.9], [4, 4, 4, 4, 1, 0.6]]
    s = Sketch()
    noise = s.Mul(s.Tanh(s.ReduceMean(s.conv("x", 3, 4), keepdims=0)), 1e-4)
    s.save(Path("detector.onnx"), [port("x", [1, 3, 8, 8])], y=s.Add(noise, boxes))
    s = Sketch()
    y = s.Conv("x", s.normal(2, 3, 1, 1) / 1e4, np.array([0.0, 1.0]))
    s.save(Path("segmenter.onnx"), [port("x", [1, 3, 8, 8])], y=y)


def write_material() -> None:
    """Into the working folder."""
    source = Path(__file__).with_name("spy.c")
    compiler = ["cc", "-shared", "-fPIC", "-pthread", f"-I{ROOT}/include"]
    subprocess.run([*compiler, source, "-o", "spy.so"], check=True)
    write_network("net.onnx", spy=True)
    write_network("open.onnx", spy=True, shape=(1, 3, "h", "w"))
    write_network("plain.onnx", spy=False)
    write_map_networks()
    for folder in ("images", "boxes", "masks", "raw", "lists"):
        Path(folder).mkdir()
    labels = []
    for i in range(COUNT):
        photo(i).save(f"images/{i:02}.png")
        Path(f"boxes/{i:02}.txt").write_text("0 0.5 0.5 0.5 0.5\n")
        Image.fromarray(np.tri(16, 24, 4, dtype="B")).save(f"masks/{i:02}.png")
        (stretched(i) - 128).astype("b").tofile(f"raw/{i:02}.bin")
        labels.append(run_onnxruntime(Path("plain.onnx"), {"x": stretched(i)[None]})["y"].argmax())
    right = "".join(f"images/{i:02}.png {label}\n" for i, label in enumerate(labels))
    for name, text in {
        "list.txt": right,
        "lists/list.txt": right,
        "bad.txt": right + "spy.so 0\nabsent.png 0\n",
        "named.txt": "".join(f"images/{i:02}.png kind{n}\n" for i, n in enumerate(labels)),
        "shifted.txt": "".join(f"images/{i:02}.png {n + 1}\n" for i, n in enumerate(labels)),
        "half.txt": "".join(f"images/{i:02}.png 0\n" for i in range(0, COUNT, 2)),
        "raw.txt": right.replace("images", "raw").replace("png", "bin"),
        "classes.txt": "".join(f"kind{n}\n" for n in range(CLASSES)),
    }.items():
        Path(name).write_text(text)
    np.save("labels.npy", labels)


@dataclass
class Outcome:
    """`tensors` are those that the spies saw, and `threads` the most that the process then had."""

    json: dict[str, Any]
    messages: str
    tensors: list[np.ndarray]
    threads: int

    def __getitem__(self, key: str) -> Any:
        return self.json[key]

    def saw(self, wanted: np.ndarray, tolerance: float = 1e-3) -> bool:
        samples = (x for batch in self.tensors for x in batch if x.shape == wanted.shape)
        return any(np.abs(x - wanted).max() <= tolerance for x in samples)

    def photos(self) -> int:
        return sum(self.saw(stretched(i)) for i in range(COUNT))


def read_log(path: Path) -> tuple[list[np.ndarray], int]:
    data, at, tensors, most = path.read_bytes(), 0, [], 0
    while at < len(data):
        threads, rank = map(int, np.frombuffer(data, np.int64, 2, at))
        shape = np.frombuffer(data, np.int64, rank, at + 16)
        at += 16 + 8 * rank
        tensors.append(np.frombuffer(data, np.float32, math.prod(shape), at).reshape(shape))
        at += tensors[-1].nbytes
        most = max(most, threads)
    return tensors, most


class Lab:
    """One command, in a working folder that holds the material."""

    def __init__(self, octavo: Octavo, command: str) -> None:
        self.octavo, self.command = octavo, command
        self.words: set[str] = set()

    def lacks_a_range(self, given: list[str], samples: str) -> bool:
        images = samples in ("images", ".") or samples.endswith((".txt", ".png"))
        images = images or not {"--data-free", "--input"}.isdisjoint(given)
        settled = not {"--raw", "--config", "--merge", *RANGES}.isdisjoint(given)
        return images and not settled and self.command not in ("bench", "profile", "synth")

    def line(self, options: str, model: str, data: str, sample: str) -> list[str]:
        """Adds what the command needs, where the options do not have it."""
        given = shlex.split(options)
        self.words.update(given)
        operands = (
            [model, sample] if self.command in ("check", "run", "bench", "profile") else [model]
        )
        needs = {"--extension": "spy.so", "--threads": "1"}
        if self.command in ("quantize", "tune", "calibrate", "eval"):
            needs["--data"] = data
        if self.command in ("quantize", "tune", "calibrate", "compile"):
            needs["--output"] = "out.yaml" if self.command == "calibrate" else "out.onnx"
        if self.command in ("bench", "profile") and "--time" not in given:
            needs["--iterations"] = "1"
        goals = {"--max-drop", "--target-accuracy", "--min-agreement"}
        if self.command == "tune" and goals.isdisjoint(given):
            needs["--min-sqnr"] = "1"
        if self.command == "synth":
            operands, needs = [], {"--output": "made", "--samples": "2", "--size": "16"}
        if self.command == "eval" and data == "images" and "--labels" not in given:
            needs["--reference"] = model
        if self.lacks_a_range(given, data if "--data" in needs else sample) and model != "out.onnx":
            needs["--range"] = "0to255"
        if "--merge" in given:
            del needs["--extension"]
        added = [w for pair in needs.items() if pair[1] and pair[0] not in given for w in pair]
        return [self.command, *filter(None, operands), *given, *added]

    def __call__(
        self, options="", *, model="net.onnx", data="list.txt", sample="images/00.png", status=0
    ) -> Outcome:
        log = Path("spy.log")
        log.write_bytes(b"")
        words = self.line(options, model, data, sample)
        words += [] if "--json" in words else ["--json"]
        done = self.octavo(*words, status=status, env=os.environ | {"SPY_LOG": str(log)})
        return Outcome(json.loads(done.stdout), done.stderr, *read_log(log))

    def refusal(self, options: str = "", **how: str) -> str:
        return self(options, status=2, **how)["error"]

    def other(self, command: str) -> "Lab":
        return Lab(self.octavo, command)

    def in_action(self, options: str, **how: str) -> Outcome:
        """For a command that runs no model, it is the model that it writes, or shows, that runs."""
        outcome = self(options, **how)
        if self.command == "inspect":
            self.other("compile")(options, **how)
            written = self(model="out.onnx")
            for key in ("inputs", "outputs", "class_names", "optimized_operators"):
                assert outcome.json.get(key) == written.json.get(key)
        if self.command in ("inspect", "compile"):
            return self.other("run")(**how | {"model": "out.onnx"})
        return outcome
