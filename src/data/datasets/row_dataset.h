// A dataset in which sample i is row i of one or more arrays: an array file, or a CSV table.
#pragma once

#include "base/error.h"
#include "base/shape.h"
#include "data/labels/labels.h"

namespace octavo {

struct RowDataset final : Dataset {
  int64_t size() const override { return arrays[0].shape[0]; }
  LabelKind label_kind() const override { return labels ? labels->kind() : LabelKind::kNone; }
  DatasetInfo info() const override { return classes; }
  std::string name(int64_t index) const override {
    if (lines.empty()) return fmt::format("{}: sample {}", path, index);
    return fmt::format("{}: line {}", path, lines.at(index));
  }

  Sample read(int64_t index) const override {
    if (index < 0 || index >= size()) fail("{}: there is no sample {}", path, index);
    Sample sample{.truth = labels ? labels->row(index) : Annotation()};
    for (const StoredArray& array : arrays)
      sample.inputs.push_back({array.row(index), input_kind, array.name});
    return sample;
  }

  std::string path;
  std::vector<StoredArray> arrays;  // One for each input, and any named "label" or "labels".
  SampleInput::Kind input_kind = SampleInput::Kind::kTensor;
  std::optional<RowLabels> labels;
  DatasetInfo classes;  // The class names, if a table's labels are words.
  Ints lines;           // For a table, the line number of each row.
};

}  // namespace octavo
