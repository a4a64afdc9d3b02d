#include "formats/openvino/converter.h"

#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/common/decode.h"
#include "formats/common/rules.h"
#include "formats/openvino/rules/layer.h"

namespace octavo::openvino {
namespace {

// The newest opset for which the rules were written.
constexpr int64_t kNewestOpset = 17;

const Rule* rule_for(const LayerText& layer) {
  static const Rules all =
      merged({array_rules(), detection_rules(), elementwise_rules(), filter_rules(),
              normalization_rules(), quantization_rules(), recurrent_rules(), resampling_rules()});
  const auto found = all.find(layer.type);
  const bool known = found != all.end() && layer.opset >= 1 && layer.opset <= kNewestOpset;
  return known ? &found->second : nullptr;
}

// The type of the elements in the file, where any byte but 0 is true.
DType stored_type(const std::string& name) {
  if (name == "f16" || name == "fp16") return DType::kFloat16;
  if (name == "bf16") return DType::kBFloat16;
  return name == "boolean" ? DType::kUInt8 : parse_element_type(name);
}

Tensor read_constant(TextFields& data, const MappedFile& file, FilledBytes& filled) {
  const std::string name = lower_case(data.get<std::string>("element_type"));
  const DType dtype = parse_element_type(name);
  const Shape shape = data.list<int64_t>("shape");
  const auto offset = data.get<int64_t>("offset");
  const auto size = data.get<int64_t>("size");
  const bool nibbles = name == "i4" || name == "u4";
  const DType stored = stored_type(name);
  const int64_t count = element_count(shape);
  const int64_t bytes =
      nibbles ? ceil_div(count, 2) : count * static_cast<int64_t>(size_of(stored));
  if (offset < 0 || size < bytes) {
    fail("{} bytes at offset {} cannot hold {} {}", size, offset, name, to_string(shape));
  }
  if (count == 0) return {dtype, shape};
  // A constant that is larger than the file gets a clearer error below.
  if (std::cmp_less_equal(bytes, file.size())) filled.add_read(bytes, file.size());
  if (!nibbles) return cast(file.tensor_at(offset, stored, shape), dtype);
  const Tensor packed = file.tensor_at(offset, DType::kUInt8, {bytes});
  return unpack_sub_byte({packed.bytes(), packed.byte_size()}, 4, dtype, shape);
}

bool has_dims(const TensorType& type, const PortText& port) { return type.dims == port.dims; }

// If a layer's inputs have the shapes that the file records, its output must have the recorded
// shape too. This catches the corner cases in which OpenVINO rounds a size differently.
void check_shapes(const LayerText& layer, const Builder& b, const ValueIds& inputs,
                  const ValueIds& outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has_dims(b.type(inputs[i]), layer.inputs[i])) return;
    // The values of an integer operand may have changed with the model's input.
    if (i > 0 && is_integer(b.type(inputs[i]).dtype)) return;
  }
  if (outputs.empty() || layer.outputs.empty() || !b.type(outputs[0]).is_static()) return;
  const PortText& port = layer.outputs[0];
  if (!port.dims.empty() && to_numbers(port.dims) && !has_dims(b.type(outputs[0]), port)) {
    unsupported("the file gives its output as {}, where Octavo would compute {}",
                to_string(port.dims), to_string(b.type(outputs[0])));
  }
}

bool has_bodies(const LayerText& layer) {
  return layer.type == "If" || layer.type == "Loop" || layer.type == "TensorIterator";
}

}  // namespace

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

TensorType parameter_type(LayerText& layer) {
  const Strings extents = layer.data.list<std::string>("shape");
  TensorType type{parse_element_type(layer.data.get<std::string>("element_type")), Dims()};
  if (extents == Strings{"..."}) return {type.dtype, std::nullopt};
  for (const std::string& extent : extents) type.dims->push_back(parse_dim(extent));
  return type;
}

const MappedFile& Converter::weights() {
  try {
    if (!weights_) weights_.emplace(weights_path_);
  } catch (const Error& error) {
    fail("{}; name the model's .bin file with `weights`", error.what());
  }
  return *weights_;
}

bool Converter::supports(const LayerText& layer) {
  return layer.type == "Const" || has_bodies(layer) || rule_for(layer) != nullptr;
}

ValueIds Converter::convert(LayerText& layer, const ValueIds& inputs,
                            const std::vector<bool>& needed, Builder& builder) {
  if (layer.type == "Const")
    return {builder.constant(read_constant(layer.data, weights(), filled_))};
  if (has_bodies(layer)) return convert_control(*this, layer, inputs, builder);
  const Rule* rule = rule_for(layer);
  if (rule == nullptr) unsupported("no such operator");
  if (inputs.size() > rule->max_inputs) {
    unsupported("it has {} inputs, but only {} are supported", inputs.size(), rule->max_inputs);
  }
  ValueIds outputs = rule->convert(
      {layer.data, layer.opset, inputs, needed, builder, quantized_weights_, filled_});
  layer.data.expect_all_read();
  check_shapes(layer, builder, inputs, outputs);
  return outputs;
}

}  // namespace octavo::openvino
