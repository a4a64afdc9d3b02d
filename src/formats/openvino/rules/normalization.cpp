// Normalisations and reductions.
#include <algorithm>

#include "base/error.h"
#include "formats/common/ops/array_ops.h"
#include "formats/common/ops/channel_ops.h"
#include "formats/openvino/rules/layer.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/sorting.h"

namespace octavo::openvino {
namespace {

using channels::Epsilon;

Ints sorted_axes(const Layer& l, Ints axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, l.type().rank());
  std::ranges::sort(axes);
  return axes;
}

template <class T>
ValueIds softmax(const Layer& l) {
  return {l.b.add(T{l.data.get<int64_t>("axis", 1)}, l.inputs)};
}

// Before opset 5, the scale and the shift come before the data.
ValueIds batch_norm(const Layer& l) {
  ValueIds inputs = l.inputs;
  if (l.opset < 5) inputs = {l.input(2), l.input(0), l.input(1), l.input(3), l.input(4)};
  return {l.b.add(ops::BatchNormalization{l.data.get<float>("epsilon")}, inputs)};
}

ValueIds group_norm(const Layer& l) {
  const ops::GroupNormalization op{l.data.get<float>("epsilon"), l.data.get<int64_t>("num_groups")};
  return {l.b.add(op, l.inputs)};
}

ValueIds mean_variance(const Layer& l) {
  Builder& b = l.b;
  Ints axes = l.has(1) ? l.ints(1) : l.data.list<int64_t>("reduction_axes");
  const bool across = l.data.get<bool>("across_channels", false);
  if (!l.has(1) && axes.empty()) axes = channels::axes_from(b, l.input(), across ? 1 : 2);
  axes = sorted_axes(l, axes);
  const auto epsilon = l.data.get<float>("eps");
  const bool inside = l.data.choice("eps_mode", {"inside_sqrt", "outside_sqrt"}) == "inside_sqrt";
  std::optional<Epsilon> epsilon_mode;
  if (l.data.get<bool>("normalize_variance", true)) {
    epsilon_mode = inside ? Epsilon::kInsideRoot : Epsilon::kOutsideRoot;
  }
  // This is how a transformer's layer normalisation arrives.
  if (epsilon_mode == Epsilon::kInsideRoot && axes == Ints{l.type().rank() - 1} &&
      l.type().dim(-1).known() && l.type().dtype == DType::kFloat32) {
    const ValueId ones = arrays::fill(b, b.ints({l.type().dim(-1).value()}), b.scalar(1));
    return {b.add(ops::LayerNormalization{.epsilon = epsilon}, {l.input(), ones})};
  }
  return {channels::standardize(b, l.input(), axes, epsilon, epsilon_mode)};
}

ValueIds normalize_l2(const Layer& l) {
  const bool added = l.data.choice("eps_mode", {"add", "max"}) == "add";
  if (l.ints(1).empty()) unsupported("normalising over no axes is not supported");
  const ValueId sum = l.b.add(ops::ReduceSumSquare{}, {l.input(), l.indices(1)});
  return {channels::divide_by_sqrt(l.b, l.input(), sum, l.data.get<float>("eps"),
                                   added ? Epsilon::kInsideRoot : Epsilon::kMinSum)};
}

ValueIds local_response(const Layer& l) {
  const ops::LRN op{l.data.get<float>("alpha"), l.data.get<float>("beta"),
                    l.data.get<float>("bias"), l.data.get<int64_t>("size")};
  const Ints axes = sorted_axes(l, l.ints(1));
  if (axes == Ints{1} && op.size % 2 == 1) return {l.b.add(op, {l.input()})};
  if (axes != channels::axes_from(l.b, l.input(), 2)) {
    unsupported("only an odd window over the channels, or over all spatial axes, is supported");
  }
  return {channels::spatial_lrn(l.b, l.input(), op.size, op.bias, op.alpha, op.beta)};
}

template <class T>
ValueIds reduce(const Layer& l) {
  const T op{{.keepdims = l.data.get<bool>("keep_dims", false)}};
  return {arrays::reduce(l.b, op, l.input(), l.input(1))};
}

ValueIds cumulative_sum(const Layer& l) {
  const ops::CumSum op{l.data.get<bool>("exclusive", false), l.data.get<bool>("reverse", false)};
  return {l.b.add(op, {l.input(), l.b.constant(Tensor::scalar(l.has(1) ? l.integer(1) : 0))})};
}

ValueIds top_k(const Layer& l) {
  Builder& b = l.b;
  l.data.ignore({"stable"});  // Our TopK is always stable.
  const auto axis = l.data.get<int64_t>("axis");
  const bool largest = l.data.choice("mode", {"max", "min"}) == "max";
  ValueIds best = b.add(ops::TopK{axis, largest}, {l.input(), l.indices(1)}, 2);
  if (l.data.choice("sort", {"value", "none", "index"}) == "index") {
    best[1] = b.add(ops::TopK{axis, false}, {best[1], l.indices(1)}, 2)[0];
    best[0] = b.add(ops::GatherElements{axis}, {l.input(), best[1]});
  }
  return {best[0], arrays::cast_to(b, best[1], l.dtype("index_element_type", "i32"))};
}

}  // namespace

Rules normalization_rules() {
  return {{"BatchNormInference", {batch_norm, 5}},
          {"CumSum", {cumulative_sum, 2}},
          {"GroupNormalization", {group_norm, 3}},
          {"LogSoftmax", {softmax<ops::LogSoftmax>, 1}},
          {"LRN", {local_response, 2}},
          {"MVN", {mean_variance, 2}},
          {"NormalizeL2", {normalize_l2, 2}},
          {"ReduceL1", {reduce<ops::ReduceL1>, 2}},
          {"ReduceL2", {reduce<ops::ReduceL2>, 2}},
          {"ReduceLogicalAnd", {reduce<ops::ReduceMin>, 2}},
          {"ReduceLogicalOr", {reduce<ops::ReduceMax>, 2}},
          {"ReduceMax", {reduce<ops::ReduceMax>, 2}},
          {"ReduceMean", {reduce<ops::ReduceMean>, 2}},
          {"ReduceMin", {reduce<ops::ReduceMin>, 2}},
          {"ReduceProd", {reduce<ops::ReduceProd>, 2}},
          {"ReduceSum", {reduce<ops::ReduceSum>, 2}},
          {"SoftMax", {softmax<ops::Softmax>, 1}},
          {"Softmax", {softmax<ops::Softmax>, 1}},
          {"TopK", {top_k, 2}}};
}

}  // namespace octavo::openvino
