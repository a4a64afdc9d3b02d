"""Converts the arrays of any framework into NumPy arrays that the C++ library can read."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from octavo._errors import BadInputError

Array: TypeAlias = NDArray[Any]


def as_array(value: Any) -> Array:
    """Returns a NumPy view of an array of any framework, or a copy of one that is on a GPU."""
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        value = value.detach().cpu()
        value = (value.float() if "bfloat16" in str(value.dtype) else value).numpy()
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise BadInputError(f"a {type(value).__name__} makes no array: {error}") from None
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        found = f"an array of {array.dtype}" if array is value else f"a {type(value).__name__}"
        raise BadInputError(f"expected an array of numbers, not {found}")
    return array


def dense(value: Any) -> Array:
    """Returns the array row-major, aligned and in native byte order. It copies only if it must."""
    array = as_array(value)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def shared(value: Any, role: str, *, writable: bool = False) -> Array:
    """Returns an array for the library to use in place, and refuses one that needs a copy."""
    array = dense(value)
    if array.size and not np.may_share_memory(array, as_array(value)):
        raise BadInputError(
            f"{role} is used in place, so it must be a dense array in this process's memory; "
            "make one with numpy.ascontiguousarray()"
        )
    if writable and not array.flags.writeable:
        raise BadInputError(f"{role} is read-only")
    return array


def dtype_name(dtype: Any) -> str:
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        return str(dtype)
