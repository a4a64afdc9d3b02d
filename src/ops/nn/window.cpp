#include "ops/nn/window.h"

#include <algorithm>

#include "base/error.h"

namespace octavo::ops {
namespace {

// Keeps the products and sums of a window's numbers far from overflow.
constexpr int64_t kMaxSize = int64_t{1} << 30;

void check_list(std::string_view name, const Ints& values, size_t size, int64_t min) {
  const auto valid = [&](int64_t value) { return value >= min && value <= kMaxSize; };
  if (values.empty() || (values.size() == size && std::ranges::all_of(values, valid))) return;
  fail("{} is {}, but must be {} numbers of at least {}", name, to_string(values), size, min);
}

bool same_padding(const Window& window) { return window.auto_pad.starts_with("SAME_"); }

void check(const Window& window, size_t rank, size_t kernel_rank) {
  if (kernel_rank != rank) {
    fail("the kernel has {} spatial axes, but the input has {}", kernel_rank, rank);
  }
  check_list("kernel_shape", window.kernel_shape, rank, 1);
  check_list("strides", window.strides, rank, 1);
  check_list("dilations", window.dilations, rank, 1);
  check_list("pads", window.pads, 2 * rank, 0);
  const std::string& mode = window.auto_pad;
  if (mode != "NOTSET" && mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER") {
    fail("auto_pad is '{}', but must be NOTSET, VALID, SAME_UPPER or SAME_LOWER", mode);
  }
}

// The part of an axis's geometry that does not depend on the input's size.
WindowAxis stated_axis(const Window& window, size_t axis, int64_t kernel) {
  if (kernel < 1 || kernel > kMaxSize) fail("the kernel's extent is {}", kernel);
  if (!window.kernel_shape.empty() && window.kernel_shape[axis] != kernel) {
    fail("kernel_shape is {}, which the weights do not match", to_string(window.kernel_shape));
  }
  WindowAxis result{.kernel = kernel};
  if (!window.strides.empty()) result.stride = window.strides[axis];
  if (!window.dilations.empty()) result.dilation = window.dilations[axis];
  if (!window.pads.empty() && window.auto_pad == "NOTSET") {
    result.pad_begin = window.pads[axis];
    result.pad_end = window.pads[window.pads.size() / 2 + axis];
  }
  return result;
}

WindowAxis fit(const Window& window, WindowAxis axis, int64_t input, bool ceil_mode) {
  axis.input = input;
  if (same_padding(window)) {
    axis.output = ceil_div(input, axis.stride);
    const int64_t total =
        std::max<int64_t>((axis.output - 1) * axis.stride + axis.span() - input, 0);
    axis.pad_begin = window.auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
    return axis;
  }
  const int64_t padded = input + axis.pad_begin + axis.pad_end;
  const int64_t room = padded - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0) {
    fail("a window of {} does not fit an input of {} (with padding); give a larger input",
         axis.span(), padded);
  }
  axis.output = room / axis.stride + 1;
  // The extra window of ceil mode must start inside the input.
  if (ceil_mode && (axis.output - 1) * axis.stride >= input + axis.pad_begin) --axis.output;
  return axis;
}

}  // namespace

Dims window_output(const Window& window, const Dims& input, const Dims& kernel, bool ceil_mode) {
  check(window, input.size(), kernel.size());
  Dims output(input.size());
  for (size_t i = 0; i < input.size(); ++i) {
    if (!kernel[i].known()) continue;
    const WindowAxis axis = stated_axis(window, i, kernel[i].value());
    if (input[i].known()) {
      output[i] = fit(window, axis, input[i].value(), ceil_mode).output;
    } else if (axis.stride == 1 &&
               (same_padding(window) || axis.pad_begin + axis.pad_end == axis.span() - 1)) {
      output[i] = input[i];
    }
  }
  return output;
}

std::vector<WindowAxis> resolve(const Window& window, const Ints& input, const Ints& kernel,
                                bool ceil_mode) {
  check(window, input.size(), kernel.size());
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < input.size(); ++i) {
    axes.push_back(fit(window, stated_axis(window, i, kernel[i]), input[i], ceil_mode));
  }
  return axes;
}

}  // namespace octavo::ops
