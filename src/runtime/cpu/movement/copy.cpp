#include "runtime/cpu/movement/copy.h"

#include <algorithm>
#include <cstring>

namespace octavo {
namespace {

constexpr int64_t kBlockBytes = int64_t{32} * 1024;

template <size_t kSize>
void copy_elements(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride,
                   int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kSize);
}

}  // namespace

Copy::Copy(const kernels::Kernels& kernels, DType dtype, Shape shape, View from, View to)
    : kernels_(kernels),
      size_(element_bytes(dtype)),
      from_offset_(from.offset * size_),
      to_offset_(to.offset * size_),
      walk_{std::move(shape), {std::move(from.strides), std::move(to.strides)}} {
  for (Ints& strides : walk_.strides) {
    for (int64_t& stride : strides) stride *= size_;
  }
  walk_.simplify(2);
  const Ints& sources = walk_.strides[0];
  const size_t row_axis = sources.size() - 2;
  const size_t dense_axis = std::ranges::find(sources, size_) - sources.begin();
  transposes_ =
      dense_axis <= row_axis && walk_.strides[1].back() == size_ && (size_ == 1 || size_ == 4);
  if (!transposes_) return;
  std::swap(walk_.shape[dense_axis], walk_.shape[row_axis]);
  for (Ints& strides : walk_.strides) std::swap(strides[dense_axis], strides[row_axis]);
}

void Copy::copy_block(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) const {
  const size_t row_axis = walk_.shape.size() - 2;
  const int64_t from_down = walk_.strides[0][row_axis];
  const int64_t from_across = walk_.strides[0].back();
  const int64_t to_down = walk_.strides[1][row_axis];
  const int64_t to_across = walk_.strides[1].back();
  if (transposes_)
    return kernels_.transpose({size_, from, from_across, to, to_down, columns, rows});
  if (from_across == size_ && to_across == size_)
    return kernels_.copy_rows({from, from_down, to, to_down, rows, columns * size_});
  const auto copy = size_ == 1   ? copy_elements<1>
                    : size_ == 2 ? copy_elements<2>
                    : size_ == 4 ? copy_elements<4>
                                 : copy_elements<8>;
  for (int64_t r = 0; r < rows; ++r, from += from_down, to += to_down)
    copy(to, to_across, from, from_across, columns);
}

void Copy::operator()(const KernelContext& context, const std::byte* from, std::byte* to) const {
  const size_t row_axis = walk_.shape.size() - 2;
  const int64_t rows = walk_.shape[row_axis];
  const int64_t columns = walk_.shape.back();
  const int64_t count = element_count(walk_.shape);
  if (count == 0) return;
  // A transposition needs whole cache lines on both sides.
  const int64_t block_rows = std::min(
      rows, round_up(ceil_div(kBlockBytes, columns * size_), transposes_ ? 64 / size_ : 1));
  const int64_t blocks = ceil_div(rows, block_rows);
  context.for_ranges(count / (rows * columns) * blocks, block_rows * columns * size_,
                     [&](int64_t begin, int64_t end, std::byte*) {
                       for (int64_t index = begin; index < end; ++index) {
                         const int64_t row = index % blocks * block_rows;
                         const auto offset = [&](size_t side) {
                           return walk_.offset(side, index / blocks, row_axis) +
                                  row * walk_.strides[side][row_axis];
                         };
                         copy_block(from + from_offset_ + offset(0), to + to_offset_ + offset(1),
                                    std::min(block_rows, rows - row), columns);
                       }
                     });
}

}  // namespace octavo
