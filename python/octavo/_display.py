"""Results as text and as HTML."""

from __future__ import annotations

import abc
import html
from typing import TYPE_CHECKING, Any

from octavo import _core

if TYPE_CHECKING:
    from octavo._options import FilePath

Rows = list[tuple[str, ...]]


def score_row(name: str, *values: float | None) -> tuple[str, ...]:
    title, unit = _core.style_of_score(name)
    style = {"": "{:#.5g}", "%": "{:.2f}%"}.get(unit, "{:.1f} " + unit)
    return (title, *("" if value is None else style.format(value) for value in values))


def text_table(rows: Rows) -> str:
    """The first column is set to the left, the others to the right."""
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
        """One HTML page, which needs no other file and no network."""

    def save_report(self, path: FilePath, title: str = "Model") -> None:
        _core.save_report(path, self.report_page(title))

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe srcdoc="{html.escape(self.report_page())}" sandbox="allow-scripts" '
            'style="width: 100%; height: 40em; border: 0"></iframe>'
        )

    def __getstate__(self) -> dict[str, Any]:
        # What the report is made from stays in this process.
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}
