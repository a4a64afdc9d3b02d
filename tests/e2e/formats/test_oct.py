"""Every command takes .oct files, which are as the manual describes them, and open for ever."""

import ctypes
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from support import ROOT, range_error, run_onnxruntime, sqnr_db

MODEL = ROOT / "demo/fashion.onnx"
GOLDEN = ROOT / "tests/formats/oct/golden"
IMAGES = {"image": np.random.default_rng(1).random((40, 1, 28, 28), np.float32)}


def golden_source() -> onnx.ModelProto:
    """What the golden files were compiled from, with --scale 255 --resize 9 --layout nchw.

    It has INT8 and float16 weights, a body, a symbol, and attributes of most types.
    """

    def wave(*shape: int) -> np.ndarray:
        return (np.arange(np.prod(shape)) * 37 % 41 - 20).reshape(shape)

    constants = {
        "step": np.float32(1 / 255),
        "zero": np.uint8(0),
        "filters": wave(8, 3, 3, 3).astype(np.int8),
        "steps": np.arange(1, 9, dtype=np.float32) / 64,
        "halves": (wave(8, 4) / 16).astype(np.float16),
        "limit": np.float32(0.5),
    }
    node = helper.make_node

    def value(name: str, shape: list | None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    def branch(op: str, **attributes: object) -> onnx.GraphProto:
        body = [node(op, ["logits"], [op], **attributes)]
        return helper.make_graph(body, op, [], [value(op, None)])

    nodes = [
        node("QuantizeLinear", ["image", "step", "zero"], ["bytes"]),
        node("DequantizeLinear", ["bytes", "step", "zero"], ["x"]),
        node("DequantizeLinear", ["filters", "steps"], ["w"], axis=0),
        node("Conv", ["x", "w"], ["map"], auto_pad="SAME_UPPER", strides=[2, 2]),
        node("ReduceMean", ["map"], ["features"], axes=[2, 3], keepdims=0),
        node("Cast", ["halves"], ["dense"], to=TensorProto.FLOAT),
        node("MatMul", ["features", "dense"], ["logits"]),
        node("ReduceMax", ["image"], ["peak"], keepdims=0),
        node("Greater", ["peak", "limit"], ["bright"]),
        node(
            "If",
            ["bright"],
            ["scores"],
            then_branch=branch("LeakyRelu", alpha=0.25),
            else_branch=branch("Softmax"),
        ),
    ]
    graph = helper.make_graph(
        nodes,
        "golden",
        [value("image", ["batch", 3, 8, 8])],
        [value("scores", ["batch", 4])],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"names": "[north, east, south, west]"})
    return model


def version_of(path: Path) -> int:
    return struct.unpack_from("<I", path.read_bytes(), 8)[0]


@pytest.fixture(scope="module")
def compiled(octavo, tmp_path_factory) -> Path:
    path = tmp_path_factory.mktemp("oct") / "fashion.oct"
    octavo("compile", MODEL, "--scale", 255, "-o", path)
    return path


