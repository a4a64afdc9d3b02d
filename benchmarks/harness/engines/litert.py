"""LiteRT with its XNNPACK delegate. The sample has its channels last."""

from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from harness.engines import Loaded, visible_isa
from harness.samples import Array, Sample


def load(model: Path, sample: Sample, threads: int, count: int) -> Loaded:
    (values,) = sample.values()
    latest = {"experimental_default_delegate_latest_features": True}
    interpreters = [Interpreter(str(model), num_threads=threads, **latest) for _ in range(count)]
    for interpreter in interpreters:
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values)

    def output() -> Array:
        interpreter.invoke()
        result: Array = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        return result

    return Loaded([interpreter.invoke for interpreter in interpreters], visible_isa(), output)
