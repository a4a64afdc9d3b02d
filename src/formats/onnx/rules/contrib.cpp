// The fused float operators that ONNX Runtime's optimizers leave in a model.
#include "base/error.h"
#include "formats/onnx/rules/rules.h"
#include "ops/elementwise/activation.h"
#include "ops/nn/normalization.h"

namespace octavo::onnx {
namespace {

Term plus(Term x, Term optional) { return optional ? x + optional : x; }

Terms gelu(Call& call) { return {emit(ops::Gelu{}, {plus(call.input(0), call.optional(1))})}; }

Terms fast_gelu(Call& call) {
  return {emit(ops::Gelu{"tanh"}, {plus(call.input(0), call.optional(1))})};
}

Terms quick_gelu(Call& call) {
  return {emit(ops::Swish{call.attributes.get<float>("alpha", 1.702F)}, {call.input(0)})};
}

Terms simplified_normalization(Call& call) {
  call.attributes.ignore({"stash_type"});
  return {emit(call.op("RMSNormalization"), {call.input(0), call.input(1)})};
}

// The second and third outputs are statistics for training.
Terms skip_normalization(Call& call) {
  const float epsilon = call.attributes.get<float>("epsilon", 1e-12F);
  const bool simplified = call.type.find("Simplified") != std::string_view::npos;
  const Term total = plus(call.input(0), call.optional(simplified ? 3 : 4)) + call.input(1);
  const Term y = simplified ? emit(ops::RMSNormalization{-1, epsilon}, {total, call.input(2)})
                            : emit(ops::LayerNormalization{-1, epsilon},
                                   {total, call.input(2), call.optional(3)});
  return {y, {}, {}, total};
}

Terms fused_matmul(Call& call) {
  const auto operand = [&](size_t index, const std::string& letter) {
    Term x = call.input(index);
    if (call.attributes.get<bool>("transBatch" + letter, false)) {
      // The first axis holds the rows: it moves behind the batch axes.
      for (int64_t axis = 0; axis + 2 < x.rank(); ++axis) x = swap_axes(x, axis, axis + 1);
    }
    const bool transposed = call.attributes.get<bool>("trans" + letter, false);
    return transposed && x.rank() > 1 ? swap_axes(x, -1, -2) : x;
  };
  const Term a = operand(0, "A");
  return {matmul(a, operand(1, "B")) * call.attributes.get<float>("alpha", 1)};
}

Terms fused_conv(Call& call) {
  const Term y = plus(emit(call.op("Conv"), {call.input(0), call.input(1), call.optional(2)}),
                      call.optional(3));
  const auto name = call.attributes.get<std::string>("activation");
  const auto numbers = call.attributes.get<Floats>("activation_params", {});
  if (name == "Relu" || name == "Sigmoid" || name == "Tanh") return {emit(call.op(name), {y})};
  if (name == "LeakyRelu" && numbers.size() == 1) return {emit(ops::LeakyRelu{numbers[0]}, {y})};
  if (name == "HardSigmoid" && numbers.size() == 2) {
    return {emit(ops::HardSigmoid{numbers[0], numbers[1]}, {y})};
  }
  if (name == "Clip" && numbers.size() == 2) {
    return {emit(ops::Clip{}, {y, y.like(numbers[0]), y.like(numbers[1])})};
  }
  unsupported("activation '{}' with {} parameters is not supported", name, numbers.size());
}

}  // namespace

ImportRules contrib_rules() {
  return {{"SimplifiedLayerNormalization", {simplified_normalization, 2, "RMSNormalization"}},
          {"com.microsoft.BiasGelu", {gelu, 2, "Add and Gelu"}},
          {"com.microsoft.FastGelu", {fast_gelu, 2, "Add and Gelu"}},
          {"com.microsoft.FusedConv", {fused_conv, 4, "Conv and its activation"}},
          {"com.microsoft.FusedMatMul", {fused_matmul, 2, "Transpose, MatMul and Mul"}},
          {"com.microsoft.Gelu", {gelu, 1, "Gelu"}},
          {"com.microsoft.QuickGelu", {quick_gelu, 1, "Swish"}},
          {"com.microsoft.SkipLayerNormalization",
           {skip_normalization, 5, "Add and LayerNormalization"}},
          {"com.microsoft.SkipSimplifiedLayerNormalization",
           {skip_normalization, 4, "Add and RMSNormalization"}}};
}

}  // namespace octavo::onnx
