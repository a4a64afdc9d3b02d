// A sparse tensor is a tree with a level for each axis, and one more for each axis that is cut into
// blocks. A level is dense, or lists each parent's children as compressed sparse rows do.
#include "formats/tflite/file/model.h"

#include <algorithm>

#include "base/error.h"

namespace octavo::tflite {
namespace {

void expect_valid_index(bool sound) {
  if (!sound) fail("the index of a sparse tensor is damaged; convert the model again");
}

struct Level {
  bool is_compressed = false;
  int64_t dense_size = 0;
  Ints segments;  // The children of parent p are indices[segments[p]] up to indices[segments[p +
                  // 1]].
  Ints indices;
};

Ints read_indices(const FlatBuffer& file, schema::IndexList type, const void* list) {
  using enum schema::IndexList;
  const auto values = [&](const auto* table) { return file.list<int64_t>(table->values()); };
  if (list == nullptr) return {};
  if (type == Int32List) return values(static_cast<const schema::Int32List*>(list));
  if (type == Uint16List) return values(static_cast<const schema::Uint16List*>(list));
  return type == Uint8List ? values(static_cast<const schema::Uint8List*>(list)) : Ints();
}

// The axes of the tensor counted in blocks, and then the axes of a block.
struct BlockedAxes {
  Ints extents;
  Ints strides;  // In the dense tensor.
};

BlockedAxes blocked_axes(const Shape& shape, const Ints& order, const Ints& block_map,
                         const std::vector<Level>& levels) {
  BlockedAxes axes{shape, strides_of(shape)};
  for (const int64_t axis : block_map) {
    expect_valid_index(axis >= 0 && axis < std::ssize(shape));
    const auto level = std::ranges::find(order, std::ssize(axes.extents)) - order.begin();
    const int64_t block = levels[level].dense_size;
    expect_valid_index(block > 0 && axes.extents[axis] % block == 0);
    const int64_t stride = axes.strides[axis];
    axes.extents.push_back(block);
    axes.strides.push_back(stride);
    axes.extents[axis] /= block;
    axes.strides[axis] *= block;
  }
  return axes;
}

// Given the dense offsets of one level's nodes, returns those of their children.
Ints descend(const Ints& parents, const Level& level, int64_t extent, int64_t stride,
             size_t max_nodes) {
  Ints children;
  if (!level.is_compressed) {
    expect_valid_index(parents.size() * extent <= max_nodes);
    for (const int64_t parent : parents) {
      for (int64_t i = 0; i < extent; ++i) children.push_back(parent + i * stride);
    }
    return children;
  }
  const Ints& segments = level.segments;
  const Ints& indices = level.indices;
  expect_valid_index(segments.size() == parents.size() + 1 && segments.front() == 0 &&
                     std::ranges::is_sorted(segments) && segments.back() <= std::ssize(indices));
  for (size_t p = 0; p < parents.size(); ++p) {
    expect_valid_index(segments[p + 1] - segments[p] <= extent);
    for (int64_t i = segments[p]; i < segments[p + 1]; ++i) {
      expect_valid_index(indices[i] >= 0 && indices[i] < extent);
      children.push_back(parents[p] + indices[i] * stride);
    }
  }
  return children;
}

}  // namespace

Tensor densify(const FlatBuffer& file, const schema::SparsityParameters& sparsity, DType dtype,
               const Shape& shape, Bytes values) {
  const int64_t count = element_count(shape);
  if (count == 0) return {dtype, shape};

  const Ints order = file.ints(sparsity.traversal_order());
  const Ints block_map = file.ints(sparsity.block_map());
  std::vector<Level> levels;
  for (const schema::SparseLevel* level : tables(sparsity.levels())) {
    levels.push_back({level->is_compressed(), level->dense_size(),
                      read_indices(file, level->segments_type(), level->segments()),
                      read_indices(file, level->indices_type(), level->indices())});
  }
  Ints sorted = order;
  std::ranges::sort(sorted);
  expect_valid_index(levels.size() == order.size() &&
                     sorted == iota(std::ssize(shape) + std::ssize(block_map)));
  const BlockedAxes axes = blocked_axes(shape, order, block_map, levels);
  // Each node of a dense level leads to a value, or to a segment of a later level.
  const size_t width = size_of(dtype);
  size_t max_nodes = values.size() / width;
  for (const Level& level : levels) max_nodes = std::max(max_nodes, level.segments.size());
  Ints offsets = {0};
  for (size_t i = 0; i < levels.size(); ++i) {
    offsets =
        descend(offsets, levels[i], axes.extents[order[i]], axes.strides[order[i]], max_nodes);
  }
  expect_valid_index(offsets.size() * width <= values.size());
  Tensor dense(dtype, shape);
  for (size_t i = 0; i < offsets.size(); ++i) {
    std::ranges::copy(values.subspan(i * width, width), dense.bytes() + offsets[i] * width);
  }
  return dense;
}

}  // namespace octavo::tflite