def test_every_version_has_a_golden_file_that_still_runs(octavo, compiled, tmp_path):
    source = golden_source().SerializeToString()
    pixels = np.random.default_rng(2).integers(0, 256, (9, 9, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "image.png")
    for version in range(1, version_of(compiled) + 1):
        golden = GOLDEN / f"v{version}.oct"
        assert version_of(golden) == version
        for peak in (1, 0.4):
            x = {"image": peak * np.random.default_rng(3).random((2, 3, 8, 8), np.float32)}
            expected = run_onnxruntime(source, x, optimize=False)["scores"]
            assert range_error(octavo.infer(golden, x)["scores"], expected) < 1e-5
        assert "west" in octavo("run", golden, tmp_path / "image.png").stdout
        assert "resize=9" in octavo("inspect", golden).stdout


class DocumentedReader:
    """Reads a file by docs/reference/oct.md alone."""

    def __init__(self, file: bytes) -> None:
        xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
        xxh3.restype = ctypes.c_uint64
        xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
        magic, _, count, size, checksum = struct.unpack_from("<8sIIQQ", file)
        assert (magic, size) == (b"\x89OCT\r\n\x1a\n", len(file))
        end = -(-(32 + 32 * count) // 64) * 64
        assert xxh3(file[:24] + file[32:end], end - 8) == checksum
        sections = {}
        for tag, _, offset, size, checksum in struct.iter_unpack(
            "<4sIQQQ", file[32:][: 32 * count]
        ):
            assert offset == end
            end += size
            sections[tag] = file[offset:end]
            assert xxh3(sections[tag], size) == checksum
        self.rest, self.data = iter(sections[b"GRPH"]), sections[b"DATA"]

    def number(self) -> int:
        byte = next(self.rest)
        return byte if byte < 128 else byte - 128 + 128 * self.number()

    def integer(self) -> int:
        folded = self.number()
        return folded // 2 if folded % 2 == 0 else -(folded + 1) // 2

    def real(self) -> float:
        return struct.unpack("<f", bytes(next(self.rest) for _ in range(4)))[0]

    def list_of(self, *parts) -> list:
        rows = [[part() for part in parts] for _ in range(self.number())]
        return rows if len(parts) > 1 else [row[0] for row in rows]

    def text(self) -> str:
        return bytes(self.list_of(self.rest.__next__)).decode()

    def texts(self) -> list[str]:
        return self.list_of(self.text)

    def shape(self) -> list | None:
        kinds = [lambda: None, self.number, self.text, self.number]
        return self.list_of(lambda: kinds[self.number()]()) if self.number() else None

    def tensor(self) -> np.ndarray:
        dtype, shape, offset = self.text(), self.list_of(self.integer), self.number()
        return np.frombuffer(self.data, dtype, int(np.prod(shape)), offset).reshape(shape)

    def attribute(self) -> object:
        lists = [lambda item=item: self.list_of(item) for item in (self.integer, self.real)]
        plain = [self.number, self.integer, self.real, self.text, self.text]
        return [*plain, *lists, self.texts, self.tensor, self.graph][self.number() - 1]()

    def graph(self) -> dict:
        text, number = self.text, self.number
        attributes = lambda: dict(self.list_of(text, self.attribute))  # noqa: E731
        return {
            "metadata": dict(self.list_of(text, text)),
            "inputs": self.list_of(text, text, text, self.shape),
            "constants": dict(self.list_of(text, self.tensor)),
            "nodes": self.list_of(
                text, self.texts, text, attributes, lambda: self.list_of(number), self.texts
            ),
            "outputs": self.list_of(text, text, number, self.shape),
        }


def test_the_format_is_as_documented(octavo, tmp_path):
    source = golden_source()
    onnx.save(source, tmp_path / "m.onnx")
    octavo("compile", tmp_path / "m.onnx", "--layout", "nchw", "-o", tmp_path / "m.oct")
    reader = DocumentedReader((tmp_path / "m.oct").read_bytes())
    graph = reader.graph()
    assert not any(reader.rest)
    assert graph["metadata"]["octavo.class_names"] == "north\neast\nsouth\nwest"
    assert graph["inputs"] == [["image", "NCHW", "float32", ["batch", 3, 8, 8]]]
    filters = numpy_helper.to_array(source.graph.initializer[2])
    assert np.array_equal(graph["constants"]["filters"], filters)
    attributes = {node[2]: node[3] for node in graph["nodes"]}
    assert attributes["Conv"]["strides"] == [2, 2]
    assert attributes["If"]["then_branch"]["nodes"][0][2:4] == ["LeakyRelu", {"alpha": 0.25}]


def test_a_float_model_gives_the_same_bytes_and_the_same_file(octavo, compiled, tmp_path):
    expected = octavo.infer(MODEL, IMAGES)["logits"]
    assert octavo.infer(compiled, IMAGES)["logits"].tobytes() == expected.tobytes()
    for source, options in ((MODEL, ("--scale", 255, "--isa", "scalar")), (compiled, ())):
        octavo("compile", source, *options, "-o", tmp_path / "again.oct")
        assert (tmp_path / "again.oct").read_bytes() == compiled.read_bytes()


def test_float16_weights_take_half_the_room(octavo, compiled, tmp_path):
    halves, exported, again = (tmp_path / name for name in ("h.oct", "h.onnx", "again.oct"))
    octavo("compile", compiled, "--precision", "fp16", "-o", halves)
    assert halves.stat().st_size < 0.55 * compiled.stat().st_size
    assert octavo.json("inspect", halves)["precision"] == "fp16"
    logits = octavo.infer(halves, IMAGES)["logits"]
    assert 50 < sqnr_db(logits, run_onnxruntime(MODEL, IMAGES)["logits"]) < 90

    octavo("compile", halves, "-o", again)
    assert again.read_bytes() == halves.read_bytes()

    octavo("compile", halves, "-o", exported)
    assert range_error(logits, run_onnxruntime(exported, IMAGES)["logits"]) < 1e-4
    octavo("compile", exported, "-o", again)
    assert again.stat().st_size < 0.55 * compiled.stat().st_size
    assert octavo.infer(again, IMAGES)["logits"].tobytes() == logits.tobytes()


def test_p19_an_int8_file_is_the_model_that_was_measured(octavo, compiled, tmp_path):
    np.save(tmp_path / "data.npy", IMAGES["image"])
    results = []
    for name in ("int8.oct", "int8.onnx"):
        data = ("--data", tmp_path / "data.npy", "--samples", 8, "--threads", 1)
        assert (
            octavo("quantize", compiled, *data, "-o", tmp_path / name, status=None).returncode < 2
        )
        results.append(octavo.infer(tmp_path / name, IMAGES)["logits"].tobytes())
    assert results[0] == results[1]
    assert octavo.json("inspect", tmp_path / "int8.oct")["precision"] == "int8"
    assert (tmp_path / "int8.oct").stat().st_size < 0.4 * compiled.stat().st_size


def test_every_command_takes_it(octavo, compiled, tmp_path):
    data, tuned = tmp_path / "data.npy", tmp_path / "tuned.oct"
    np.save(data, IMAGES["image"])
    np.save(tmp_path / "one.npy", IMAGES["image"][:1])
    recipe = tmp_path / "recipe.yaml"
    for command, *options in (
        ("run", tmp_path / "one.npy", "--device", "reference"),
        ("eval", "--data", data, "--reference", MODEL),
        ("check", "--input", tmp_path / "one.npy"),
        ("bench", "--iterations", 2),
        ("profile", "--iterations", 2),
        ("calibrate", "--data", data, "--samples", 4, "-o", recipe),
    ):
        assert "error" not in octavo.json(command, compiled, *options, "--threads", 1)
    budget = ("--min-sqnr", 10, "--samples", 8, "--threads", 1)
    assert octavo.json("tune", compiled, "--data", data, *budget, "-o", tuned)["budget_met"]
    assert octavo.json("inspect", tuned)["format"] == "oct"
    octavo("compile", compiled, "--recipe", recipe, "-o", tmp_path / "int8.oct")
    assert octavo.json("inspect", tmp_path / "int8.oct")["precision"] == "int8"


def test_options_mean_the_same_as_for_the_source(octavo, compiled):
    cut = onnx.load(MODEL).graph.node[-2].output[0]
    for options in (
        ("--shape", "2,1,32,32"),
        ("--batch", 3),
        ("--outputs", cut),
        ("--inputs", cut),
    ):
        ours, source = (
            octavo.json("inspect", model, *options, "--scale", 255) for model in (compiled, MODEL)
        )
        assert (ours["inputs"], ours["outputs"]) == (source["inputs"], source["outputs"])
    assert "--weights" in octavo.error("inspect", compiled, "--weights", MODEL)


def test_the_content_decides_and_damage_is_named(octavo, compiled, tmp_path):
    file = compiled.read_bytes()
    (tmp_path / "model.bin").write_bytes(file)
    assert octavo.json("inspect", tmp_path / "model.bin")["format"] == "oct"
    for damaged, message in (
        (file[:3], "truncated"),
        (file[:-1], "truncated"),
        (file[:9999] + b"\1\2\3" + file[10002:], "checksum"),
        (file[:8] + b"\x07" + file[9:], "newer Octavo: it uses version 7"),
        (file.replace(b"\r\n", b"\n"), "not an .oct file"),
    ):
        (tmp_path / "bad.oct").write_bytes(damaged)
        assert message in " ".join(octavo.error("inspect", tmp_path / "bad.oct").split())
