"""The modules of the Python package import each other without a cycle."""

import ast
import graphlib

import pytest

from support import ROOT


def imports_of(source: str) -> set[str]:
    """The package's modules that are imported anywhere, also in functions or only for typing."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = "octavo." if node.level else ""
            names.add(f"{package}{node.module or ''}".rstrip("."))
    return {name for name in names if name.split(".")[0] == "octavo"}


def require_no_cycle(sources: dict[str, str]) -> None:
    graphlib.TopologicalSorter({name: imports_of(text) for name, text in sources.items()}).prepare()


def test_no_module_imports_itself_through_others():
    sources = {}
    for path in (ROOT / "python/octavo").rglob("*.py*"):
        if path.suffix in (".py", ".pyi"):
            name = ".".join(path.relative_to(ROOT / "python").with_suffix("").parts)
            sources[name.removesuffix(".__init__")] = path.read_text()
    assert {"octavo", "octavo._core"} <= set(sources)
    require_no_cycle(sources)


@pytest.mark.parametrize(
    "source",
    [
        "from octavo import _core",
        "from . import _core",
        "def f():\n    import octavo._b",
        "if TYPE_CHECKING:\n    from ._b import B",
    ],
)
def test_a_cycle_is_noticed(source):
    others = {"octavo": "from octavo._b import B", "octavo._b": "import octavo._a"}
    with pytest.raises(graphlib.CycleError):
        require_no_cycle(others | {"octavo._a": source})
