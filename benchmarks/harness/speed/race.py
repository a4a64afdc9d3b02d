"""Times the runtimes in turns. Each has a worker process that lives for the whole benchmark.

A worker sleeps between commands, and answers each with one line:

    load THREADS REQUESTS "MODEL" "SAMPLE"   an index and the instruction set; nothing if refused
    time INDEX MILLISECONDS                  the latencies of all requests, running side by side
    clear                                    nothing; the models are dropped
"""

import json
import platform
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.speed.case import Entry
from harness.workspace import CORES, OCTAVO, PEERS_PYTHON, required, worker_environment

# The instruction sets that the workers report when they are held to AVX2.
AVX2_ISAS = ("avx2", "saturating")

# A peer's entry drops out after the first round if it is this many times slower than the fastest
# peer, and after any later round by the second factor. One round alone may have been disturbed.
FIRST_SLOWDOWN, LATER_SLOWDOWN = 1.5, 1.2
GUEST_ROUNDS = 3  # At most, for a peer's file in Octavo and in its own runtime.

Rounds = dict[Entry, list[float]]  # Milliseconds for each inference, in each round.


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
        python = required(PEERS_PYTHON) if side in ("mnn", "ncnn") else sys.executable
        script = [python, "-m", "harness.speed.worker", side]
        self.process = subprocess.Popen(
            [*prefix, *([built("speed_worker")] if side == "octavo" else script)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # LiteRT logs an error about one of its own flags for every model that it loads.
            stderr=subprocess.DEVNULL if side == "litert" else None,
            env=worker_environment(),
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


def contenders(times: Rounds, slowdown: float) -> list[Entry]:
    """Octavo's own models, and the peers' that are within a factor of the fastest peer."""
    peers = {entry: min(values) for entry, values in times.items() if entry.side != "octavo"}

    def keeps_up(entry: Entry) -> bool:
        best = min(ms for other, ms in peers.items() if other.precision == entry.precision)
        return peers[entry] <= slowdown * best

    return [entry for entry in times if (keeps_up(entry) if entry in peers else not entry.guest)]


def remaining(times: Rounds, rounds_done: int) -> list[Entry]:
    """The entries that take part in the next round."""
    kept = contenders(times, FIRST_SLOWDOWN if rounds_done == 1 else LATER_SLOWDOWN)
    shared = {entry.model for entry in times if entry.guest and rounds_done < GUEST_ROUNDS}
    return [entry for entry in times if entry in kept or entry.model in shared]


class Race:
    """The workers end when this process does, since their input then closes."""

    def __init__(self, avx2: bool, rounds: int, turn_ms: float) -> None:
        self.avx2 = avx2
        self.prefix = avx2_prefix() if avx2 else []
        self.rounds = rounds
        self.turn_ms = turn_ms
        self.workers: dict[str, Worker] = {}
        self.isas: dict[str, str] = {}

    def enter(self, entry: Entry, load: Load) -> str | None:
        """Loads a model and returns its index, or None if the runtime refuses a peer's file."""
        worker = self.workers[entry.side]
        answer = worker.ask("load", load.threads, load.requests, entry.model, entry.sample)
        if not answer:
            if entry.side == "octavo" and not entry.guest:
                raise SystemExit(f"Octavo cannot run {entry.model}")
            return None
        index, self.isas[entry.side] = answer
        if self.avx2 and answer[1] not in AVX2_ISAS:
            raise SystemExit(f"{entry.side} is not held to AVX2: its kernels are {answer[1]}")
        return index

    def enter_all(self, entries: list[Entry], load: Load) -> dict[Entry, str]:
        """Nothing is timed meanwhile, so the workers load side by side."""

        def enter_side(side: str) -> dict[Entry, str | None]:
            if side not in self.workers:
                self.workers[side] = Worker(side, self.prefix)
            return {entry: self.enter(entry, load) for entry in entries if entry.side == side}

        with ThreadPoolExecutor(CORES) as pool:
            sides = pool.map(enter_side, dict.fromkeys(entry.side for entry in entries))
            indices = {entry: index for side in sides for entry, index in side.items()}
        return {entry: index for entry in entries if (index := indices[entry])}

    def run(self, entries: list[Entry], load: Load) -> Rounds:
        indices = self.enter_all(entries, load)
        times: Rounds = {entry: [] for entry in indices}
        order = list(indices)
        for done in range(1, self.rounds + 1):
            for entry in order:
                answer = self.workers[entry.side].ask("time", indices[entry], self.turn_ms)
                average = statistics.median if load.requests == 1 else statistics.fmean
                times[entry].append(average(list(map(float, answer))) / load.requests)
            order = remaining(times, done)[:: -1 if done % 2 else 1]
        for worker in self.workers.values():
            worker.ask("clear")
        return times
