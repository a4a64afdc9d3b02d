// Datasets with a file per sample, and the ways of finding those files.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "data/labels/class_names.h"
#include "data/labels/labels.h"
#include "octavo/dataset.h"

namespace octavo {

struct FileEntry {
  std::string path;
  int64_t line = 0;  // In the list file, if there is one.
  Annotation truth;
  std::string label_file;   // A mask, YOLO boxes or an array, to be read with the sample.
  int64_t image_width = 0;  // The size that `truth` assumes, if it says.
  int64_t image_height = 0;
};

struct FileSet {
  std::string source;  // The list file, COCO file or folder.
  std::vector<FileEntry> entries;
  LabelKind kind = LabelKind::kNone;
  DatasetInfo info;
  bool has_keypoints = false;  // In its YOLO files.
};

// What all steps of opening a dataset share.
class Opening {
 public:
  Opening(const DatasetOptions& options, const Observer& observer);

  const DatasetOptions& options() const { return options_; }
  const Observer& observer() const { return observer_; }
  const ClassNames& class_names() const { return class_names_; }

  // Calls `step`, which reads one line or record. An error gets `place` before it and is thrown, or
  // with skip_bad is counted, and then the result is false.
  bool attempt(const std::string& place, FunctionRef<void()> step);

  bool has_splits() const { return has_splits_; }
  void note_splits() { has_splits_ = true; }

  void count_bad(const std::string& message);
  void report_bad() const;

 private:
  const DatasetOptions& options_;
  const Observer& observer_;
  ClassNames class_names_;
  int64_t bad_ = 0;
  bool has_splits_ = false;
};

// Paths are relative to `root`, or if that is empty to the file.
FileSet read_list_file(const std::string& path, const std::string& root, Opening& opening);
FileSet read_coco_file(const std::string& path, const std::string& root, Opening& opening);

// Samples alone, class folders, images/ beside labels/ or masks/, or splits of any of those.
FileSet scan_folder(const std::string& folder, Opening& opening);

// The samples at any depth, whose folders are no classes.
FileSet scan_images(const std::string& folder, Opening& opening);

void report_images_without_labels(const std::string& place, int64_t count, Opening& opening);

// Gives each sample the YOLO text file or the mask in `folder` that has its name.
void attach_label_files(FileSet& set, const std::string& folder, Opening& opening);

std::shared_ptr<Dataset> make_file_dataset(FileSet set, const std::optional<RawFormat>& raw);

bool has_raw_extension(std::string_view path);

// Whether it ends like the name of an image, an array or a raw file.
bool is_sample_name(std::string_view name);

}  // namespace octavo
