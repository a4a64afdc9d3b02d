"""Measures the time and memory that calibrating and quantizing take, and prints Markdown tables.

    python benchmarks/quantize_cost.py
    python benchmarks/quantize_cost.py memory limit --network squeezenet11
    python benchmarks/quantize_cost.py wide --wide-networks mnasnet_100 resnet34

time     `calibrate` beside the float passes alone (`eval` on the same samples), and `quantize`
         beside nncf.quantize with its defaults. They take turns, and medians are compared.
memory   The peak of `quantize` at so many samples and at ten times as many.
methods  The peak of `calibrate` at 10 and at 1000 samples, by each method.
limit    The peak of `quantize` under --memory-limit, from the least that it accepts upwards.
wide     `quantize` beside nncf.quantize on networks of the wide benchmark: by default, the image
         classifiers of its held-out half. This part runs only if it is named.

Every side calibrates on as many tensors, from .npz files, and uses all the cores that it may.
Octavo's times are those of the whole program. NNCF's leave out the import of its modules.
"""

import argparse
import json
import logging
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from harness.catalogue import HALVES, NETWORKS, Network, wide_network
from harness.measured_run import Run, octavo
from harness.samples import labelled_files, spread
from harness.workspace import CORES, cpu_name, key_of, speed_verdicts, table, verdict

METHODS = ("auto", "minmax", "trimmed", "percentile", "kl", "mse")
WIDE_BAR = (2.0, 1.5)  # The least geometric mean of the speeds, and the least speed.
CLASSIFIERS = [
    *("resnet34", "resnext50_32x4d", "regnetx_016", "densenet169", "mobilenet_v3_large"),
    *("mnasnet_100", "efficientnet_lite0", "inception_next_atto", "shufflenet_v2_x1_5"),
    *("vit_small_patch32", "levit_128s"),
]
Rows = Iterator[list[str]]


