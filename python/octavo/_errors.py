"""Exceptions and warnings."""

from __future__ import annotations

import inspect
import warnings
from typing import TYPE_CHECKING

from octavo import _core

if TYPE_CHECKING:
    from octavo._quantize import QuantizeResult
    from octavo._tune import TuneResult


class Error(Exception):
    """The base of Octavo's exceptions. The message says where, what was found and what to do."""

    def __init__(self, message: str) -> None:
        super().__init__(in_keywords(message))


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
    warnings.warn(in_keywords(message), OctavoWarning, stacklevel=level)


def in_keywords(message: str) -> str:
    """Spells the options that a message of the library refers to as Python's keywords."""

    def keyword(name: str, value: str) -> str:
        return f"{name}={value if value.isdigit() or not value else repr(value)}"

    return _core.spell_options(message, keyword)
