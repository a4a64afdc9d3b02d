#include "kernels/winograd_filters.h"

#include <array>
#include <vector>

namespace octavo::kernels {
namespace {

template <class T>
using Transform = std::array<std::array<T, 3>, 6>;

constexpr Transform<float> kTransform2 = {
    {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}}};
constexpr Transform<float> kTransform4 = {{{1.0F / 4, 0, 0},
                                           {-1.0F / 6, -1.0F / 6, -1.0F / 6},
                                           {-1.0F / 6, 1.0F / 6, -1.0F / 6},
                                           {1.0F / 24, 1.0F / 12, 1.0F / 6},
                                           {1.0F / 24, -1.0F / 12, 1.0F / 6},
                                           {0, 0, 1}}};

// kTransform4 times 24, with its last row times 6. No weight grows beyond 128 * 12 * 12.
constexpr Transform<int16_t> kWholeTransform4 = {
    {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}};

// out = factors . (in[0], in[count], in[2 count]), for `count` elements side by side.
template <class T>
void combine(const std::array<T, 3> factors, const T* in, int64_t count, T* out) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<T>(factors[0] * in[i] + factors[1] * in[count + i] +
                            factors[2] * in[2 * count + i]);
  }
}

template <class T>
void transform(const Transform<T>& factors, int64_t size, const T* filters, int64_t count, T* out) {
  std::vector<T> row(3 * count);
  for (int64_t r = 0; r < size; ++r) {
    combine(factors[r], filters, 3 * count, row.data());
    for (int64_t c = 0; c < size; ++c)
      combine(factors[c], row.data(), count, out + (r * size + c) * count);
  }
}

}  // namespace

void transform_filters(int64_t m, const float* filters, int64_t count, float* transformed) {
  transform(m == 4 ? kTransform4 : kTransform2, m + 2, filters, count, transformed);
}

void transform_filters(const int16_t* filters, int64_t count, int16_t* transformed) {
  transform(kWholeTransform4, 6, filters, count, transformed);
}

}  // namespace octavo::kernels
