// A sparse tensor is a tree with a level for each axis, and one more for each axis that is cut into
// blocks. A level is dense, or lists each parent's children as compressed sparse rows do.
#include "formats/tflite/sparse.h"

#include <algorithm>

#include "base/error.h"

namespace octavo::tflite {
namespace {

enum SparsityField { kTraversalOrder = 0, kBlockMap = 1, kLevels = 2 };
enum LevelField { kIsCompressed = 0, kDenseSize = 1, kSegmentsKind = 2, kIndicesKind = 4 };

void expect_sound(bool sound) {
  if (!sound) fail("the index of a sparse tensor is damaged; convert the model again");
}

// A union of vectors of three widths: its kind, and in the next field a table with the vector.
Ints index_vector(const FlatTable& level, int kind_field) {
  const FlatTable holder = level.table(kind_field + 1);
  switch (level.scalar<uint8_t>(kind_field)) {
    case 1:
      return holder.ints(0);
    case 2:
      return holder.list<uint16_t, int64_t>(0);
    case 3:
      return holder.list<uint8_t, int64_t>(0);
    default:
      return {};
  }
}

// The axes of the tensor counted in blocks, and then the axes of a block.
struct BlockedAxes {
  Ints extents;
  Ints strides;  // In the dense tensor.
};

BlockedAxes blocked_axes(const Shape& shape, const Ints& order, const Ints& block_map,
                         const std::vector<FlatTable>& levels) {
  BlockedAxes axes{shape, strides_of(shape)};
  for (const int64_t axis : block_map) {
    expect_sound(axis >= 0 && axis < std::ssize(shape));
    const auto level = std::ranges::find(order, std::ssize(axes.extents)) - order.begin();
    const int64_t block = levels[level].scalar<int32_t>(kDenseSize);
    expect_sound(block > 0 && axes.extents[axis] % block == 0);
    const int64_t stride = axes.strides[axis];
    axes.extents.push_back(block);
    axes.strides.push_back(stride);
    axes.extents[axis] /= block;
    axes.strides[axis] *= block;
  }
  return axes;
}

// From the dense offsets of one level's nodes to those of the next.
Ints descend(const Ints& parents, const FlatTable& level, int64_t extent, int64_t stride,
             size_t most_nodes) {
  Ints children;
  if (level.scalar<uint8_t>(kIsCompressed) == 0) {
    expect_sound(parents.size() * extent <= most_nodes);
    for (const int64_t parent : parents) {
      for (int64_t i = 0; i < extent; ++i) children.push_back(parent + i * stride);
    }
    return children;
  }
  const Ints segments = index_vector(level, kSegmentsKind);
  const Ints indices = index_vector(level, kIndicesKind);
  expect_sound(segments.size() == parents.size() + 1 && segments.front() == 0 &&
               std::ranges::is_sorted(segments) && segments.back() <= std::ssize(indices));
  for (size_t p = 0; p < parents.size(); ++p) {
    expect_sound(segments[p + 1] - segments[p] <= extent);
    for (int64_t i = segments[p]; i < segments[p + 1]; ++i) {
      expect_sound(indices[i] >= 0 && indices[i] < extent);
      children.push_back(parents[p] + indices[i] * stride);
    }
  }
  return children;
}

}  // namespace

Tensor densify(const FlatTable& sparsity, DType dtype, const Shape& shape, Bytes values) {
  const int64_t count = element_count(shape);
  if (count == 0) return {dtype, shape};

  const Ints order = sparsity.ints(kTraversalOrder);
  const Ints block_map = sparsity.ints(kBlockMap);
  const std::vector<FlatTable> levels = sparsity.tables(kLevels);
  Ints sorted = order;
  std::ranges::sort(sorted);
  expect_sound(levels.size() == order.size() &&
               sorted == iota(std::ssize(shape) + std::ssize(block_map)));
  const BlockedAxes axes = blocked_axes(shape, order, block_map, levels);
  // Each node of a dense level leads to a value, or to a segment of a later level.
  const size_t width = size_of(dtype);
  size_t most_nodes = values.size() / width;
  for (const FlatTable& level : levels) {
    most_nodes = std::max(most_nodes, index_vector(level, kSegmentsKind).size());
  }
  Ints offsets = {0};
  for (size_t i = 0; i < levels.size(); ++i) {
    offsets =
        descend(offsets, levels[i], axes.extents[order[i]], axes.strides[order[i]], most_nodes);
  }
  expect_sound(offsets.size() * width <= values.size());
  Tensor dense(dtype, shape);
  for (size_t i = 0; i < offsets.size(); ++i) {
    std::ranges::copy(values.subspan(i * width, width), dense.bytes() + offsets[i] * width);
  }
  return dense;
}

}  // namespace octavo::tflite
