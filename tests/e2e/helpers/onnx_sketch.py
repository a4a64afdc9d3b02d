"""Writing small ONNX models with seeded weights, and quantizing them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import Octavo, Tensors


class Sketch:
    """`s.Relu(x)` adds a node and returns its output's name. Arrays and numbers become constants.

    All names are random, so nothing can depend on them, unless a node is given a `name`.
    """

    def __init__(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.names: set[str] = set()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def fresh_name(self) -> str:
        while (name := f"n{self.random.bytes(4).hex()}") in self.names:
            pass
        self.names.add(name)
        return name

    def constant(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, self.fresh_name()))
        return self.constants[-1].name

    def __getattr__(self, op: str) -> Any:
        def add(*inputs: Any, outputs: int = 1, name: str = "", **attributes: Any) -> Any:
            results = [self.fresh_name() for _ in range(outputs)]
            operands = [self.constant(value) for value in inputs]
            node = helper.make_node(op, operands, results, name or self.fresh_name(), **attributes)
            self.nodes.append(node)
            return results[0] if outputs == 1 else results

        return add

    def normal(self, *shape: int, deviation: float = 1) -> np.ndarray:
        return self.random.normal(0, deviation, shape).astype(np.float32)

    def conv(self, x: str, inputs: int, outputs: int, size: int = 3, **attributes: Any) -> str:
        inputs //= attributes.get("group", 1)
        weights = self.normal(outputs, inputs, size, size, deviation=inputs**-0.5 / size)
        bias = self.normal(outputs, deviation=0.2)
        return self.Conv(x, weights, bias, pads=[size // 2] * 4, **attributes)

    def dense(self, x: str, inputs: int, outputs: int, **attributes: Any) -> str:
        product = self.MatMul(x, self.normal(inputs, outputs, deviation=inputs**-0.5), **attributes)
        return self.Add(product, self.normal(outputs, deviation=0.2))

    def body(self, start: int, inputs: list[onnx.ValueInfoProto], outputs: list[Any]) -> Any:
        """Moves the nodes from number `start` on into a graph. Constants stay outside."""
        nodes, self.nodes = self.nodes[start:], self.nodes[:start]
        return helper.make_graph(nodes, self.fresh_name(), inputs, outputs)

    def save(self, path: Path, inputs: list[onnx.ValueInfoProto], **outputs: str) -> Path:
        copies = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        ports = [port(name, None) for name in outputs]
        graph = helper.make_graph(self.nodes + copies, "sketch", inputs, ports, self.constants)
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
        return path


def port(name: str, shape: Any, dtype: Any = np.float32) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


@dataclass
class Quantized:
    path: Path
    report: dict[str, Any]

    def nodes(self, op: str) -> list[onnx.NodeProto]:
        return [node for node in onnx.load(self.path).graph.node if node.op_type == op]

    def constants(self) -> Tensors:
        return {t.name: numpy_helper.to_array(t) for t in onnx.load(self.path).graph.initializer}

    def notes(self) -> str:
        return " ".join(self.report["notes"])

    def reasons(self) -> dict[str, str]:
        """Why each layer that is not INT8 is not."""
        return {row["name"]: row["reason"] for row in self.report["layers"] if row.get("reason")}


def quantize(octavo: Octavo, model: Path, data: Tensors, *options: object) -> Quantized:
    """Calibrates on arrays whose first axis counts samples."""
    samples, result = model.with_suffix(".npz"), model.with_suffix(".int8.onnx")
    np.savez(samples, **data)
    command = ("quantize", model, "--data", samples, "-o", result, "--threads", 1, *options)
    return Quantized(result, octavo.json(*command))
