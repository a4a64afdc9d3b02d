#include "ops/nn/convolution.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/operands.h"

namespace octavo::ops {
namespace {

using Doubles = std::vector<double>;

// Keeps the arithmetic on a transposed convolution's extents far from overflow.
constexpr int64_t kMaxExtent = int64_t{1} << 30;

// The dimensions of the input and the weights, unless the ranks of both are unknown.
std::optional<std::pair<Dims, Dims>> operand_dims(const InferContext& c, int64_t group) {
  if (group < 1) fail("group is {}, but must be at least 1", group);
  const TensorType& ranked = c.type(0).has_rank() ? c.type(0) : c.type(1);
  if (!ranked.has_rank()) return std::nullopt;
  expect_spatial(ranked);
  Dims weights = dims_of_rank(c, 1, "the weights", ranked.rank());
  if (weights[0].known() && weights[0].value() % group != 0) {
    fail("the weights {} cannot be split into {} groups", to_string(weights), group);
  }
  return std::pair(dims_of_rank(c, 0, "the input", ranked.rank()), std::move(weights));
}

std::optional<Dims> conv_dims(const InferContext& c, const Window& window, int64_t group) {
  const auto operands = operand_dims(c, group);
  if (!operands) return std::nullopt;
  const auto& [x, w] = *operands;
  merge(x[1], w[1] * group, "the channels of the input and of the weights");
  return with_leading(x[0], w[0], window_output(window, spatial(x), spatial(w)));
}

void check_float_operands(const InferContext& c) {
  c.expect_inputs(2, 3);
  float_input(c, 0);
  expect_same_dtype(c, 1, 0);
  expect_same_dtype(c, 2, 0);
}

// Consecutive windows in which one tap of the kernel falls on the feature map, and not on padding.
struct Segment {
  int64_t window;   // The offset of the first window in the plane of windows.
  int64_t element;  // The offset of the element that its tap reads in the feature map.
  int64_t count;
};

// Adds the segments of one tap to `segments`, over the axes from `axis` on.
void collect_segments(const std::vector<WindowAxis>& axes, const Ints& tap, size_t axis, Segment at,
                      std::vector<Segment>& segments) {
  const WindowAxis& a = axes[axis];
  const int64_t shift = tap[axis] * a.dilation - a.pad_begin;
  const int64_t begin = ceil_div(std::max<int64_t>(-shift, 0), a.stride);
  const int64_t end = std::min(a.output, ceil_div(std::max<int64_t>(a.input - shift, 0), a.stride));
  for (int64_t o = begin; o < end; ++o) {
    const Segment segment{at.window * a.output + o, at.element * a.input + o * a.stride + shift,
                          end - begin};
    if (axis + 1 < axes.size()) {
      collect_segments(axes, tap, axis + 1, segment, segments);
      continue;
    }
    const bool continues =
        !segments.empty() && segments.back().window + segments.back().count == segment.window &&
        segments.back().element + segments.back().count * a.stride == segment.element;
    if (continues) {
      segments.back().count += segment.count;
    } else {
      segments.push_back(segment);
    }
    return;
  }
}

// Convolves one plane with one kernel, in either direction.
class PlaneConvolver {
 public:
  PlaneConvolver(const std::vector<WindowAxis>& axes, const Ints& kernel)
      : stride_(axes.back().stride) {
    Ints tap(kernel.size());
    do {
      collect_segments(axes, tap, 0, {}, taps_.emplace_back());
    } while (next_index(tap, kernel));
  }

  void gather(const double* map, const double* kernel, double* windows) const {
    add_products(kernel, map, &Segment::element, stride_, windows, &Segment::window, 1);
  }

  void scatter(const double* windows, const double* kernel, double* map) const {
    add_products(kernel, windows, &Segment::window, 1, map, &Segment::element, stride_);
  }

 private:
  void add_products(const double* kernel, const double* source, int64_t Segment::*source_start,
                    int64_t source_stride, double* target, int64_t Segment::*target_start,
                    int64_t target_stride) const {
    for (const std::vector<Segment>& segments : taps_) {
      const double weight = *kernel++;
      for (const Segment& segment : segments) {
        const double* in = source + segment.*source_start;
        double* out = target + segment.*target_start;
        for (int64_t i = 0; i < segment.count; ++i)
          out[i * target_stride] += weight * in[i * source_stride];
      }
    }
  }

