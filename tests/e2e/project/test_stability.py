"""No name that docs/reference/stability.md calls stable is lost, and none is added by accident.

With $OCTAVO_UPDATE_DOCS set, new names are added to stable_names.txt. None is ever taken out.
"""

import dataclasses
import inspect
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import pytest

from support import ROOT

pytestmark = pytest.mark.xdist_group("stability")

LIST = Path(__file__).with_name("stable_names.txt")
MODEL = ROOT / "demo/fashion.onnx"

# The names of each owner, such as "option quantize" or "members Box".
Names = dict[str, list[str]]


def read_list() -> Names:
    entries = re.findall(r"^(\w.*?):(\s.*(?:\n .*)*)", LIST.read_text(), re.M)
    return {owner: names.split() for owner, names in entries}


def write_list(names: Names) -> None:
    style = {"width": 100, "subsequent_indent": "    ", "break_on_hyphens": False}
    entries = (textwrap.fill(f"{key}: {' '.join(names[key])}", **style) for key in sorted(names))
    LIST.write_text(
        "\n".join(["# Only ever add to this list. See test_stability.py.", *entries, ""])
    )


def compare(found: Names, *kinds: str) -> None:
    """Members keep their order too, which initializers and C's layouts depend on."""
    everything = read_list()
    listed = {owner: names for owner, names in everything.items() if owner.split()[0] in kinds}
    lost = [
        (o, name) for o, names in listed.items() for name in names if name not in found.get(o, [])
    ]
    assert lost == [], "these have been released, and must stay"
    for owner, names in listed.items():
        if owner.startswith("members"):
            assert found[owner][: len(names)] == names, f"{owner}: new ones go at the end"
    new = [
        (o, name) for o, names in found.items() for name in names if name not in listed.get(o, [])
    ]
    if "OCTAVO_UPDATE_DOCS" in os.environ:
        write_list(everything | {owner: list(dict.fromkeys(found[owner])) for owner in found})
    else:
        assert new == [], "if these are meant to be public, run with OCTAVO_UPDATE_DOCS=1"


def without(pattern: str, text: str, replacement: str = "") -> str:
    """Replaces nested matches from the inside out."""
    while (shorter := re.sub(pattern, replacement, text)) != text:
        text = shorter
    return text


def statements(code: str) -> Iterator[tuple[str, str]]:
    """Each declaration at the top level, up to its braces, and what is between those."""
    depth = start = opening = 0
    for mark in re.finditer(r"[{};]", code):
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if mark[0] == "{" and depth == 1:
            opening = mark.start()
        elif depth == 0:
            end = opening if mark[0] == "}" else mark.start()
            yield code[start:end].strip(), code[end + 1 : mark.start()]
            start = mark.end()


def declare(code: str, scope: str, names: Names, *, in_type: bool = False) -> None:
    for head, body in statements(code.split("private:")[0] if in_type else code):
        if head.startswith(("namespace", "extern")):
            declare(body, "::".join(re.findall(r"\b[a-z]+\b", f"{scope} {head[9:]}")), names)
        elif kind := re.match(r"(?:typedef )?(struct|class|enum)(?: class)? (\w+)", head):
            names[f"declared {scope}".strip()].append(kind[2])
            inner = f"{scope}::{kind[2]}".removeprefix("::")
            if kind[1] == "enum":
                names[f"members {inner}"] += "".join(body.split()).strip(",").split(",")
            else:
                declare(body, inner, names, in_type=True)
        elif name := re.search(r"(operator ?[=\w]+|\w+)(@|(?:\[\w+\])?\s*(?:=|$))", head):
            is_member = in_type and name[2] != "@" and not head.startswith("using")
            owner = f"{'members' if is_member else 'declared'} {scope}".strip()
            if not name[1].isdigit():
                names[owner].append(name[1].replace(" ", "_"))


