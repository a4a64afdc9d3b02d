// Datasets with one file for each sample. A reader (data/readers) lists the files and their labels
// as a FileSet, and make_file_dataset() turns that into a Dataset that reads them on demand.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "data/labels/class_names.h"
#include "data/labels/labels.h"
#include "octavo/dataset.h"

namespace octavo {

struct FileEntry {
  std::string path;
  int64_t line = 0;         // The line of the list file that names it, or 0.
  Annotation truth;         // Its labels, if the reader has them already.
  std::string label_file;   // A mask, YOLO boxes or an array, to be read with the sample.
  int64_t image_width = 0;  // The image size that the boxes in `truth` assume, or 0 if not stated.
  int64_t image_height = 0;
};

struct FileSet {
  std::string source;  // The list file, COCO file or folder.
  std::vector<FileEntry> entries;
  LabelKind kind = LabelKind::kNone;
  DatasetInfo info;
  bool has_keypoints = false;  // Whether keypoints follow the boxes in its YOLO files.
};

// The options of one call of open_dataset(), and the count of bad entries that it has skipped.
class OpenContext {
 public:
  OpenContext(const DatasetOptions& options, const Observer& observer);

  const DatasetOptions& options() const { return options_; }
  const Observer& observer() const { return observer_; }
  const ClassNames& class_names() const { return class_names_; }

  // Calls `read`, which reads one line or record, and prefixes any error with `place`. Returns true
  // if it succeeds. With the option `skip_bad`, bad or unsupported input goes to count_bad() and
  // the result is false. Other errors, such as lack of memory or cancellation, always throw.
  bool try_entry(const std::string& place, FunctionRef<void()> read);

  // A reader calls note_splits() if the data comes in parts for training, validation or testing.
  // Unless one did, open_dataset() refuses the option `split`.
  bool has_splits() const { return has_splits_; }
  void note_splits() { has_splits_ = true; }

  // Counts a skipped entry, and warns of each of the first five. report_bad() warns of the total.
  void count_bad(const std::string& message);
  void report_bad() const;
  // Warns that `image_count` images have no label file, and so no boxes. It is silent for 0.
  void report_unlabelled(const std::string& place, int64_t image_count) const;

 private:
  const DatasetOptions& options_;
  const Observer& observer_;
  ClassNames class_names_;
  int64_t bad_ = 0;
  bool has_splits_ = false;
};

// `raw` gives the element type, scale and zero point of raw files: headerless ones named .bin, .raw
// or .dat. Without it, their bytes are read in the type of the model's input.
std::shared_ptr<Dataset> make_file_dataset(FileSet set, const std::optional<RawFormat>& raw);

bool has_raw_extension(std::string_view path);

// Returns whether the name has the extension of an image, an array or a raw file.
bool is_sample_name(std::string_view name);

}  // namespace octavo
