"""LiteRT's files: onnx2tf moves the channels last, and AI Edge Quantizer quantizes per channel."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from harness.samples import Sample

# Every side takes and gives float. The others belong to layer normalization, which INT8 would ruin.
FLOAT_OPERATORS = ("INPUT", "OUTPUT", "DIV", "SQRT", "RSQRT")


def pad_with_zeros(model: Any) -> None:
    """onnx2tf pads for a max pool with minus infinity, which neither XNNPACK nor INT8 can do.

    Behind a ReLU zeros give the same, and anywhere else the check of the output has the last word.
    """
    for index, code in enumerate(model.operatorCodes):
        if code.builtinCode == schema.BuiltinOperator.PADV2:
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.PAD
            for operator in model.subgraphs[0].operators:
                if operator.opcodeIndex == index:
                    operator.inputs = operator.inputs[:2]
                    operator.builtinOptionsType, operator.builtinOptions = 0, None


def convert(source: Path, result: Path) -> None:
    shutil.copyfile(source, "model.onnx")  # onnx2tf rewrites the file that it is given.
    subprocess.run(["onnx2tf", "-i", "model.onnx", "-o", "made", "-v", "error"], check=True)
    model = flatbuffer_utils.read_model("made/model_float32.tflite")
    pad_with_zeros(model)
    flatbuffer_utils.write_model(model, str(result))


def quantize(source: Path, form: str, samples: list[Sample], result: Path) -> None:
    from ai_edge_quantizer import qtyping, quantizer, recipe

    if form == "dynamic":
        quantized = quantizer.Quantizer(str(source), recipe.dynamic_wi8_afp32()).quantize()
    else:
        tool = quantizer.Quantizer(str(source), recipe.static_wi8_ai8())
        for name in FLOAT_OPERATORS:
            operator = qtyping.TFLOperationName[name]
            tool.update_quantization_recipe(".*", operator, algorithm_key="no_quantize")
        quantized = tool.quantize(tool.calibrate({"serving_default": samples}))
    result.write_bytes(quantized.quantized_model)
