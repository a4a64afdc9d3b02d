"""Times the runtimes in turns. Each has a worker process that lives for the whole benchmark.

A worker sleeps between commands, and answers each with one line:

    load THREADS REQUESTS "MODEL" "SAMPLE"   an index and the instruction set; nothing if refused
    time INDEX MILLISECONDS                  the latencies of all requests, running side by side
    clear                                    nothing; the models are dropped
"""

import json
import os
import platform
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.speed.case import Entry
from harness.workspace import OCTAVO, ROOT

# The instruction set that each worker reports when it is held to AVX2.
AVX2_ISAS = {"octavo": "avx2", "onnxruntime": "saturating", "openvino": "avx2"}

# A peer's file gets no more turns in Octavo if it is this many times slower there than in the peer.
MAX_GUEST_SLOWDOWN = 4


@dataclass(frozen=True)
class Load:
    """The threads of each request, and the number of requests that run side by side."""

    threads: int
    requests: int = 1


def built(name: str) -> Path:
    path = OCTAVO.parent / "benchmarks" / name
    if not path.exists():
        raise SystemExit(
            f"{path} is absent; build with -DOCTAVO_TESTS=ON, as `make benchmark` does"
        )
    return path


def avx2_prefix() -> list[str]:
    """The words to put before a command so that it uses nothing newer than AVX2."""
    if platform.machine() != "x86_64":
        raise SystemExit("--avx2 needs an x86-64 CPU")
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx2" not in flags:
        raise SystemExit("--avx2 needs a CPU that has AVX2")
    if not {"avx512f", "avx_vnni"} & set(flags):
        return []
    # The C library has chosen its own routines before any preloaded code runs.
    library = "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD"
    return ["env", library, f"LD_PRELOAD={built('libavx2_only.so').resolve()}"]


class Worker:
    def __init__(self, side: str, prefix: list[str]) -> None:
        self.side = side
        script = [sys.executable, "-m", "harness.speed.worker", side]
        search_path = filter(None, [str(ROOT / "benchmarks"), os.environ.get("PYTHONPATH")])
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}
        environment["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's threads would spin.
        self.process = subprocess.Popen(
            [*prefix, *([built("speed_worker")] if side == "octavo" else script)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            bufsize=0,
        )

    def ask(self, *words: str | float | Path) -> list[str]:
        assert self.process.stdin and self.process.stdout
        quoted = (
            json.dumps(str(w), ensure_ascii=False) if isinstance(w, Path) else w for w in words
        )
        try:
            self.process.stdin.write(f"{' '.join(map(str, quoted))}\n".encode())
            answer = self.process.stdout.readline()
        except BrokenPipeError:
            answer = b""
        if not answer:
            raise SystemExit(f"the worker for {self.side} ended with status {self.process.wait()}")
        return answer.decode().split()


class Race:
    """The workers end when this process does, since their input then closes."""

    def __init__(self, avx2: bool, rounds: int, turn_ms: float) -> None:
        self.avx2 = avx2
        self.prefix = avx2_prefix() if avx2 else []
        self.rounds = rounds
        self.turn_ms = turn_ms
        self.workers: dict[str, Worker] = {}
        self.isas: dict[str, str] = {}

    def enter(self, entry: Entry, sample: Path, load: Load) -> str | None:
        """Loads a model and returns its index, or None for a peer's file that Octavo refuses."""
        if entry.side not in self.workers:
            self.workers[entry.side] = Worker(entry.side, self.prefix)
        worker = self.workers[entry.side]
        answer = worker.ask("load", load.threads, load.requests, entry.model, sample)
        if not answer:
            if entry.guest:
                return None
            raise SystemExit(f"{entry.side} cannot run {entry.model}")
        index, self.isas[entry.side] = answer
        if self.avx2 and self.isas[entry.side] != AVX2_ISAS[entry.side]:
            raise SystemExit(f"{entry.side} is not held to AVX2: its kernels are {answer[1]}")
        return index

    def run(self, entries: list[Entry], sample: Path, load: Load) -> dict[Entry, float]:
        """Milliseconds for each inference: the median over the rounds."""
        indices = {entry: index for entry in entries if (index := self.enter(entry, sample, load))}
        times: dict[Entry, list[float]] = {entry: [] for entry in indices}
        order = list(indices)
        for _ in range(self.rounds):
            for entry in order:
                answer = self.workers[entry.side].ask("time", indices[entry], self.turn_ms)
                average = statistics.median if load.requests == 1 else statistics.fmean
                times[entry].append(average(list(map(float, answer))) / load.requests)
            at_home = {entry.model: min(times[entry]) for entry in order if not entry.guest}
            order = [
                entry
                for entry in reversed(order)
                if not entry.guest or min(times[entry]) < MAX_GUEST_SLOWDOWN * at_home[entry.model]
            ]
        for worker in self.workers.values():
            worker.ask("clear")
        return {entry: statistics.median(values) for entry, values in times.items()}
