#include "formats/openvino/rules/layer.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/common/ops/array_ops.h"

namespace octavo::openvino {

ValueId Layer::input(size_t index) const {
  if (!has(index)) fail("input {} is missing", index);
  return inputs[index];
}

ValueId Layer::indices(size_t index) const { return arrays::index_list(b, input(index)); }

Ints Layer::ints(size_t index) const {
  return arrays::known_ints(b, input(index), fmt::format("input {}", index));
}

int64_t Layer::integer(size_t index) const {
  return arrays::known_int(b, input(index), fmt::format("input {}", index));
}

float Layer::number(size_t index) const {
  const Tensor* value = b.graph().constant(input(index));
  if (value == nullptr) unsupported("input {} must be a constant", index);
  return static_cast<float>(scalar_of(*value));
}

DType Layer::dtype(std::string_view name, std::string_view fallback) const {
  return parse_element_type(data.get<std::string>(name, std::string(fallback)));
}

DType parse_element_type(std::string_view name) {
  using enum DType;
  static const std::map<std::string_view, DType> types = {
      {"boolean", kBool}, {"bf16", kFloat32}, {"f16", kFloat32},  {"f32", kFloat32},
      {"f64", kFloat64},  {"fp16", kFloat32}, {"fp32", kFloat32}, {"i4", kInt8},
      {"i8", kInt8},      {"i16", kInt16},    {"i32", kInt32},    {"i64", kInt64},
      {"u4", kUInt8},     {"u8", kUInt8},     {"u16", kUInt16},   {"u32", kUInt32},
      {"u64", kUInt64}};
  const auto found = types.find(lower_case(name));
  if (found == types.end()) unsupported("the element type '{}' is not supported", name);
  return found->second;
}

}  // namespace octavo::openvino
