#include "formats/onnx/file/model.h"

#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "base/error.h"

namespace octavo::onnx {
namespace {

// By ONNX's number.
constexpr std::array<std::string_view, 29> kTypeNames = {
    "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
    "int32",          "int64",      "string",         "bool",       "float16",   "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};

}  // namespace

NodeDef constant_node(std::string name, AttributeDef value) {
  return {.type = "Constant",
          .outputs = {std::move(name)},
          .attributes = {{"value", std::move(value)}},
          .opset = kNewestOpset};
}

DType dtype_from_code(int64_t code) {
  if (code < 0 || code >= std::ssize(kTypeNames)) {
    unsupported("element type number {} is not supported", code);
  }
  const std::optional<DType> dtype = parse_dtype(kTypeNames[code]);
  if (!dtype) unsupported("element type {} is not supported", kTypeNames[code]);
  return *dtype;
}

int32_t code_of(DType dtype) {
  return static_cast<int32_t>(std::ranges::find(kTypeNames, name_of(dtype)) - kTypeNames.begin());
}

bool is_required(std::string_view op, std::string_view attribute) {
  if (attribute == "axis") return op == "Concat";
  return attribute == "to" || attribute == "blocksize" || attribute == "size" ||
         attribute == "num_groups" || attribute == "num_scan_inputs";
}

}  // namespace octavo::onnx
