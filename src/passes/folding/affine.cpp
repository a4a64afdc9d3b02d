#include "passes/folding/affine.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ops/elementwise/binary.h"
#include "ops/nn/normalization.h"
#include "passes/match.h"

namespace octavo::passes {
namespace {

std::optional<Affine> if_moderate(Affine affine) {
  const auto moderate = [](double value) { return std::fabs(value) < 1e12; };
  if (!std::ranges::all_of(affine.scale, moderate) || !std::ranges::all_of(affine.shift, moderate))
    return {};
  return affine;
}

std::optional<Affine> of_batch_norm(const Graph& graph, const Node& node, double epsilon) {
  const TensorType& x = graph.type(node.input(0));
  if (!x.has_rank() || x.rank() < 2) return std::nullopt;
  std::vector<std::vector<double>> parameters;
  for (size_t i = 1; i <= 4; ++i) {
    const Tensor* parameter = graph.constant(node.input(i));
    if (parameter == nullptr || parameter->size() == 0) return std::nullopt;
    parameters.push_back(to_doubles(*parameter));
  }
  Affine affine{node.input(0), x.rank() - 1, parameters[0], parameters[1]};
  for (size_t channel = 0; channel < affine.scale.size(); ++channel) {
    affine.scale[channel] /= std::sqrt(parameters[3][channel] + epsilon);
    affine.shift[channel] -= parameters[2][channel] * affine.scale[channel];
  }
  return if_moderate(std::move(affine));
}

}  // namespace

bool Affine::scales() const {
  // A factor such as 6 * float(1 / 6) is 1 to within the rounding of float32.
  return std::ranges::any_of(scale, [](double factor) { return std::fabs(factor - 1) > 0x1p-24; });
}

bool Affine::shifts() const {
  return std::ranges::any_of(shift, [](double term) { return term != 0; });
}

std::optional<Affine> affine_of(const Graph& graph, const Node& node) {
  const DType dtype = graph.type(node.output()).dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return std::nullopt;
  if (const auto* norm = node.op.as<ops::BatchNormalization>())
    return of_batch_norm(graph, node, norm->epsilon);
  if (!node.op.is<ops::Add, ops::Sub, ops::Mul, ops::Div>()) return std::nullopt;
  const Tensor* constant = graph.constant(node.input(1));
  if (constant == nullptr || constant->size() == 0 ||
      !broadcasts_into(graph, node.input(1), node.input(0))) {
    return std::nullopt;
  }
  Affine affine{node.input(0)};
  if (constant->size() > 1) {
    affine.back = constant->shape().end() - std::ranges::find(constant->shape(), constant->size());
    if (affine.back == 0) return std::nullopt;
  }
  std::vector<double> values = to_doubles(*constant);
  for (double& value : values) {
    if (node.op.is<ops::Sub>()) value = -value;
    if (node.op.is<ops::Div>()) value = 1 / value;
  }
  (node.op.is<ops::Add, ops::Sub>() ? affine.shift : affine.scale) = std::move(values);
  return if_moderate(std::move(affine));
}

std::optional<Affine> compose(const Affine& outer, const Affine& inner) {
  if (outer.back && inner.back && outer.back != inner.back) return std::nullopt;
  Affine result{inner.x, outer.back ? outer.back : inner.back};
  result.scale.resize(std::max(outer.scale.size(), inner.scale.size()));
  result.shift.resize(std::max({outer.scale.size(), outer.shift.size(), inner.shift.size()}));
  for (int64_t c = 0; c < std::ssize(result.scale); ++c)
    result.scale[c] = outer.scale_at(c) * inner.scale_at(c);
  for (int64_t c = 0; c < std::ssize(result.shift); ++c) {
    result.shift[c] = outer.scale_at(c) * inner.shift_at(c) + outer.shift_at(c);
  }
  return if_moderate(std::move(result));
}

Tensor along_axis(const std::vector<double>& values, int64_t back, DType dtype) {
  Shape shape(values.size() == 1 ? 0 : back, 1);
  if (!shape.empty()) shape[0] = std::ssize(values);
  return from_doubles(dtype, shape, values);
}

}  // namespace octavo::passes
