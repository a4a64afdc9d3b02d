"""The installed libraries are small and tidy, and the examples build against them and work."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from networks import fashion_path
from support import ROOT, require, run_onnxruntime, sqnr_db

# One worker, so that the examples are built once.
pytestmark = pytest.mark.xdist_group("install")

MODEL = ROOT / "demo/fashion.onnx"
STRICT = "-Wall -Wextra -Wpedantic -Werror"


def output_of(*command: object, status: int = 0, **options) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout if status == 0 else " ".join(done.stderr.split())


@pytest.fixture(scope="module")
def prefix(octavo, tmp_path_factory) -> Path:
    """A stripped installation, which has been moved since."""
    build, folder = octavo.program.parent, tmp_path_factory.mktemp("install")
    require(build / "lib/liboctavo.so", "run `make`")
    output_of("cmake", "--install", build, "--strip", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def lib(prefix) -> Path:
    return next(prefix.rglob("liboctavo.so")).parent


@pytest.fixture(scope="module")
def examples(prefix) -> Path:
    build = prefix.parent / "examples"
    flags = (f"-DCMAKE_C_FLAGS=-std=c99 {STRICT}", "-DCMAKE_CXX_FLAGS=-Wall -Werror")
    output_of(
        "cmake", "-S", ROOT / "examples", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *flags
    )
    output_of("cmake", "--build", build)
    return build


@pytest.fixture(scope="module")
def garments(octavo, tmp_path_factory) -> tuple[Path, list[Path], list[int]]:
    """A compiled model, images, and their classes by ONNX Runtime."""
    folder = tmp_path_factory.mktemp("garments")
    with gzip.open(fashion_path("t10k-images-idx3")) as file:
        pixels = np.frombuffer(file.read(16 + 24 * 784), np.uint8, offset=16).reshape(24, 28, 28)
    (folder / "images").mkdir()
    files = [folder / f"images/{i}.ppm" for i in range(len(pixels))]
    for path, image in zip(files, pixels, strict=True):
        Image.fromarray(image).convert("RGB").save(path)
    (folder / "names.txt").write_text("".join(f"kind {i}\n" for i in range(10)))
    stored = ("--scale", 255, "--class-names", folder / "names.txt")
    octavo("compile", MODEL, *stored, "-o", folder / "model.oct")
    logits = run_onnxruntime(MODEL, {"image": pixels[:, None] / np.float32(255)})["logits"]
    return folder / "model.oct", files, logits.argmax(axis=1).tolist()


def test_the_runtime_is_small_and_needs_little(lib):
    runtime = lib / "liboctavo_runtime.so"
    assert runtime.stat().st_size < 3_000_000
    needed = set(re.findall(r"NEEDED.*\[lib([\w+]+)", output_of("readelf", "-d", runtime)))
    assert {"c", "fmt"} <= needed <= {"c", "m", "dl", "pthread", "gcc_s", "stdc++", "fmt"}
    assert b"protobuf" not in runtime.read_bytes()


@pytest.mark.parametrize("library", ["liboctavo_runtime.so", "liboctavo.so"])
def test_only_public_names_are_exported(prefix, lib, library):
    headers = "".join(path.read_text() for path in (prefix / "include/octavo").iterdir())
    public = set(re.findall(r"\w+", re.sub(r"//.*|/\*[\s\S]*?\*/", "", headers))) - {"State"}
    lines = output_of("nm", "-DC", "--defined-only", lib / library).splitlines()
    names = [line.split(maxsplit=2)[2] for line in lines if " A " not in line]
    assert [
        name for name in names if not re.match(r"([\w ]+ for |[\w:<>, ]+ )?octavo[_:]", name)
    ] == []
    assert set(re.findall(r"octavo::(\w+)", "\n".join(names))) <= public
    declared = set(re.findall(r"OCTAVO_C_PUBLIC [^(\n]*\b(octavo_\w+)\(", headers))
    exported = {name.split("@")[0] for name in names if name.startswith("octavo_")}
    assert exported == declared - {"octavo_extension"}


def test_the_program_is_installed(prefix, garments):
    assert "kind" in output_of(prefix / "bin/octavo", "run", garments[0], garments[1][0])


def test_classifying_in_c(examples, garments):
    model, files, classes = garments
    for file, label in list(zip(files, classes, strict=True))[:4]:
        assert output_of(examples / "classify", model, file) == f"{label} kind {label}\n"
    assert "octavo compile" in output_of(examples / "classify", MODEL, files[0], status=2)


@pytest.mark.parametrize(("package", "reads_onnx"), [("octavo-runtime", False), ("octavo", True)])
def test_pkg_config_finds_either_library(octavo, lib, garments, tmp_path, package, reads_onnx):
    model, files, classes = garments
    paths = os.environ | {"PKG_CONFIG_PATH": str(lib / "pkgconfig"), "LD_LIBRARY_PATH": str(lib)}
    flags = output_of("pkg-config", "--cflags", "--libs", package, env=paths).split()
    program = tmp_path / "classify"
    output_of("cc", ROOT / "examples/classify.c", *flags, "-o", program)
    assert output_of(program, model, files[0], env=paths).split()[0] == str(classes[0])
    octavo("compile", MODEL, "--scale", 255, "-o", tmp_path / "m.onnx")
    output_of(program, tmp_path / "m.onnx", files[0], env=paths, status=0 if reads_onnx else 2)


def test_classifying_asynchronously(examples, garments):
    model, files, classes = garments
    lines = output_of(examples / "classify_async", model, *files).splitlines()
    assert sorted(lines) == sorted(map("{} {}".format, files, classes))
    assert "truncated" in output_of(examples / "classify_async", *cut_short(model), status=2)


def cut_short(model: Path) -> tuple[Path, Path]:
    path = model.with_name("short.oct")
    path.write_bytes(model.read_bytes()[:1000])
    return path, model.with_name("images") / "0.ppm"


def test_quantizing_in_cpp(octavo, examples, garments, tmp_path):
    _, files, classes = garments
    result = tmp_path / "int8.oct"
    output_of(examples / "quantize", MODEL, files[0].parent, result, "scale=255")
    assert octavo.json("inspect", result)["precision"] == "int8"
    assert output_of(examples / "classify", result, files[0]).split()[0] == str(classes[0])


def thresholded(path: Path, op: str, domain: str = "", **attributes: object) -> Path:
    """Two dense layers with an operator between them."""
    rng = np.random.default_rng(1)
    weights = [numpy_helper.from_array(rng.normal(size=(16, 16)).astype("f"), n) for n in "uv"]
    nodes = [
        helper.make_node("MatMul", ["x", "u"], ["a"]),
        helper.make_node(op, ["a"], ["b"], domain=domain, **attributes),
        helper.make_node("MatMul", ["b", "v"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 16]) for name in "xy")
    opsets = [helper.make_opsetid("", 17)] + [helper.make_opsetid(domain, 3)] * bool(domain)
    graph = helper.make_graph(nodes, "g", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def test_a_custom_operator_runs_and_is_written_in_both_formats(octavo, examples, tmp_path):
    extension = ("--extension", examples / "libextension.so")
    extra = {"words": ["a", "b"], "word": "c", "sizes": [1, -2], "size": 3, "gains": [0.5]}
    custom = thresholded(tmp_path / "m.onnx", "Threshold", "com.example", level=0.25, **extra)
    standard = thresholded(tmp_path / "standard.onnx", "ThresholdedRelu", alpha=0.25)
    x = np.random.default_rng(2).normal(size=(60, 16)).astype("f")
    np.save(tmp_path / "x.npy", x[10:])
    inputs = {"x": x[:10]}
    expected = run_onnxruntime(standard, inputs)["y"]

    stored, exported, int8 = (tmp_path / name for name in ("m.oct", "again.onnx", "int8.oct"))
    octavo("compile", custom, *extension, *extension, "-o", stored)
    octavo("compile", stored, *extension, "-o", exported)
    octavo("quantize", custom, *extension, "--data", tmp_path / "x.npy", "-o", int8)
    for model, least_db in ((custom, 100), (stored, 100), (exported, 100), (int8, 25)):
        assert sqnr_db(octavo.infer(model, inputs, *extension)["y"], expected) > least_db
        # The library lies in the working folder, but nothing names it.
        message = octavo("inspect", model, status=2, cwd=examples).stderr
        assert "com.example.Threshold" in message
        assert "--extension" in message

    onnx.checker.check_model(exported)
    before, after = onnx.load(custom), onnx.load(exported)
    assert after.graph.node[1].attribute == before.graph.node[1].attribute
    assert ("com.example", 3) in [(opset.domain, opset.version) for opset in after.opset_import]


def test_faults_of_extensions_are_named(octavo, prefix, examples, lib, tmp_path):
    model = thresholded(tmp_path / "m.onnx", "Threshold", "com.example", level=1)
    good = examples / "libextension.so"
    (tmp_path / "copy.so").write_bytes(good.read_bytes())
    source = (ROOT / "examples/extension.c").read_text().replace("OCTAVO_EXTENSION_VERSION", "2")
    compiler = ("cc", "-shared", "-fPIC", f"-I{prefix}/include", "-xc", "-")
    output_of(*compiler, "-o", tmp_path / "newer.so", input=source)
    for libraries, message in (
        ([good], "com.example.Threshold: the attribute 'level' must be a float"),
        ([good, "copy.so"], "copy.so: the operator 'com.example.Threshold' is defined already"),
        (["newer.so"], "newer.so: it is for version 2 of the interface"),
        ([lib / "liboctavo_runtime.so"], "this is not an extension"),
        (["m.onnx"], "m.onnx: cannot load the extension"),
        (["libm.so.6"], "No such file"),
    ):
        options = [word for library in libraries for word in ("--extension", library)]
        assert message in output_of(
            octavo.program, "inspect", model, *options, status=2, cwd=tmp_path
        )
