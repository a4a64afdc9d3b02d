"""Times INT8 beside float on networks where other runtimes gain nothing or lose.

They are a residual network, five thin strided layers, a vocoder, and one layer of each kind. Each
is quantized for every vector instruction set of this CPU, and `quantize` times the two in turns.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from harness.workspace import OCTAVO, ROOT, cpu_name, output_of, required, table

sys.path.append(str(ROOT / "tests/e2e/helpers"))
from small_networks import layer_kinds, residual, strided, vocoder

NETWORKS = {
    "Residual, 56 x 56": partial(residual, side=56),
    "Five strided layers, 224 x 224": partial(strided, side=224),
    "Vocoder, 1000 frames": partial(vocoder, length=1000),
    "Plain, depthwise, grouped, strided": partial(layer_kinds, side=56),
}
ISAS = ["amx", "avx512-vnni", "avx512", "avx-vnni", "avx2", "neon-i8mm", "neon-dot", "neon"]


def runs_on(model: Path, isa: str) -> bool:
    command = [str(required(OCTAVO)), "inspect", str(model), "--isa", isa]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def main() -> int:
    rows, slower = [], False
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "x.npy"), Path(folder, "int8.oct")
        for title, write in NETWORKS.items():
            model, samples = write(Path(folder, "float.onnx"))
            np.save(data, samples["x"])
            for isa in filter(partial(runs_on, model), ISAS):
                options = ("--threads", "1", "--isa", isa, "--json")
                result = json.loads(
                    output_of(OCTAVO, "quantize", model, "--data", data, "-o", output, *options)
                )
                times = [f"{result['latency_ms'][side]:.3f}" for side in ("float", "int8")]
                rows.append([title, isa, *times, f"{result['speedup']:.2f}"])
                slower |= result["slower_than_float"]
    header = ["Network", "Instruction set", "Float, ms", "INT8, ms", "Speedup"]
    print(f"{cpu_name()}, one thread\n\n{table(header, rows, text_columns=2)}")
    return int(slower)


if __name__ == "__main__":
    sys.exit(main())
