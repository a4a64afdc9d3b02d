"""The ways in which TensorFlow saves a model, and what training leaves in them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from support import Octavo
from tensorflow_support import (
    assert_close,
    check_model,
    control_flow_version,
    freeze,
    noise,
    operators_of,
    run_saved_model,
    run_session,
    tf,
    v1,
    write_graph,
)

pytestmark = pytest.mark.xdist_group("tensorflow")

layers = tf.keras.layers
INPUTS = {"x": noise(3, 4)}


def write_training_checkpoint(prefix: Path, *, resources: bool = False, seed: int = 0) -> Any:
    """Saves a classifier with dropout, a loss and an optimizer, and returns its logits."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        labels = v1.placeholder(tf.int64, [None], "labels")
        rate = v1.placeholder(tf.float32, [], "rate")
        first = v1.Variable(noise(4, 6, seed=seed), name="first", use_resource=resources)
        second = v1.Variable(noise(6, 5, seed=seed), name="second", use_resource=resources)
        logits = tf.matmul(tf.nn.dropout(tf.nn.relu(x @ first), rate), second, name="logits")
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        v1.summary.scalar("right", tf.reduce_sum(tf.cast(tf.argmax(logits, 1) == labels, "int32")))
        average = v1.Variable(np.zeros(6, np.float32), trainable=False, use_resource=resources)
        average.assign_add(tf.reduce_mean(x @ first, 0))
        v1.train.AdamOptimizer().minimize(loss + tf.nn.l2_loss(first))
        session.run(v1.global_variables_initializer())
        v1.train.Saver({"a": first, "b": second}).save(session, str(prefix))
        return run_session(session, INPUTS | {"rate": np.float32(0)}, ["logits"])


@pytest.mark.parametrize("resources", [False, True])
def test_a_training_checkpoint_is_cut_down_to_its_network(
    octavo: Octavo, tmp_path: Path, resources: bool
) -> None:
    expected = write_training_checkpoint(tmp_path / "net.ckpt-7", resources=resources)
    check_model(octavo, tmp_path / "net.ckpt-7.meta", INPUTS, expected, tmp_path / "net.onnx")


def test_weights_name_another_checkpoint(octavo: Octavo, tmp_path: Path) -> None:
    write_training_checkpoint(tmp_path / "early")
    expected = write_training_checkpoint(tmp_path / "late", seed=1)
    for name in ("late", "late.index", "late.data-00000-of-00001"):
        actual = octavo.infer(tmp_path / "early.meta", INPUTS, "--weights", tmp_path / name)
        assert_close(actual, expected)


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
def test_a_damaged_or_missing_checkpoint_file_is_named(
    octavo: Octavo, tmp_path: Path, suffix: str
) -> None:
    write_training_checkpoint(tmp_path / "net")
    file = tmp_path / f"net.{suffix}"
    good = file.read_bytes()
    for bad in (good[:20] + bytes([good[20] ^ 1]) + good[21:], good[:50], b""):
        file.write_bytes(bad)
        assert f"{file}: the file is damaged" in octavo.error("inspect", tmp_path / "net.meta")
    file.unlink()
    assert str(file) in octavo.error("inspect", tmp_path / "net.meta")


def test_a_text_graph_with_recorded_shapes_loads(octavo: Octavo, tmp_path: Path) -> None:
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        half = tf.cast(tf.constant(0.25, tf.float16, [2]), tf.float32)
        tf.nn.top_k(tf.nn.bias_add(x @ noise(4, 2), half), name="best")
        tf.io.write_graph(graph.as_graph_def(add_shapes=True), str(tmp_path), "net.pbtxt")
        expected = run_session(session, INPUTS, ["best", "best:1"])
    assert_close(octavo.infer(tmp_path / "net.pbtxt", INPUTS), expected)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "make_flag",
    [
        lambda: tf.logical_not(tf.constant(True)),
        lambda: v1.placeholder_with_default(False, [], "mode"),
        lambda: v1.placeholder_with_default(True, [], "is_training"),
        lambda: v1.placeholder(tf.bool, name="phase_train"),
    ],
    ids=["constant", "default", "default-true", "placeholder"],
)
def test_the_training_branch_is_left_out(
    octavo: Octavo, tmp_path: Path, make_flag: Callable[[], Any], version: int
) -> None:
    with control_flow_version(version), tf.Graph().as_default() as graph:
        x, flag = v1.placeholder(tf.float32, [None, 4], "x"), make_flag()

        def noisy() -> Any:
            return tf.cond(flag, lambda: x + tf.random.normal([4]), lambda: tf.ones_like(x))

        tf.identity(tf.cond(flag, noisy, lambda: tf.cond(flag, noisy, lambda: x * 2)), "y")
    (tmp_path / "net.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert_close(octavo.infer(tmp_path / "net.pb", INPUTS), {"y": INPUTS["x"] * 2})


def test_fake_quantization_is_exported_as_a_quantizer(octavo: Octavo, tmp_path: Path) -> None:
    def build(x: Any) -> Any:
        fake_quant = tf.quantization.fake_quant_with_min_max_args
        return fake_quant(x, -1, 1.5) @ fake_quant(noise(4, 2), -1, 1, narrow_range=True)

    expected = write_graph(tmp_path / "net.pb", build, INPUTS)
    check_model(octavo, tmp_path / "net.pb", INPUTS, expected, tmp_path / "net.onnx")
    operators = operators_of(tmp_path / "net.onnx")
    assert (operators.count("QuantizeLinear"), operators.count("DequantizeLinear")) == (1, 2)


class Scaler(tf.Module):
    def __init__(self) -> None:
        self.factor = tf.Variable(noise(4))

    @tf.function(input_signature=[tf.TensorSpec([None, 4], name="x")])
    def scale(self, x: Any) -> dict[str, Any]:
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: x * self.factor, lambda: x / self.factor)
        return {"scaled": y, "again": y, "best": tf.nn.top_k(y).indices}

    @tf.function(input_signature=[tf.TensorSpec([None, 4], name="x")])
    def accumulate(self, x: Any) -> Any:
        self.factor.assign_add(x[0])
        return x * self.factor


