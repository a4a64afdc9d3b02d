"""ncnn's files. pnnx converts them; the INT8 form is written here, as no wheel has ncnn2int8.

It is the form that ncnn2int8 writes: convolutions and dense layers have symmetric scales, one for
each output channel's weights and one for the input, and a convolution that feeds only another
writes bytes. ncnn rounds the weights itself as it loads them. The files are described in
https://github.com/Tencent/ncnn/wiki/param-and-model-file-structure and in its list of operators.
"""

import importlib.metadata
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.engines.ncnn import array_of, mat_of, network
from harness.samples import Array, Sample

CONVOLUTIONS = ("Convolution", "ConvolutionDepthWise")
QUANTIZED = (*CONVOLUTIONS, "InnerProduct")
OUTPUTS, GROUPS, INT8_SCALES, WRITES_BYTES = "0", "7", "8", 100


@dataclass
class Layer:
    kind: str
    name: str
    inputs: list[str]
    outputs: list[str]
    settings: dict[str, str]

    @staticmethod
    def parse(line: str) -> "Layer":
        kind, name, inputs, outputs, *rest = line.split()
        middle, end = int(inputs), int(inputs) + int(outputs)
        settings = dict(word.split("=", 1) for word in rest[end:])
        return Layer(kind, name, rest[:middle], rest[middle:end], settings)

    def __str__(self) -> str:
        words = [self.kind, self.name, str(len(self.inputs)), str(len(self.outputs))]
        settings = (f"{key}={value}" for key, value in self.settings.items())
        return " ".join([*words, *self.inputs, *self.outputs, *settings])

    def number(self, key: str, default: int = 0) -> int:
        return int(self.settings.get(key, default))

    def weight_count(self) -> int:
        return self.number("2" if self.kind == "InnerProduct" else "6")

    def stored_words(self) -> int:
        """This layer's share of the .bin file. Weights follow a word that names their type."""
        if self.kind.startswith(("Convolution", "Deconvolution", "InnerProduct")):
            has_bias = self.number("1" if self.kind == "InnerProduct" else "5")
            return 1 + self.weight_count() + self.number(OUTPUTS) * has_bias
        if self.kind == "MemoryData":
            return int(np.prod([self.number(key) or 1 for key in ("0", "1", "2", "11")]))
        vectors = {"BatchNorm": 4, "LayerNorm": 2, "PReLU": 1}.get(self.kind)
        return vectors * self.number(OUTPUTS) if vectors else 0


def convert(source: Path, result: Path) -> None:
    pnnx = str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    shutil.copyfile(source, "model.onnx")  # pnnx writes beside it.
    files = [f"ncnnparam={result}", f"ncnnbin={result.with_suffix('.bin')}"]
    subprocess.run([pnnx, "model.onnx", "fp16=0", *files], check=True)


def scales_of(rows: Array) -> Array:
    scales: Array = 127 / np.maximum(np.abs(rows).max(axis=1), 1e-6, dtype=np.float32)
    return scales


def input_scales(source: Path, layers: list[Layer], sample: Sample) -> dict[str, Array]:
    (values,) = sample.values()
    net = network(source, 1)
    with net.create_extractor() as extractor:
        extractor.set_light_mode(False)
        extractor.input("in0", mat_of(values))
        names = [layer.inputs[0] for layer in layers if layer.kind in QUANTIZED]
        found = {name: extractor.extract(name)[1] for name in names}
        return {n: scales_of(array_of(mat).reshape(1, -1)) for n, mat in found.items()}


def quantize(source: Path, form: str, samples: list[Sample], result: Path) -> None:
    lines = source.read_text().splitlines()
    layers = [Layer.parse(line) for line in lines[2:]]
    stored = np.fromfile(source.with_suffix(".bin"), np.float32)
    ends = np.cumsum([layer.stored_words() for layer in layers])
    scales = input_scales(source, layers, samples[0])
    if ends[-1] != stored.size or not scales:
        raise SystemExit(f"the model has layers that have no {form} form here")
    readers = {name: layer.kind for layer in layers for name in layer.inputs}  # One, after a Split.
    parts = []
    for layer, words in zip(layers, np.split(stored, ends[:-1]), strict=True):
        parts.append(words)
        if layer.kind in QUANTIZED:
            grouped = layer.kind == "ConvolutionDepthWise"
            weights = words[1 : 1 + layer.weight_count()]
            rows = layer.number(GROUPS if grouped else OUTPUTS)
            parts += [scales_of(weights.reshape(rows, -1)), scales[layer.inputs[0]]]
            term = 1 if grouped else 2
            if layer.kind in CONVOLUTIONS and readers.get(layer.outputs[0]) in CONVOLUTIONS:
                parts.append(scales[layer.outputs[0]])
                term += WRITES_BYTES
            layer.settings[INT8_SCALES] = str(term)
    np.concatenate(parts).tofile(result.with_suffix(".bin"))
    result.write_text("\n".join([*lines[:2], *map(str, layers), ""]))
