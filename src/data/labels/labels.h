// Labels in arrays with a row per sample.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/arrays/stored_array.h"
#include "octavo/dataset.h"

namespace octavo {

// Whether an array of this name in an .npz holds labels, not an input.
inline bool is_label_key(std::string_view name) { return name == "label" || name == "labels"; }

// An array with a label in each row. If each row is one whole number, or each is one-hot, they are
// classes. Matrices of integers are masks. Anything else is values to be predicted.
class RowLabels {
 public:
  // Throws unless there is a row for each sample.
  RowLabels(StoredArray array, int64_t samples);

  LabelKind kind() const { return kind_; }
  Annotation row(int64_t index) const;

 private:
  StoredArray array_;
  LabelKind kind_ = LabelKind::kValues;
  std::vector<int64_t> classes_;
};

// Reads one label for each of `samples` samples from an .npy, .npz, IDX or text file. If an .npz
// has several arrays, the labels are the one that is_label_key() accepts.
RowLabels read_row_labels(const std::string& path, int64_t samples);

}  // namespace octavo
