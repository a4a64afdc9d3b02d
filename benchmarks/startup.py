"""From opening an INT8 model to its first result: time and memory beside ONNX Runtime.

python benchmarks/startup.py [NETWORK...] [--threads 1 2] [--rounds 9]
"""

import argparse
import json
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from harness import runtimes
from harness.catalogue import NETWORKS
from harness.speed.case import Case
from harness.speed.race import avx2_prefix
from harness.workspace import (
    CORES,
    OCTAVO,
    cached,
    cpu_name,
    key_of,
    output_of,
    required,
    table,
    verdict,
)

LIBRARY = OCTAVO.parent / "lib/liboctavo_runtime.so"
WORKER = Path(__file__).parent / "harness/startup_worker.py"


@dataclass
class Start:
    """One way to start a model, and what each round measured."""

    form: str
    model: Path
    options: list[str | Path]
    rounds: list[dict[str, float]] = field(default_factory=list)

    def median(self, key: str) -> float:
        return median(measured[key] for measured in self.rounds)


def worker(avx2: bool, *arguments: str | Path) -> str:
    return output_of(*(avx2_prefix() if avx2 else []), sys.executable, WORKER, *arguments)


def starts_of(case: Case, avx2: bool) -> list[Start]:
    """Every way to start the network. Octavo's comes first."""
    source = case.quantized_by_octavo
    ours = case.folder / "startup.oct"
    output_of(OCTAVO, "compile", source, "-o", ours)
    starts = [Start(".oct", ours, ["--octavo", required(LIBRARY)])]
    for form, model in case.files("onnxruntime", "int8").items():
        starts.append(Start(form, model, []))
        for suffix in (".onnx", ".ort"):
            path = model.with_name(f"{model.stem}-ahead-{key_of(cpu_name(), avx2)}{suffix}")
            cached(path, partial(worker, avx2, model, case.scoring[0], "1", "--save"))
            starts.append(Start(f"{form}, optimized {suffix}", path, ["--optimized"]))
            starts.append(
                Start(f"{form}, optimized {suffix}, lean", path, ["--optimized", "--lean"])
            )
    return starts


def race(case: Case, threads: int, rounds: int, avx2: bool) -> list[Start]:
    """Each start is a new process. A first round, which is dropped, fills the page cache."""
    starts = starts_of(case, avx2)
    for index in range(rounds + 1):
        for start in starts[:: 1 if index % 2 else -1]:
            text = worker(avx2, start.model, case.scoring[0], str(threads), *start.options)
            if index > 0:
                start.rounds.append(json.loads(text))
    return starts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("networks", nargs="*", default=["resnet50", "mobilenet_v2"])
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, CORES}))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--reuse", action="store_true", help="an earlier build's INT8 models")
    parser.add_argument("--all", action="store_true", help="list every form, not only the best")
    arguments = parser.parse_args()

    rows, bars, missed = [], [], False
    for name in arguments.networks:
        if name not in NETWORKS:
            parser.error(f"{name} is not one of: {', '.join(NETWORKS)}")
        title, case = NETWORKS[name].title, Case(NETWORKS[name], arguments.reuse)
        for threads in arguments.threads:
            ours, *peers = race(case, threads, arguments.rounds, arguments.avx2)
            shown = []
            for key, what in (("ms", "time"), ("megabytes", "memory")):
                shown.append(best := min(peers, key=partial(Start.median, key=key)))
                ratio = ours.median(key) / best.median(key)
                bars.append(
                    verdict(f"{title}, {threads} thread(s): {what}", f"{ratio:.2f}", ratio < 1)
                )
                missed |= ratio >= 1
            for start in [ours, *(peer for peer in peers if arguments.all or peer in shown)]:
                side = "Octavo" if start is ours else "ONNX Runtime"
                figures = [f"{start.median(key):.1f}" for key in ("open_ms", "ms", "megabytes")]
                rows.append([title, f"{side}, {start.form}", str(threads), *figures])

    held = ", both sides held to AVX2" if arguments.avx2 else ""
    print(f"{cpu_name()}{held}; ONNX Runtime {runtimes.VERSIONS['onnxruntime']}\n")
    print(
        table(["Network", "Start", "Threads", "Open, ms", "First result, ms", "Peak MB"], rows, 2)
    )
    print(table(["Bar", "Ours over the peer's best", ""], bars))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
