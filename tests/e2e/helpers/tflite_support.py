"""Writes small TFLite models, and runs any in LiteRT, TensorFlow Lite's own interpreter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

from support import Octavo, Tensors

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4

# The scale and the zero point, or a list of scales, a zero point and their axis.
Quantization = tuple[float, int] | tuple[Sequence[float], int, int]


def options(kind: str, **fields: Any) -> Any:
    """options("Conv2D", strideW=2) is that table of the schema."""
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class Net:
    """A model under construction. Tensors are known by their numbers."""

    def __init__(self, parent: "Net | None" = None) -> None:
        self.model: Any = parent.model if parent else schema.ModelT()
        if not parent:
            self.model.version, self.model.buffers = 3, [schema.BufferT()]
            self.model.operatorCodes, self.model.subgraphs = [], []
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)
        self.feed: Tensors = {}
        self.random = np.random.default_rng(0)

    def values(self, *shape: int, dtype: str = "float32") -> np.ndarray:
        """Seeded numbers: normal ones, or all those of an 8-bit type."""
        if dtype == "float32":
            return self.random.normal(size=shape).astype(dtype)
        return self.random.integers(
            max(np.iinfo(dtype).min, -127), np.iinfo(dtype).max, shape, dtype
        )

    def tensor(
        self,
        dtype: str = "float32",
        shape: Sequence[int] = (),
        quantization: Quantization | None = None,
    ) -> int:
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}"
        tensor.type, tensor.shape = getattr(schema.TensorType, dtype.upper()), list(shape)
        if quantization:
            scales = np.atleast_1d(quantization[0]).tolist()
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = scales
            tensor.quantization.zeroPoint = [quantization[1]] * len(scales)
            tensor.quantization.quantizedDimension = (
                quantization[2] if len(quantization) == 3 else 0
            )
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, value: np.ndarray, quantization: Quantization | None = None) -> int:
        index = self.tensor(value.dtype.name, value.shape, quantization)
        self.graph.inputs.append(index)
        self.feed[self.graph.tensors[index].name] = value
        return index

    def x(self, *shape: int) -> int:
        """An input of seeded floats."""
        return self.input(self.values(*shape))

    def w(self, *shape: int) -> int:
        """A constant of seeded floats."""
        return self.constant(self.values(*shape))

    def constant(self, value: Any, quantization: Quantization | None = None) -> int:
        """Python's own numbers become int32 or float32."""
        array = np.asarray(value)
        if not isinstance(value, np.ndarray):
            array = array.astype("float32" if array.dtype.kind == "f" and array.size else "int32")
        index = self.tensor(array.dtype.name, array.shape, quantization)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        self.graph.tensors[index].buffer = len(self.model.buffers) - 1
        return index

    def op(self, name: str, inputs: list[int], settings: Any = None, *outputs: int) -> list[int]:
        """Adds an operator, by default with one float output. A custom one takes a dict."""
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        if isinstance(settings, dict):
            code.builtinCode, code.customCode = schema.BuiltinOperator.CUSTOM, name
            operator.customOptions = list(flexbuffers.Dumps(settings))
        else:
            code.builtinCode = getattr(schema.BuiltinOperator, name)
            if settings is not None:
                kind = getattr(schema.BuiltinOptions, type(settings).__name__.removesuffix("T"))
                operator.builtinOptionsType, operator.builtinOptions = kind, settings
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1  # It has no version 1.
        operator.opcodeIndex, operator.inputs = len(self.model.operatorCodes), inputs
        operator.outputs = list(outputs) or [self.tensor()]
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        self.graph.outputs = operator.outputs  # Until another operator follows.
        return list(operator.outputs)

    def save(self, path: Path) -> Path:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def open_litert(model: Path) -> Interpreter:
    """With TFLite's own kernels: a delegate would bring arithmetic of its own."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(model), num_threads=1, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    return interpreter


def run_litert(model: Path, inputs: Tensors) -> Tensors:
    interpreter = open_litert(model)
    ports = interpreter.get_input_details()
    for port in ports:
        interpreter.resize_tensor_input(port["index"], inputs[port["name"]].shape)
    interpreter.allocate_tensors()
    for port in ports:
        interpreter.set_tensor(port["index"], inputs[port["name"]])
    interpreter.invoke()
    return {o["name"]: interpreter.get_tensor(o["index"]) for o in interpreter.get_output_details()}


def profile(octavo: Octavo, model: Path) -> list[dict[str, Any]]:
    """The layers of a model's plan, without the wait for steady timings."""
    return octavo.json("profile", model, "--iterations", 1, "--time", 0.001)["layers"]
