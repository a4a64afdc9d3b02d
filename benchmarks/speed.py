"""Times Octavo beside ONNX Runtime and OpenVINO, and prints Markdown tables.

    python benchmarks/speed.py --avx2 --chart speed.svg
    python benchmarks/speed.py resnet18 --precisions int8 --threads 1 --no-throughput --no-guests

Each side runs the INT8 model of its own quantizer, on the same input at batch size 1. They take
short turns, round after round, so that a change in the machine's speed reaches all alike. The
models are cached; Octavo's are made again for each new build.
"""

import argparse
import json
import sys
from pathlib import Path

from harness.catalogue import NETWORKS, has_random_weights
from harness.quantizers import VERSIONS
from harness.speed.case import Case
from harness.speed.chart import chart
from harness.speed.race import Load, Race
from harness.speed.report import SIDES, Result, name_of, report
from harness.workspace import CORES, OCTAVO, busy_and_stolen_ticks, cpu_name, output_of, required

MAX_STOLEN = 0.05
DEFAULT_NAMES = [
    *("resnet18", "resnet50", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0"),
    *("squeezenet11", "fastestdet", "vit_b16", "distilbert_sst2"),
]


def rate(race: Race, model: Path, sample: Path, threads: int, ms: float) -> tuple[float, float]:
    """Returns Octavo's GMAC/s at a latency of `ms`, and its share of the instructions' limit."""
    options = ("--threads", str(threads), "--iterations", "3", "--time", "0.2", "--json")
    profile = json.loads(output_of(*race.prefix, OCTAVO, "profile", model, sample, *options))
    gflops = profile["mflops"] / ms
    return gflops / 2, profile["of_limit"] * gflops / profile["gflops"]


def measure(case: Case, race: Race, args: argparse.Namespace) -> Result:
    entries = case.entries(args.sides, args.precisions, args.guests and "octavo" in args.sides)
    result = Result(case.network.title, has_random_weights(case.network), entries)
    sample = case.scoring[0]
    busy, stolen = busy_and_stolen_ticks()
    for load in args.loads:
        print(f"timing {result.title}, {name_of(load)}", file=sys.stderr)
        entered = [entry for entry in entries if load.requests == 1 or not entry.guest]
        result.times[load] = race.run(entered, sample, load)
    busy_now, stolen_now = busy_and_stolen_ticks()
    if (share := (stolen_now - stolen) / max(busy_now - busy, 1)) > MAX_STOLEN:
        print(f"{result.title}: the host took {share:.0%} of the time, so repeat this one.\n")
    for entry in (entry for entry in entries if entry.side == "octavo" and not entry.guest):
        ms = result.times[args.loads[0]][entry]
        result.rates[entry.precision] = rate(race, entry.model, sample, args.threads[0], ms)
        if entry.precision == "int8":
            result.sqnr_db = case.our_sqnr_db()
    return result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=", ".join(NETWORKS))
    add("--avx2", action="store_true", help="hide AVX-512, VNNI and AMX from every side")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="for latency")
    add("--precisions", nargs="+", choices=["int8", "fp32"], default=["int8", "fp32"])
    add("--sides", nargs="+", choices=list(SIDES), default=list(SIDES))
    add("--no-throughput", dest="throughput", action="store_false", help="time only latency")
    add("--no-guests", dest="guests", action="store_false", help="run no peer's file in Octavo")
    add("--rounds", type=int, default=5, metavar="N")
    add("--turn", type=float, default=80, metavar="MS", help="how long a turn lasts at least")
    add("--reuse", action="store_true", help="take Octavo's INT8 models from any earlier build")
    add("--chart", type=Path, metavar="SVG", help="draw the latencies of the first precision")
    add("--prepare", action="store_true", help="make the models, and time nothing")
    args = parser.parse_args()

    if unknown := set(args.names) - set(NETWORKS):
        parser.error(f"no model named {', '.join(unknown)}; choose from {', '.join(NETWORKS)}")
    if min(args.rounds, args.turn, *args.threads) <= 0:
        parser.error("rounds, turn and threads must be above 0")
    if max(args.threads) > CORES and not args.prepare:
        parser.error(f"this process may use only {CORES} of the cores; lower --threads")
    if args.chart and not args.chart.parent.is_dir():
        parser.error(f"there is no folder {args.chart.parent} for the chart")
    args.loads = [Load(threads) for threads in args.threads]
    args.loads += [Load(1, CORES)] if args.throughput and CORES > 1 else []
    return args


def main() -> None:
    args = parse_arguments()
    required(OCTAVO)
    race = Race(args.avx2, args.rounds, args.turn)
    cases = [Case(NETWORKS[name], args.reuse) for name in args.names or DEFAULT_NAMES]
    for case in cases:
        case.entries(args.sides, args.precisions, guests=False)
    if args.prepare:
        return
    results = [measure(case, race, args) for case in cases]

    machine = cpu_name() + (", every side held to AVX2" if args.avx2 else "")
    versions = "ONNX Runtime {onnxruntime}, OpenVINO {openvino}, NNCF {nncf}".format(**VERSIONS)
    kernels = ", ".join(f"{SIDES[side]} {isa}" for side, isa in race.isas.items())
    print(f"{machine}.\n{versions}. Kernels: {kernels}.\nMedians of {args.rounds} rounds.", end=" ")
    print("Speed is the faster peer's time over Octavo's: above 1, Octavo is faster.\n")
    print(report(results, args.precisions), end="")
    if args.chart:
        args.chart.write_text(chart(results, args.precisions[0], f"{machine}. {versions}."))


if __name__ == "__main__":
    main()
