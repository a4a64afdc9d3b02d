"""Every command fits 80 columns, and colours only a terminal that wants it."""

import contextlib
import os
import re
import subprocess

import numpy as np
import onnx
import pytest

from support import ROOT, open_terminal

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
DATA = ["--data", "data.npy"]
COMMANDS = {
    "quantize": [*DATA, "-o", "out.onnx"],
    "tune": [*DATA, "--min-sqnr", 10, "-o", "out.onnx"],
    "calibrate": [*DATA, "-o", "recipe.yaml"],
    "eval": [*DATA, "--reference", "MODEL"],
    "check": ["--reference", "MODEL", "--layers"],
    "run": ["one.npy"],
    "bench": ["--iterations", 2],
    "profile": ["--iterations", 2],
    "inspect": [],
    "compile": ["-o", "out.oct"],
    "synth": ["-o", "images", "--samples", 1],
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The demo's model with long names everywhere, beside some data."""
    folder = tmp_path_factory.mktemp("terminal")
    source = onnx.compose.add_prefix(onnx.load(ROOT / "demo/fashion.onnx"), "größe/long" * 9)
    path = folder / ("long" * 25 + ".onnx")
    onnx.save(source, path)
    data = np.random.default_rng(0).random((16, 1, 28, 28), np.float32)
    np.save(folder / "data.npy", data)
    np.save(folder / "one.npy", data[:1])
    return path


def on_terminal(octavo, words, folder, **variables):
    """The exit status, and all that a command shows on a terminal."""
    ours, theirs = open_terminal()
    plain = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    with subprocess.Popen(
        [str(word) for word in (octavo.program, *words)],
        stdout=theirs,
        stderr=theirs,
        cwd=folder,
        env=plain | {"TERM": "xterm"} | variables,
    ) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Linux's way to say that the other end has closed.
            while part := os.read(ours, 1 << 16):
                shown += part
    os.close(ours)
    return process.returncode, shown.decode()


def too_wide(text):
    return [line for line in re.split("[\r\n]", COLOUR.sub("", text)) if len(line) > 80]


def test_every_command_is_listed_here_and_its_help_fits(octavo):
    overview = octavo("--help").stdout
    listed = overview.split("Commands:\n")[1].split("\n\n")[0]
    assert {line.split()[0] for line in listed.splitlines()} == set(COMMANDS)
    assert too_wide(overview + "".join(octavo(name, "--help").stdout for name in COMMANDS)) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_results_progress_and_warnings_fit(octavo, model, command):
    options = [model if word == "MODEL" else word for word in COMMANDS[command]]
    words = [command, *([] if command == "synth" else [model]), *options, "--threads", 1]
    status, shown = on_terminal(octavo, words, model.parent, NO_COLOR="1")
    assert status == 0, shown
    assert shown.strip()
    assert too_wide(shown) == []
    assert "\x1b" not in shown


def test_an_error_fits(octavo, model):
    status, shown = on_terminal(octavo, ["check", model, "--reference", "x" * 200], model.parent)
    assert (status, too_wide(shown)) == (2, [])


def test_only_a_willing_terminal_gets_colour(octavo, model):
    words = ["check", model, "--layers"]
    coloured = on_terminal(octavo, words, model.parent)[1]
    assert "\x1b[32mPASS" in coloured
    assert too_wide(coloured) == []
    assert "\x1b" in on_terminal(octavo, words, model.parent, NO_COLOR="")[1]
    assert "\x1b" not in on_terminal(octavo, words, model.parent, TERM="dumb")[1]
    piped = octavo(*words, text=False, errors=None)
    assert not re.search(b"[\x1b\r]", piped.stdout + piped.stderr)
