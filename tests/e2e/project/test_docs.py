"""Every example in the README and the docs runs, and what their text refers to exists.

Each page starts in a fresh folder of stand-ins (stand_ins.py), and its blocks run in order. A block
that cannot run here must be accounted for in one of the tables below.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import manual
from manual import PAGES, Block, blocks
from stand_ins import classifier, write_stand_ins, write_vocabulary
from support import ROOT, cached_path, require

# One worker, so that the stand-ins are made once.
pytestmark = pytest.mark.xdist_group("docs")

# The tutorial's blocks build on each other across languages, so it has a test of its own.
TUTORIAL = "docs/guide/tutorial.md"

# Only these are run, so that no example can install anything on the machine of whoever tests.
RUNNABLE = r"octavo |cc |c\+\+ |\./\w+( |$)|python3 \w+\.py$"

# Commands that are not run here, and why. The make targets and scripts that they name must exist.
ELSEWHERE = {
    r"make (demo|test)\b": "CI runs them",
    r"curl .* https://huggingface.co/": "`make models` downloads the same model for test_tutorial",
    r"make install ": "test_install.py installs, as the fixture here does",
    r"pip install ": "test_wheel.py installs the package",
    r"scripts/(fuzz|check_release).sh|build/fuzz/": "takes an hour",
    r"cmake |ctest ": "make does this",
    r"build/tests/|\$\(scripts/python_env.sh test\) -m pytest": "these are the tests",
    r"make benchmark|build/benchmarks/|\$\(scripts/python_env.sh test\) benchmarks/": "a benchmark",
    r"\$\(scripts/python_env.sh export\) demo/train.py": "trains for minutes",
}

# Blocks in the language "text" that are not examples, by their page and how they start.
NOT_EXAMPLES = {
    ("docs/internals/architecture.md", "file -> formats"): "a diagram",
    ("docs/reference/verdict.md", "SQNR ="): "a formula",
}

# For each page with C++ fragments: the code that they assume, and what must hold after them.
CPP_CONTEXTS = {
    "docs/reference/preprocessing.md": (
        'octavo::Model model = octavo::read_model("net.onnx");',
        'model.inputs().at(1).name == "image/uv"',
    ),
    "docs/guide/serving.md": (
        """const auto compiled = octavo::compile(octavo::read_model("net.int8.onnx"));
        static float pixels[3 * 224 * 224], scores[1000];
        int frames = 2, shown = 0;
        const auto read_frame = [&](float*) { return frames-- > 0; };
        const auto show = [&](const float* values) { shown += values[0] > values[1]; };
        const std::vector<octavo::Sample> samples(3, octavo::read_sample("cat.jpg"));
        std::vector<octavo::Tensor> results(3);""",
        "shown == 2 && results[2].size() == 1000",
    ),
}

PYTHON_CONTEXT = """
import numpy
loader = [(batch, numpy.zeros(4, int)) for batch in numpy.split(numpy.load("samples.npy"), 4)]
"""

# The test of each block that shows a file, by its page and how it starts. `@shows` fills this.
FILES = {}


def shows(page: str, start: str):
    def register(test):
        FILES[page, start] = test
        return test

    return register


def key_in(table: dict, block: Block) -> tuple[str, str] | None:
    return next((k for k in table if k[0] == block.page and block.text.startswith(k[1])), None)


def pages_with(*languages: str) -> list[str]:
    return [page for page in PAGES if page != TUTORIAL and blocks(page, *languages)]


def quoted_source(block: Block) -> str | None:
    """The source file that a block quotes, if the block's first line names one."""
    match = re.match(r"// (src/\S+)\n", block.text)
    return match and match[1]


def commands_of(block: Block) -> list[str]:
    lines = block.text.replace("\\\n", " ").splitlines()
    if block.language == "console":
        return [line[2:] for line in lines if line.startswith("$ ")]
    return [line for line in lines if line.strip() and not line.startswith("#")]


def runs_here(command: str) -> bool:
    return bool(re.match(RUNNABLE, command)) and not runs_elsewhere(command)


def runs_elsewhere(command: str) -> bool:
    return any(re.match(pattern, command) for pattern in ELSEWHERE)


@pytest.fixture(scope="module")
def stand_ins(octavo, tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("stand-ins")
    write_stand_ins(octavo, folder)
    return folder


@pytest.fixture(scope="module")
def environment(octavo, tmp_path_factory) -> dict[str, str]:
    """The environment variables of a user who has installed Octavo."""
    build, prefix = octavo.program.parent, tmp_path_factory.mktemp("prefix")
    require(build / "lib/liboctavo.so", "run `make`")
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True)
    lib = next(prefix.rglob("liboctavo.so")).parent
    return os.environ | {
        "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(lib / "pkgconfig"),
        "LD_LIBRARY_PATH": str(lib),
        "PYTHONPATH": str(build / "python"),
    }


