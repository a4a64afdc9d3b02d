#include "runtime/cpu/conv/geometry.h"

#include <array>

namespace octavo {

void ConvGeometry::set_axes(const std::vector<ops::WindowAxis>& axes) {
  const std::array targets = {&width, &height, &depth};
  for (size_t i = 0; i < std::min(axes.size(), targets.size()); ++i)
    *targets[i] = axes[axes.size() - 1 - i];
}

int64_t ConvGeometry::winograd_tile(bool has_int8_dot, double gemm_slowdown) const {
  const auto plain = [](const ops::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  // With few channels the transforms cost more than they save. An int8 dot product does twice the
  // work of the int16 one that Winograd needs, which leaves less to save.
  if (groups > 1 || !plain(height) || !plain(width)) return 0;
  if (inputs < (integer && has_int8_dot ? 64 : 16) || outputs < 16) return 0;
  // These costs are in the time of one pixel of the direct method: for each tile, whole or partial,
  // and for reading or transforming the filters.
  const auto cost = [&](int64_t m, int64_t each_tile, int64_t filters) {
    return each_tile * depth.output * ceil_div(height.output, m) * ceil_div(width.output, m) +
           filters;
  };
  const int64_t direct = depth.output * height.output * width.output;
  if (integer) {
    const int64_t winograd = has_int8_dot ? cost(4, 10, 100) : cost(4, 9, 24);
    return static_cast<double>(winograd) < static_cast<double>(direct) * gemm_slowdown ? 4 : 0;
  }
  if (std::min(cost(4, 5, 24), cost(2, 2, 8)) >= direct) return 0;
  return cost(4, 5, 24) < cost(2, 2, 8) ? 4 : 2;
}

}  // namespace octavo