  int64_t stride_;
  std::vector<std::vector<Segment>> taps_;
};

// The output before any product is added.
Doubles start_from(const Shape& shape, const Doubles& bias) {
  Doubles y(element_count(shape));
  if (bias.empty()) return y;
  const int64_t plane = element_count(spatial(shape));
  for (int64_t i = 0; i < std::ssize(y); ++i) y[i] = bias[i / plane % shape[1]];
  return y;
}

Doubles bias_of(const RunContext& c) { return c.has(2) ? to_doubles(c.input(2)) : Doubles(); }

// Adds the products of each group's input planes and kernels to its output planes. A transposed
// convolution scatters instead of gathering, and its weights have the input channels first.
Doubles convolve(const RunContext& c, const Window& window, int64_t group, const Doubles& x,
                 const Doubles& w, const Doubles& bias, const ConvTranspose* transposed = nullptr) {
  const Shape& x_shape = c.input(0).shape();
  const Shape& w_shape = c.input(1).shape();
  const Shape y_shape = c.output_shape(0);
  Doubles y = start_from(y_shape, bias);
  if (x.empty() || w.empty() || y.empty()) return y;

  const Ints kernel = spatial(w_shape);
  std::vector<WindowAxis> axes = transposed
                                     ? resolve_transposed(*transposed, spatial(x_shape), kernel)
                                     : resolve(window, spatial(x_shape), kernel);
  if (transposed) {
    for (WindowAxis& axis : axes) std::swap(axis.input, axis.output);
  }
  const PlaneConvolver convolver(axes, kernel);
  const Ints x_strides = strides_of(x_shape);
  const Ints w_strides = strides_of(w_shape);
  const Ints y_strides = strides_of(y_shape);
  for (int64_t n = 0; n < x_shape[0]; ++n) {
    for (int64_t i = 0; i < w_shape[0]; ++i) {
      for (int64_t j = 0; j < w_shape[1]; ++j) {
        const int64_t channel = i / (w_shape[0] / group) * w_shape[1] + j;
        const double* in = &x[n * x_strides[0] + (transposed ? i : channel) * x_strides[1]];
        double* out = &y[n * y_strides[0] + (transposed ? channel : i) * y_strides[1]];
        const double* taps = &w[i * w_strides[0] + j * w_strides[1]];
        transposed ? convolver.scatter(in, taps, out) : convolver.gather(in, taps, out);
      }
    }
  }
  return y;
}

// An operand minus its zero point, which is a scalar or has a value for each index of axis 0.
Doubles centered(const RunContext& c, size_t operand, size_t zero_point) {
  Doubles values = to_doubles(c.input(operand));
  if (!c.has(zero_point) || values.empty()) return values;
  const Doubles zeros = to_doubles(c.input(zero_point));
  const size_t block = values.size() / zeros.size();
  for (size_t i = 0; i < values.size(); ++i) values[i] -= zeros[i / block];
  return values;
}

void check_zero_point(const InferContext& c, size_t input, Dim channels) {
  if (!c.has(input) || !c.type(input).is_static()) return;
  const int64_t count = element_count(c.type(input).shape());
  if (count != 1 && conflict(count, channels)) {
    fail("input {} has {} zero points, but must have {}", input, count, to_string(channels));
  }
}

// The extents that the operator asks for, which may be given with the batch and the channels.
Ints stated_output(const ConvTranspose& op, size_t rank) {
  return op.output_shape.size() == rank + 2 ? spatial(op.output_shape) : op.output_shape;
}

void check_extents(std::string_view name, const Ints& values, size_t rank) {
  const auto valid = [](int64_t value) { return value >= 0 && value <= kMaxExtent; };
  if (values.empty() || (values.size() == rank && std::ranges::all_of(values, valid))) return;
  fail("{} is {}, but must be {} numbers of at least 0", name, to_string(values), rank);
}

// Each axis's kernel, stride, dilation and explicit padding.
std::vector<WindowAxis> stated_axes(const ConvTranspose& op, size_t rank, const Ints& kernel) {
  check_extents("output_padding", op.output_padding, rank);
  check_extents("output_shape", stated_output(op, rank), rank);
  constexpr int64_t kFitsAnyWindow = int64_t{1} << 61;
  return resolve(op.window, Ints(rank, kFitsAnyWindow), kernel);
}

WindowAxis fit_transposed(const ConvTranspose& op, const std::vector<WindowAxis>& stated, size_t i,
                          int64_t input) {
  if (input > kMaxExtent) fail("the input's extent, {}, is too large", input);
  WindowAxis axis = stated[i];
  axis.input = input;
  const int64_t extra = op.output_padding.empty() ? 0 : op.output_padding[i];
  const int64_t full = (input - 1) * axis.stride + axis.span() + extra;
  const Ints wanted = stated_output(op, stated.size());
  if (wanted.empty() && !op.window.auto_pad.starts_with("SAME_")) {
    axis.output = full - axis.pad_begin - axis.pad_end;
    if (axis.output < 0) fail("pads {} are larger than the output", to_string(op.window.pads));
  } else {
    axis.output = wanted.empty() ? input * axis.stride : wanted[i];
    const int64_t cut = std::max<int64_t>(full - axis.output, 0);
    axis.pad_begin = op.window.auto_pad == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
  }
  axis.pad_end = full - extra - axis.output - axis.pad_begin;
  return axis;
}

Dims transposed_output(const ConvTranspose& op, const Dims& input, const Dims& kernel) {
  Dims output(input.size());
  const std::optional<Ints> extents = to_numbers(kernel);
  if (!extents) return output;
  const std::vector<WindowAxis> stated = stated_axes(op, input.size(), *extents);
  for (size_t i = 0; i < input.size(); ++i) {
    if (input[i].known()) {
      output[i] = fit_transposed(op, stated, i, input[i].value()).output;
    } else if (!op.output_shape.empty()) {
      output[i] = stated_output(op, input.size())[i];
    } else if (stated[i].stride == 1 &&
               fit_transposed(op, stated, i, kMaxExtent).output == kMaxExtent) {
      output[i] = input[i];
    }
  }
  return output;
}

}  // namespace

void Conv::infer(InferContext& c) const {
  check_float_operands(c);
  const TensorType y{c.type(0).dtype, conv_dims(c, window, group)};
  expect_dims(c, 2, "the bias", {y.dim(1)});
  c.set(0, y);
}

void Conv::run(RunContext& c) const {
  c.set_doubles(
      0, convolve(c, window, group, to_doubles(c.input(0)), to_doubles(c.input(1)), bias_of(c)));
}

void ConvInteger::infer(InferContext& c) const {
  c.expect_inputs(2, 4);
  expect_bytes(c);
  const TensorType y{DType::kInt32, conv_dims(c, window, group)};
  check_zero_point(c, 2, 1);
  check_zero_point(c, 3, y.dim(1));
  c.set(0, y);
}

// Doubles hold these sums exactly: each product is under 2^16.
void ConvInteger::run(RunContext& c) const {
  c.set_doubles(0, convolve(c, window, group, centered(c, 0, 2), centered(c, 1, 3), {}));
}

std::vector<WindowAxis> resolve_transposed(const ConvTranspose& op, const Ints& input,
                                           const Ints& kernel) {
  const std::vector<WindowAxis> stated = stated_axes(op, input.size(), kernel);
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < input.size(); ++i) axes.push_back(fit_transposed(op, stated, i, input[i]));
  return axes;
}

void ConvTranspose::infer(InferContext& c) const {
  check_float_operands(c);
  TensorType y{c.type(0).dtype, std::nullopt};
  if (const auto operands = operand_dims(c, group)) {
    const auto& [x, w] = *operands;
    merge(x[1], w[0], "the channels of the input and of the weights");
    y.dims = with_leading(x[0], w[1] * group, transposed_output(*this, spatial(x), spatial(w)));
  }
  expect_dims(c, 2, "the bias", {y.dim(1)});
  c.set(0, y);
}

void ConvTranspose::run(RunContext& c) const {
  c.set_doubles(0, convolve(c, window, group, to_doubles(c.input(0)), to_doubles(c.input(1)),
                            bias_of(c), this));
}

}  // namespace octavo::ops
