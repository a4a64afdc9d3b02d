// NNCF gives the input of a depthwise convolution a scale for each channel, where integer kernels
// take one for the tensor. The same integers result if the layer before stretches each channel to a
// common scale, and the convolution's weights shrink it again.
#include <algorithm>

#include "base/dtype.h"
#include "base/strided_copy.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/quantization.h"
#include "passes/folding/affine.h"
#include "passes/folding/weights.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace octavo::passes {
namespace {

// Returns the input of a Relu or a Clip that, below `ceiling`, only clamps at 0.
ValueId before_rectifier(const Rewriter& r, ValueId x, double ceiling) {
  const Node* node = r.sole_producer<ops::Relu, ops::Clip>(x);
  if (node == nullptr) return {};
  if (node->op.is<ops::Relu>()) return node->input(0);
  const bool rectifies = constant_scalar(r.graph(), node->input(1)) == 0 &&
                         constant_scalar(r.graph(), node->input(2)) >= ceiling;
  return rectifies ? node->input(0) : ValueId();
}

// Multiplies by positive factors as early as possible, since next to a layer they fold into its
// weights.
ValueId stretched(Rewriter& r, ValueId x, ValueId factors, double ceiling) {
  const ValueId linear = before_rectifier(r, x, ceiling);
  if (!linear) return r.add(ops::Mul{}, {x, factors});
  return r.add(ops::Relu{}, {r.add(ops::Mul{}, {linear, factors})});
}

// The QuantizeLinear before `x`, if the two only round, with a constant scale for each channel.
const Node* channel_quantizer(const Rewriter& r, ValueId x) {
  const Node* dequantize = r.sole_producer<ops::DequantizeLinear>(x);
  if (dequantize == nullptr || r.type(x).dtype != DType::kFloat32) return nullptr;
  const Node* quantize = r.sole_producer<ops::QuantizeLinear>(dequantize->input(0));
  if (quantize == nullptr || r.type(quantize->input(0)).dtype != DType::kFloat32) return nullptr;
  for (const size_t operand : {1, 2}) {
    const Tensor* there = r.graph().constant(quantize->input(operand));
    const Tensor* back = r.graph().constant(dequantize->input(operand));
    if (there == nullptr || back == nullptr || there->rank() != 1 || there->size() < 2 ||
        !identical(*there, *back)) {
      return nullptr;
    }
  }
  const bool by_channel = quantize->op.as<ops::QuantizeLinear>()->axis == 1 &&
                          dequantize->op.as<ops::DequantizeLinear>()->axis == 1;
  return by_channel ? quantize : nullptr;
}

}  // namespace

ValueIds fold_channel_scales(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::Conv>() || !is_weight(r.graph(), node.input(1))) return {};
  const Node* quantize = channel_quantizer(r, node.input(0));
  if (quantize == nullptr) return {};
  const Shape shape = r.type(node.input(1)).shape();
  const std::vector<double> scales = to_doubles(*r.graph().constant(quantize->input(1)));
  const Ints zeros = to_ints(*r.graph().constant(quantize->input(2)));
  const int64_t channels = std::ssize(scales);
  if (shape[1] != 1 || node.op.as<ops::Conv>()->group != channels ||
      std::ranges::count(zeros, zeros[0]) != channels || !(std::ranges::min(scales) > 0)) {
    return {};
  }
  const double common = std::ranges::max(scales);
  std::vector<double> shrink;
  std::vector<double> stretch;
  for (const double scale : scales) {
    shrink.insert(shrink.end(), shape[0] / channels, scale / common);
    stretch.push_back(common / scale);
  }
  const int64_t rank = std::ssize(shape);
  const ValueId weights = scale_weight(r, node.input(1), along_axis(shrink, rank, DType::kFloat64));
  if (!weights) return {};

  const DType dtype = r.type(quantize->output()).dtype;
  // From here up, every channel rounds to the highest integer.
  const double ceiling = common * (static_cast<double>(highest_of(dtype) - zeros[0]) - 0.25);
  const ValueId scale = r.scalar(common);
  const ValueId zero = r.constant(from_ints(dtype, {}, {zeros[0]}));
  r.set_node_name(quantize->name);
  const ValueId x = stretched(r, quantize->input(0),
                              r.constant(along_axis(stretch, rank - 1, DType::kFloat32)), ceiling);
  const ValueId integers = r.add(ops::QuantizeLinear{}, {x, scale, zero});
  const ValueId rounded = r.add(ops::DequantizeLinear{}, {integers, scale, zero});
  r.set_node_name(node.name);
  return {r.add(node.op, {rounded, weights, node.input(2)})};
}

}  // namespace octavo::passes
