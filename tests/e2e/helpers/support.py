"""What the end-to-end tests share: the built program, outside material and measures of error."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import onnxruntime
import pytest

ROOT = Path(__file__).resolve().parents[3]

Tensors = dict[str, np.ndarray]


def skip(reason: str) -> NoReturn:
    """Skips the test, or fails it where $OCTAVO_NO_SKIPS is set, as in CI."""
    if "OCTAVO_NO_SKIPS" in os.environ:
        pytest.fail(f"{reason}, and no test may skip", pytrace=False)
    pytest.skip(reason)


def require(path: Path | str, remedy: str) -> Path:
    """Returns a path that the test needs, or skips the test."""
    if not Path(path).exists():
        skip(f"{path} is absent ({remedy})")
    return Path(path)


def open_terminal() -> tuple[int, int]:
    """The two ends of a new terminal. Skips the test where there are none, as in a bare chroot."""
    try:
        return os.openpty()
    except OSError as error:
        skip(f"no terminal can be opened ({error}; mount /dev/pts)")


def shared_path(relative: str) -> Path:
    """A path in the outside test material: $OCTAVO_SHARED, or "shared" beside the project."""
    root = Path(os.environ.get("OCTAVO_SHARED", ROOT.parent / "shared"))
    return require(root / relative, "set OCTAVO_SHARED to the test material")


def cached_path(name: str) -> Path:
    """A file or folder that scripts/export_models.py wrote, such as "resnet18.onnx"."""
    root = Path(os.environ.get("OCTAVO_MODELS", Path.home() / ".cache/octavo/models"))
    return require(root / name, "run `make models`")


class Octavo:
    """The built program. Arguments may be paths and numbers as well as strings."""

    def __init__(self, program: Path) -> None:
        self.program = program

    def __call__(
        self, *args: object, status: int | None = 0, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command and checks its exit status, unless `status` is None.

        `options` go to subprocess.run.
        """
        command = [str(part) for part in (self.program, *args)]
        defaults = {"capture_output": True, "text": True, "errors": "replace", "timeout": 1200}
        done = subprocess.run(command, **(defaults | options))
        if status is not None and done.returncode != status:
            found = f"exit status {done.returncode}, not {status}"
            pytest.fail(f"{' '.join(command)}\n{found}\n{done.stdout}{done.stderr}")
        return done

    def json(self, *args: object, status: int | None = 0) -> dict[str, Any]:
        """Runs a command with --json and returns the object that it printed."""
        return json.loads(self(*args, "--json", status=status).stdout)

    def error(self, *args: object) -> str:
        """Runs a command that must be refused as bad input, and returns the message."""
        return self(*args, status=2).stderr

    def infer(self, model: Path, inputs: Tensors, *args: object) -> Tensors:
        """The outputs of `octavo run` by name, for inputs by name."""
        with tempfile.TemporaryDirectory() as folder:
            source, result = Path(folder, "in.npz"), Path(folder, "out.npz")
            np.savez(source, **inputs)
            self("run", model, source, "-o", result, *args)
            with np.load(result) as outputs:
                return dict(outputs)


def run_onnxruntime(model: Path | bytes, inputs: Tensors, *, optimize: bool = True) -> Tensors:
    """ONNX Runtime's outputs by name. Unoptimized, it runs QDQ nodes as written, in float."""
    return OnnxRuntime(model, optimize=optimize)(inputs)


class OnnxRuntime:
    """A model in ONNX Runtime, on one thread and otherwise with its default settings.

    Its default integer kernels saturate on CPUs without VNNI; `exact` asks for slower ones.
    """

    def __init__(self, model: Path | bytes, *, optimize: bool = True, exact: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        if exact:
            options.add_session_config_entry("session.x64quantprecision", "1")
        if not optimize:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, inputs: Tensors) -> Tensors:
        names = [output.name for output in self.session.get_outputs()]
        return dict(zip(names, self.session.run(names, inputs), strict=True))


def range_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, as a share of the range of `expected`."""
    assert actual.shape == expected.shape
    wanted = expected.astype(np.float64)
    return float(np.abs(actual - wanted).max() / (np.ptp(wanted) or 1))


def sqnr_db(actual: np.ndarray, expected: np.ndarray) -> float:
    """The power of `expected` over that of the difference, in decibels. Infinite if equal."""
    assert actual.shape == expected.shape
    wanted = expected.astype(np.float64)
    noise = np.square(actual - wanted).sum()
    return float(10 * np.log10(np.square(wanted).sum() / noise)) if noise else np.inf


def centred_sqnr_db(actual: np.ndarray, expected: np.ndarray) -> float:
    """The SQNR of the verdict: the mean over the first axis, which counts samples, is no signal."""
    mean = expected.mean(axis=0, dtype=np.float64)
    return sqnr_db(actual - mean, expected - mean)
