"""The process that times a peer's runtime for speed.py. race.py describes its commands."""

import shlex
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx.parser

from harness import runtimes, samples

Request = Callable[[], object]

# 64 products of 255 and 127. Without VNNI, pairs of them saturate in ONNX Runtime's kernels.
SATURATION_PROBE = """<ir_version: 8, opset_import: ["" : 13]>
probe (uint8[1, 64] x, int8[64, 1] w) => (int32[1, 1] y) { y = MatMulInteger(x, w) }"""


def onnxruntime_isa() -> str:
    probe = onnx.parser.parse_model(SATURATION_PROBE).SerializeToString()
    x, w = np.full((1, 64), 255, "u1"), np.full((64, 1), 127, "i1")
    (total,) = runtimes.onnxruntime.InferenceSession(probe).run(None, {"x": x, "w": w})
    return "dot-product" if total == 64 * 255 * 127 else "saturating"


def load_onnxruntime(
    model: Path, sample: samples.Sample, threads: int, count: int
) -> tuple[list[Request], str]:
    session = runtimes.onnxruntime_session(model, threads)
    requests: list[Request] = []
    for _ in range(count):
        binding = session.io_binding()  # Bound tensors keep Python's conversions out of the time.
        for name, array in sample.items():
            binding.bind_cpu_input(name, array)
        for output in session.get_outputs():
            binding.bind_output(output.name)
        requests.append(partial(session.run_with_iobinding, binding))
    return requests, onnxruntime_isa()


def load_openvino(
    model: Path, sample: samples.Sample, threads: int, count: int
) -> tuple[list[Request], str]:
    compiled = runtimes.openvino_model(model, threads * count, streams=count)
    requests: list[Request] = []
    for _ in range(count):
        request = compiled.create_infer_request()
        for name, array in sample.items():
            request.get_tensor(name).data[:] = array
        requests.append(partial(request.infer, share_outputs=True))
    nodes = compiled.get_runtime_model().get_ops()
    kernels = " ".join(node.get_rt_info()["primitiveType"].astype(str) for node in nodes)
    return requests, next((isa for isa in ("amx", "avx512", "avx2") if isa in kernels), "other")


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
    load = {"onnxruntime": load_onnxruntime, "openvino": load_openvino}[sys.argv[1]]
    models: list[list[Request]] = []
    for line in sys.stdin:
        answer: list[object] = []
        match shlex.split(line):
            case ["load", threads, count, model, sample]:
                inputs = samples.load(Path(sample))
                requests, isa = load(Path(model), inputs, int(threads), int(count))
                take_turn(requests, 0)
                answer = [len(models), isa]
                models.append(requests)
            case ["time", index, length_ms]:
                answer = [*take_turn(models[int(index)], float(length_ms))]
            case _:
                models.clear()
        wait_until_idle()
        print(*answer, flush=True)


if __name__ == "__main__":
    main()
