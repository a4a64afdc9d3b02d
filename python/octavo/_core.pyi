# The extension module. python/binding defines its functions, each of which takes its arguments by
# position. A struct of options is a dict, in which None leaves the default.
#
# The package's modules build on this one, so it names none of their classes. A result is an
# _Object, which takes whatever type its caller declares.

from collections.abc import Callable
from typing import Any

class Native: ...
class _Object(Any): ...  # type: ignore[misc]

def __getattr__(name: str) -> Callable[..., _Object]: ...
