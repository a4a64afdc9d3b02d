#include "data/datasets/array_set.h"

#include <algorithm>

#include "base/error.h"
#include "data/labels/labels.h"
#include "data/paths.h"

namespace octavo {
namespace {

class ArrayDataset : public Dataset {
 public:
  ArrayDataset(std::string path, std::vector<StoredArray> arrays, SampleInput::Kind kind,
               std::optional<RowLabels> labels)
      : path_(std::move(path)),
        arrays_(std::move(arrays)),
        kind_(kind),
        labels_(std::move(labels)) {}

  int64_t size() const override { return arrays_[0].shape[0]; }
  LabelKind label_kind() const override { return labels_ ? labels_->kind() : LabelKind::kNone; }
  std::string name(int64_t index) const override {
    return fmt::format("{}: sample {}", path_, index);
  }

  Sample read(int64_t index) const override {
    if (index < 0 || index >= size()) fail("{}: there is no sample {}", path_, index);
    Sample sample;
    for (const StoredArray& array : arrays_) {
      sample.inputs.push_back({array.row(index), kind_, array.name});
    }
    if (labels_) sample.truth = labels_->row(index);
    return sample;
  }

 private:
  std::string path_;
  std::vector<StoredArray> arrays_;
  SampleInput::Kind kind_;
  std::optional<RowLabels> labels_;
};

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

// Makes IDX pictures [samples, height, width, channels], and says whether they are pictures.
bool shape_as_images(StoredArray& array) {
  if (array.dtype != DType::kUInt8) return false;
  if (array.shape.size() == 3) array.shape.push_back(1);
  return array.shape.size() == 4 && (array.shape[3] == 1 || array.shape[3] == 3);
}

}  // namespace

std::shared_ptr<Dataset> open_array_dataset(const std::string& path, ArrayFormat format,
                                            const std::string& labels) {
  std::vector<StoredArray> arrays = open_arrays(path, format);
  const int64_t samples = at_place(path, [&] { return count_samples(arrays); });
  const auto inside = std::ranges::find_if(arrays, [&](const StoredArray& array) {
    return labels.empty() ? is_label_key(array.name) : array.name == labels;
  });
  std::optional<RowLabels> rows;
  if (inside != arrays.end()) {
    rows.emplace(*inside, samples);
    // An array called "labels" stays, as the model may have an input of that name.
    if (!is_label_key(inside->name) && arrays.size() > 1) arrays.erase(inside);
  } else if (!labels.empty()) {
    if (format == ArrayFormat::kNpz && !is_file(labels)) {
      fail("{}: the labels '{}' are neither an array in it nor a file", path, labels);
    }
    rows = read_row_labels(labels, samples);
  }
  const bool images = format == ArrayFormat::kIdx && shape_as_images(arrays[0]);
  return std::make_shared<ArrayDataset>(
      path, std::move(arrays), images ? SampleInput::Kind::kImage : SampleInput::Kind::kTensor,
      std::move(rows));
}

}  // namespace octavo
