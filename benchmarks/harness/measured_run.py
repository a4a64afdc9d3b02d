"""Runs the `octavo` program, and measures its time and its peak memory."""

import subprocess
import sys
import time
from dataclasses import dataclass

from harness.workspace import OCTAVO, required


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def octavo(*arguments: object, status: int = 0) -> Run:
    """A child inherits its parent's peak of memory, so a small program stands between the two."""
    measure = (
        "import os, sys; _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], "
        "os.environ), 0); print(usage.ru_maxrss); sys.exit(os.waitstatus_to_exitcode(status))"
    )
    command = [str(word) for word in (required(OCTAVO), *arguments, "--json")]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-IS", "-c", measure, *command],
        capture_output=True,
        text=True,
        check=False,
    )
    seconds = time.perf_counter() - start
    if done.returncode != status:
        raise SystemExit(f"{done.stderr}{' '.join(command)}: exit status {done.returncode}")
    output, kibibytes = done.stdout.rsplit(maxsplit=1)
    return Run(seconds, int(kibibytes) * 1024 / 1e6, output)
