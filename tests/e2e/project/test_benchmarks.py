"""The speed benchmark still runs, on a tiny network. Nothing here judges a time."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from support import ROOT, Octavo, require, shared_path


def test_speed_races_all_sides(octavo: Octavo, tmp_path: Path) -> None:
    require(octavo.program.parent / "benchmarks/speed_worker", "run `make test`")
    shared_path("models/resnet8-cifar10-tflite")
    can_hold = {"avx2", "cpuid_fault"} <= set(Path("/proc/cpuinfo").read_text().split())
    chart = tmp_path / "speed.svg"
    options = ["--threads", "1", "--rounds", "1", "--turn", "1", *(["--avx2"] if can_hold else [])]
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/speed.py", "resnet8", *options, "--chart", chart],
        env=os.environ | {"OCTAVO": str(octavo.program), "OCTAVO_MODELS": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    if can_hold:
        assert "Kernels: Octavo avx2, ONNX Runtime saturating, OpenVINO avx2." in done.stdout

    row = next(line for line in done.stdout.splitlines() if line.startswith("| ResNet-8 |"))
    ours, *peers, speed = (float(cell.split()[0]) for cell in row.split("|")[2:-1])
    rounding = 0.005
    assert (min(peers) - rounding) / (ours + rounding) - rounding <= speed
    assert speed <= (min(peers) + rounding) / (ours - rounding) + rounding
    assert "refused" not in done.stdout
    assert f"{ours:.2f} ms" in list(ElementTree.parse(chart).getroot().itertext())
