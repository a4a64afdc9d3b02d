"""Formats results as text and as HTML."""

import abc
import html
from typing import Any

import octavo._core as _core
from octavo._keywords import FilePath

Rows = list[tuple[str, ...]]
# The C++ API's SummaryRow: title, unit, the reference's figure, the model's figure, and a detail.
SummaryRow = tuple[str, str, float | None, float, str]
_FORMATS = {"": "{:#.5g}", "%": "{:.2f}%", "dB": "{:.1f} dB", "ms": "{:.3g} ms"}


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value / 1e6:.3g} MB" if unit == "B" else _FORMATS[unit].format(value)


def formatted(summary: list[SummaryRow]) -> Rows:
    return [
        (title, _figure(reference, unit), _figure(value, unit), detail)
        for title, unit, reference, value, detail in summary
    ]


def text_table(rows: Rows) -> str:
    """Aligns the first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


def html_table(rows: Rows) -> str:
    cells = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


class Reported(abc.ABC):
    """A result that has a report, which a notebook shows in place."""

    @abc.abstractmethod
    def report_page(self, title: str = "Model") -> str:
        """Returns one HTML page, which needs no other file and no network."""

    def save_report(self, path: FilePath, title: str = "Model") -> None:
        _core.save_report(path, self.report_page(title))

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe srcdoc="{html.escape(self.report_page())}" sandbox="allow-scripts" '
            'style="width: 100%; height: 40em; border: 0"></iframe>'
        )

    def __getstate__(self) -> dict[str, Any]:
        # The private fields hold the C++ objects that reports are made from. They do not pickle.
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}
