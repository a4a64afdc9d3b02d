"""Exceptions and warnings, with the options in their messages spelled as Python's keywords."""

import inspect
import re
import warnings

import octavo._core as _core

# The options that the library's messages name, but that are not given as keywords in Python.
_OTHER_SPELLINGS = {
    "data": "the argument 'data'",
    "input": "the argument 'input'",
    "extension": "octavo.load_extension()",
}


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


class OctavoWarning(UserWarning):
    """The category of Octavo's warnings."""


def warn(message: str) -> None:
    """Issues an OctavoWarning that points at the user's line which called into the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(in_keywords(message), OctavoWarning, stacklevel=level)


def in_keywords(message: str) -> str:
    """Spells the options that a message of the library refers to as Python's keywords."""

    def keyword(name: str, value: str) -> str:
        if name == "outputs" and "," in value:
            return f"{name}={value.split(',')}"
        plain = value.isdigit() or not value
        return _OTHER_SPELLINGS.get(name, f"{name}={value if plain else repr(value)}")

    # An option that only says where the fault lies, as in "`batch`: ...", needs no equals sign.
    return _core.spell_options(re.sub(r"`(\w+)`: ", r"\1: ", message), keyword)
