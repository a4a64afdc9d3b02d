"""The files that speed.py times for one network: with the same fixed shapes, at batch size 1."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import onnx

from harness import runtimes, samples
from harness.catalogue import Network
from harness.quantizers import Nncf, OnnxRuntime, fused_for_onnxruntime
from harness.scores import sqnr_db
from harness.workspace import CACHE, OCTAVO, cached, key_of, output_of

TOKENS = 128
OUR_SAMPLES = 32
PEER_SAMPLES = 4  # Their speed does not depend on their ranges.
SCORING_SAMPLES = 16


@dataclass(frozen=True)
class Entry:
    """A model file in a runtime."""

    side: str
    precision: str
    form: str
    model: Path
    guest: bool = False  # Whether this is a peer's file that Octavo runs.


class Case:
    def __init__(self, network: Network, reuse: bool) -> None:
        self.network = network
        self.reuse = reuse
        is_text = isinstance(network.reader, samples.Tokens)
        self.reader = samples.Tokens(TOKENS) if is_text else network.reader
        files = samples.spread(network.scoring_files(OUR_SAMPLES), SCORING_SAMPLES)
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
        data = self.calibration(OUR_SAMPLES)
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
        fused = side == "onnxruntime" and self.network.transformer
        if precision == "fp32":
            plain = {"FP32": self.model}
            return plain | ({"FP32, fused": fused_for_onnxruntime(self.model)} if fused else {})
        if side == "octavo":
            return {"INT8": self.quantized_by_octavo}
        data = self.calibration(PEER_SAMPLES)
        if side == "openvino":
            nncf = Nncf("speed", transformer=self.network.transformer)
            return {"NNCF": nncf.quantized(self.model, data)}
        settings = partial(OnnxRuntime, "speed", per_channel=True, activations="QUInt8")
        files = {form: settings(form).quantized(self.model, data) for form in ("QDQ", "QOperator")}
        if fused:
            dynamic = settings("dynamic", operators=("MatMul", "Gemm", "Attention"))
            files["dynamic"] = dynamic.quantized(self.model, data)
            files["dynamic, fused"] = dynamic.quantized(fused_for_onnxruntime(self.model), data)
        return files

    def entries(self, sides: list[str], precisions: list[str], guests: bool) -> list[Entry]:
        entries = []
        for precision in precisions:
            for side in sides:
                for form, model in self.files(side, precision).items():
                    entries.append(Entry(side, precision, form, model))
                    # The fused form is made of operators that only ONNX Runtime has.
                    if guests and precision == "int8" and side != "octavo" and "fused" not in form:
                        entries.append(Entry("octavo", precision, form, model, guest=True))
        return entries
