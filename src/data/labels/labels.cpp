#include "data/labels/labels.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "data/arrays/array.h"

namespace octavo {
namespace {

// Returns the class of each row, or an empty list if any row is not a class.
Ints classes_in(const StoredArray& array) {
  const int64_t width = element_count(array.shape) / array.shape[0];
  if (width == 1) {
    const Tensor column = array.whole();
    return holds_all(DType::kInt32, to_doubles(column)) ? to_ints(column) : Ints{};
  }
  Ints classes;
  for (int64_t i = 0; array.shape.size() == 2 && i < array.shape[0]; ++i) {
    const Floats row = to_floats(array.row(i));
    const auto hot = std::ranges::find(row, 1.0F);
    if (hot == row.end() || std::ranges::count(row, 0.0F) != width - 1) return {};
    classes.push_back(hot - row.begin());
  }
  return classes;
}

}  // namespace

RowLabels::RowLabels(StoredArray array, int64_t samples) : array_(std::move(array)) {
  Shape& shape = array_.shape;
  if (shape.empty() || shape == Shape{1, samples}) shape = {element_count(shape)};
  if (shape[0] != samples) fail("there are {} labels for {} samples", shape[0], samples);
  classes_ = classes_in(array_);
  if (!classes_.empty()) {
    kind_ = LabelKind::kClass;
  } else if (shape.size() == 3 && !is_float(array_.dtype)) {
    kind_ = LabelKind::kMask;
  }
}

Annotation RowLabels::row(int64_t index) const {
  Annotation truth{.target = array_.row(index)};
  if (kind_ == LabelKind::kClass) truth.label = classes_[index];
  return truth;
}

RowLabels read_row_labels(const std::string& path, int64_t samples) {
  const ArrayFormat format = array_format(path, map_file(path).bytes);
  std::vector<StoredArray> arrays = format == ArrayFormat::kNone
                                        ? std::vector{as_stored_array(read_text_array(path))}
                                        : open_arrays(path, format);
  if (arrays.size() > 1) {
    std::erase_if(arrays, [](const StoredArray& array) { return !is_label_key(array.name); });
  }
  if (arrays.size() != 1) fail("{}: it should hold one array, or one called 'labels'", path);
  return at_place(path, [&] { return RowLabels(arrays[0], samples); });
}

}  // namespace octavo
