"""Times two requests on two cores against one on one, and the profile's sum against bench.

    python benchmarks/serving.py resnet18.int8.oct mobilenet_v2.int8.oct

The contestants take turns, and each figure is the median of the rounds' ratios. Two separate
processes, a core each, show what the machine itself allows: cores may share caches or be one core's
two threads.
"""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from harness.workspace import OCTAVO, cpu_name, output_of, required, table, verdict

MIN_SCALING = 1.85
MAX_DIFFERENCE = 0.1


def one_round(model: Path, seconds: float) -> dict[str, float]:
    def run(command: str, cores: list[int], *options: str) -> Any:
        pinned = ("taskset", "--cpu-list", ",".join(map(str, cores)), OCTAVO, command, model)
        limits = ("--threads", str(len(cores)), "--time", str(seconds), "--iterations", "4")
        return json.loads(output_of(*pinned, *limits, *options, "--json"))

    first, second = sorted(os.sched_getaffinity(0))[:2]
    profile = run("profile", [first])
    alone = run("bench", [first])
    queued = run("bench", [first, second], "--hint", "throughput")
    with ThreadPoolExecutor() as pool:
        apart = sum(pool.map(lambda core: run("bench", [core])["throughput"], (first, second)))
    shared = run("bench", [first, second])
    shared_profile = run("profile", [first, second])
    return {
        "two requests": queued["throughput"] / alone["throughput"],
        "two processes": apart / alone["throughput"],
        "profile, 1 thread": profile["total_ms"] / alone["latency_ms"]["median"],
        "profile, 2 threads": shared_profile["total_ms"] / shared["latency_ms"]["median"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--time", type=float, default=0.5, help="seconds for each measurement")
    arguments = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        raise SystemExit("this benchmark needs two cores")

    results = []
    for model in arguments.models:
        rounds = [one_round(required(model), arguments.time) for _ in range(arguments.rounds)]
        results.append({key: median(ratios[key] for ratios in rounds) for key in rounds[0]})
    rows = [
        [model.name, *(f"{ratio:.2f}" for ratio in result.values())]
        for model, result in zip(arguments.models, results, strict=True)
    ]
    scaling = min(result["two requests"] for result in results)
    difference = max(
        abs(ratio - 1) for result in results for key, ratio in result.items() if "profile" in key
    )
    bars = [
        verdict(f"Two requests: {MIN_SCALING} times", f"{scaling:.2f}", scaling >= MIN_SCALING),
        verdict("Profile: within 10% of bench", f"{difference:.1%}", difference <= MAX_DIFFERENCE),
    ]
    print(f"{cpu_name()}\n\n{table(['Model', *results[0]], rows)}")
    print(table(["Bar", "At worst", "Verdict"], bars), end="")


if __name__ == "__main__":
    main()