@pytest.fixture
def shell(stand_ins, environment, tmp_path):
    """Runs a command in tmp_path, among the stand-ins, and returns its output. It must succeed."""
    shutil.copytree(stand_ins, tmp_path, symlinks=True, dirs_exist_ok=True)
    # Idle workers spin, which on all cores would multiply the cost of these tests.
    one_core = ("taskset", "-c", str(max(os.sched_getaffinity(0))))

    def run(command: str) -> str:
        words = [*one_core, "bash", "-e", "-o", "pipefail", "-c", command]
        options = {"cwd": tmp_path, "env": environment | {"HOME": str(tmp_path)}, "input": ""}
        done = subprocess.run(words, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


def test_every_block_is_accounted_for():
    everything = [block for page in PAGES for block in blocks(page)]
    known = FILES | NOT_EXAMPLES
    others = [b for b in everything if b.language not in ("sh", "console", "python", "cpp")]
    others = [b for b in others if (b.page, b.language) != (TUTORIAL, "c")]
    assert [str(block) for block in others if not key_in(known, block)] == []
    assert {key_in(known, block) for block in others} == set(known)


def test_every_command_is_accounted_for():
    commands = [c for page in PAGES for b in blocks(page, "sh", "console") for c in commands_of(b)]
    assert [c for c in commands if not runs_here(c) and not runs_elsewhere(c)] == []
    assert [p for p in ELSEWHERE if not any(re.match(p, command) for command in commands)] == []
    text = "\n".join(filter(runs_elsewhere, commands))
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"\bmake ([a-z-]+)", text)) <= set(targets)
    scripts = re.findall(r"\b(?:benchmarks|demo|scripts)/\w+\.(?:py|sh)", text)
    assert [script for script in scripts if not (ROOT / script).exists()] == []
    programs = re.findall(r"build/benchmarks/(\w+)", text)
    declared = re.findall(r"\w+", (ROOT / "benchmarks/CMakeLists.txt").read_text())
    assert set(programs) <= set(declared)


def wording(output: str) -> list[str]:
    """Each line up to its first figure or the word "slower", where runs start to differ."""
    starts = (re.split(r"(?<![\w-])\d|slower", line)[0] for line in output.splitlines())
    return [" ".join(start.split()) for start in starts if start.strip()]


def run_commands(shell, page: str) -> None:
    """Runs a page's commands in order. They must print every line that the page shows."""
    for block in blocks(page, "sh", "console"):
        output = "".join(shell(c) for c in commands_of(block) if runs_here(c))
        if block.language == "console":
            shown = wording(re.sub(r"(?m)^\$ .*", "", block.text.replace("\\\n", " ")))
            assert [line for line in shown if line not in wording(output)] == [], output


@pytest.mark.parametrize("page", pages_with("sh", "console"))
def test_commands(shell, page):
    run_commands(shell, page)


def test_tutorial(shell, tmp_path):
    """Runs on the real model, with a stand-in for its vocabulary, so nothing is downloaded."""
    (tmp_path / "minilm.onnx").symlink_to(cached_path("minilm.onnx"))
    licences = require("/usr/share/common-licenses", "the tutorial reads Debian's licence texts")
    write_vocabulary(tmp_path / "vocab.txt", (licences / "GPL-3").read_text())
    for language, name in (("python", "samples.py"), ("c", "embed.c")):
        (source,) = blocks(TUTORIAL, language)
        (tmp_path / name).write_text(source.text)
    run_commands(shell, TUTORIAL)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(octavo, shell, tmp_path, page):
    require(octavo.program.parent / "python/octavo", "run `make test`")
    script = "\n".join([PYTHON_CONTEXT, *(block.text for block in blocks(page, "python"))])
    (tmp_path / "example.py").write_text(script)
    shell("python example.py")


def cpp_blocks(*, programs: bool) -> list[Block]:
    own = [block for page in PAGES for block in blocks(page, "cpp") if not quoted_source(block)]
    return [block for block in own if ("int main(" in block.text) == programs]


def run_cpp(shell, folder: Path, source: str) -> str:
    (folder / "example.cpp").write_text(source)
    flags = "-std=c++20 -Wall -Werror $(pkg-config --cflags --libs octavo)"
    return shell(f"c++ example.cpp {flags} -o example && ./example")


def test_the_cpp_program_does_what_the_commands_do(shell, tmp_path):
    (program,) = cpp_blocks(programs=True)
    printed = run_cpp(shell, tmp_path, program.text)
    shell("octavo quantize net.onnx --data images --range 0to1 -o q.onnx")
    shell("cmp q.onnx net.int8.onnx && octavo run q.onnx cat.jpg -o out.npy")
    assert printed == f"{np.load(tmp_path / 'out.npy')[0, 0]:g}\n"


def test_cpp_fragments(shell, tmp_path):
    fragments = cpp_blocks(programs=False)
    assert {block.page for block in fragments} == set(CPP_CONTEXTS)
    body = ""
    for page, (context, condition) in CPP_CONTEXTS.items():
        own = "".join(f"{{{block.text}}}\n" for block in fragments if block.page == page)
        body += f"{{{context}\n{own}assert({condition});}}\n"
    includes = "#include <octavo/octavo.h>\n#include <cassert>\n"
    run_cpp(shell, tmp_path, f"{includes}int main() {{\n{body}}}\n")


