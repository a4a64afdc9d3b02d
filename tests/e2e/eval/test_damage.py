"""The verdict fails every quantized model that is ruined for its task, and no sound one."""

from collections.abc import Iterator

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_sketch import quantize
from task_models import KINDS

SOUND = 0.85
RUINED = 0.7


def damages(
    model: onnx.ModelProto, random: np.random.Generator
) -> Iterator[tuple[str, str, object]]:
    """Each way to damage each layer and quantizer: its name, a constant, and the new value."""
    constants = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear":
            yield "coarse steps", node.input[1], constants[node.input[1]] * 64
            yield "clipped range", node.input[1], constants[node.input[1]] / 16
        if node.op_type != "DequantizeLinear" or node.input[0] not in constants:
            continue
        name, values = node.input[0], constants[node.input[0]]
        if values.dtype == np.int32:
            yield "wrong biases", name, values + random.integers(-40_000, 40_000, values.shape)
            continue
        yield "shuffled weights", name, random.permutation(values.ravel()).reshape(values.shape)
        yield "half the weights lost", name, values * (random.random(values.shape) < 0.5)
        yield "all the weights lost", name, values * 0
        yield "wrong weight scale", node.input[1], constants[node.input[1]] * 3


def with_constant(model: onnx.ModelProto, name: str, value: object) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    (tensor,) = (t for t in copy.graph.initializer if t.name == name)
    dtype = numpy_helper.to_array(tensor).dtype
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(value).astype(dtype), name))
    return copy


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_every_ruined_model_fails_and_the_sound_one_passes(octavo, tmp_path, kind, seed):
    task = kind(tmp_path / "float.onnx", seed)
    sound = quantize(octavo, task.model, task.draw())
    assert sound.report["int8_share"] > 40
    samples = task.draw()
    np.savez(tmp_path / "unseen.npz", **samples)
    wanted = task.outputs(task.model, samples)

    def verdict(path):
        compare = ("eval", path, "--data", tmp_path / "unseen.npz", "--reference", task.model)
        return octavo(*compare, "--threads", 1, status=None).returncode

    assert task.quality(task.outputs(sound.path, samples), wanted) > SOUND
    assert verdict(sound.path) == 0

    model, damaged = onnx.load(sound.path), tmp_path / "damaged.onnx"
    ruinous, missed = set(), []
    for way, name, value in damages(model, np.random.default_rng(seed)):
        onnx.save(with_constant(model, name, value), damaged)
        quality = task.quality(task.outputs(damaged, samples), wanted)
        if quality >= RUINED:
            continue
        ruinous.add(way)
        if verdict(damaged) != 1:
            missed.append((way, name, quality))
    assert not missed
    assert len(ruinous) >= 4
