"""OpenVINO, with a stream for each request."""

from functools import partial
from pathlib import Path

from harness import runtimes
from harness.engines import Loaded, Request
from harness.samples import Sample


def load(model: Path, sample: Sample, threads: int, count: int) -> Loaded:
    compiled = runtimes.openvino_model(model, threads * count, streams=count)
    requests: list[Request] = []
    for _ in range(count):
        request = compiled.create_infer_request()
        for name, array in sample.items():
            request.get_tensor(name).data[:] = array
        requests.append(partial(request.infer, share_outputs=True))
    nodes = compiled.get_runtime_model().get_ops()
    kernels = " ".join(node.get_rt_info()["primitiveType"].astype(str) for node in nodes)
    isa = next((isa for isa in ("amx", "avx512", "avx2") if isa in kernels), "other")
    return Loaded(requests, isa)