def test_quoted_code_is_in_the_sources():
    for block in (b for page in PAGES for b in blocks(page, "cpp") if quoted_source(b)):
        source = (ROOT / quoted_source(block)).read_text()
        for part in re.split(r"(?m)^ *// \.\.\.\n", block.text.split("\n", 1)[1]):
            assert part in source, str(block)


@shows("docs/reference/cli.md", "model:")
def job_file(text, shell, folder):
    (folder / "job.yaml").write_text(text)
    shell("octavo quantize --config job.yaml")
    assert "uint8" in shell("octavo inspect resnet18.int8.onnx")


@shows("docs/reference/formats.md", "stride:")
def model_metadata(text, shell, folder):
    (folder / "metadata.yaml").write_text(text)
    assert "bicycle" in shell("octavo inspect net.onnx --json")


def calibrated(shell, folder: Path) -> str:
    classifier(folder / "net.onnx", deep=False)
    shell("octavo calibrate net.onnx --data images --scale 255 -o recipe.yaml")
    return (folder / "recipe.yaml").read_text()


def float_layers(shell, folder: Path, recipe: str) -> list[str]:
    (folder / "recipe.yaml").write_text(recipe)
    result = shell("octavo quantize net.onnx --recipe recipe.yaml --data images -o q.onnx --json")
    return [layer["name"] for layer in json.loads(result)["layers"] if layer["precision"] == "fp32"]


@shows("docs/reference/recipes.md", "version:")
def recipe(text, shell, folder):
    """The page's recipe works, once it has the stand-in model's fingerprint and statistics."""
    real = calibrated(shell, folder)
    head = re.sub("fingerprint: .*", re.search("fingerprint: .*", real)[0], text)
    edited = head[: head.index("\nstatistics:")] + real[real.index("\nstatistics:") :]
    assert float_layers(shell, folder, edited) == ["classifier"]


@shows("docs/reference/tune.md", "tuning:")
def tuning_section(text, shell, folder):
    edited = calibrated(shell, folder).replace("\nstatistics:", f"\n{text}statistics:")
    assert float_layers(shell, folder, edited) == ["stem"]


@shows("docs/reference/data.md", "images/cat 1.jpg")
def list_file(text, shell, folder):
    (folder / "list.txt").write_text(text)
    for name in ("cat 1.jpg", "dog.jpg"):
        shutil.copy(folder / "cat.jpg", folder / "images" / name)
    assert (
        json.loads(shell("octavo eval net.onnx --data list.txt --scale 255 --json"))["samples"] == 2
    )


@shows("docs/reference/data.md", "labels.txt: line 12")
def message_of_a_bad_entry(text, shell, folder):
    (folder / "labels.txt").write_text("cat.jpg 0\n" * 11 + "images/12.jpg 0\n")
    (folder / "images/12.jpg").write_bytes((folder / "cat.jpg").read_bytes()[:-20])
    assert text in shell("! octavo eval net.onnx --data labels.txt --range 0to1 2>&1")


@pytest.mark.parametrize("key", FILES, ids=lambda key: FILES[key].__name__)
def test_files(shell, tmp_path, key):
    (block,) = (block for block in blocks(key[0]) if key_in(FILES, block) == key)
    FILES[key](block.text, shell, tmp_path)


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for link in (link for link in manual.links(page) if "://" not in link):
            file, _, anchor = link.partition("#")
            target = os.path.normpath(Path(page).parent / file) if file else page
            if not (ROOT / target).exists() or (anchor and anchor not in manual.anchors(target)):
                broken.append(f"{page}: {link}")
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = {"README.md"}
    for _ in PAGES:
        for page in reached & set(PAGES):
            files = (link.partition("#")[0] for link in manual.links(page))
            reached |= {os.path.normpath(Path(page).parent / file) for file in files}
    assert set(PAGES) <= reached


def test_the_index_lists_every_page():
    files = (link.partition("#")[0] for link in manual.links("docs/README.md"))
    listed = {os.path.normpath(Path("docs") / file) for file in files}
    assert set(PAGES) - listed == {"README.md", "docs/README.md"}


def test_the_files_that_are_named_exist():
    folders = "benchmarks|cmake|demo|examples|include|python|scripts|src|tests"
    code = [(p, s.content) for p in PAGES for s in manual.spans(p) if s.type == "code_inline"]
    named = [(p, m[0]) for p, text in code if (m := re.match(rf"({folders})/[\w./*-]*", text))]
    assert [(page, path) for page, path in named if not any(ROOT.glob(path))] == []


def test_the_guides_map_to_options_that_exist(octavo):
    commands = ("quantize", "tune", "calibrate", "compile", "check", "bench", "profile")
    options = set(re.findall(r"--[a-z-]+", "".join(octavo(c, "--help").stdout for c in commands)))
    for page in (page for page in PAGES if page.startswith("docs/guide/from-")):
        named = set(re.findall(r"`(--[a-z-]+)", " ".join(manual.last_cells(page))))
        assert named
        assert named <= options, page
