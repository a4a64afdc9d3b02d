"""The tables of the wide benchmark, which name only the fastest peer for each network."""

from harness.converters import INT8_FORMS
from harness.speed.race import Load
from harness.speed.report import (
    SIDES,
    Result,
    bar_table,
    figure,
    guest_table,
    mean_cell,
    name_of,
    speeds,
)
from harness.workspace import table


def cells(result: Result, precision: str, load: Load) -> list[str]:
    ours, peer = result.fastest("octavo", precision, load), result.fastest_peer(precision, load)
    named = ""
    if peer:
        time, form, side = peer
        named = f"{SIDES[side]}{'' if form in ('INT8', 'FP32', 'NNCF') else ' ' + form} {time:.3g}"
    return [f"{ours[0]:.3g}" if ours else "", named, figure(result.speed(precision, load))]


def speed_table(results: list[Result], precision: str, loads: list[Load]) -> str:
    header, means = [precision.upper()], ["Geometric mean"]
    rows = [[result.title] for result in results]
    for load in loads:
        header += [f"Octavo, {name_of(load)}, ms", "Fastest peer, ms", "Speed"]
        means += ["", "", mean_cell(speeds(results, precision, load).values())]
        for row, result in zip(rows, results, strict=True):
            row += cells(result, precision, load)
    if precision == "int8":
        for row, sqnr in zip(rows, (result.sqnr_db for result in results), strict=True):
            row.append(figure(sqnr, 1))
        header, means = [*header, "SQNR, dB"], [*means, ""]
    return table(header, [*rows, means])


def absences(results: list[Result], sides: list[str], precisions: list[str], load: Load) -> str:
    """The peers that did not convert a network, or did not run it. They cannot be its fastest."""
    wanted = [
        (side, precision, form)
        for side in sides
        for precision in precisions
        for form in (INT8_FORMS.get(side, ("",)) if precision == "int8" else ("",))
    ]
    rows = []
    for side, precision, form in wanted:
        absent = [
            result.title
            for result in results
            if not any(
                (entry.side, entry.precision) == (side, precision) and form in ("", entry.form)
                for entry in result.rounds[load]
            )
        ]
        if absent:
            names = "all" if len(absent) == len(results) > 1 else ", ".join(absent)
            rows.append([f"{SIDES[side]}, {form or precision.upper()}", names])
    return table(["Absent", "From"], rows, text_columns=2) if rows else ""


def wide_report(results: list[Result], sides: list[str], precisions: list[str], isa: str) -> str:
    loads = list(results[0].rounds)
    tables = [speed_table(results, precision, loads) for precision in precisions]
    if any(entry.guest for entry in results[0].entries):
        tables.append(guest_table(results, loads[:1]))
    tables += [absences(results, sides, precisions, loads[0])]
    return "\n".join(filter(None, [*tables, bar_table(results, loads, loads[:1], isa)]))
