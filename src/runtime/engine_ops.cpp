#include "runtime/engine_ops.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "ir/op_context.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/operand_checks.h"
#include "runtime/node_runner.h"

namespace octavo::engine {
namespace {

using kernels::Binary;
using kernels::Unary;

constexpr auto kUnaries = std::to_array<std::pair<std::string_view, Unary>>({
    {"Abs", Unary::kAbs},
    {"Clip", Unary::kClip},
    {"Elu", Unary::kElu},
    {"Erf", Unary::kErf},
    {"Exp", Unary::kExp},
    {"Gelu", Unary::kGelu},
    {"GeluTanh", Unary::kGeluTanh},
    {"HardSigmoid", Unary::kHardSigmoid},
    {"HardSwish", Unary::kHardSwish},
    {"LeakyRelu", Unary::kLeakyRelu},
    {"Mish", Unary::kMish},
    {"Neg", Unary::kNeg},
    {"Reciprocal", Unary::kReciprocal},
    {"Sigmoid", Unary::kSigmoid},
    {"Sqrt", Unary::kSqrt},
    {"Swish", Unary::kSwish},
    {"Tanh", Unary::kTanh},
});

constexpr auto kBinaries = std::to_array<std::pair<std::string_view, Binary>>({
    {"Add", Binary::kAdd},
    {"Sub", Binary::kSub},
    {"Mul", Binary::kMul},
    {"Div", Binary::kDiv},
    {"Max", Binary::kMax},
    {"Min", Binary::kMin},
    {"PRelu", Binary::kPRelu},
});

template <class Function, size_t kSize>
std::optional<Function> find(const std::array<std::pair<std::string_view, Function>, kSize>& table,
                             std::string_view name) {
  for (const auto& [key, function] : table) {
    if (key == name) return function;
  }
  return std::nullopt;
}

Dims spatial_dims(const TensorType& map) {
  if (map.rank() < 3) fail("its input is {}, which has no spatial axes", to_string(map));
  return {map.dims->begin() + 1, map.dims->end() - 1};
}

Dims map_dims(Dim batch, Dims spatial, Dim channels) {
  spatial.insert(spatial.begin(), batch);
  spatial.push_back(channels);
  return spatial;
}

Dims product_dims(const Dims& a, const Dims& b) {
  merge(a.back(), b[b.size() - 2], "the inner dimensions");
  Dims dims = broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  dims.push_back(a[a.size() - 2]);
  dims.push_back(b.back());
  return dims;
}

}  // namespace

std::optional<Unary> unary_named(std::string_view name) { return find(kUnaries, name); }
std::optional<Binary> binary_named(std::string_view name) { return find(kBinaries, name); }

void Layer::infer(InferContext& c) const {
  const TensorType& x = c.type(kX);
  const Dims& weights = *c.type(kWeights).dims;
  if (!x.has_rank()) return c.set(0, {ends.output_dtype});
  Dims dims = *x.dims;
  if (weights.size() == 2) {
    merge(x.dim(-1), weights[0], "the input's last dimension and the weights' first");
    dims.back() = weights[1];
  } else {
    merge(x.dim(-1), weights[1] * group, "the input's channels and the weights'");
    const Dims kernel(weights.begin() + 2, weights.end());
    dims = map_dims(x.dim(0), ops::window_output(window, spatial_dims(x), kernel), weights[0]);
  }
  ops::expect_dims(c, kResidual, "the tensor that is added", dims);
  if (joined_channels > 0) dims.back() = joined_channels;
  ops::expect_dims(c, kJoined, "the tensor that it is joined to", dims);
  c.set(0, {ends.output_dtype, std::move(dims)});
}

void OverlapAdd::infer(InferContext& c) const {
  const TensorType& x = c.type(0);
  Dims spatial(window.kernel_shape.size());
  if (const std::optional<Ints> extents = to_numbers(spatial_dims(x))) {
    const ops::ConvTranspose source{window, group, output_padding, output_shape};
    const auto axes = ops::resolve_transposed(source, *extents, window.kernel_shape);
    for (size_t i = 0; i < axes.size(); ++i) spatial[i] = axes[i].output;
  }
  const int64_t channels = x.dim(-1).value() / element_count(window.kernel_shape);
  c.set(0, {DType::kFloat32, map_dims(x.dim(0), std::move(spatial), channels)});
}

void Pool::infer(InferContext& c) const {
  const TensorType& x = c.type(0);
  Dims spatial =
      ops::window_output(window, spatial_dims(x), to_dims(window.kernel_shape), ceil_mode);
  c.set(0,
        {average ? ends.output_dtype : x.dtype, map_dims(x.dim(0), std::move(spatial), x.dim(-1))});
}

void Reduce::infer(InferContext& c) const {
  Dims dims = *c.type(0).dims;
  dims.erase(dims.begin() + first_axis, dims.begin() + end_axis);
  if (keepdims) dims.insert(dims.begin() + first_axis, end_axis - first_axis, 1);
  c.set(0, {ends.output_dtype, std::move(dims)});
}

void FusedElementwise::infer(InferContext& c) const {
  std::optional<Dims> dims = c.type(0).dims;
  for (size_t i = 1; dims && i < c.input_count(); ++i) {
    dims = c.type(i).has_rank() ? std::optional(broadcast(*dims, *c.type(i).dims)) : std::nullopt;
  }
  c.set(0, {output_dtype, std::move(dims)});
}

void LookupTable::infer(InferContext& c) const { c.set(0, c.type(0)); }

void IntegerMatMul::infer(InferContext& c) const {
  c.set(0, {ends.output_dtype, product_dims(*c.type(0).dims, *c.type(1).dims)});
}

void Attention::infer(InferContext& c) const {
  Dims scores =
      product_dims(permuted(*c.type(kQ).dims, q_perm), permuted(*c.type(kK).dims, k_perm));
  for (const size_t input : {kBias, kMask}) {
    if (c.has(input)) scores = broadcast(scores, *c.type(input).dims);
  }
  const Dims result = product_dims(scores, permuted(*c.type(kV).dims, v_perm));
  c.set(0, {DType::kFloat32, permuted(result, output_perm)});
}

void Recurrent::infer(InferContext& c) const {
  const TensorType& x = c.type(kX);
  const TensorType& weights = c.type(kWeights);
  if (x.has_rank() && x.rank() != 3) fail("its input has {} axes, but must have 3", x.rank());
  const Dims state = {weights.dim(0), x.dim(1), weights.dim(2)};
  ops::expect_dims(c, kLengths, "the sequence lengths", {x.dim(1)});
  ops::expect_dims(c, kInitialH, "the initial hidden state", state);
  ops::expect_dims(c, kInitialC, "the initial cell state", state);
  c.set(0, {DType::kFloat32, Dims{x.dim(0), state[0], state[1], state[2]}});
  for (const size_t output : {1, 2}) c.set(output, {DType::kFloat32, state});
}

void Layer::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void OverlapAdd::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void Pool::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void Reduce::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void FusedElementwise::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void LookupTable::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void IntegerMatMul::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void Recurrent::run(RunContext& c) const { run_on_portable_kernels(*this, c); }
void Attention::run(RunContext& c) const { run_on_portable_kernels(*this, c); }

}  // namespace octavo::engine
