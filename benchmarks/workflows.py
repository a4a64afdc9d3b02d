"""Times the steps on the way to a model, from the command line and from Python.

    python benchmarks/workflows.py
    python benchmarks/workflows.py resnet8 --rounds 5

Each network of the catalogue is a job, on the image files that it is scored on. The jobs `jpeg` and
`png` run a tiny network on photographs that are enlarged to 12 megapixels, and so time decoding.

The peer is ONNX Runtime with Pillow, which reads and runs one image on each core. Its `compile` is
its graph optimizer, and its `calibrate` is its own min-max calibrator. It has nothing like `tune`.
The command's times include starting the program. The others leave out importing modules.
"""

import argparse
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, create_calibrator
from PIL import Image

from harness.catalogue import NETWORKS
from harness.samples import Pictures, Sample, labelled_files, spread
from harness.scores import Classification
from harness.workspace import CORES, OCTAVO, cpu_name, output_of, required, table

sys.path.insert(0, str(required(OCTAVO.parent / "python")))

import octavo

CALIBRATION_SAMPLES = 300
PHOTOGRAPHS = {"jpeg": 48, "png": 12}
CLASSIFIERS = [
    name
    for name, network in NETWORKS.items()
    if isinstance(network.reader, Pictures) and network.task is Classification
]
Side = Callable[[], object]


@dataclass(frozen=True)
class Step:
    title: str
    command: list[Any]
    python: Side
    peer: Side | None = None


class Job:
    def __init__(self, name: str, folder: Path) -> None:
        network = NETWORKS["resnet8" if name in PHOTOGRAPHS else name]
        assert isinstance(network.reader, Pictures)
        self.reader, self.folder, self.only_decodes = network.reader, folder, name in PHOTOGRAPHS
        self.model, self.data = folder / "float.onnx", folder / "labels.txt"
        network.write_float_model(self.model)
        labels = labelled_files(network.scoring_set)
        if self.only_decodes:
            originals = spread(labelled_files("imagenet-val-1300"), PHOTOGRAPHS[name])
            labels = {enlarged(file, folder / f"{file.stem}.{name}"): 0 for file in originals}
        self.files = list(labels)
        self.data.write_text("".join(f"{file} {label}\n" for file, label in labels.items()))
        reader = self.reader
        self.keywords: dict[str, Any] = {"mean": reader.mean, "scale": reader.scale}
        self.keywords |= {"resize": reader.shorter_side} if reader.shorter_side else {}
        self.keywords |= {"channel_order": "bgr"} if reader.bgr else {}
        self.options = [
            f"--{key}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
            for key, value in self.keywords.items()
        ]

    def session(self, threads: int, saved: Path | None = None) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.optimized_model_filepath = str(saved or "")
        return onnxruntime.InferenceSession(self.model, options)

    def evaluate_with_peer(self) -> None:
        session = self.session(1)
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(lambda file: session.run(None, self.reader(file)), self.files))

    def calibrate_with_peer(self) -> None:
        samples = map(self.reader, spread(self.files, CALIBRATION_SAMPLES))

        class Reader(CalibrationDataReader):  # type: ignore[misc]
            def get_next(self) -> Sample | None:
                return next(samples, None)

        calibrator = create_calibrator(self.model, augmented_model_path=self.folder / "peer.onnx")
        calibrator.collect_data(Reader())
        calibrator.compute_data()

    def steps(self) -> Iterator[Step]:
        model, keywords, oct_file = self.model, self.keywords, self.folder / "out.oct"
        data = ["--data", self.data, *self.options]
        yield Step(
            f"`eval`, {len(self.files)} images",
            ["eval", model, *data],
            lambda: octavo.evaluate(model, self.data, **keywords),
            self.evaluate_with_peer,
        )
        if self.only_decodes:
            return

        def run_in_python() -> None:
            compiled = octavo.compile(octavo.read_model(model, **keywords))
            octavo.InferRequest(compiled).run_sample(self.files[0])

        yield Step(
            "`run`, loading and one image",
            ["run", model, self.files[0], *self.options],
            run_in_python,
            lambda: self.session(CORES).run(None, self.reader(self.files[0])),
        )
        yield Step(
            "`compile`",
            ["compile", model, "-o", oct_file],
            lambda: octavo.read_model(model).save(oct_file),
            lambda: self.session(CORES, self.folder / "peer.onnx"),
        )
        count, recipe = CALIBRATION_SAMPLES, self.folder / "recipe.yaml"
        yield Step(
            f"`calibrate`, {count} images",
            ["calibrate", model, *data, f"--samples={count}", "-o", recipe],
            lambda: octavo.calibrate(model, self.data, samples=count, **keywords).save(recipe),
            self.calibrate_with_peer,
        )
        yield Step(
            f"`tune`, {len(self.files)} images",
            ["tune", model, *data, "--max-drop=2", "-o", oct_file],
            lambda: octavo.tune(model, self.data, max_drop=2, **keywords).save(oct_file),
        )


def enlarged(original: Path, path: Path) -> Path:
    with Image.open(original) as image:
        image.convert("RGB").resize((4000, 3000)).save(path, quality=92, compress_level=1)
    return path


def seconds(side: Side) -> float:
    start = time.perf_counter()
    side()
    return time.perf_counter() - start


def row_of(step: Step, rounds: int) -> list[str]:
    sides = [lambda: output_of(OCTAVO, *step.command), step.python, *filter(None, [step.peer])]
    turns = [[seconds(side) for side in sides] for _ in range(rounds)]
    command, python, *peer = map(median, zip(*turns, strict=True))
    against = [f"{peer[0]:.3g}", f"{peer[0] / python:.2f}"] if peer else ["", ""]
    return [step.title, f"{command:.3g}", f"{python:.3g}", *against]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [*CLASSIFIERS, *PHOTOGRAPHS]
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(known):
        parser.error(f"there is no job {unknown.pop()}; choose from {', '.join(known)}")
    warnings.simplefilter("ignore", octavo.OctavoWarning)  # The photographs' labels are made up.
    rows = []
    for name in args.jobs or ["resnet8", "mobilenet_v2", *PHOTOGRAPHS]:
        with tempfile.TemporaryDirectory() as folder:
            for step in Job(name, Path(folder)).steps():
                rows.append([name, *row_of(step, args.rounds)])
                print("timed", *rows[-1], file=sys.stderr)
    print(f"{CORES} cores of {cpu_name()}. Speed is the peer's time over Python's.\n")
    header = ["Job", "Step", "Command, s", "Python, s", "Peer, s", "Speed"]
    print(table(header, rows, text_columns=2))


if __name__ == "__main__":
    main()
