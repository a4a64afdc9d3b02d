"""The files that speed.py times for one network: all with the same fixed shapes."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from harness import converters, runtimes, samples
from harness.catalogue import Network
from harness.quantizers import Nncf, OnnxRuntime, fused_for_onnxruntime
from harness.scores import sqnr_db
from harness.workspace import CACHE, OCTAVO, cached, key_of, output_of

TOKENS = 128

# The peers' INT8 files that Octavo runs too, by side and form, and what the tables call them.
GUESTS = {
    ("onnxruntime", "QDQ"): "QDQ",
    ("onnxruntime", "QOperator"): "QOperator",
    ("onnxruntime", "dynamic"): "dynamic",
    ("openvino", "NNCF"): "NNCF",
    ("litert", "static"): "LiteRT",
}


@dataclass(frozen=True)
class SampleCounts:
    ours: int
    peers: int  # Their speed does not depend on their ranges.
    scoring: int


COUNTS = SampleCounts(ours=32, peers=4, scoring=16)
WIDE_COUNTS = SampleCounts(ours=8, peers=2, scoring=2)


@dataclass(frozen=True)
class Entry:
    """A model file in a runtime."""

    side: str
    precision: str
    form: str
    model: Path
    sample: Path
    guest: bool = False  # Whether this is a peer's file that Octavo runs.


class Case:
    def __init__(self, network: Network, reuse: bool) -> None:
        self.network = network
        self.reuse = reuse
        is_text = isinstance(network.reader, samples.Tokens)
        self.reader = samples.Tokens(TOKENS) if is_text else network.reader
        self.counts = WIDE_COUNTS if isinstance(network.reader, samples.Shaped) else COUNTS
        files = samples.spread(network.scoring_files(self.counts.ours), self.counts.scoring)
        self.scoring = sorted(samples.folder_of(files, self.reader).iterdir())
        self.folder = CACHE / "speed" / f"{network.name}-{key_of(network.source, self.reader)}"
        self.model = cached(self.folder / "fp32.onnx", self.write_with_fixed_shapes)

    def write_with_fixed_shapes(self, path: Path) -> None:
        self.network.write_float_model(path)
        model = onnx.load(path)
        sample = samples.load(self.scoring[0])
        for value in (value for value in model.graph.input if value.name in sample):
            dims = value.type.tensor_type.shape.dim
            for dim, size in zip(dims, sample[value.name].shape, strict=True):
                dim.dim_value = size
        onnx.save(model, path)

    def calibration(self, count: int) -> Path:
        return samples.folder_of(self.network.calibration_files(count), self.reader)

    @cached_property
    def quantized_by_octavo(self) -> Path:
        """Made anew for each build of the program, unless any build's will do."""
        path = self.folder / f"octavo-{key_of(OCTAVO)}.onnx"
        earlier = sorted(self.folder.glob("octavo-*.onnx"), key=lambda file: file.stat().st_mtime)
        if self.reuse and earlier:
            return earlier[-1]
        for file in set(earlier[:-1]) - {path}:
            file.unlink()
        data = self.calibration(self.counts.ours)
        return cached(
            path, partial(output_of, OCTAVO, "quantize", self.model, "--data", data, "-o")
        )

    def our_sqnr_db(self) -> float:
        def write(path: Path) -> None:
            infer = runtimes.function_of(self.model)
            np.save(path, np.stack([infer(samples.load(file)) for file in self.scoring]))

        reference = np.load(cached(self.folder / f"fp32-{self.scoring[0].parent.name}.npy", write))
        return sqnr_db(runtimes.run_octavo(self.quantized_by_octavo, self.scoring), list(reference))

    def files(self, side: str, precision: str) -> dict[str, Path]:
        """Each file that may be this side's fastest, by the name of its form, such as QDQ."""
        if side in converters.SUFFIXES:
            data = self.calibration(self.counts.peers)
            forms = ("FP32",) if precision == "fp32" else converters.INT8_FORMS[side]
            made = {form: converters.converted(side, form, self.model, data) for form in forms}
            return {form: file for form, file in made.items() if file}
        fused = side == "onnxruntime" and self.network.transformer
        if precision == "fp32":
            plain = {"FP32": self.model}
            return plain | ({"FP32, fused": fused_for_onnxruntime(self.model)} if fused else {})
        if side == "octavo":
            return {"INT8": self.quantized_by_octavo}
        data = self.calibration(self.counts.peers)
        if side == "openvino":
            nncf = Nncf("speed", transformer=self.network.transformer)
            return {"NNCF": nncf.quantized(self.model, data)}
        settings = partial(OnnxRuntime, "speed", per_channel=True, activations="QUInt8")
        files = {form: settings(form).quantized(self.model, data) for form in ("QDQ", "QOperator")}
        dynamic = settings("dynamic", operators=("MatMul", "Gemm", "Attention"))
        if fused or self.network.title.startswith("mlp"):
            files["dynamic"] = dynamic.quantized(self.model, data)
        if fused:
            files["dynamic, fused"] = dynamic.quantized(fused_for_onnxruntime(self.model), data)
        return files

    def sample_for(self, side: str) -> Path:
        """Each side gets the input in its own layout."""
        if side != "litert":
            return self.scoring[0]
        arrays: dict[str, Any] = samples.channels_last(samples.load(self.scoring[0]))
        path = self.folder / f"channels-last-{self.scoring[0].parent.name}.npz"
        return cached(path, partial(np.savez, **arrays))

    def entries(self, sides: list[str], precisions: list[str], guests: bool) -> list[Entry]:
        entries = []
        for precision in precisions:
            for side in sides:
                for form, model in self.files(side, precision).items():
                    entries.append(Entry(side, precision, form, model, self.sample_for(side)))
                    if guests and (title := GUESTS.get((side, form))):
                        entries.append(replace(entries[-1], side="octavo", form=title, guest=True))
        return entries
