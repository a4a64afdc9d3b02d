"""Times Octavo beside other runtimes, and prints Markdown tables.

    python benchmarks/speed.py --avx2 --chart speed.svg
    python benchmarks/speed.py resnet18 --precisions int8 --threads 1 --no-throughput --no-guests
    python benchmarks/speed.py --wide held-out --avx2 --save timings.json
    python benchmarks/speed.py unet espcn --wide tuning --reuse

Each side runs the INT8 model of its own quantizer, on the same input. They take short turns, round
after round, so that a change in the machine's speed reaches all alike. The models are cached;
Octavo's are made again for each new build.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from harness import converters
from harness.catalogue import HALVES, NETWORKS, has_random_weights, wide_network
from harness.quantizers import VERSIONS
from harness.speed.case import Case
from harness.speed.chart import COLOURS, chart
from harness.speed.race import Load, Race, contenders
from harness.speed.report import SIDES, Result, figure, name_of, report
from harness.speed.wide_report import wide_report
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
    first = args.loads[0]
    busy, stolen = busy_and_stolen_ticks()
    for load in args.loads:
        entered = [entry for entry in entries if load.requests == 1 or not entry.guest]
        if args.wide and load != first:
            # A peer that is n times slower than another cannot overtake it on n times the threads.
            entered = contenders(result.rounds[first], load.threads / first.threads)
        result.rounds[load] = race.run(entered, load)
        found = (f"{p.upper()} {figure(result.speed(p, load))}" for p in args.precisions)
        print(f"timed {result.title}, {name_of(load)}: {', '.join(found)}", file=sys.stderr)
    busy_now, stolen_now = busy_and_stolen_ticks()
    if (share := (stolen_now - stolen) / max(busy_now - busy, 1)) > MAX_STOLEN:
        print(f"{result.title}: the host took {share:.0%} of the time, so repeat this one.\n")
    for entry in (entry for entry in entries if entry.side == "octavo" and not entry.guest):
        if not args.wide:
            ms = result.times(first)[entry]
            result.rates[entry.precision] = rate(race, entry.model, entry.sample, first.threads, ms)
        if entry.precision == "int8":
            result.sqnr_db = case.our_sqnr_db()
    return result


def raw_timings(result: Result) -> list[dict[str, object]]:
    return [
        {"network": result.title, **asdict(load), "rounds_ms": values}
        | {key: getattr(entry, key) for key in ("side", "precision", "form", "guest")}
        for load, rounds in result.rounds.items()
        for entry, values in rounds.items()
    ]


def groups_of(args: argparse.Namespace) -> dict[str, list[str]]:
    """The names of the networks to time, by the half of the wide benchmark if there is one."""
    if not args.wide:
        return {"": [name for name in args.names or DEFAULT_NAMES if name in NETWORKS]}
    halves = {half: names for half, names in HALVES.items() if args.wide in (half, "all")}
    return {h: [n for n in names if n in (args.names or names)] for h, names in halves.items()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=", ".join(NETWORKS))
    add("--wide", choices=[*HALVES, "all"], help="the wide benchmark's networks, and all the peers")
    add("--avx2", action="store_true", help="hide AVX-512, VNNI and AMX from every side")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="for latency")
    add("--precisions", nargs="+", choices=["int8", "fp32"], default=["int8", "fp32"])
    add("--sides", nargs="+", choices=list(SIDES))
    add("--no-throughput", dest="throughput", action="store_false", help="time only latency")
    add("--no-guests", dest="guests", action="store_false", help="run no peer's file in Octavo")
    add("--rounds", type=int, default=5, metavar="N")
    add(
        "--turn", type=float, metavar="MS", help="how long a turn lasts at least: 80, or 25 if wide"
    )
    add("--reuse", action="store_true", help="take Octavo's INT8 models from any earlier build")
    add("--chart", type=Path, metavar="SVG", help="draw the latencies of the first precision")
    add("--save", type=Path, metavar="JSON", help="write the time of every entry in every round")
    add("--prepare", action="store_true", help="make the models, and time nothing")
    args = parser.parse_args()

    args.sides = args.sides or list(SIDES if args.wide else COLOURS)
    args.turn = (25 if args.wide else 80) if args.turn is None else args.turn
    args.groups = {group: names for group, names in groups_of(args).items() if names}
    if unknown := set(args.names).difference(*args.groups.values()):
        halves = [names for half, names in HALVES.items() if args.wide in (half, "all")]
        known = ", ".join(name for names in halves or [list(NETWORKS)] for name in names)
        parser.error(f"no model named {', '.join(unknown)}; choose from {known}")
    if min(args.rounds, args.turn, *args.threads) <= 0:
        parser.error("rounds, turn and threads must be above 0")
    if max(args.threads) > CORES and not args.prepare:
        parser.error(f"this process may use only {CORES} of the cores; lower --threads")
    if args.chart and (args.wide or set(args.sides) - set(COLOURS)):
        parser.error("--chart draws only Octavo, ONNX Runtime and OpenVINO, and not with --wide")
    for file in (args.chart, args.save):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent} for {file.name}")
    args.loads = [Load(threads) for threads in sorted(set(args.threads))]
    args.loads += [Load(1, CORES)] if args.throughput and CORES > 1 and not args.wide else []
    return args


def main() -> None:
    args = parse_arguments()
    required(OCTAVO)
    race = Race(args.avx2, args.rounds, args.turn)
    network = wide_network if args.wide else NETWORKS.__getitem__
    cases = {n: Case(network(n), args.reuse) for names in args.groups.values() for n in names}
    for case in cases.values():
        case.entries(args.sides, args.precisions, guests=False)
    if args.prepare:
        return

    machine = cpu_name() + (", every side held to AVX2" if args.avx2 else "")
    titles = {"nncf": "NNCF"} | SIDES
    known = VERSIONS | converters.versions(args.sides)
    versions = ", ".join(f"{titles[tool]} {version}" for tool, version in known.items())
    results: dict[str, Result] = {}
    for name, case in cases.items():
        results[name] = measure(case, race, args)
        if args.save:  # After each network, so that an interrupted run leaves what it has.
            timings = [row for result in results.values() for row in raw_timings(result)]
            saved = {"machine": machine, "versions": known, "isas": race.isas, "timings": timings}
            args.save.write_text(json.dumps(saved, indent=1))

    kernels = ", ".join(f"{SIDES[side]} {race.isas[side]}" for side in SIDES if side in race.isas)
    print(f"{machine}.\n{versions}. Kernels: {kernels}.\nMedians of {args.rounds} rounds.", end=" ")
    print("Speed is the fastest peer's time over Octavo's: above 1, Octavo is faster.")
    for half, names in args.groups.items():
        print(f"\n## The {half} half\n" if half else "")
        chosen, isa = [results[name] for name in names], race.isas.get("octavo", "")
        print((wide_report if half else report)(chosen, args.sides, args.precisions, isa), end="")
    if args.chart:
        caption = f"{machine}. {versions}."
        args.chart.write_text(chart(list(results.values()), args.precisions[0], caption))


if __name__ == "__main__":
    main()
