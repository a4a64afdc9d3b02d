"""Fixtures of the end-to-end tests. Plain functions are in helpers/."""

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import pytest

from support import ROOT, Octavo, cached_path, require, shared_path

# Switches off the telemetry of the tools that the tests compare with.
os.environ.update(CI="true", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")


@pytest.fixture(scope="session", autouse=True)
def programs_see_the_real_cpu() -> None:
    """scripts/test_avx2.sh holds the peers in this process to AVX2, by a handler for SIGSEGV.

    The compiler and the browser have handlers of their own, so they must not inherit it.
    """
    if "avx2_only" in os.environ.get("LD_PRELOAD", ""):
        del os.environ["LD_PRELOAD"]


@pytest.fixture(scope="session")
def octavo() -> Octavo:
    """The built program: $OCTAVO, or build/octavo."""
    return Octavo(require(os.environ.get("OCTAVO", ROOT / "build/octavo"), "run `make`").resolve())


@pytest.fixture(scope="session")
def shared() -> Callable[[str], Path]:
    """shared("data/mnist-test") is a path in the outside test material."""
    return shared_path


@pytest.fixture(scope="session")
def cached_model() -> Callable[[str], Path]:
    """cached_model("resnet18") is a model that scripts/export_models.py wrote."""
    return lambda name: cached_path(f"{name}.onnx")


@pytest.fixture(scope="session")
def oc(octavo: Octavo) -> ModuleType:
    """The Python package that was built beside the program."""
    folder = require(octavo.program.parent / "python/octavo", "build with -DOCTAVO_PYTHON=ON")
    sys.path.insert(0, str(folder.parent))
    return importlib.import_module("octavo")
