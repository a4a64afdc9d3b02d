"""The includes of the C++ sources keep to the architecture's layers."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import ROOT

# From the bottom up. A folder includes only itself and earlier rows.
FORMATS = ["oct", "onnx", "caffe", "tensorflow", "tflite", "openvino"]
ROWS = [
    ["base"],
    ["ir", "kernels", "data"],
    ["ops"],
    ["interp", "runtime"],
    ["passes", "formats/common"],
    [f"formats/{name}" for name in FORMATS],
    ["formats/registry", "compile"],
    ["session", "render"],
    ["preprocess", "bench"],
    ["eval"],
    ["quant"],
    ["tune"],
    ["report"],
    ["cli"],
]
ROW_OF = {layer: row for row, layers in enumerate(ROWS) for layer in layers}
PUBLIC = "include/octavo"

# The public headers that each layer implements.
PUBLIC_HEADERS = {
    "base": "c_extension c_types error export output_files progress tensor",
    "data": "dataset metric synth",
    "session": "extension inference layout model octavo_c queue tensor_info version",
    "preprocess": "model_options preprocess",
    "bench": "benchmark profile",
    "eval": "check comparison evaluate streaming_evaluator",
    "quant": "quantize recipe shards",
    "tune": "tune",
    "report": "octavo report summary",
}
IMPLEMENTED_IN = {
    f"octavo/{name}.h": layer for layer, names in PUBLIC_HEADERS.items() for name in names.split()
}

# Third-party headers by the start of their names, and the layers that wrap them.
WRAPPERS = {
    "CLI/": {"cli"},
    "flatbuffers/": {"formats/tflite"},
    "fmt/": set(ROW_OF),
    "google/protobuf/": {"formats/onnx", "formats/caffe", "formats/tensorflow"},
    "immintrin.h": {"kernels"},
    "cpuid.h": {"kernels"},
    "arm_neon.h": {"kernels"},
    "iconv.h": {"data"},
    "jpeglib.h": {"data"},
    "jerror.h": {"data"},
    "nlohmann/": {"bench", "cli", "data", "formats/common", "render", "report"},
    "png.h": {"data"},
    "pugixml.hpp": {"formats/openvino"},
    "tiffio.h": {"data"},
    "webp/": {"data"},
    "xxhash.h": {"base", "formats/oct"},
    "yaml-cpp/": {"data", "formats/common", "quant", "cli"},
    "zip.h": {"data"},
    "zlib.h": {"data"},
}
STANDARD_OR_POSIX = re.compile(
    r"[a-z_]+|sys/\w+\.h|(dlfcn|fcntl|pthread|sched|signal|std\w+|unistd)\.h"
)
TYPE_DEFINITION = re.compile(r"(?:struct|class|enum class) (\w+)(?: final)?(?: : .*)? \{")


def layer_of(path: str) -> str:
    """The layer of a path under src/: the innermost one that holds it."""
    folders = [folder.as_posix() for folder in Path(path).parents]
    return next((folder for folder in folders if folder in ROW_OF), folders[0])


def may_include(layer: str, include: str) -> bool:
    """`include` is written as in the source, in quotes or angle brackets."""
    header = include[1:-1]
    if include.startswith("<"):
        wrapped = any(header.startswith(k) and layer in v for k, v in WRAPPERS.items())
        return wrapped or STANDARD_OR_POSIX.fullmatch(header) is not None
    is_public = header.startswith("octavo/")
    if is_public and layer in ("cli", PUBLIC):
        return True
    other = IMPLEMENTED_IN[header] if is_public else layer_of(header)
    if layer == "cli":
        return other in ("cli", "render") or header == "report/result_json.h"
    if other == layer:
        return True
    return layer != PUBLIC and ROW_OF.get(other, len(ROWS)) < ROW_OF[layer]


def sources() -> Iterator[tuple[str, Path]]:
    """Each C++ file of the product, after its layer."""
    for path in sorted((ROOT / PUBLIC).rglob("*.h")):
        yield PUBLIC, path
    for path in sorted((ROOT / "src").rglob("*")):
        if path.suffix in (".h", ".cpp", ".inc"):
            yield layer_of(path.relative_to(ROOT / "src").as_posix()), path


def test_every_folder_has_a_row():
    assert {layer for layer, _ in sources()} - {PUBLIC} <= set(ROW_OF)


def test_sources_include_only_what_their_layer_may():
    includes = [
        (layer, path, include)
        for layer, path in sources()
        for include in re.findall(r'^\s*#\s*include\s*([<"].*?[>"])', path.read_text(), re.M)
    ]
    assert includes
    faults = [
        f"{path.relative_to(ROOT)} includes {include}"
        for layer, path, include in includes
        if not may_include(layer, include)
    ]
    assert not faults, "\n".join(faults)


def test_the_files_with_flags_of_their_own_exist():
    """CMake says nothing when such a file is moved, and the file silently loses its flags."""
    named = [
        path.parent / name
        for path in (ROOT / "src").rglob("CMakeLists.txt")
        for files in re.findall(r"set_source_files_properties\(([^)]*?)PROP", path.read_text())
        for name in files.split()
        if "$" not in name
    ]
    assert named
    assert [path for path in named if not path.exists()] == []


def linked_types(text: str) -> Iterator[str]:
    """The full names of the types that a file defines outside unnamed namespaces."""
    namespaces = []
    for line in text.splitlines():
        if opened := re.fullmatch(r"namespace ?(?:OCTAVO_PUBLIC )?([\w:]*) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif all(namespaces) and (defined := TYPE_DEFINITION.match(line)):
            yield "::".join([*namespaces, defined[1]])


def test_no_two_files_define_one_type():
    """The linker would mix their inline functions without a word."""
    counts = Counter(name for _, path in sources() for name in set(linked_types(path.read_text())))
    assert counts["octavo::Tensor"] == 1
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(
    ("layer", "include"),
    [
        ("ir", '"ops/nn/window.h"'),
        ("kernels", '"ir/graph.h"'),
        ("ops", '"../session/ports.h"'),
        ("formats/common", '"formats/onnx/import.h"'),
        ("formats/tflite", '"formats/tensorflow/import.h"'),
        ("session", '"octavo/quantize.h"'),
        ("cli", '"base/text.h"'),
        ("cli", '"report/contents.h"'),
        ("runtime", "<immintrin.h>"),
        ("data", "<unheard/of.h>"),
        (PUBLIC, '"base/text.h"'),
        (PUBLIC, "<fmt/core.h>"),
    ],
)
def test_a_breach_is_noticed(layer, include):
    assert not may_include(layer, include)
