#include "passes/retype/store_fp16.h"

#include <algorithm>
#include <map>

#include "base/dtype.h"
#include "ir/rewriter.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/quantization.h"

namespace octavo {
namespace {

constexpr int64_t kMinElements = 32;

// The limit on the ratio of the error's power to the weights'. Rounding within the normal range of
// float16 stays under 2^-22; overflow and underflow do not.
constexpr double kMaxNoise = 0x1p-20;

// A null tensor if the weights have to stay in float32.
Tensor to_fp16(const Tensor& weights, Rounding rounding) {
  if (weights.dtype() != DType::kFloat32 || weights.rank() < 2 || weights.size() < kMinElements) {
    return {};
  }
  const auto exact = [](float value) { return float16_to_float(float_to_float16(value)) == value; };
  if (rounding == Rounding::kNone && !std::ranges::all_of(weights.values<float>(), exact))
    return {};
  Tensor fp16 = cast(weights, DType::kFloat16);
  const auto* bits = reinterpret_cast<const uint16_t*>(fp16.bytes());
  double signal = 0;
  double noise = 0;
  for (const double value : weights.values<float>()) {
    const double error = float16_to_float(*bits++) - value;
    signal += value * value;
    noise += error * error;
  }
  return noise <= kMaxNoise * signal ? fp16 : Tensor();
}

}  // namespace

void store_fp16(Graph& graph, Rounding rounding) {
  rewrite_bodies(graph, [&](Graph& body) { store_fp16(body, rounding); });
  std::map<ValueId, ValueId> replacements;
  rewrite(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    if (node.op.is<ops::QuantizeLinear, ops::DequantizeLinear>()) return {};
    ValueIds inputs = node.inputs;
    for (ValueId& id : inputs) {
      const Tensor* weights = r.graph().constant(id);
      if (weights == nullptr) continue;
      const auto [entry, added] = replacements.emplace(id, id);
      if (Tensor fp16 = added ? to_fp16(*weights, rounding) : Tensor()) {
        const ValueId stored = r.graph().add_constant(std::move(fp16), r.graph().value(id).name);
        entry->second = r.graph().add_node(ops::Cast{DType::kFloat32}, {stored}).output();
      }
      id = entry->second;
    }
    return inputs == node.inputs ? ValueIds() : r.add(node.op, inputs, node.outputs.size());
  });
}

}  // namespace octavo
