"""The process that times a peer's runtime for speed.py. race.py describes its commands."""

import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import engines, samples
from harness.engines import Request


def latencies_ms(request: Request, end: float) -> list[float]:
    times: list[float] = []
    while (start := time.perf_counter()) < end or not times:
        request()
        times.append(1000 * (time.perf_counter() - start))
    return times


def take_turn(requests: list[Request], length_ms: float) -> list[float]:
    run = partial(latencies_ms, end=time.perf_counter() + length_ms / 1000)
    with ThreadPoolExecutor() as pool:
        others = pool.map(run, requests[1:])
        return run(requests[0]) + [latency for times in others for latency in times]


def wait_until_idle() -> None:
    """The runtimes' threads spin for a while after a run, which must not fall in another's turn."""
    pause = 0.005
    for _ in range(400):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return
    raise SystemExit("the runtime's threads do not come to rest")


def main() -> None:
    side = sys.argv[1]
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some runtimes print as they load.
    models: list[list[Request]] = []
    for line in sys.stdin:
        answer: list[object] = []
        match shlex.split(line):
            case ["load", threads, count, model, sample]:
                inputs = samples.load(Path(sample))
                try:
                    loaded = engines.load(side, Path(model), inputs, int(threads), int(count))
                    take_turn(loaded.requests, 0)
                except Exception as error:  # The runtimes' errors have no other base.
                    print(f"{side} refuses {model}: {error}", file=sys.stderr)
                else:
                    answer = [len(models), loaded.isa]
                    models.append(loaded.requests)
            case ["time", index, length_ms]:
                answer = [*take_turn(models[int(index)], float(length_ms))]
            case _:
                models.clear()
        wait_until_idle()
        print(*answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
