"""Planting a fault in one layer of an ONNX model, float or QDQ."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper


class Patient:
    """A model whose convolutions can be damaged."""

    def __init__(self, path: Path) -> None:
        self.model = onnx.load(path)
        nodes = self.model.graph.node
        self.convolutions = [node for node in nodes if node.op_type == "Conv"]
        self.producers = {name: node for node in nodes for name in node.output}

    def change(self, name: str, how: Callable[[np.ndarray], np.ndarray]) -> None:
        tensor = next(t for t in self.model.graph.initializer if t.name == name)
        values = numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(np.asarray(how(values), values.dtype), name))

    def stored(self, name: str) -> list[str]:
        """The constants behind an operand: itself, or its integers and their scales."""
        return list(self.producers[name].input[:2]) if name in self.producers else [name]

    def scale_weights(self, layer: onnx.NodeProto, factor: float) -> None:
        self.change(self.stored(layer.input[1])[-1], lambda values: values * factor)

    def scale_output_range(self, layer: onnx.NodeProto, factor: float) -> None:
        """Changes the scale of the first quantizer behind the layer."""
        while layer.op_type != "QuantizeLinear":
            layer = next(n for n in self.model.graph.node if layer.output[0] in n.input)
        self.change(layer.input[1], lambda scale: scale * factor)

    def swap_channels(self, layer: onnx.NodeProto, first: int, second: int) -> None:
        def swapped(values: np.ndarray) -> np.ndarray:
            order = np.arange(len(values))
            order[[first, second]] = second, first
            return values[order]

        for operand in layer.input[1:]:
            for name in self.stored(operand):
                self.change(name, swapped)

    def save(self, path: Path) -> Path:
        onnx.save(self.model, path)
        return path
