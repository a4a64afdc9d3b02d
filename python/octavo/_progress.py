"""Shows the library's progress as a bar or hands it to a function, and issues its warnings."""

import html
import os
import sys
from collections.abc import Callable
from typing import Any, Self, TypeAlias

from octavo._errors import warn

Progress: TypeAlias = bool | Callable[[str, int, int], bool | None] | None

_BAR_COLUMNS = 24


class Reporter:
    """What the binding turns into an Observer. Its bar is erased at the end of a `with` block."""

    def __init__(self, progress: Progress = False) -> None:
        self._function = progress if callable(progress) else None
        self._bar = None if callable(progress) else _bar_for(progress)
        self._warned: set[str] = set()

    def advance(self, stage: str, done: int, total: int) -> bool:
        """Returns whether to stop. The total is 0 where it is not known."""
        if self._bar is not None:
            self._bar.show(stage, done, total)
        return self._function is not None and self._function(stage, done, total) is False

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._clear()
            warn(message)

    def _clear(self) -> None:
        if self._bar is not None:
            self._bar.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy only serves to replay a Model's changes, whose warnings were already issued.
        return Recorder, ()


class Recorder(Reporter):
    """Shows nothing, and keeps the warnings in a list."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        self.warnings.append(message)


def _count(done: int, total: int) -> str:
    return f"{done}/{total}" if total else str(done)


class _TerminalBar:
    def __init__(self) -> None:
        self._width = 0

    def show(self, stage: str, done: int, total: int) -> None:
        filled = "#" * (_BAR_COLUMNS * min(done, total) // max(total, 1))
        self._write(f"{stage} [{filled:<{_BAR_COLUMNS}}] {_count(done, total)}")

    def clear(self) -> None:
        if self._width:
            self._write("")

    def _write(self, line: str) -> None:
        sys.stderr.write(f"\r{line:<{self._width}}\r")
        sys.stderr.flush()
        self._width = len(line)


class _NotebookBar:
    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, stage: str, done: int, total: int) -> None:
        extent = f' value="{done}" max="{total}"' if total else ""
        markup = f"<progress{extent}></progress> {html.escape(stage)} {_count(done, total)}"
        if self._handle is None:
            display = sys.modules["IPython.display"].display
            self._handle = display({"text/html": markup}, raw=True, display_id=True)
        else:
            self._handle.update({"text/html": markup}, raw=True)

    def clear(self) -> None:
        if self._handle is not None:
            self._handle.update({"text/html": ""}, raw=True)


def _bar_for(wanted: bool | None) -> _TerminalBar | _NotebookBar | None:
    if wanted is False:
        return None
    if "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return _NotebookBar()
    terminal = sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return _TerminalBar() if wanted or terminal else None
