#include "runtime/cpu/conv/geometry.h"

#include <array>

namespace octavo {

void ConvGeometry::set_axes(const std::vector<ops::WindowAxis>& axes) {
  const std::array targets = {&width, &height, &depth};
  for (size_t i = 0; i < std::min(axes.size(), targets.size()); ++i)
    *targets[i] = axes[axes.size() - 1 - i];
}

int64_t ConvGeometry::winograd_tile(bool has_int8_dot) const {
  const auto plain = [](const ops::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const bool flat =
      depth.kernel == 1 && depth.input == 1 && depth.output == 1 && depth.pad_begin == 0;
  if (groups > 1 || !flat || !plain(height) || !plain(width)) return 0;
  // With few channels the transforms cost more than they save. With few tiles, so does reading
  // weights that have grown fourfold, or by 16/9.
  if (inputs < 16 || outputs < 16) return 0;
  const auto tiles = [&](int64_t m) {
    return ceil_div(height.output, m) * ceil_div(width.output, m);
  };
  if (!integer) return tiles(4) >= 16 ? 4 : tiles(2) >= 16 ? 2 : 0;
  // Integer weights grow eightfold, and an int16 dot product does half the work of an int8 one.
  return (has_int8_dot ? tiles(4) >= 49 && inputs >= 64 : tiles(4) >= 16) ? 4 : 0;
}

}  // namespace octavo
