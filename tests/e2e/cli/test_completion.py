"""Each shell, given the program's script, completes what --help lists."""

import os
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from support import open_terminal, skip

# Readline lists the matches of M-? on the terminal, and zsh those of ^D.
START = {
    "bash": (
        ["bash", "--norc", "--noprofile"],
        "bind 'set completion-query-items 0'; bind 'set page-completions off'; . ./.script",
        "\x1b?",
    ),
    "zsh": (
        ["zsh", "-f"],
        "bindkey -e; autoload compinit; compinit -D -u; LISTMAX=999; . ./.script;"
        "zstyle ':completion:*' verbose no",
        "\x04",
    ),
}


class Shell:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.process = name, folder, None
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "dumb"}
        if name in START:
            command, setup, self.key = START[name]
            self.terminal, other = open_terminal()
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), other)
            self.process = subprocess.Popen(
                command, cwd=folder, env=self.environment, start_new_session=True, **streams
            )
            os.close(other)
            self.type(f"stty rows 500 cols 200; PS1='$ '; {setup}\n")

    def type(self, keys: str) -> str:
        os.write(self.terminal, f"{keys}echo FIN''ISHED\n".encode())
        shown = b""
        while not re.search(rb"FINISHED.*\$ ", shown, re.DOTALL):
            assert select.select([self.terminal], [], [], 60)[0], shown
            shown += os.read(self.terminal, 65536)
        return shown.decode()

    def completions(self, line: str) -> set[str]:
        if self.name == "fish":
            command = ["fish", "--no-config", "-c", f"source .script; complete -C '{line}'"]
            listed = subprocess.check_output(
                command, cwd=self.folder, env=self.environment, text=True
            )
            return {row.split("\t")[0].rstrip("/") for row in listed.splitlines()}
        rows = self.type(f"{line}{self.key}\x15").splitlines()
        listed = " ".join(row for row in rows if not re.search("octavo|FIN|[$]", row))
        return set(re.findall(r"[-\w.]+", re.sub(r"\x1b\[[?\d]*\w", "", listed)))

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            os.close(self.terminal)


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def shell(request, octavo, tmp_path_factory):
    if not shutil.which(request.param):
        skip(f"{request.param} is not installed")
    folder = tmp_path_factory.mktemp("completion")
    (folder / ".script").write_text(octavo("--completion", request.param).stdout)
    for name in ("a.onnx", "b.onnx"):
        (folder / name).touch()
    for name in ("images", "more"):
        (folder / name).mkdir()
    shell = Shell(request.param, folder)
    yield shell
    shell.close()


def test_commands_and_their_options_are_offered(octavo, shell):
    commands = re.findall(r"^  (?!octavo)(\w+) ", octavo("--help").stdout, re.MULTILINE)
    assert "quantize" in commands
    assert set(commands) <= shell.completions("octavo ")
    for command in commands:
        listed = re.findall(r"^  (?:-o, )?(--\S+)", octavo(command, "--help").stdout, re.MULTILINE)
        assert shell.completions(f"octavo {command} --") == {*listed, "--help"}


def test_files_are_offered_only_where_they_belong(shell):
    folders = {"images", "more"}
    everything = {"a.onnx", "b.onnx", *folders}
    for line, expected in (
        ("octavo quantize ", everything),
        ("octavo quantize a.onnx --data ", everything),
        ("octavo quantize a.onnx -o ", everything),
        ("octavo quantize a.onnx --data-root ", folders),
        ("octavo quantize a.onnx --threads ", set()),
        ("octavo synth ", set()),
    ):
        assert shell.completions(line) & everything == expected, line


def test_other_shells_are_refused(octavo):
    assert "bash, zsh or fish, not 'csh'" in octavo.error("--completion", "csh")
    assert "bash, zsh or fish" in octavo.error("--completion")
