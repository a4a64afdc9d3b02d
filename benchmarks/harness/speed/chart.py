"""The latencies of speed.py as an SVG bar chart: a row for each network, a panel for each load."""

from html import escape

from harness.speed.race import Load
from harness.speed.report import SIDES, Result, name_of

COLOURS = {"octavo": "#0b63ce", "onnxruntime": "#e69f00", "openvino": "#8c959f"}
LEFT, TOP = 150, 100
PANEL, LONGEST_BAR = 340, 270
ROW, BAR = 52, 13


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def bars(result: Result, precision: str, load: Load) -> dict[str, tuple[float, float]]:
    """By side: milliseconds, and the speed where that of the faster peer is 1."""
    times = {side: found[0] for side in COLOURS if (found := result.fastest(side, precision, load))}
    unit = min((time for side, time in times.items() if side != "octavo"), default=None)
    return {side: (time, (unit or time) / time) for side, time in times.items()}


def chart(results: list[Result], precision: str, caption: str) -> str:
    loads = [load for load in results[0].rounds if load.requests == 1]
    panels = [[bars(result, precision, load) for result in results] for load in loads]
    unit = LONGEST_BAR / max(speed for rows in panels for row in rows for _, speed in row.values())
    width, height = LEFT + PANEL * max(len(loads), 2), TOP + ROW * len(results) + 24

    title = f"{precision.upper()} speed at batch 1, relative to the faster peer (longer is faster)"
    parts = [box(0, 0, width, height, "white"), text(16, 28, title, 'font-size="16"')]
    parts.append(text(16, height - 12, caption, 'font-size="11"'))
    for place, side in enumerate(COLOURS):
        x = 16 + 130 * place
        parts += [box(x, 43, BAR, BAR, COLOURS[side]), text(x + BAR + 6, 54, SIDES[side])]
    for place, result in enumerate(results):
        parts.append(text(LEFT - 10, TOP + ROW * place + 25, result.title, 'text-anchor="end"'))
    for column, (load, rows) in enumerate(zip(loads, panels, strict=True)):
        x = LEFT + PANEL * column
        parts.append(text(x, TOP - 14, name_of(load), 'font-weight="bold"'))
        for place, row in enumerate(rows):
            for slot, (side, (time, speed)) in enumerate(row.items()):
                y = TOP + ROW * place + (BAR + 1) * slot
                parts.append(box(x, y, unit * speed, BAR, COLOURS[side]))
                label = f"{time:.{2 if time < 10 else 1}f} ms"
                parts.append(text(x + unit * speed + 5, y + BAR - 2, label, 'font-size="11"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" font-family="sans-serif" font-size="13" fill="#1f2328" role="img">',
            f"<title>{title}</title>",
            *parts,
            "</svg>\n",
        ]
    )
