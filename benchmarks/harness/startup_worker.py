"""Opens one model and runs it once, for startup.py. Prints the time and the memory that it took.

The library and the input are loaded before the clock starts. Memory is the growth of the peak
resident size, so it counts the pages of mapped files too.
"""

import argparse
import ctypes
import json
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Inputs = dict[str, Any]
Opener = Callable[[], Callable[[], object]]  # Opens the model, and returns what runs it.

DTYPES = {"float32": 0, "int32": 6, "int64": 7, "uint8": 8}


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("threads", ctypes.c_int32),
        ("isa", ctypes.c_char_p),
        ("device", ctypes.c_char_p),
    )


class Tensor(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 8),
        ("data", ctypes.c_void_p),
    )


def octavo(arguments: argparse.Namespace, inputs: Inputs) -> Opener:
    library = ctypes.CDLL(arguments.octavo)
    library.octavo_last_error.restype = ctypes.c_char_p

    def call(name: str, *parameters: object) -> None:
        if getattr(library, f"octavo_{name}")(*parameters) != 0:
            raise SystemExit(library.octavo_last_error().decode())

    def open_model() -> Callable[[], object]:
        model, request, outputs = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        options = Options(ctypes.sizeof(Options), arguments.threads)
        call("model_open", arguments.model.encode(), ctypes.byref(options), ctypes.byref(model))
        call("request_create", model, 0, ctypes.byref(request))
        for name, array in inputs.items():
            tensor = Tensor(DTYPES[array.dtype.name], array.ndim, array.shape, array.ctypes.data)
            call("request_set_input", request, name.encode(), ctypes.byref(tensor))
        return lambda: call("request_run", request, ctypes.byref(outputs))

    return open_model


def onnx_runtime(arguments: argparse.Namespace, inputs: Inputs) -> Opener:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3
    if arguments.optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if arguments.save:
        options.optimized_model_filepath = str(arguments.save)
        if arguments.save.suffix == ".onnx":  # Weights in a file of their own are mapped.
            key = "session.optimized_model_external_initializers_file_name"
            options.add_session_config_entry(key, f"{arguments.save.name}.data")
    if arguments.lean:  # Each of these costs speed later on, and may save time or memory now.
        options.enable_cpu_mem_arena = False
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.disable_prepacking", "1")

    def open_model() -> Callable[[], object]:
        session = onnxruntime.InferenceSession(arguments.model, options, ["CPUExecutionProvider"])
        return lambda: session.run(None, inputs)

    return open_model


def megabytes(key: str) -> float:
    return (
        int(re.findall(rf"{key}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1.024e-3
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("model")
    parser.add_argument("sample")
    parser.add_argument("threads", type=int)
    parser.add_argument("--octavo", help="the runtime library; without it, ONNX Runtime")
    parser.add_argument("--save", type=Path, help="where ONNX Runtime writes the optimized model")
    parser.add_argument("--optimized", action="store_true", help="the model was written by --save")
    parser.add_argument("--lean", action="store_true")
    arguments = parser.parse_args()
    with np.load(arguments.sample) as arrays:
        open_model = (octavo if arguments.octavo else onnx_runtime)(arguments, dict(arrays))

    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = megabytes("VmRSS")
    start = time.perf_counter()
    run = open_model()
    opened = time.perf_counter()
    run()
    end = time.perf_counter()
    times = {"open_ms": 1e3 * (opened - start), "ms": 1e3 * (end - start)}
    print(json.dumps(times | {"megabytes": megabytes("VmHWM") - before}))


if __name__ == "__main__":
    main()
