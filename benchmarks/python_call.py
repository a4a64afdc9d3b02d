"""What a call from Python adds to an inference.

python benchmarks/python_call.py [--rounds 9] [--runs 5000]

The same runs are timed from Python, and by benchmark() inside the library. The models are tiny, so
that the difference stands out from their own noise.
"""

import argparse
import sys
import time
from statistics import median
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from harness.workspace import OCTAVO, cpu_name, required, table, verdict

sys.path.insert(0, str(required(OCTAVO.parent / "python")))

import octavo

BAR_US = 20


def rectifiers(count: int) -> bytes:
    """A model with `count` inputs, and as many outputs."""
    inputs, outputs = (
        [
            helper.make_tensor_value_info(f"{side}{i}", TensorProto.FLOAT, [1, 16])
            for i in range(count)
        ]
        for side in "xy"
    )
    nodes = [helper.make_node("Relu", [f"x{i}"], [f"y{i}"]) for i in range(count)]
    graph = helper.make_graph(nodes, "rectifiers", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def python_us(request: octavo.InferRequest, inputs: Any, runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter_ns()
        request.run(inputs)
        times.append(time.perf_counter_ns() - start)
    return median(times) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--runs", type=int, default=5000)
    arguments = parser.parse_args()

    x = np.ones((1, 16), np.float32)
    cases: list[tuple[str, int, Any]] = [
        ("One array", 1, x),
        ("A dict of one", 1, {"x0": x}),
        ("A dict of three, and three outputs", 3, {f"x{i}": x for i in range(3)}),
    ]
    rows, added = [], []
    for title, count, inputs in cases:
        compiled = octavo.compile(rectifiers(count), threads=1)
        request = octavo.InferRequest(compiled)
        inside, outside = [], []
        for _ in range(arguments.rounds):
            timed = octavo.benchmark(compiled, inputs, iterations=arguments.runs, progress=False)
            inside.append(1000 * timed.percentile_ms(50))
            outside.append(python_us(request, inputs, arguments.runs))
        added.append(median(outside) - median(inside))
        rows.append([title, *(f"{us:.2f}" for us in (median(inside), median(outside), added[-1]))])

    print(f"{cpu_name()}, Python {sys.version.split()[0]}\n")
    print(table(["Inputs", "C++, µs", "Python, µs", "Added, µs"], rows))
    bar = verdict(f"Python adds under {BAR_US} µs", f"{max(added):.2f} µs", max(added) < BAR_US)
    print(table(["Bar", "Measured", "Verdict"], [bar]))


if __name__ == "__main__":
    main()
