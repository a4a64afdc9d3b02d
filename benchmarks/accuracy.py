"""Scores `octavo quantize` with its defaults beside ONNX Runtime and NNCF, and prints Markdown.

    python benchmarks/accuracy.py                      every model, and the data-free row
    python benchmarks/accuracy.py resnet8 data_free    only these

All sides get the same tensors to calibrate on, of which Octavo holds a fifth out. They are scored
on the same other ones, each on its own integer kernels.
A peer's "best" is the highest SQNR among its settings, chosen on the scoring data.
The peers' models and scores are cached, so a second run redoes only Octavo's part.
It uses the cores that it may: `taskset -c 0` keeps it to one. Status 1 says that a bar was missed.
"""

import argparse
import statistics
import sys
from dataclasses import dataclass
from functools import partial

from harness.accuracy_trial import CALIBRATION_SAMPLES, Trial
from harness.catalogue import NETWORKS, Network, has_random_weights
from harness.quantizers import VERSIONS, Nncf, OnnxRuntime, Quantizer
from harness.scores import Scores
from harness.workspace import OCTAVO, cpu_name, required, table, verdict

DATA_FREE = "data_free"


def peer_settings(network: Network) -> list[Quantizer]:
    """The defaults, and what the peers' manuals advise for accuracy on this kind of network."""
    per_channel = partial(OnnxRuntime, per_channel=True, activations="QUInt8")
    settings: list[Quantizer] = [OnnxRuntime("defaults"), Nncf("defaults")]
    if network.transformer:
        products = ("MatMul", "Gemm")
        return [
            *settings,
            per_channel("products only", operators=products),
            per_channel("dynamic", form="dynamic", operators=products),
            Nncf("transformer", transformer=True),
            Nncf("transformer, smoothing 0.5", transformer=True, smoothing=0.5),
        ]
    mixed = partial(Nncf, preset="mixed", overflow_fix="disable")
    return [
        *settings,
        per_channel("per channel"),
        per_channel("per channel, percentile", ranges="Percentile"),
        mixed("mixed"),
        mixed("mixed, full bias correction", fast_bias_correction=False),
    ]


@dataclass
class Ours:
    beside_peers: Scores  # On the peers' samples.
    overall: Scores
    float_metric: float | None
    int8_share: float
    samples: int

    @property
    def drop(self) -> float | None:
        if self.float_metric is None or self.overall.metric is None:
            return None
        return self.float_metric - self.overall.metric


@dataclass
class Row:
    trial: Trial
    peers: dict[Quantizer, Scores]
    ours: Ours | None

    def best(self, tool: str = "") -> tuple[Quantizer, Scores]:
        entries = [entry for entry in self.peers.items() if tool in entry[0].tool]
        return max(entries, key=lambda entry: entry[1].sqnr_db)


def score_ours(trial: Trial, quick: bool, data_free: bool = False) -> Ours:
    peer_stride = trial.network.peer_stride
    stride = peer_stride if quick else 1
    if data_free:
        outputs, share = trial.our_outputs(stride, "--data-free", "--preset", "imagenet")
    else:
        outputs, share = trial.our_outputs(stride, "--data", trial.calibration)
    overall = trial.scores(outputs, stride)
    beside = overall if stride == peer_stride else trial.scores(outputs[::peer_stride], peer_stride)
    return Ours(beside, overall, trial.float_metric(stride), share, len(outputs))


def figure(value: float | None, digits: int = 1) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def cell(scores: Scores) -> str:
    figures = (figure(scores.sqnr_db), figure(scores.agreement), figure(scores.metric))
    return " / ".join(text or "-" for text in figures)


def comparison(rows: list[Row]) -> str:
    tools = (OnnxRuntime.tool, Nncf.tool)
    lines = []
    for row in rows:
        network = row.trial.network
        line = [network.title, str(len(row.trial.scoring[:: network.peer_stride]))]
        line += [figure(row.trial.float_metric(network.peer_stride))]
        for tool in tools:
            defaults = next(scores for peer, scores in row.peers.items() if peer.tool == tool)
            line += [cell(defaults), cell(row.best(tool)[1])]
        if row.ours:
            lead = row.ours.beside_peers.sqnr_db - row.best()[1].sqnr_db
            line += [f"**{cell(row.ours.beside_peers)}**", f"{lead:+.1f}"]
        lines.append(line)
    header = ["Model", "Samples", "Float metric"]
    header += [f"{tool}, {kind}" for tool in tools for kind in ("defaults", "best")]
    header += ["Octavo, defaults", "Lead, dB"] if rows[0].ours else []
    best = [[row.trial.network.title, *(row.best(t)[0].name for t in tools)] for row in rows]
    return (
        "Each cell has the SQNR in dB, the agreement with float and the task's metric.\n\n"
        f"{table(header, lines)}\n{table(['Best settings', *tools], best, 3)}"
    )