def test_c_and_cpp():
    names: Names = defaultdict(list)
    for header in sorted(ROOT.glob("include/octavo/*.h")):
        code = re.sub(r"//.*|/\*[\s\S]*?\*/|\\\n", "", header.read_text())
        if header.name != "export.h":
            names["declared"] += re.findall(r"#define (\w+)", code)
        code = re.sub(r"#.*|public:|\[\[.*?\]\]", "", code)
        code = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", code)  # A pointer to a function.
        code = without(r"<[^<>;]*>", without(r"\([^()]*\)", code, "@"))
        declare(code.replace("template ", ""), "", names)
    compare(names, "declared", "members")


def parameters_of(function) -> list[str]:
    """Keywords that come as **options are the keys of a TypedDict."""
    names = []
    for name, parameter in inspect.signature(function).parameters.items():
        keys = get_args(parameter.annotation) if parameter.kind == parameter.VAR_KEYWORD else ()
        names += sorted(keys[0].__annotations__) if keys else [name]
    return [name for name in names if name != "self" and not name.startswith("_")]


def test_python(oc):
    public = {name: getattr(oc, name) for name in oc.__all__}
    steps = {k: v for k, v in vars(oc.step).items() if dataclasses.is_dataclass(v)}
    names: Names = {"python octavo": list(public), "python step": list(steps)}
    for name, value in (public | {f"step.{key}": step for key, step in steps.items()}).items():
        if inspect.isfunction(value):
            names[f"python {name}"] = parameters_of(value)
        elif inspect.isclass(value):
            own = [vars(base) for base in value.__mro__ if base.__module__.startswith("octavo")]
            found = {key: item for members in own for key, item in members.items()}
            keys = {*found, *(key for members in own for key in members.get("__annotations__", ()))}
            names[f"python {name}"] = sorted(key for key in keys if not key.startswith("_"))
            for key, item in found.items():
                called = key == "__init__" and name in ("InferQueue", "InferRequest", "Layout")
                if inspect.isfunction(item) and (called or not key.startswith("_")):
                    names[f"python {name}.{key}"] = parameters_of(item)
    compare({owner: found for owner, found in names.items() if found}, "python")


def commands_of(octavo) -> list[str]:
    return re.findall(r"^  ([a-z]+) ", octavo("--help").stdout.split("\nMODEL is")[0], re.M)


def test_options(octavo):
    def options(command: str) -> list[str]:
        lines = octavo(command, "--help").stdout
        return sorted(re.findall(r"^  (?:-\w, )?--([a-z0-9-]+)", lines, re.M))

    compare({f"options {command}": options(command) for command in commands_of(octavo)}, "options")


def keys_of(value: Any, path: str = "") -> set[str]:
    """Such as "layers.name". The keys under some come from the model, and are left out."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path)}
    if not isinstance(value, dict) or path.endswith(("operators.", "metadata.", "shapes.")):
        return set()
    return {k for key, item in value.items() for k in {path + key} | keys_of(item, f"{path}{key}.")}


def test_json_keys(octavo, tmp_path):
    images, int8 = tmp_path / "images/0", tmp_path / "int8.onnx"
    images.parent.mkdir()
    data = (MODEL, "--data", images.parent, "--scale", 255)
    runs = {
        "synth": ("-o", images, "--samples", 24, "--size", 28),
        "calibrate": (*data, "-o", tmp_path / "recipe.yaml"),
        "quantize": (*data, "-o", int8),
        "tune": (*data, "--strategy", "sweep", "--min-sqnr", 5, "-o", tmp_path / "tuned.oct"),
        "eval": (int8, "--data", images.parent, "--reference", MODEL),
        "check": (int8, "--reference", MODEL, "--input", images / "000000.png", "--layers"),
        "run": (int8, images / "000000.png"),
        "bench": (int8, "--iterations", 2),
        "profile": (int8, "--iterations", 2),
        "inspect": (int8,),
        "compile": (int8, "-o", tmp_path / "int8.oct"),
    }
    assert set(runs) == set(commands_of(octavo))
    results = {name: octavo.json(name, *words, "--threads", 1) for name, words in runs.items()}
    compare({f"json {name}": sorted(keys_of(result)) for name, result in results.items()}, "json")
