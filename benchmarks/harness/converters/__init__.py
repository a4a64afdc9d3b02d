"""Converts ONNX models for the peers that read none, and quantizes them. The results are cached.

The modules of this folder run in the peers' own Python environment, one process for each file.
"""

import importlib.metadata
import os
import subprocess
from pathlib import Path

from harness.workspace import PEERS_PYTHON, ROOT, cached, key_of, required, worker_environment

SUFFIXES = {"litert": ".tflite", "mnn": ".mnn", "ncnn": ".param"}
INT8_FORMS = {"litert": ("static", "dynamic"), "mnn": ("8-bit", "7-bit"), "ncnn": ("INT8",)}
TIME_LIMIT_S = 900
REQUIREMENTS = ROOT / "scripts/requirements-peers.txt"


def versions(sides: list[str]) -> dict[str, str]:
    """Those of the runtimes. LiteRT's files are timed in the tests' environment, which is newer."""
    found = dict(line.split("==") for line in REQUIREMENTS.read_text().split() if "==" in line)
    found["litert"] = importlib.metadata.version("ai-edge-litert")
    return {side: found[side] for side in SUFFIXES if side in sides}


def converted(side: str, form: str, model: Path, samples: Path) -> Path | None:
    """None if the conversion fails or gives wrong results. The folder's log.txt then says why."""
    source = model if form == "FP32" else converted(side, "FP32", model, samples)
    if source is None:
        return None
    name = f"model{SUFFIXES[side]}"

    def write(folder: Path) -> None:
        folder.mkdir()
        program = ["timeout", str(TIME_LIMIT_S), str(required(PEERS_PYTHON)), "-m", __name__]
        path = os.pathsep.join([str(PEERS_PYTHON.parent), os.environ["PATH"]])
        with (folder / "log.txt").open("w") as log:
            status = subprocess.call(
                [*program, side, form, model, source, samples, folder / name],
                env=worker_environment() | {"PATH": path, "TQDM_DISABLE": "1"},
                stdout=log,
                stderr=log,
            )
        if status != 0:
            (folder / name).unlink(missing_ok=True)

    key = key_of(REQUIREMENTS, samples.name)
    file = cached(model.with_name(f"{side}-{form}-{key}".lower()), write) / name
    return file if file.exists() else None
