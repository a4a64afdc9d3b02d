"""Prints how far each kind of step is from the hardware's limit, on the wide benchmark's networks.

    python benchmarks/step_limits.py held-out --reuse
    python benchmarks/step_limits.py tuning unet espcn --precision fp32

A step's lower bound is the longer of two times, on one thread: that of its multiply instructions at
the peak rate, and that of its bytes at the bandwidth of the cache that holds them. Unlike the bound
of `octavo profile`, it counts only the instructions that the kernel needs, so no step can beat it.
Each network weighs the same in the means.
"""

import argparse
import json
from collections import defaultdict
from typing import Any

from harness.catalogue import HALVES, wide_network
from harness.speed.case import Case
from harness.workspace import OCTAVO, cpu_name, output_of, table

# How many times fewer multiply instructions a kernel needs than the one that sets the peak rate.
SAVINGS = {"gemm-span8": 16 / 9, "gemm-span4": 16 / 10, "winograd-4x4": 4, "winograd-2x2": 2.25}
MIN_SHARE = 0.01


def bound_ms(layer: dict[str, Any], limit_gflops: dict[str, float]) -> float:
    peak = limit_gflops.get(layer["precision"], limit_gflops["fp32"])
    arithmetic = layer["mflops"] / (peak * SAVINGS.get(layer["kernel"], 1))
    memory = layer["bytes"] / 1e6 / layer["limit_gb_per_s"] if layer["limit_gb_per_s"] else 0
    return float(max(arithmetic, memory))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("half", choices=HALVES)
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all of that half")
    parser.add_argument("--precision", choices=["int8", "fp32"], default="int8")
    parser.add_argument("--reuse", action="store_true", help="take any earlier build's INT8 models")
    args = parser.parse_args()
    names = args.names or HALVES[args.half]
    if unknown := set(names) - set(HALVES[args.half]):
        parser.error(f"{unknown.pop()} is not in that half: {', '.join(HALVES[args.half])}")
    shares, bounds = defaultdict[str, float](float), defaultdict[str, float](float)
    for name in names:
        case = Case(wide_network(name), args.reuse)
        model = case.quantized_by_octavo if args.precision == "int8" else case.model
        options = ("--threads", "1", "--time", "1", "--json")
        profile = json.loads(output_of(OCTAVO, "profile", model, case.scoring[0], *options))
        whole = len(names) * sum(layer["time_ms"] for layer in profile["layers"])
        for layer in profile["layers"]:
            shares[layer["kernel"]] += layer["time_ms"] / whole
            bounds[layer["kernel"]] += bound_ms(layer, profile["limit_gflops"]) / whole

    listed = sorted((k for k in shares if shares[k] >= MIN_SHARE), key=lambda k: -shares[k])
    groups = {f"`{kernel}`": [kernel] for kernel in listed}
    groups |= {"The rest": [k for k in shares if k not in listed], "All steps": list(shares)}
    rows = []
    for title, kernels in groups.items():
        if share := sum(shares[kernel] for kernel in kernels):
            bound = sum(bounds[kernel] for kernel in kernels)
            rows.append([title, f"{100 * share:.0f}", f"{100 * bound / share:.0f}"])
    print(f"{args.precision.upper()}, the {args.half} half, on {cpu_name()}\n")
    print(table(["Kernel", "Share of the time, %", "Of its limit, %"], rows))


if __name__ == "__main__":
    main()
