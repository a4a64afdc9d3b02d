"""What every benchmark needs: the program, the material, a cache on disk and Markdown tables."""

import hashlib
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean

ROOT = Path(__file__).resolve().parents[2]
OCTAVO = Path(os.environ.get("OCTAVO", ROOT / "build/octavo"))
SHARED = Path(os.environ.get("OCTAVO_SHARED", ROOT.parent / "shared"))
MODELS = Path(os.environ.get("OCTAVO_MODELS", Path.home() / ".cache/octavo/models"))
CACHE = MODELS / "benchmark"
# The optional environment of the peers that read no ONNX, from `scripts/python_env.sh peers`.
ENVIRONMENTS = Path(os.environ.get("OCTAVO_CACHE", Path.home() / ".cache/octavo"))
PEERS_PYTHON = ENVIRONMENTS / "python-peers/bin/python"
CORES = len(os.sched_getaffinity(0))


def required(path: Path) -> Path:
    if not path.exists():
        remedy = "run `make`"
        if path.is_relative_to(MODELS / "wide"):
            remedy = "run `make wide-models`"
        elif path.is_relative_to(MODELS):
            remedy = f"run `make models MODELS={path.stem.removesuffix('-sentences')}`"
        elif path == PEERS_PYTHON:
            remedy = "run `scripts/python_env.sh peers`, or choose --sides"
        elif path.is_relative_to(SHARED):
            remedy = "set OCTAVO_SHARED to the test material"
        raise SystemExit(f"{path} is absent; {remedy}")
    return path


def output_of(*command: str | Path) -> str:
    """Runs a program. Its messages, which would break up the table, show only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # Status 1 says that accuracy collapsed. The model is written, and its figures will show that.
    if done.returncode != 0 and not (done.returncode == 1 and "quantize" in command):
        line = " ".join(map(str, command[:12]))
        raise SystemExit(f"{done.stdout}{done.stderr}{line}: exit status {done.returncode}")
    return done.stdout


def worker_environment() -> dict[str, str]:
    """For a Python process that imports the harness. NumPy's threads would spin."""
    search_path = filter(None, [str(ROOT / "benchmarks"), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(search_path), "OPENBLAS_NUM_THREADS": "1"}


def key_of(*parts: object) -> str:
    """A short name for all that a cached file depends on. A path stands for the file's contents."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with required(part).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:8]


def cached(path: Path, write: Callable[[Path], object]) -> Path:
    """Calls `write` to make a file or folder, unless it exists. Files beside it are kept too."""
    if not path.exists():
        print(f"making {path}", file=sys.stderr, flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            write(Path(folder, path.name))
            for made in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
                if not path.exists():  # Another run may have been quicker.
                    made.rename(path.with_name(made.name))
    return path


def cpu_name() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    wanted = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8")
    features = " ".join(flag for flag in wanted if flag in fields.get("flags", "").split())
    family = f"family {fields.get('cpu family')}, model {fields.get('model')}"
    return f"{fields['model name']} ({family}; {features})"


def busy_and_stolen_ticks() -> tuple[int, int]:
    """CPU ticks since boot. Stolen ticks are those for which a hypervisor kept the CPU waiting."""
    user, nice, system, *rest = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + rest[-1], rest[-1]


def table(header: list[str], rows: Iterable[list[str]], text_columns: int = 1) -> str:
    """A Markdown table whose first columns hold text, and the others figures."""
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))


def verdict(bar: str, figure: str, met: bool) -> list[str]:
    return [bar, figure, "met" if met else "**missed**"]


def speed_verdicts(
    title: str, speeds: dict[str, float], bar: tuple[float, float]
) -> Iterator[list[str]]:
    """Judges the geometric mean and the worst. A speed of 0 stands for a file that is refused."""
    if timed := [speed for speed in speeds.values() if speed]:
        mean = geometric_mean(timed)
        yield verdict(f"{title}, geometric mean: at least {bar[0]}", f"{mean:.2f}", mean >= bar[0])
    if speeds:
        name, worst = min(speeds.items(), key=lambda item: item[1])
        figure = f"{worst:.2f} ({name})" if worst else f"refused ({name})"
        yield verdict(f"{title}, worst: at least {bar[1]}", figure, worst >= bar[1])
