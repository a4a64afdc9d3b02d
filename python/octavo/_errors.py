"""Exceptions and warnings."""

from __future__ import annotations

import inspect
import re
import warnings
from typing import TYPE_CHECKING

from octavo._options import TuneOptions

if TYPE_CHECKING:
    from octavo._quantize import QuantizeResult
    from octavo._tune import TuneResult


class Error(Exception):
    """The base of Octavo's exceptions. The message says where, what was found and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(_in_keywords(message))


class BadInputError(Error, ValueError):
    """A file, an option or an array is wrong."""


class UnsupportedError(Error, NotImplementedError):
    """The input is valid, but Octavo does not handle it."""


class CancelledError(Error):
    """The function that was given as `progress` returned False."""


class InternalError(Error, RuntimeError):
    """A fault in Octavo itself."""


class CollapseError(Error):
    """The quantized model is too far from the float one to be of use. `result` has it anyway."""

    result: QuantizeResult | TuneResult


class OctavoWarning(UserWarning):
    """The category of Octavo's warnings."""


def warn(message: str) -> None:
    """Warns at the line that called into the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(_in_keywords(message), OctavoWarning, stacklevel=level)


def _in_keywords(message: str) -> str:
    """The library's remedies name flags: its "--label-offset 1" is "label_offset=1" here."""

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        value = repr(flag[3]) if flag[3] else flag[2] or ""
        return f"{name}={value}" if name in TuneOptions.__annotations__ else flag[0]

    values = r"(?: (\d+)| (\w*\dto\d+|imagenet))?"
    return re.sub(rf"(?<![^\s(])--([a-z][a-z0-9-]*){values}(?![^\s,;:)])", keyword, message)
