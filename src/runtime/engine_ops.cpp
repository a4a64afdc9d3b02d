#include "runtime/engine_ops.h"

#include <utility>

#include "base/error.h"
#include "ir/op_context.h"
#include "ops/nn/convolution.h"
#include "ops/operands.h"

namespace octavo::engine {
namespace {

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

// Sets the output's type, given the dimensions of the accumulators.
void infer_epilogue(InferContext& c, const Epilogue& epilogue, Dims dims) {
  ops::expect_dims(c, Linear::kResidual, "the tensor that is added", dims);
  if (epilogue.concat_channels > 0) dims.back() = epilogue.concat_channels;
  ops::expect_dims(c, Linear::kConcatenation, "the tensor that it is joined to", dims);
  c.set(0, {epilogue.output.dtype(), std::move(dims)});
}

}  // namespace

const Linear* as_linear(const Op& op) {
  if (const auto* conv = op.as<Conv>()) return conv;
  return op.as<Dense>();
}

void Conv::infer(InferContext& c) const {
  const TensorType& x = c.type(kX);
  const Dims& filters = *c.type(kWeights).dims;
  if (!x.has_rank()) return c.set(0, {epilogue.output.dtype()});
  merge(x.dim(-1), filters[1] * group, "the input's channels and the weights'");
  const Dims kernel(filters.begin() + 2, filters.end());
  infer_epilogue(
      c, epilogue,
      map_dims(x.dim(0), ops::window_output(window, spatial_dims(x), kernel), filters[0]));
}

void Dense::infer(InferContext& c) const {
  const TensorType& x = c.type(kX);
  const Dims& matrix = *c.type(kWeights).dims;
  if (!x.has_rank()) return c.set(0, {epilogue.output.dtype()});
  merge(x.dim(-1), matrix[0], "the input's last dimension and the weights' first");
  Dims dims = *x.dims;
  dims.back() = matrix[1];
  infer_epilogue(c, epilogue, std::move(dims));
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
  c.set(0, {average ? output.dtype() : x.dtype, map_dims(x.dim(0), std::move(spatial), x.dim(-1))});
}

void Reduce::infer(InferContext& c) const {
  Dims dims = *c.type(0).dims;
  dims.erase(dims.begin() + first_axis, dims.begin() + end_axis);
  if (keepdims) dims.insert(dims.begin() + first_axis, end_axis - first_axis, 1);
  c.set(0, {output.dtype(), std::move(dims)});
}

void FusedElementwise::infer(InferContext& c) const {
  std::optional<Dims> dims = c.type(0).dims;
  for (size_t i = 1; dims && i < c.input_count(); ++i) {
    dims = c.type(i).has_rank() ? std::optional(broadcast(*dims, *c.type(i).dims)) : std::nullopt;
  }
  c.set(0, {output.dtype(), std::move(dims)});
}

void Affine::infer(InferContext& c) const {
  Dims dims = *c.type(kFirstPiece).dims;
  for (size_t i = kFirstPiece + 1; i < c.input_count(); ++i) {
    for (int64_t axis = 0; axis + 1 < std::ssize(dims); ++axis)
      dims[axis] = merge(dims[axis], c.type(i).dim(axis), "the sizes of the joined tensors");
    dims.back() = dims.back() + c.type(i).dim(-1);
  }
  ops::expect_dims(c, kOther, "the second operand", dims);
  c.set(0, {output.dtype(), std::move(dims)});
}

void Normalize::infer(InferContext& c) const {
  for (const size_t parameter : {1, 2})
    ops::expect_dims(c, parameter, "the scale or the bias", {c.type(0).dim(-1)});
  c.set(0, {output.dtype(), c.type(0).dims});
}

void Softmax::infer(InferContext& c) const { c.set(0, {output.dtype(), c.type(0).dims}); }

void PixelShuffle::infer(InferContext& c) const {
  const TensorType& x = c.type(0);
  Dims spatial = spatial_dims(x);
  for (size_t i = 0; i < block.size(); ++i) spatial[i] = spatial[i] * block[i];
  const Dims dims = map_dims(x.dim(0), spatial, x.dim(-1).value() / element_count(block));
  c.set(0, {x.dtype, channels_first ? permuted(dims, to_channels_first(x.rank())) : dims});
}

void LookupTable::infer(InferContext& c) const { c.set(0, c.type(0)); }

void IntegerMatMul::infer(InferContext& c) const {
  c.set(0, {output.dtype(), product_dims(*c.type(0).dims, *c.type(1).dims)});
}

void Attention::infer(InferContext& c) const {
  const auto operand = [&](size_t input, const Ints& perm) {
    Dims dims = *c.type(input).dims;
    if (const Part& part = parts[input]; part.axis >= 0) {
      dims.resize(part.axis);
      dims.insert(dims.end(), part.shape.begin(), part.shape.end());
    }
    return permuted(dims, perm);
  };
  Dims scores = product_dims(operand(kQ, q_perm), operand(kK, k_perm));
  for (const size_t input : {kBias, kMask}) {
    if (c.has(input)) scores = broadcast(scores, *c.type(input).dims);
  }
  const Dims result = product_dims(scores, operand(kV, v_perm));
  c.set(0, {output.dtype(), permuted(result, output_perm)});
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

}  // namespace octavo::engine
