"""The wheel works in a new virtual environment, far from the checkout, and the .deb is complete."""

import filecmp
import os
import re
import subprocess
import sys
import sysconfig
import zipfile
from email import message_from_bytes
from pathlib import Path

import numpy as np
import pytest

from support import ROOT, skip

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("packages")]

MODEL = ROOT / "demo/fashion.onnx"
MAIN_JOB = f"""
import numpy, octavo
octavo.quantize({str(MODEL)!r}, data=numpy.load("data.npy")).save("python.onnx")
"""
# What the manylinux policy leaves to the system.
SYSTEM = {"c", "m", "dl", "pthread", "gcc_s", "stdc++", "z"}


def output_of(*command: object, **options) -> str:
    bare = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    options = {"capture_output": True, "text": True, "env": bare} | options
    done = subprocess.run(list(map(str, command)), **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def package(octavo, pattern: str, target: str) -> Path:
    found = list((octavo.program.parent / "dist").glob(pattern))
    return found[0] if found else skip(f"there is no {pattern} (run `make {target}`)")


@pytest.fixture(scope="module")
def version(octavo) -> str:
    return octavo("--version").stdout.split()[1]


@pytest.fixture(scope="module")
def wheel(octavo) -> Path:
    return package(octavo, "*.whl", "wheel")


@pytest.fixture(scope="module")
def deb(octavo) -> Path:
    return package(octavo, "*.deb", "deb")


@pytest.fixture(scope="module")
def work(octavo, tmp_path_factory) -> Path:
    """A folder with data.npy, and the built program's result for it as built.onnx."""
    folder = tmp_path_factory.mktemp("packages")
    np.save(folder / "data.npy", np.random.default_rng(1).random((40, 1, 28, 28), np.float32))
    octavo("quantize", MODEL, "--data", "data.npy", "-o", "built.onnx", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def venv(wheel, work) -> Path:
    output_of(sys.executable, "-m", "venv", "--without-pip", work / "venv")
    pip = (sys.executable, "-m", "pip", "--python", work / "venv/bin/python")
    output_of(*pip, "install", "--no-compile", wheel, cwd=work)
    return work / "venv"


def test_the_main_job_gives_the_built_program_s_bytes(venv, work):
    output_of(venv / "bin/python", "-c", MAIN_JOB, cwd=work)
    job = ("quantize", MODEL, "--data", "data.npy", "-o", "command.onnx")
    output_of(venv / "bin/octavo", *job, cwd=work)
    for name in ("python.onnx", "command.onnx"):
        assert filecmp.cmp(work / name, work / "built.onnx", shallow=False)


def test_there_is_one_version(venv, work, deb, version):
    code = "import importlib.metadata as m, octavo; print(m.version('octavo'), octavo.__version__)"
    assert output_of(venv / "bin/python", "-c", code, cwd=work).split() == [version, version]
    assert output_of(venv / "bin/octavo", "--version") == f"octavo {version}\n"
    assert output_of("dpkg-deb", "--field", deb, "Version").strip() == version


def test_the_wheel_brings_its_libraries(venv):
    folder = next(venv.glob("lib/*/site-packages/octavo"))
    for binary in (folder / "bin/octavo", *folder.glob("_core*.so")):
        found = dict(re.findall(r"lib(\S+?)\.so\S* => (\S+)", output_of("ldd", binary)))
        outside = {name for name, path in found.items() if not Path(path).is_relative_to(venv)}
        assert {"c"} <= outside <= SYSTEM


def test_bundled_libraries_do_not_clash_with_other_packages(venv, work):
    others = f"import site; site.addsitedir({sysconfig.get_path('platlib')!r})\n"
    others += "import onnx, onnxruntime, tensorflow\n"
    for code in (others + MAIN_JOB, "import octavo\n" + others + MAIN_JOB):
        output_of(venv / "bin/python", "-c", code, cwd=work)


def test_the_wheel_has_licences_types_completion_and_the_extra(wheel, version):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = message_from_bytes(archive.read(f"octavo-{version}.dist-info/METADATA"))
        (jbig,) = (name for name in names if "libjbig" in name)
        assert b"does not read JBIG" in archive.read(jbig), "the real one is under the GPL"
    listing = "\n".join(name for name in names if name != jbig)
    bundled = re.findall(r"octavo\.libs/lib([a-z-]+)\d*-[0-9a-f]{8}", listing.lower())
    licences = re.findall(r"/licenses/third_party/(?:lib)?(.+)", listing)
    assert "protobuf" in bundled
    assert {*bundled, "nanobind", "cli11", "nlohmann-json3", "xxhash"} <= set(licences)
    assert {"octavo/py.typed", "octavo/_core.pyi"} <= set(names)
    assert "/share/bash-completion/completions/octavo" in listing
    assert "manylinux" in wheel.name
    assert metadata.get_all("Provides-Extra") == ["dask"]


def test_the_deb_has_everything_and_runs(deb, work):
    output_of("dpkg-deb", "--extract", deb, work / "deb")
    usr = work / "deb/usr"
    for pattern in (
        "include/octavo/octavo_c.h",
        "lib/**/liboctavo.so",
        "lib/**/liboctavo_runtime.so",
        "lib/**/pkgconfig/octavo.pc",
        "lib/**/cmake/Octavo/OctavoConfig.cmake",
        "share/doc/octavo/copyright",
        "share/bash-completion/completions/octavo",
        "share/fish/vendor_completions.d/octavo.fish",
        "share/zsh/vendor-completions/_octavo",
    ):
        assert [path.stat().st_size > 0 for path in usr.glob(pattern)] == [True], pattern
    assert not list(usr.rglob("*.py"))
    job = ("quantize", MODEL, "--data", "data.npy", "-o", "deb.onnx")
    output_of(usr / "bin/octavo", *job, cwd=work)
    assert filecmp.cmp(work / "deb.onnx", work / "built.onnx", shallow=False)


def test_the_deb_depends_on_the_owner_of_each_library(octavo, deb):
    depends = {part.split()[0] for part in output_of("dpkg-deb", "-f", deb, "Depends").split(",")}
    needed = re.findall(r"NEEDED.*\[(lib.+)\]", output_of("readelf", "-d", octavo.program))
    assert len(needed) > 5
    for library in needed:
        owners = re.findall(r"^[^:\n]+", output_of("dpkg", "--search", f"*/{library}"), re.M)
        assert depends & set(owners), library
    assert not [name for name in depends if name.endswith("-dev") or "python" in name]
