"""The onnx package's node cases, which reach up to the newest opset.

They go through the same program as Debian's cases (tests/formats/onnx/conformance_test.cpp). What
that program exports is then put before the ONNX checker and ONNX Runtime.
"""

import fnmatch
import os
import subprocess
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from support import ROOT, Octavo, OnnxRuntime, require

# The cases share one run of the program.
pytestmark = pytest.mark.xdist_group("onnx_cases")

# ONNX Runtime divides by zero in a Scan of no steps, which ends the process.
EMPTY_SCANS = "test_linear_attention_*_length_0*"


def write_cases(folder: Path) -> None:
    """In the layout of ONNX's test data. Values other than tensors are left out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The cases overflow and divide by zero on purpose.
        cases = collect_testcases()
    for case in cases:
        assert case.model is not None and case.data_sets is not None
        data = folder / case.name / "test_data_set_0"
        data.mkdir(parents=True)
        onnx.save(case.model, data.parent / "model.onnx")
        for side, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for index, value in enumerate(values):
                is_array = isinstance(value, np.ndarray | np.generic)
                tensor = numpy_helper.from_array(np.asarray(value)) if is_array else value
                if isinstance(tensor, onnx.TensorProto):
                    onnx.save_tensor(tensor, data / f"{side}_{index}.pb")


def run_conformance(octavo: Octavo, **settings: Path) -> subprocess.CompletedProcess[str]:
    program = require(octavo.program.parent / "tests/onnx_test", "run `make test`")
    variables = {f"OCTAVO_ONNX_{name.upper()}": str(path) for name, path in settings.items()}
    command = [str(program), "--gtest_filter=OnnxConformance.*"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def newest(octavo, tmp_path_factory):
    """The folders of the cases and of their exports, and how the run ended."""
    cases, exports = (tmp_path_factory.mktemp(name) for name in ("cases", "exports"))
    write_cases(cases / "node")
    refused = ROOT / "tests/formats/onnx/refused_newest.txt"
    return cases, exports, run_conformance(octavo, cases=cases, exports=exports, refused=refused)


def read_tensors(case: Path, side: str) -> list[np.ndarray]:
    data = case / "test_data_set_0"
    paths = (data / f"{side}_{index}.pb" for index in range(len(list(data.glob(f"{side}_*")))))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def fault_in_onnxruntime(model: Path, case: Path) -> str | None:
    """Why ONNX Runtime does not give the case's outputs with this model, if it does not."""
    try:
        runtime = OnnxRuntime(model)
        names = [port.name for port in runtime.session.get_inputs()]
        outputs = runtime(dict(zip(names, read_tensors(case, "input"), strict=True)))
        for actual, expected in zip(outputs.values(), read_tensors(case, "output"), strict=True):
            assert actual.shape == expected.shape
            # Two steps of float16, the coarsest type that ONNX Runtime hands to NumPy.
            largest = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=0)
            assert np.allclose(actual, expected, rtol=0, atol=2**-9 * largest, equal_nan=True)
    except Exception as error:  # ONNX Runtime's exceptions have no base of their own.
        return repr(error)
    return None


def export_faults(cases: Path, exports: Path) -> dict[str, str]:
    """An export must pass the checker, and work in ONNX Runtime wherever its source does."""
    faults = {}
    models = sorted(exports.glob("*.onnx"))
    assert models
    for model in models:
        onnx.checker.check_model(model, full_check=True)
        if fnmatch.fnmatch(model.stem, EMPTY_SCANS):
            continue
        (case,) = cases.glob(f"*/{model.stem}")
        fault = fault_in_onnxruntime(model, case)
        if fault is not None and fault_in_onnxruntime(case / "model.onnx", case) is None:
            faults[model.stem] = fault
    return faults


def test_each_case_passes_or_is_refused_by_name(newest):
    done = newest[2]
    print(done.stdout)
    assert done.returncode == 0


def test_exports_work_elsewhere(newest):
    assert export_faults(*newest[:2]) == {}


def test_exports_of_older_opsets_work_elsewhere(octavo, tmp_path):
    cases = require("/usr/share/libonnx-testdata/data", "install libonnx-testdata")
    assert run_conformance(octavo, exports=tmp_path).returncode == 0
    assert export_faults(cases, tmp_path) == {}


def test_every_listed_operator_is_one_of_onnx():
    """The exporter writes each of Octavo's own operators under its own name."""
    page = (ROOT / "docs/reference/operators.md").read_text()
    rows = page.split("| Family | Operators |\n|---|---|\n")[1].split("\n\n")[0].splitlines()
    names = [name for row in rows for name in row.split("|")[2].strip().split(", ")]
    assert "Conv" in names
    assert [name for name in names if not onnx.defs.has(name)] == []