def test_ports_take_their_names_from_the_signature(octavo: Octavo, tmp_path: Path) -> None:
    module, folder = Scaler(), tmp_path / "saved"
    tf.saved_model.save(module, str(folder), module.scale)
    for inputs in (INPUTS, {"x": -INPUTS["x"]}):
        expected = run_saved_model(folder, inputs)
        check_model(octavo, folder, inputs, expected, tmp_path / "net.onnx")
    actual = octavo.infer(folder / "saved_model.pb", inputs, "--inputs", "x", "--outputs", "best")
    assert_close(actual, {"best": expected["best"]})


def test_a_signature_may_feed_a_tensor_behind_a_parser(octavo: Octavo, tmp_path: Path) -> None:
    with tf.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder(tf.string, [None])
        x = tf.io.parse_example(examples, {"f": tf.io.FixedLenFeature([4], tf.float32)})["f"]
        y = x @ v1.Variable(noise(4, 2))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y})
    assert_close(octavo.infer(tmp_path / "saved", INPUTS), {"y": INPUTS["x"] @ noise(4, 2)})


def test_saved_models_that_do_not_say_what_to_run_are_refused(
    octavo: Octavo, tmp_path: Path
) -> None:
    module = Scaler()
    for signatures, message in (
        ({"one": module.scale, "two": module.accumulate}, "two: --outputs StatefulPartitionedCall"),
        ({}, "has no signature"),
        (module.accumulate, "changes the variable"),
    ):
        tf.saved_model.save(module, str(tmp_path), signatures)
        assert message in octavo.error("inspect", tmp_path)


def image_layers() -> list[Any]:
    return [
        layers.Rescaling(0.5, 0.1),
        layers.Conv2D(8, 3, 2, "same", activation="hard_swish"),
        layers.BatchNormalization(),
        layers.SeparableConv2D(8, 3, padding="same", dilation_rate=2, activation="relu6"),
        layers.Conv2DTranspose(4, 3, 2, "same"),
        layers.PReLU(shared_axes=[1, 2]),
        layers.UpSampling2D(),
        layers.GroupNormalization(2),
        layers.Dropout(0.5),
        layers.GlobalAveragePooling2D(),
        layers.Dense(5, "softmax"),
    ]


def sequence_layers() -> list[Any]:
    return [
        layers.Conv1D(6, 3, padding="causal", dilation_rate=2),
        layers.LayerNormalization(),
        layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
        layers.GRU(3),
    ]


@pytest.mark.parametrize(
    ("make_layers", "shape"), [(image_layers, (10, 12, 3)), (sequence_layers, (7, 5))]
)
def test_keras_models_match_tensorflow(
    octavo: Octavo, tmp_path: Path, make_layers: Callable[[], list[Any]], shape: tuple[int, ...]
) -> None:
    model = tf.keras.Sequential([layers.Input(shape, name="x"), *make_layers()])
    for i, weight in enumerate(model.weights):
        weight.assign(noise(*weight.shape, seed=i) * 0.5 + ("variance" in weight.name))
    model.export(str(tmp_path / "saved"), verbose=False)
    inputs = {"x": noise(2, *shape)}
    expected = {"output_0": model(inputs["x"]).numpy()}
    check_model(octavo, tmp_path / "saved", inputs, expected, tmp_path / "net.onnx")

    (tmp_path / "frozen.pb").write_bytes(freeze(model, tf.TensorSpec([None, *shape], name="x")))
    assert_close(octavo.infer(tmp_path / "frozen.pb", inputs), {"Identity": expected["output_0"]})
