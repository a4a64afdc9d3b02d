"""Measures `octavo tune` against its bars, and prints Markdown.

    python benchmarks/tuning.py                  every part
    python benchmarks/tuning.py halving nncf     only these, of: budgets, halving, nncf, resnet50

Five networks get per-tensor weights and a budget that `octavo quantize` then misses. Beside NNCF
both sides keep their default weights, and are to halve the disagreement of `quantize`. A dataset is
shuffled; the tuners get three fifths of it, and the rest is the separate set. Chance has a part in
a verdict, so `budgets` is judged on the first shuffle and also counts how others end.
Times are on all the cores that the process may use. Status 1: a bar was missed.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from harness.catalogue import NETWORKS, Network
from harness.samples import Pictures, labelled_files
from harness.workspace import CORES, OCTAVO, SHARED, cpu_name, required, table, verdict

PARTS = ("budgets", "halving", "nncf", "resnet50")
MAX_DROPS = {
    "mobilenet_v1_025": 1.0,
    "resnet8": None,
    "squeezenet11": None,
    "mobilenet_v2": None,
    "resnet18": None,
}
LATENCY_TURNS = 21
Rows = list[list[str]]


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]
    seconds: float
    peak_bytes: int
    began: dict[str, float]  # When each stage first told of its progress.

    @property
    def search_seconds(self) -> float:
        """Without the quantizing before and the verdict after, which all strategies share."""
        return self.began["comparing"] - self.began["tuning"]

    @property
    def searched(self) -> bool:
        return bool(self.result["search"]["candidates"] > 1)


def octavo(*arguments: object) -> Run:
    command = [str(part) for part in (required(OCTAVO), *arguments, "--json")]
    with tempfile.TemporaryFile() as printed:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=printed, stderr=subprocess.PIPE, text=True)
        began: dict[str, float] = {}
        for line in process.stderr or ():
            began.setdefault(line.partition(":")[0], time.perf_counter() - start)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        if process.returncode not in (0, 1):
            raise SystemExit(f"{' '.join(command)}\n{printed.read().decode()}")
        return Run(json.load(printed), seconds, usage.ru_maxrss * 1024, began)


class Case:
    """With no `max_drop`, the goal is to halve plain quantizing's disagreement with float."""

    def __init__(
        self,
        network: Network,
        max_drop: float | None,
        folder: Path,
        max_samples: int,
        *settings: str,
        shuffle: int = 0,
    ) -> None:
        self.network, self.max_drop, self.settings = network, max_drop, settings
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.model = self.folder / "float.onnx"
        network.write_float_model(self.model)
        offset = 1 if network.name == "mobilenet_v1_025" else 0
        files = [(f, label + offset) for f, label in labelled_files(network.scoring_set).items()]
        random.Random(shuffle).shuffle(files)
        files = files[:max_samples]
        self.files = files[: len(files) * 3 // 5]
        self.separate = files[len(self.files) :]
        for name, part in (("tuning", self.files), ("separate", self.separate)):
            (self.folder / f"{name}.txt").write_text("".join(f"{f} {label}\n" for f, label in part))

    def write(self, command: str, name: str, *options: object) -> Run:
        reader = self.network.reader
        assert isinstance(reader, Pictures)
        mean, scale = (str(value).strip("()") for value in (reader.mean, reader.scale))
        return octavo(
            *(command, self.model, "--data", self.folder / "tuning.txt", *self.settings),
            *("--mean", mean, "--scale", scale, "--channel-order", "bgr" if reader.bgr else "rgb"),
            *(
                ("--resize", reader.shorter_side, "--crop", reader.side)
                if reader.shorter_side
                else ()
            ),
            *(*options, "-o", self.folder / f"{name}.onnx"),
        )

    def loss(self, name: str, samples: str = "separate") -> float:
        """The drop in top-1, or else the disagreement, in points."""
        model, data = self.folder / f"{name}.onnx", self.folder / f"{samples}.txt"
        found = octavo("eval", model, "--data", data, "--reference", self.model).result
        if self.max_drop is None:
            return float(100 - found["agreement"])
        return float(found["reference_metrics"]["top1"] - found["metrics"]["top1"])

    @cached_property
    def plain_loss(self) -> float:
        self.write("quantize", "plain")
        return self.loss("plain", "tuning")

    @property
    def budget(self) -> float:
        return self.max_drop or round(self.plain_loss / 2, 2)

    @property
    def goal(self) -> tuple[str, float]:
        return (
            ("--max-drop", self.budget) if self.max_drop else ("--min-agreement", 100 - self.budget)
        )

    @cached_property
    def guided(self) -> Run:
        return self.write("tune", "guided", *self.goal)

    @cached_property
    def guided_loss(self) -> float:
        return self.loss("guided")


def verdict_losses(case: Case) -> tuple[float, float, float]:
    """The loss that tune's verdict measured, and the two ends of its 95% interval."""
    found = case.guided.result["verdicts"][0]
    losses = [v if case.max_drop else 100 - v for v in (found["measured"], *found["interval"])]
    return losses[0], min(losses[1:]), max(losses[1:])


def holds(case: Case) -> bool:
    return case.guided_loss <= max(verdict_losses(case)[2], case.budget)


def budgets(shuffled: list[list[Case]]) -> tuple[str, Rows]:
    """Figures are means over the shuffles."""
    rows, bars = [], []
    for cases in shuffled:
        first = cases[0]
        results = [case.guided.result for case in cases]
        losses = [(c.budget, c.plain_loss, verdict_losses(c)[0], c.guided_loss) for c in cases]
        rows.append(
            [
                *(first.network.title, "top-1 drop" if first.max_drop else "disagreement"),
                *(f"{statistics.mean(column):.2f}" for column in zip(*losses, strict=True)),
                f"{sum(result['budget_met'] for result in results)} of {len(cases)}",
                f"{sum(map(holds, cases))} of {len(cases)}",
                f"{statistics.mean(result['int8_share'] for result in results):.0f}",
                f"{statistics.mean(result['speedup'] for result in results):.2f}",
            ]
        )
        bar = f"{first.network.title}: a budget that quantize misses is met, and holds"
        met = first.plain_loss > first.budget and results[0]["budget_met"] and holds(first)
        bars.append(verdict(bar, f"{first.guided_loss:.2f}", met))
    header = ["Model", "Loss, points", "Budget", "Plain", "Verdict", "Separate set", "Met", "Holds"]
    return table([*header, "INT8, %", "Speed-up over float"], rows, 2), bars


def halving(cases: list[Case], rounds: int) -> tuple[str, Rows]:
    """The two take turns, and each figure is a median."""
    strategies = {"guided": (), "halving": ("--strategy", "halving", "--cache", 0)}
    rows, bars = [], []
    for case in cases:
        turns: dict[str, list[tuple[float, ...]]] = {name: [] for name in strategies}
        searched = True
        for name in [*strategies] * rounds:
            run = case.write("tune", f"{name}-turn", *case.goal, *strategies[name])
            passes = run.result["search"]["passes"]
            turns[name].append((passes, run.search_seconds, run.seconds, case.loss(f"{name}-turn")))
            searched &= run.searched
        medians = {
            name: [*map(statistics.median, zip(*turns[name], strict=True))] for name in turns
        }
        ours, theirs = medians["guided"], medians["halving"]
        for name, found in medians.items():
            ratios = (theirs[1] / found[1], theirs[2] / found[2])
            rows.append([case.network.title, name, *(f"{x:.2f}" for x in (*found, *ratios))])
        if not searched:
            rows[-1][1] += " (one side did not have to search)"
            continue
        bar = f"{case.network.title}: a search 10 times as fast as halving's, and as accurate"
        met = theirs[1] >= 10 * ours[1] and ours[3] <= theirs[3]
        bars.append(verdict(bar, f"{theirs[1] / ours[1]:.1f}", met))
    header = ["Model", "Strategy", "Passes", "Search, s", "Command, s", "Loss on the separate set"]
    return table([*header, "Search, times as fast", "Command, times as fast"], rows, 2), bars


def nncf(cases: list[Case], rounds: int) -> tuple[str, Rows]:
    """NNCF gives the same model every time. Ours follows measured times, so it has medians."""
    from harness import accuracy_control  # Importing the peers takes seconds.

    rows, bars = [], []
    for case in cases:
        names = [f"guided-{turn}" for turn in range(rounds)]
        runs = [case.write("tune", name, *case.goal) for name in names]
        held_out = set(runs[0].result["held_out"])
        read, path = case.network.reader, case.folder / "nncf.xml"
        samples = [read(f) for index, (f, _) in enumerate(case.files) if index not in held_out]
        peer = accuracy_control.tune(case.model, samples, case.budget, path)
        turns = [
            (latency_ms(case.folder / f"{n}.onnx"), accuracy_control.latency_ms(path, samples[0]))
            for n in islice(cycle(names), LATENCY_TURNS)
        ]
        our_ms, their_ms = map(statistics.median, zip(*turns, strict=True))
        each = [(r.result["search"]["passes"], r.seconds) for r in runs]
        passes, seconds = map(statistics.median, zip(*each, strict=True))
        separate = (read(file) for file, _ in case.separate)
        their_loss = accuracy_control.disagreement(path, case.model, separate)
        for name, found, ms, loss in (
            ("Octavo", (passes, seconds), our_ms, statistics.median(map(case.loss, names))),
            ("NNCF", (peer.passes, peer.seconds), their_ms, their_loss),
        ):
            figures = [f"{case.budget:.2f}", *(f"{x:.1f}" for x in found), f"{ms:.3f}"]
            rows.append([case.network.title, name, *figures, f"{loss:.2f}"])
        if not (peer.searched and all(run.searched for run in runs)):
            rows[-1][1] += " (one side did not have to search)"
            continue
        ratio = peer.seconds / seconds
        bars.append(
            verdict(f"{case.network.title}: 5 times as fast as NNCF", f"{ratio:.1f}", ratio >= 5)
        )
        bar = f"{case.network.title}: a model no slower than NNCF's"
        bars.append(verdict(bar, f"{their_ms / our_ms:.2f}", our_ms <= their_ms))
    header = ["Model", "Tuner", "Budget", "Passes", "Seconds", "Latency, ms"]
    return table([*header, "Loss on the separate set"], rows, 2), bars


def latency_ms(model: Path) -> float:
    return float(
        octavo("bench", model, "--threads", 1, "--time", 0.3).result["latency_ms"]["median"]
    )


def resnet50(folder: Path, max_samples: int) -> tuple[str, Rows]:
    data = required(SHARED / "data/imagenet-one-per-class/labels.txt")
    job = (required(NETWORKS["resnet50"].source), "--data", data, "--preset", "imagenet")
    job_size = ("--samples", min(max_samples, 1000))
    one_pass = octavo("eval", *job, *job_size).seconds
    run = octavo("tune", *job, *job_size, "--min-agreement", 99, "-o", folder / "resnet50.oct")
    passes, gigabytes = run.seconds / one_pass, run.peak_bytes / 1e9
    row = [f"{one_pass:.1f}", f"{run.seconds:.1f}", str(run.result["search"]["candidates"])]
    row += [f"{run.result['agreement']:.1f}", f"{run.result['int8_share']:.0f}"]
    header = ["ResNet-50: float pass, s", "Tuning, s", "Candidates", "Agreement", "INT8, %"]
    return table(header, [row], 0), [
        verdict("ResNet-50 within 10 float passes", f"{passes:.1f}", passes <= 10),
        verdict("ResNet-50 in under 4 GB", f"{gigabytes:.2f}", gigabytes < 4),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART")
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="fewer, for a quick look")
    parser.add_argument("--rounds", type=int, default=1, help="beside halving and NNCF")
    parser.add_argument("--shuffles", type=int, default=1, help="of each dataset, for budgets")
    parser.add_argument("--models", nargs="+", choices=MAX_DROPS, default=list(MAX_DROPS))
    parser.add_argument("--max-drop", type=float, help="for every model, in place of its own goal")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"{', '.join(unknown)}: the parts are {', '.join(PARTS)}")
    print(f"{cpu_name()}, {CORES} cores\n")
    bars: Rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        max_samples = options.samples
        coarse = [
            [
                Case(
                    NETWORKS[n], drop, folder, max_samples, "--per-tensor-weights", shuffle=shuffle
                )
                for shuffle in range(options.shuffles)
            ]
            for n in options.models
            for drop in [options.max_drop or MAX_DROPS[n]]
        ]
        parts: dict[str, Callable[[], tuple[str, Rows]]] = {
            "budgets": lambda: budgets(coarse),
            "halving": lambda: halving([cases[0] for cases in coarse], options.rounds),
            "nncf": lambda: nncf(
                [Case(NETWORKS[n], None, folder, max_samples) for n in options.models[:3]],
                options.rounds,
            ),
            "resnet50": lambda: resnet50(folder, max_samples),
        }
        for part in options.parts:
            text, more = parts[part]()
            print(text, flush=True)
            bars += more
    print(table(["Bar", "Figure", ""], bars))
    return int(any(bar[2] != "met" for bar in bars))


if __name__ == "__main__":
    sys.exit(main())
