#include "ops/nn/convolution.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "ops/families.h"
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
struct Run {
  int64_t window;   // The offset of the first window in the plane of windows.
  int64_t element;  // The offset of the element that its tap reads in the feature map.
  int64_t count;
};

// Adds the runs of one tap to `runs`, over the axes from `axis` on.
void collect_runs(const std::vector<WindowAxis>& axes, const Ints& tap, size_t axis, Run at,
                  std::vector<Run>& runs) {
  const WindowAxis& a = axes[axis];
  const int64_t shift = tap[axis] * a.dilation - a.pad_begin;
  const int64_t begin = ceil_div(std::max<int64_t>(-shift, 0), a.stride);
  const int64_t end = std::min(a.output, ceil_div(std::max<int64_t>(a.input - shift, 0), a.stride));
  for (int64_t o = begin; o < end; ++o) {
    const Run run{at.window * a.output + o, at.element * a.input + o * a.stride + shift,
                  end - begin};
    if (axis + 1 < axes.size()) {
      collect_runs(axes, tap, axis + 1, run, runs);
      continue;
    }
    const bool continues = !runs.empty() && runs.back().window + runs.back().count == run.window &&
                           runs.back().element + runs.back().count * a.stride == run.element;
    if (continues) {
      runs.back().count += run.count;
    } else {
      runs.push_back(run);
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
      collect_runs(axes, tap, 0, {}, taps_.emplace_back());
    } while (next_index(tap, kernel));
  }

  void gather(const double* map, const double* kernel, double* windows) const {
    add_products(kernel, map, &Run::element, stride_, windows, &Run::window, 1);
  }

  void scatter(const double* windows, const double* kernel, double* map) const {
    add_products(kernel, windows, &Run::window, 1, map, &Run::element, stride_);
  }

 private:
  void add_products(const double* kernel, const double* source, int64_t Run::*source_start,
                    int64_t source_step, double* target, int64_t Run::*target_start,
                    int64_t target_step) const {
    for (const std::vector<Run>& runs : taps_) {
      const double weight = *kernel++;
      for (const Run& run : runs) {
        const double* in = source + run.*source_start;
        double* out = target + run.*target_start;
        for (int64_t i = 0; i < run.count; ++i)
          out[i * target_step] += weight * in[i * source_step];
      }
    }
  }

  int64_t stride_;
  std::vector<std::vector<Run>> taps_;
};

int64_t plane_size(const Shape& shape) { return element_count(shape, 2, std::ssize(shape)); }

// The output before any product is added.
Doubles start_from(const Shape& shape, const Doubles& bias) {
  Doubles y(element_count(shape));
  if (bias.empty()) return y;
  const int64_t plane = plane_size(shape);
  for (int64_t i = 0; i < std::ssize(y); ++i) y[i] = bias[i / plane % shape[1]];
  return y;
}

Doubles bias_of(const RunContext& c) { return c.has(2) ? to_doubles(c.input(2)) : Doubles(); }

Doubles convolve(const RunContext& c, const Window& window, int64_t group, const Doubles& x,
                 const Doubles& w, const Doubles& bias) {
  const Shape& x_shape = c.input(0).shape();
  const Shape& w_shape = c.input(1).shape();
  const Shape y_shape = c.output_shape(0);
  Doubles y = start_from(y_shape, bias);
  if (x.empty() || w.empty() || y.empty()) return y;
  const Ints kernel = spatial(w_shape);
  const PlaneConvolver convolver(resolve(window, spatial(x_shape), kernel), kernel);
  const Ints x_strides = strides_of(x_shape);
  const Ints w_strides = strides_of(w_shape);
  const Ints y_strides = strides_of(y_shape);
  for (int64_t n = 0; n < x_shape[0]; ++n) {
    for (int64_t m = 0; m < w_shape[0]; ++m) {
      const int64_t first_channel = m / (w_shape[0] / group) * w_shape[1];
      for (int64_t k = 0; k < w_shape[1]; ++k) {
        convolver.gather(&x[n * x_strides[0] + (first_channel + k) * x_strides[1]],
                         &w[m * w_strides[0] + k * w_strides[1]],
                         &y[n * y_strides[0] + m * y_strides[1]]);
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
  const Shape& x_shape = c.input(0).shape();
  const Shape& w_shape = c.input(1).shape();
  const Shape y_shape = c.output_shape(0);
  const Doubles x = to_doubles(c.input(0));
  const Doubles w = to_doubles(c.input(1));
  Doubles y = start_from(y_shape, bias_of(c));
  if (x.empty() || w.empty() || y.empty()) return c.set_doubles(0, y);

  const Ints kernel = spatial(w_shape);
  std::vector<WindowAxis> axes = resolve_transposed(*this, spatial(x_shape), kernel);
  for (WindowAxis& axis : axes) std::swap(axis.input, axis.output);
  const PlaneConvolver convolver(axes, kernel);
  const Ints x_strides = strides_of(x_shape);
  const Ints w_strides = strides_of(w_shape);
  const Ints y_strides = strides_of(y_shape);
  for (int64_t n = 0; n < x_shape[0]; ++n) {
    for (int64_t k = 0; k < x_shape[1]; ++k) {
      const int64_t first_channel = k / (x_shape[1] / group) * w_shape[1];
      for (int64_t m = 0; m < w_shape[1]; ++m) {
        convolver.scatter(&x[n * x_strides[0] + k * x_strides[1]],
                          &w[k * w_strides[0] + m * w_strides[1]],
                          &y[n * y_strides[0] + (first_channel + m) * y_strides[1]]);
      }
    }
  }
  c.set_doubles(0, y);
}

void register_convolution(Registry& registry) {
  registry.add<Conv, ConvInteger, ConvTranspose>("convolution");
}

}  // namespace octavo::ops
