// The filter transform G g G^T of Winograd's F(m x m, 3 x 3) (Lavin and Gray 2016). It takes
// `count` filters g as [9][count], and writes [(m + 2)^2][count].
#pragma once

#include <cstdint>

namespace octavo::kernels {

// m is the side of an output tile, 2 or 4.
void transform_filters(int64_t m, const float* filters, int64_t count, float* transformed);

// For m = 4, scaled to whole numbers as winograd_output() expects with Dot::kInt16. The filters
// must lie in the range of int8.
void transform_filters(const int16_t* filters, int64_t count, int16_t* transformed);

}  // namespace octavo::kernels
