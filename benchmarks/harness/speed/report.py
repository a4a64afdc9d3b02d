"""The figures of speed.py as Markdown tables, with the verdict on each bar."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from statistics import geometric_mean, median

from harness.speed.case import Entry
from harness.speed.race import Load, Rounds
from harness.workspace import speed_verdicts, table

SIDES = {"octavo": "Octavo", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
SIDES |= {"litert": "LiteRT", "mnn": "MNN", "ncnn": "ncnn"}

# The least geometric mean of the speeds, and the least speed on any network.
INT8_BAR, INT8_VNNI_BAR, FP32_BAR, GUEST_BAR = (2.0, 1.5), (1.6, 1.2), (1.3, 1.0), (1.4, 1.1)


@dataclass
class Result:
    """The measurements of one network."""

    title: str
    random_weights: bool
    entries: list[Entry]
    rounds: dict[Load, Rounds] = field(default_factory=dict)
    sqnr_db: float | None = None
    rates: dict[str, tuple[float, float]] = field(default_factory=dict)  # GMAC/s; share of limit.

    def times(self, load: Load) -> dict[Entry, float]:
        return {entry: median(values) for entry, values in self.rounds.get(load, {}).items()}

    def fastest(self, side: str, precision: str, load: Load) -> tuple[float, str] | None:
        """Milliseconds and form. For throughput, a side may also give all cores to one request."""
        found = [
            (time, entry.form)
            for option in {load, Load(load.threads * load.requests)}
            for entry, time in self.times(option).items()
            if (entry.side, entry.precision, entry.guest) == (side, precision, False)
        ]
        return min(found, default=None)

    def fastest_peer(self, precision: str, load: Load) -> tuple[float, str, str] | None:
        """Milliseconds, form and side."""
        found = {side: self.fastest(side, precision, load) for side in SIDES if side != "octavo"}
        return min(((*best, side) for side, best in found.items() if best), default=None)

    def speed(self, precision: str, load: Load) -> float | None:
        ours, peer = self.fastest("octavo", precision, load), self.fastest_peer(precision, load)
        return peer[0] / ours[0] if ours and peer else None

    def guest_speeds(self, load: Load) -> dict[str, float]:
        """By form: the peer's time over Octavo's on the same file, or 0 if Octavo refuses it."""
        times = self.times(load)
        at_home = {entry.model: time for entry, time in times.items() if not entry.guest}
        guests = (entry for entry in self.entries if entry.guest and entry.model in at_home)
        return {e.form: at_home[e.model] / times[e] if e in times else 0 for e in guests}

    def gain(self, load: Load) -> float | None:
        """The speed of Octavo's INT8 model over that of its FP32 model."""
        fp32, int8 = (self.fastest("octavo", precision, load) for precision in ("fp32", "int8"))
        return fp32[0] / int8[0] if fp32 and int8 else None


def name_of(load: Load) -> str:
    if load.requests > 1:
        return f"throughput on {load.requests} cores"
    return f"{load.threads} thread{'s' * (load.threads > 1)}"


def figure(value: float | None, digits: int = 2) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def speeds(results: list[Result], precision: str, load: Load) -> dict[str, float]:
    return {r.title: speed for r in results if (speed := r.speed(precision, load))}


def mean_cell(ratios: Iterable[float]) -> str:
    """A refused file has no speed. It counts as the worst one, and not in the mean."""
    timed = [ratio for ratio in ratios if ratio]
    return f"**{geometric_mean(timed):.2f}**" if timed else ""


def race_table(results: list[Result], sides: list[str], precision: str, load: Load) -> str:
    def cell(result: Result, side: str) -> str:
        if not (found := result.fastest(side, precision, load)):
            return ""
        time, form = found
        text = figure(time) if load.requests == 1 else figure(1000 / time, 1)
        return text if side == "openvino" or form in ("INT8", "FP32") else f"{text} ({form})"

    rows = [
        [r.title, *(cell(r, side) for side in sides), figure(r.speed(precision, load))]
        for r in results
    ]
    if mean := mean_cell(speeds(results, precision, load).values()):
        rows.append(["Geometric mean", *[""] * len(sides), mean])
    title = f"{precision.upper()}, {name_of(load)}, {'ms' if load.requests == 1 else 'samples/s'}"
    return table([title, *(SIDES[side] for side in sides), "Speed"], rows)


def our_table(results: list[Result], precisions: list[str], load: Load) -> str:
    header = [f"Octavo, {name_of(load)}", "SQNR, dB", "INT8 speed over FP32"]
    header += [f"{precision.upper()} GMAC/s (of the limit)" for precision in precisions]
    rows = []
    for result in results:
        sqnr = figure(result.sqnr_db, 1)
        sqnr += " (random weights)" if sqnr and result.random_weights else ""
        rates = ("{:.0f} ({:.0%})".format(*result.rates[precision]) for precision in precisions)
        rows.append([result.title, sqnr, figure(result.gain(load)), *rates])
    return table(header, rows)


def guest_table(results: list[Result], loads: list[Load]) -> str:
    forms = dict.fromkeys(e.form for result in results for e in result.entries if e.guest)

    def cell(result: Result, form: str) -> str:
        ratios = [result.guest_speeds(load).get(form) for load in loads]
        return (
            "" if None in ratios else "refused" if 0 in ratios else " / ".join(map(figure, ratios))
        )

    title = f"Speed on the peers' own files, {' / '.join(map(name_of, loads))}"
    rows = [[r.title, *(cell(r, form) for form in forms)] for r in results]
    by_load = [[r.guest_speeds(load) for r in results] for load in loads]
    means = ([mean_cell(row.get(form, 0) for row in rows) for rows in by_load] for form in forms)
    return table([title, *forms], [*rows, ["Geometric mean", *map(" / ".join, means)]])


def bar_table(results: list[Result], loads: list[Load], guest_loads: list[Load], isa: str) -> str:
    """`isa` is that of Octavo's kernels."""

    def rows() -> Iterator[list[str]]:
        int8_bar = INT8_VNNI_BAR if "vnni" in isa or "amx" in isa else INT8_BAR
        for precision, bar in (("int8", int8_bar), ("fp32", FP32_BAR)):
            for load in loads:
                title = f"{precision.upper()}, {name_of(load)}"
                yield from speed_verdicts(title, speeds(results, precision, load), bar)
        for load in guest_loads:
            found = ((r.title, r.guest_speeds(load)) for r in results)
            ratios = {f"{name}, {form}": v for name, row in found for form, v in row.items()}
            yield from speed_verdicts(f"The peers' files, {name_of(load)}", ratios, GUEST_BAR)

    bars = list(rows())
    return table(["Bar, on the networks above", "Figure", "Verdict"], bars) if bars else ""


def report(results: list[Result], sides: list[str], precisions: list[str], isa: str) -> str:
    loads = list(results[0].rounds)
    latency_loads = [load for load in loads if load.requests == 1]
    tables = [race_table(results, sides, p, load) for p in precisions for load in loads]
    if results[0].rates:
        tables.append(our_table(results, precisions, loads[0]))
    if any(entry.guest for entry in results[0].entries):
        tables.append(guest_table(results, latency_loads))
    return "\n".join([*tables, bar_table(results, latency_loads, latency_loads, isa)])