def our_table(entries: dict[str, tuple[Trial, Ours]]) -> str:
    header = ["Octavo", "Metric", "Samples", "Float", "INT8", "Drop", "Agreement", "SQNR, dB"]
    lines = [
        [
            *(title, trial.metric_name, str(ours.samples)),
            *(figure(value, 2) for value in (ours.float_metric, ours.overall.metric, ours.drop)),
            *map(figure, (ours.overall.agreement, ours.overall.sqnr_db, ours.int8_share)),
        ]
        for title, (trial, ours) in entries.items()
    ]
    return table([*header, "INT8 share, %"], lines, 2)


def verdicts(rows: list[Row], data_free: Ours | None) -> list[list[str]]:
    ours = {row.trial.network.name: row.ours for row in rows if row.ours}
    leads = [r.ours.beside_peers.sqnr_db - r.best()[1].sqnr_db for r in rows if r.ours and r.peers]
    drops = [entry.drop for entry in ours.values() if entry.drop is not None]
    minima: dict[str, tuple[float, float]] = {}
    maxima: dict[str, tuple[float, float]] = {}
    if leads:
        minima["Smallest lead in SQNR over the best peer, dB"] = min(leads), 0
        minima["Mean lead, dB"] = statistics.mean(leads), 3
    if ours:
        minima["Smallest INT8 share, %"] = min(entry.int8_share for entry in ours.values()), 95
    if small := ours.get("mobilenet_v1_025"):
        minima["Agreement of the small MobileNet, %"] = small.overall.agreement or 0, 95
    if drops:
        maxima["Mean drop of the metric"] = statistics.mean(drops), 0.3
        maxima["Worst drop"] = max(drops), 1
    if data_free and data_free.drop is not None:
        maxima["Drop of ResNet-18 without data"] = data_free.drop, 1
    return [
        *(
            verdict(f"{name}: at least {bar}", f"{x:.2f}", x >= bar)
            for name, (x, bar) in minima.items()
        ),
        *(
            verdict(f"{name}: at most {bar}", f"{x:.2f}", x <= bar)
            for name, (x, bar) in maxima.items()
        ),
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [*NETWORKS, DATA_FREE]
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=", ".join(known))
    add("--quick", action="store_true", help="score Octavo only on the samples that the peers get")
    add("--peers-only", action="store_true", help="leave Octavo out, and fill the cache")
    add("--no-peers", action="store_true", help="leave the peers out, which take most of the time")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"no model named {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    args.names = args.names or known
    return args


def main() -> int:
    args = parse_arguments()
    required(OCTAVO)
    rows = []
    for network in (NETWORKS[name] for name in args.names if name != DATA_FREE):
        if has_random_weights(network):
            print(f"{network.title} is left out: its weights are random.\n")
            continue
        trial = Trial(network)
        settings = [] if args.no_peers else peer_settings(network)
        peers = {peer: trial.peer_scores(peer) for peer in settings}
        rows.append(Row(trial, peers, None if args.peers_only else score_ours(trial, args.quick)))
        for peer, scores in peers.items():
            print(f"{network.name}, {peer.tool}, {peer.name}: {cell(scores)}", file=sys.stderr)
        if ours := rows[-1].ours:
            print(f"{network.name}, Octavo: {cell(ours.beside_peers)}", file=sys.stderr)
        elif not args.quick:
            trial.reference(stride=1)

    entries = {row.trial.network.title: (row.trial, row.ours) for row in rows if row.ours}
    data_free = None
    if DATA_FREE in args.names and not args.peers_only:
        trial = Trial(NETWORKS["resnet18"])
        data_free = score_ours(trial, args.quick, data_free=True)
        entries["ResNet-18, no data"] = trial, data_free

    versions = "ONNX Runtime {onnxruntime}, NNCF {nncf} on OpenVINO {openvino}".format(**VERSIONS)
    print(f"{cpu_name()}.\n{versions}. {CALIBRATION_SAMPLES} calibration samples.\n")
    if rows and not args.no_peers:
        print(comparison(rows))
    bars = verdicts(rows, data_free)
    if entries:
        print(our_table(entries))
        print(table(["Bar, on the models above", "Figure", "Verdict"], bars), end="")
    return int(any(line[-1] != "met" for line in bars))


if __name__ == "__main__":
    sys.exit(main())
