// Folding the scales, shifts and channel orders before a convolution into its weights.
#include <algorithm>

#include "base/dtype.h"
#include "ops/nn/convolution.h"
#include "ops/operands.h"
#include "ops/tensor/indexing.h"
#include "passes/folding/affine.h"
#include "passes/folding/weights.h"
#include "passes/match.h"
#include "passes/rules.h"
#include "passes/views.h"

namespace octavo::passes {
namespace {

ValueId fold_channel_order(Rewriter& r, const Node& node, const Node& gather, const Ints& perm) {
  const TensorType& x = r.type(gather.input(0));
  const std::optional<Ints> order = constant_ints(r.graph(), gather.input(1));
  if (!order || node.op.as<ops::Conv>()->group != 1 || !is_weight(r.graph(), node.input(1)) ||
      !same_dims(r.graph(), gather.input(0), gather.output()) ||
      normalize_axis(gather.op.as<ops::Gather>()->axis, x.rank()) != perm[1]) {
    return {};
  }
  Ints sorted = *order;
  std::ranges::sort(sorted);
  if (sorted != iota(std::ssize(sorted))) return {};
  const ValueId weights = take_weight(r, node.input(1), 1, inverse_permutation(*order));
  return r.add(node.op, {transpose(r, gather.input(0), perm), weights, node.input(2)});
}

bool may_pad(const ops::Window& window, const Shape& weights) {
  if (window.auto_pad.starts_with("SAME"))
    return element_count(weights, 2, std::ssize(weights)) > 1;
  return std::ranges::any_of(window.pads, [](int64_t amount) { return amount != 0; });
}

ValueId fold_input_affine(Rewriter& r, const Node& node, const Affine& affine, const Ints& perm) {
  const ops::Conv& conv = *node.op.as<ops::Conv>();
  const Tensor* weights = r.graph().constant(node.input(1));
  const Tensor* bias = r.graph().constant(node.input(2));
  if (weights == nullptr || weights->size() == 0 || (node.input(2) && bias == nullptr) ||
      !affine.fits_axis(perm[1], weights->rank()))
    return {};
  // The padding is added after the shift, so the borders would need another bias.
  if (affine.shifts() && may_pad(conv.window, weights->shape())) return {};
  const ops::AxisView view(weights->shape(), 1);
  std::vector<double> values = to_doubles(*weights);
  std::vector<double> sums = bias != nullptr ? to_doubles(*bias) : std::vector<double>(view.outer);
  for (int64_t out = 0; out < view.outer; ++out) {
    for (int64_t in = 0; in < view.extent; ++in) {
      const int64_t channel = out / (view.outer / conv.group) * view.extent + in;
      for (double& weight : std::span(values).subspan(view.offset(out, in, 0), view.inner)) {
        sums[out] += weight * affine.shift_at(channel);
        weight *= affine.scale_at(channel);
      }
    }
  }
  const DType dtype = weights->dtype();
  const ValueId new_weights = r.graph().add_constant(from_doubles(dtype, weights->shape(), values),
                                                     r.graph().value(node.input(1)).name);
  return r.add(node.op, {transpose(r, affine.x, perm), new_weights,
                         affine.shifts() ? r.constant(from_doubles(dtype, {view.outer}, sums))
                                         : node.input(2)});
}

}  // namespace

ValueIds fold_into_conv(Rewriter& r, const Node& node) {
  if (!node.op.is<ops::Conv>() || !r.type(node.input(1)).is_static()) return {};
  const Transposed input(r.graph(), node.input(0), r.type(node.input(1)).rank());
  const Node* before = r.graph().producer(input.source);
  if (before == nullptr || !r.used_once(input.source)) return {};
  if (before->op.is<ops::Gather>())
    return replacement(fold_channel_order(r, node, *before, input.perm));
  const std::optional<Affine> affine = affine_of(r.graph(), *before);
  return affine ? replacement(fold_input_affine(r, node, *affine, input.perm)) : ValueIds();
}

}  // namespace octavo::passes
