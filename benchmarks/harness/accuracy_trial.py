"""One network's part in the accuracy table: its samples, float outputs and each side's scores."""

import json
import tempfile
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np

from harness import runtimes, samples
from harness.catalogue import Network
from harness.quantizers import Quantizer
from harness.samples import Array
from harness.scores import Scores
from harness.workspace import CACHE, OCTAVO, cached, cpu_name, key_of, output_of

CALIBRATION_SAMPLES = 128


class Trial:
    """Caches everything except Octavo's results, which may change with each build."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.labels = network.scoring_files(CALIBRATION_SAMPLES)
        self.calibration = samples.folder_of(
            network.calibration_files(CALIBRATION_SAMPLES), network.reader
        )
        scoring = samples.folder_of(list(self.labels), network.reader)
        self.scoring = sorted(scoring.iterdir())
        self.folder = CACHE / "accuracy" / f"{network.name}-{key_of(network.source, scoring.name)}"
        self.model = cached(self.folder / "fp32.onnx", network.write_float_model)

    def reference(self, stride: int) -> list[Array]:
        """The float outputs for every `stride`-th sample, from ONNX Runtime."""

        def write(path: Path) -> None:
            infer = runtimes.function_of(self.model)
            np.savez(path, *(infer(samples.load(file)) for file in self.scoring[::stride]))

        return list(samples.load(cached(self.folder / f"fp32-{stride}.npz", write)).values())

    def scores(self, outputs: list[Array], stride: int) -> Scores:
        task = self.network.task(dict(list(self.labels.items())[::stride]))
        return task.scores(outputs, self.reference(stride))

    def float_metric(self, stride: int) -> float | None:
        task = self.network.task(dict(list(self.labels.items())[::stride]))
        return task.metric(self.reference(stride))

    @cached_property
    def metric_name(self) -> str:
        return self.network.task(self.labels).metric_name

    def peer_scores(self, quantizer: Quantizer) -> Scores:
        model = quantizer.quantized(self.model, self.calibration)
        stride = self.network.peer_stride

        def write(path: Path) -> None:
            infer = runtimes.function_of(model)
            outputs = [infer(samples.load(file)) for file in self.scoring[::stride]]
            path.write_text(json.dumps(asdict(self.scores(outputs, stride))))

        # The peers' integer kernels give other results on other CPUs.
        path = model.with_name(f"{model.stem}-{key_of(stride, cpu_name())}.json")
        return Scores(**json.loads(cached(path, write).read_text()))

    def our_outputs(self, stride: int, *options: str | Path) -> tuple[list[Array], float]:
        """The outputs after `octavo quantize` with these options, and the INT8 share in percent."""
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "int8.onnx")
            report = output_of(OCTAVO, "quantize", self.model, *options, "-o", model, "--json")
            return runtimes.run_octavo(model, self.scoring[::stride]), json.loads(report)[
                "int8_share"
            ]
