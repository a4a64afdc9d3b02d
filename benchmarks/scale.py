"""Gives each command a job and one ten times as large, and compares their time and peak memory.

    python benchmarks/scale.py
    python benchmarks/scale.py deep wide --nodes 500

deep     A chain of residual blocks, of 2,000 and of 20,000 nodes.
wide     As many nodes in branches that all read the input, and are summed only at the end.
samples  A small network on 3,000 and on 30,000 samples in one array.
lines    The same network on a list of 10,000 and of 100,000 lines.

Layers are tiny, so that the work that depends on their number shows. Ten times the job may take 15
times as long, which leaves room for sorting and for caches, and 10 times the memory. More samples
may take a tenth more memory beside 100 bytes each, for their keys and their place in the order.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial, reduce
from pathlib import Path

import numpy as np
from PIL import Image

from harness.measured_run import Run, octavo
from harness.workspace import ROOT, cpu_name, table

sys.path.append(str(ROOT / "tests/e2e/helpers"))
from onnx_sketch import Sketch, port

GROWTH = 10
MAX_TIME_RATIO = 15
SHAPE = (3, 4, 4)
BLOCK_NODES = 4

NETWORK_COMMANDS = [
    "inspect net.onnx",
    "compile net.onnx -o net.oct",
    "check net.onnx --layers",
    "calibrate net.onnx --data x.npy -o recipe.yaml",
    "compile net.onnx --recipe recipe.yaml -o int8.onnx",
    "quantize net.onnx --data x.npy -o int8.oct --report int8.html",
    "check int8.oct",
    "profile int8.oct --iterations 1 --svg steps.svg",
]
SAMPLE_COMMANDS = [
    "eval net.onnx --data x.npy --reference net.onnx",
    "calibrate net.onnx --data x.npy -o recipe.yaml",
    "quantize net.onnx --data x.npy --samples 1000000 -o int8.oct",
]
LIST_COMMANDS = [
    "eval net.onnx --data list.txt --range 0to1",
    "quantize net.onnx --data list.txt --range 0to1 -o int8.oct",
]


def branch(s: Sketch, x: str, gain: float) -> str:
    gains, shifts = np.full(8, gain), s.normal(8) * gain
    return str(s.Tanh(s.BatchNormalization(s.conv(x, 8, 8, 1), gains, shifts, shifts, np.ones(8))))


def deep(s: Sketch, x: str, blocks: int) -> str:
    for _ in range(blocks):
        x = s.Add(x, branch(s, x, 1 / blocks))
    return x


def wide(s: Sketch, x: str, blocks: int) -> str:
    return reduce(s.Add, [branch(s, x, 1 / blocks) for _ in range(blocks)], x)


def write_network(body: Callable[[Sketch, str, int], str], nodes: int, samples: int = 20) -> None:
    s = Sketch()
    features = body(s, s.conv("x", SHAPE[0], 8, 1), nodes // BLOCK_NODES)
    scores = s.dense(s.Flatten(features), 8 * SHAPE[1] * SHAPE[2], 10)
    s.save(Path("net.onnx"), [port("x", [1, *SHAPE])], y=scores)
    np.save("x.npy", s.normal(samples, *SHAPE))


def write_samples(count: int) -> None:
    write_network(deep, 2 * BLOCK_NODES, count)


def write_list(lines: int) -> None:
    """Beyond a thousand lines the images are repeated, to spare the disk."""
    write_samples(1)
    images = np.random.default_rng(0).integers(0, 256, (min(lines, 1000), 4, 4, 3), np.uint8)
    for index, pixels in enumerate(images):
        Image.fromarray(pixels).save(f"{index}.png")
    Path("list.txt").write_text("".join(f"{i % len(images)}.png {i % 10}\n" for i in range(lines)))


def measure(
    write: Callable[[int], None], size: int, commands: list[str], rounds: int
) -> Iterator[tuple[str, Run, Run]]:
    """The two sizes take turns, and each gives its run of median time."""
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for folder, count in ((small, size), (large, GROWTH * size)):
            with chdir(folder):
                write(count)
        for line in commands:
            runs: dict[str, list[Run]] = {small: [], large: []}
            for folder in [small, large] * rounds:
                with chdir(folder):
                    runs[folder].append(octavo(*line.split(), "--threads", 1))
            yield line, median_run(runs[small]), median_run(runs[large])


def median_run(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all four")
    parser.add_argument("--nodes", type=int, default=2000, help="of the smaller networks")
    parser.add_argument("--samples", type=int, default=3000, help="in the smaller array")
    parser.add_argument("--lines", type=int, default=10000, help="of the shorter list")
    parser.add_argument("--rounds", type=int, default=3, help="of turns between the sizes")
    arguments = parser.parse_args()
    cases: dict[str, tuple[Callable[[int], None], int, list[str]]] = {
        "deep": (partial(write_network, deep), arguments.nodes, NETWORK_COMMANDS),
        "wide": (partial(write_network, wide), arguments.nodes, NETWORK_COMMANDS),
        "samples": (write_samples, arguments.samples, SAMPLE_COMMANDS),
        "lines": (write_list, arguments.lines, LIST_COMMANDS),
    }
    if unknown := [name for name in arguments.cases if name not in cases]:
        parser.error(f"no case named {', '.join(unknown)}; choose from {', '.join(cases)}")

    rows, missed = [], False
    for name in arguments.cases or cases:
        write, size, commands = cases[name]
        for line, small, large in measure(write, size, commands, arguments.rounds):
            max_megabytes = GROWTH * small.megabytes
            if name == "samples":
                max_megabytes = 1.1 * small.megabytes + GROWTH * size * 100 / 1e6
            ratio = large.seconds / small.seconds
            met = ratio <= MAX_TIME_RATIO and large.megabytes <= max_megabytes
            missed |= not met
            seconds = [f"{small.seconds:.2f}", f"{large.seconds:.2f}", f"{ratio:.1f}"]
            memory = [f"{small.megabytes:.0f}", f"{large.megabytes:.0f}"]
            case = f"{name}, {size:,}"
            rows.append([case, f"`{line}`", *seconds, *memory, "met" if met else "**missed**"])
            print(*rows[-1], file=sys.stderr)
    header = ["Case", "Command", "s", "s at 10x", "Ratio", "MB", "MB at 10x", "Bars"]
    print(f"{cpu_name()}, one thread\n\n{table(header, rows, text_columns=2)}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
