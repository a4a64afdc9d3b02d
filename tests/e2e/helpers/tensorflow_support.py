"""TensorFlow as an oracle, and as the writer of the graphs that the tests import."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnx

from support import Octavo, Tensors, range_error, run_onnxruntime

# Float32 sums in another order differ by about 1e-6 of their size in each layer.
FLOAT_TOLERANCE = 1e-4


def load_tensorflow() -> ModuleType:
    """TensorFlow, quiet, on one thread, and on its own kernels instead of oneDNN's."""
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    import tensorflow

    tensorflow.config.threading.set_intra_op_parallelism_threads(1)
    return tensorflow


tf = load_tensorflow()
v1 = tf.compat.v1


@contextmanager
def control_flow_version(version: int) -> Iterator[None]:
    """Version 1 writes Switch, Merge and TensorArray nodes; version 2 If, While and TensorList."""
    if version == 1:
        v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def noise(*shape: int, seed: int = 0) -> np.ndarray:
    """Uniform in [-1, 1)."""
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def run_session(session: Any, inputs: Tensors, outputs: list[str]) -> Tensors:
    def tensor(name: str) -> str:
        return name if ":" in name else f"{name}:0"

    feeds = {tensor(name): value for name, value in inputs.items()}
    return session.run({name: tensor(name) for name in outputs}, feeds)


def run_frozen(path: Path, inputs: Tensors, outputs: list[str]) -> Tensors:
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
        return run_session(session, inputs, outputs)


def run_checkpoint(meta: Path, inputs: Tensors, outputs: list[str]) -> Tensors:
    with tf.Graph().as_default(), v1.Session() as session:
        v1.train.import_meta_graph(str(meta)).restore(session, str(meta.with_suffix("")))
        return run_session(session, inputs, outputs)


def run_saved_model(folder: Path, inputs: Tensors) -> Tensors:
    with tf.Graph().as_default(), v1.Session() as session:
        meta = v1.saved_model.load(session, ["serve"], str(folder))
        ports = meta.signature_def["serving_default"]
        feeds = {ports.inputs[name].name: value for name, value in inputs.items()}
        return session.run({name: port.name for name, port in ports.outputs.items()}, feeds)


def write_graph(
    path: Path, build: Callable[..., Any], inputs: Tensors, *, fixed: bool = True
) -> Tensors:
    """Writes the graph of `build`, and returns its outputs y0, y1, ... for `inputs`.

    Unless `fixed`, the graph knows only the rank and the last dimension of each input.
    """
    with tf.Graph().as_default() as graph, v1.Session() as session:
        placeholders = []
        for name, value in inputs.items():
            shape = [n if fixed else None for n in value.shape[:-1]] + list(value.shape[-1:])
            placeholders.append(v1.placeholder(value.dtype, shape, name))
        results = tf.nest.flatten(build(*placeholders))
        names = [tf.identity(y, f"y{i}").op.name for i, y in enumerate(results)]
        path.write_bytes(graph.as_graph_def().SerializeToString())
        return run_session(session, inputs, names)


def freeze(model: Any, spec: Any) -> bytes:
    """A model as a frozen graph, with its control flow lowered to that of TensorFlow 1."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    function = tf.function(lambda x: model(x)).get_concrete_function(spec)
    return convert_variables_to_constants_v2(function).graph.as_graph_def().SerializeToString()


def assert_close(actual: Tensors, expected: Tensors, tolerance: float = FLOAT_TOLERANCE) -> None:
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        wanted = np.asarray(value)
        assert (actual[name].dtype, actual[name].shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f" and wanted.size > 0:
            assert range_error(actual[name], wanted) <= tolerance, name
        else:
            np.testing.assert_array_equal(actual[name], wanted, name)


def check_model(
    octavo: Octavo,
    model: Path,
    inputs: Tensors,
    expected: Tensors,
    export: Path,
    *args: object,
    tolerance: float = FLOAT_TOLERANCE,
) -> None:
    """The model gives `expected` in Octavo, and so does its `export` in ONNX Runtime."""
    assert_close(octavo.infer(model, inputs, *args), expected, tolerance)
    octavo("compile", model, "-o", export, *args)
    assert_close(run_onnxruntime(export, inputs, optimize=False), expected, tolerance)


def operators_of(export: Path) -> list[str]:
    return [node.op_type for node in onnx.load(export).graph.node]
