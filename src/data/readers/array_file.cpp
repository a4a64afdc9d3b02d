// Datasets in one .npy, .npz or IDX file, whose first axis counts the samples.
#include <algorithm>

#include "base/error.h"
#include "data/datasets/row_dataset.h"
#include "data/files/paths.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

int64_t count_samples(const std::vector<StoredArray>& arrays) {
  if (arrays.empty()) fail("the dataset is empty: it has no array of samples");
  for (const StoredArray& array : arrays) {
    const std::string what = array.name.empty() ? "the array" : "'" + array.name + "'";
    if (array.shape.empty()) fail("{} is a single number; its first axis must count samples", what);
    if (array.data.bytes.empty()) fail("the dataset is empty: {} has no elements", what);
    if (array.shape[0] != arrays[0].shape[0]) {
      fail("{} has {} samples, but '{}' has {}; the first axis of each array counts samples", what,
           array.shape[0], arrays[0].name, arrays[0].shape[0]);
    }
  }
  return arrays[0].shape[0];
}

// Returns whether an IDX array holds images, and gives grey ones a channel axis.
bool shape_as_images(StoredArray& array) {
  if (array.dtype != DType::kUInt8) return false;
  if (array.shape.size() == 3) array.shape.push_back(1);
  return array.shape.size() == 4 && (array.shape[3] == 1 || array.shape[3] == 3);
}

}  // namespace

std::shared_ptr<Dataset> open_array_dataset(const std::string& path, ArrayFormat format,
                                            const std::string& labels) {
  auto dataset = std::make_shared<RowDataset>();
  dataset->path = path;
  std::vector<StoredArray>& arrays = dataset->arrays = open_arrays(path, format);
  const int64_t samples = at_place(path, [&] { return count_samples(arrays); });
  const auto inside = std::ranges::find_if(arrays, [&](const StoredArray& array) {
    return labels.empty() ? is_label_key(array.name) : array.name == labels;
  });
  if (inside != arrays.end()) {
    dataset->labels.emplace(*inside, samples);
    // An array called "labels" stays, as the model may have an input of that name.
    if (!is_label_key(inside->name) && arrays.size() > 1) arrays.erase(inside);
  } else if (!labels.empty()) {
    if (format == ArrayFormat::kNpz && !is_file(labels)) {
      fail("{}: the labels '{}' are neither an array in it nor a file", path, labels);
    }
    dataset->labels = read_row_labels(labels, samples);
  }
  if (format == ArrayFormat::kIdx && shape_as_images(arrays[0]))
    dataset->input_kind = SampleInput::Kind::kImage;
  return dataset;
}

}  // namespace octavo