class Trial:
    def __init__(self, network: Network, count: int, rounds: int, folder: Path) -> None:
        self.network, self.count, self.rounds, self.folder = network, count, rounds, folder
        self.model = folder / "float.onnx"
        network.write_float_model(self.model)
        self.files = list(labelled_files(network.scoring_set))

    def samples(self, count: int) -> Path:
        """A folder of `count` samples. Beyond 400 they are repeated, to spare the disk."""
        folder = self.folder / f"{key_of(self.network.reader)}-{count}"
        if not folder.exists():
            distinct = min(count, len(self.files), 400)
            folder.mkdir()
            for index, file in enumerate(spread(self.files, distinct)):
                arrays: dict[str, Any] = self.network.reader(file)
                np.savez(folder / f"{index:04}.npz", **arrays)
            for index in range(distinct, count):
                os.link(folder / f"{index % distinct:04}.npz", folder / f"{index:04}.npz")
        return folder

    def calibrate(self, count: int, *options: str) -> Run:
        output = self.folder / "recipe.yaml"
        return octavo(
            "calibrate", self.model, "--data", self.samples(count), "-o", output, *options
        )

    def quantize(self, count: int, *options: str, status: int = 0) -> Run:
        """Calibrates on `count` samples, and holds out 32 more."""
        data = ("--data", self.samples(count + 32), "--samples", count)
        output = self.folder / "int8.onnx"
        return octavo("quantize", self.model, *data, "-o", output, *options, status=status)

    def float_passes(self) -> float:
        labels = self.folder / "labels.txt"
        files = sorted(self.samples(self.count).iterdir())
        labels.write_text("".join(f"{file} 0\n" for file in files))
        return octavo("eval", self.model, "--data", labels).seconds

    def nncf(self) -> float:
        import nncf  # noqa: F401

        from harness.quantizers import Nncf

        files = sorted(self.samples(self.count).iterdir())
        logging.disable(logging.WARNING)
        start = time.perf_counter()
        with redirect_stdout(sys.stderr):
            quantizer = Nncf("defaults", transformer=self.network.transformer)
            quantizer.write(self.model, files, self.folder / "nncf.xml")
        return time.perf_counter() - start

    def ours(self) -> float:
        return self.quantize(self.count).seconds

    def medians(self, *sides: Callable[[], float]) -> list[float]:
        rounds = [[side() for side in sides] for _ in range(self.rounds)]
        return list(map(statistics.median, zip(*rounds, strict=True)))

    def time(self) -> Rows:
        passes, calibrate, nncf, quantize = self.medians(
            self.float_passes, lambda: self.calibrate(self.count).seconds, self.nncf, self.ours
        )
        yield verdict(
            "`calibrate` takes at most 1.3 times the float passes",
            f"{calibrate:.2f} s / {passes:.2f} s = {calibrate / passes:.2f}",
            calibrate <= 1.3 * passes,
        )
        yield verdict(
            "`quantize` is faster than nncf.quantize",
            f"{quantize:.1f} s against {nncf:.1f} s: {nncf / quantize:.2f} times as fast",
            quantize < nncf,
        )

    def memory(self) -> Rows:
        few, many = self.count, 10 * self.count
        yield flatness(f"`quantize`, {few} and {many} samples", *map(self.quantize, (few, many)))

    def methods(self) -> Rows:
        for method in METHODS:
            runs = (self.calibrate(count, "--method", method) for count in (10, 1000))
            yield flatness(f"`calibrate --method {method}`, 10 and 1000 samples", *runs)

    def limit(self) -> Rows:
        refusal = self.quantize(self.count, "--memory-limit", "1M", status=2).output
        least = int(re.findall(r"needs (\d+) MB", refusal)[0])
        for limit in (least, least * 3 // 2, least * 3):
            run = self.quantize(self.count, "--memory-limit", f"{limit}M")
            figure = f"{run.megabytes:.0f} MB; SQNR {json.loads(run.output)['sqnr_db']:.1f} dB"
            yield verdict(f"`--memory-limit {limit}M` holds", figure, run.megabytes <= limit)


def flatness(title: str, few: Run, many: Run) -> list[str]:
    change = many.megabytes / few.megabytes - 1
    figure = f"{few.megabytes:.0f} MB and {many.megabytes:.0f} MB: {change:+.1%}"
    return verdict(f"{title}: peak memory within 10%", figure, abs(change) <= 0.1)


def wide_tables(names: list[str], count: int, rounds: int, folder: Path) -> str:
    rows, speeds = [], {}
    for name in names:
        trial = Trial(wide_network(name), count, rounds, folder)
        nncf, ours = trial.medians(trial.nncf, trial.ours)
        speeds[name] = nncf / ours
        rows.append([name, f"{ours:.1f}", f"{nncf:.1f}", f"{speeds[name]:.2f}"])
        print("timed", *rows[-1], file=sys.stderr)
    times = table(["Network", "Octavo, s", "NNCF, s", "Speed"], rows)
    bars = speed_verdicts("`quantize` beside NNCF", speeds, WIDE_BAR)
    return f"{times}\n{table(['Bar', 'Figure', 'Verdict'], bars)}"


def main() -> None:
    parts = ["time", "memory", "methods", "limit"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*parts, "wide"]))
    parser.add_argument("--network", choices=NETWORKS, default="resnet18")
    wide = [name for names in HALVES.values() for name in names]
    parser.add_argument(
        "--wide-networks", nargs="+", choices=wide, default=CLASSIFIERS, metavar="NAME"
    )
    parser.add_argument("--samples", type=int, default=300, metavar="N")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="for the times")
    args = parser.parse_args()
    if unknown := set(args.parts) - {*parts, "wide"}:
        parser.error(f"there is no part {unknown.pop()}")
    conditions = f"{args.samples} samples, on {CORES} cores of {cpu_name()}"
    with tempfile.TemporaryDirectory() as folder:
        if chosen := [part for part in args.parts or parts if part != "wide"]:
            trial = Trial(NETWORKS[args.network], args.samples, args.rounds, Path(folder))
            rows = [row for part in chosen for row in getattr(trial, part)()]
            print(f"{trial.network.title}, {conditions}\n")
            print(table(["Bar", "Measured", ""], rows, text_columns=3))
        if "wide" in args.parts:
            tables = wide_tables(args.wide_networks, args.samples, args.rounds, Path(folder))
            print(f"{conditions}\n\n{tables}")


if __name__ == "__main__":
    main()
