"""The figures of speed.py as Markdown tables, with the verdict on each bar."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import geometric_mean

from harness.speed.case import Entry
from harness.speed.race import Load
from harness.workspace import table, verdict

SIDES = {"octavo": "Octavo", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


@dataclass
class Result:
    """The measurements of one network."""

    title: str
    random_weights: bool
    entries: list[Entry]
    times: dict[Load, dict[Entry, float]] = field(default_factory=dict)
    sqnr_db: float | None = None
    rates: dict[str, tuple[float, float]] = field(default_factory=dict)  # GMAC/s; share of limit.

    def fastest(self, side: str, precision: str, load: Load) -> tuple[float, str] | None:
        """Milliseconds and form. For throughput, a side may also give all cores to one request."""
        found = [
            (time, entry.form)
            for option in {load, Load(load.threads * load.requests)}
            for entry, time in self.times.get(option, {}).items()
            if (entry.side, entry.precision, entry.guest) == (side, precision, False)
        ]
        return min(found, default=None)

    def speed(self, precision: str, load: Load) -> float | None:
        ours, *peers = (self.fastest(side, precision, load) for side in SIDES)
        if ours is None or not any(peers):
            return None
        return min(peer[0] for peer in peers if peer) / ours[0]

    def guest_speeds(self, load: Load) -> dict[str, float]:
        """By form: the peer's time over Octavo's on the same file, or 0 if Octavo refuses it."""
        times = self.times[load]
        at_home = {entry.model: time for entry, time in times.items() if not entry.guest}
        guests = (entry for entry in self.entries if entry.guest)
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


def speeds(results: list[Result], precision: str, load: Load) -> list[float]:
    return [speed for result in results if (speed := result.speed(precision, load))]


def race_table(results: list[Result], precision: str, load: Load) -> str:
    def cell(result: Result, side: str) -> str:
        if not (found := result.fastest(side, precision, load)):
            return ""
        time, form = found
        text = figure(time) if load.requests == 1 else figure(1000 / time, 1)
        return f"{text} ({form})" if side == "onnxruntime" and form != "FP32" else text

    rows = [
        [r.title, *(cell(r, side) for side in SIDES), figure(r.speed(precision, load))]
        for r in results
    ]
    if ratios := speeds(results, precision, load):
        rows.append(["Geometric mean", "", "", "", f"**{geometric_mean(ratios):.2f}**"])
    unit = "ms" if load.requests == 1 else "samples/s"
    return table([f"{precision.upper()}, {name_of(load)}, {unit}", *SIDES.values(), "Speed"], rows)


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
    return table([title, *forms], ([r.title, *(cell(r, form) for form in forms)] for r in results))


def verdicts(results: list[Result], load: Load) -> Iterator[list[str]]:
    int8, fp32 = speeds(results, "int8", load), speeds(results, "fp32", load)
    guests = [speed for result in results for speed in result.guest_speeds(load).values()]
    gains = [gain for result in results if (gain := result.gain(load))]
    for name, values, summary, bar in (
        ("INT8, lowest speed", int8, min, 1),
        ("INT8, geometric mean", int8, geometric_mean, 1.3),
        ("FP32, geometric mean", fp32, geometric_mean, 1),
        ("The peers' files, lowest speed", guests, min, 0.9),
        ("INT8 over FP32, lowest", gains, min, 1),
    ):
        if values:
            value = summary(values)
            yield verdict(f"{name}, {name_of(load)}: at least {bar}", figure(value), value >= bar)


def report(results: list[Result], precisions: list[str]) -> str:
    loads = list(results[0].times)
    latency_loads = [load for load in loads if load.requests == 1]
    tables = [race_table(results, precision, load) for precision in precisions for load in loads]
    if results[0].rates:
        tables.append(our_table(results, precisions, loads[0]))
    if any(entry.guest for entry in results[0].entries):
        tables.append(guest_table(results, latency_loads))
    if bars := [row for load in latency_loads for row in verdicts(results, load)]:
        tables.append(table(["Bar, on the models above", "Figure", "Verdict"], bars))
    return "\n".join(tables)
