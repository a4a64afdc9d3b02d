// Opening a dataset: recognising its form, then applying the options that all forms share.
#include "octavo/dataset.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/fatal_error.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "data/array_set.h"
#include "data/file_set.h"
#include "data/image.h"
#include "data/paths.h"
#include "data/subset.h"
#include "data/text_file.h"

namespace octavo {
namespace {

class OffsetLabels : public Dataset {
 public:
  OffsetLabels(std::shared_ptr<Dataset> dataset, int64_t offset)
      : dataset_(std::move(dataset)), offset_(offset) {}

  int64_t size() const override { return dataset_->size(); }
  LabelKind label_kind() const override { return dataset_->label_kind(); }
  std::string name(int64_t index) const override { return dataset_->name(index); }

  Sample read(int64_t index) const override {
    Sample sample = dataset_->read(index);
    Annotation& truth = sample.truth;
    if (truth.label) *truth.label += offset_;
    for (LabelledBox& box : truth.boxes) box.label += offset_;
    if (label_kind() == LabelKind::kMask) truth.target = shifted_mask(truth.target);
    return sample;
  }

 private:
  // Unlabelled pixels stay so, and an offset of -1 makes class 0 unlabelled.
  Tensor shifted_mask(const Tensor& mask) const {
    constexpr int64_t kUnlabelled = 255;
    Ints labels = to_ints(mask);
    for (int64_t& label : labels) {
      label = label == kUnlabelled || label < -offset_ ? kUnlabelled : label + offset_;
    }
    return Tensor::of(mask.shape(), labels);
  }

  std::shared_ptr<Dataset> dataset_;
  int64_t offset_;
};

bool is_json(const std::string& path) {
  if (has_extension(path, {"json"})) return true;
  return !has_extension(path, {"txt", "csv", "tsv"}) && trim(read_text(path)).starts_with('{');
}

// Whether a text file of labels has only numbers on its last line, where a list has a path.
bool holds_bare_numbers(const std::string& path) {
  const std::string text = read_text(path);
  const std::vector<Line> lines = filled_lines(text);
  return lines.empty() || std::ranges::all_of(split_words(lines.back().text), [](auto word) {
           return parse_number(word).has_value();
         });
}

bool is_row_label_file(const std::string& path) {
  return array_format(path, map_file(path).bytes) != ArrayFormat::kNone || holds_bare_numbers(path);
}

FileSet read_index_file(const std::string& path, const std::string& root, Opening& opening) {
  if (!root.empty() && !is_folder(root)) fail("{}: there is no such folder for the data", root);
  return is_json(path) ? read_coco_file(path, root, opening) : read_list_file(path, root, opening);
}

void attach_row_labels(FileSet& set, const std::string& path, const Observer& observer) {
  const RowLabels labels = read_row_labels(path, std::ssize(set.entries));
  set.kind = labels.kind();
  bool even = true;
  for (int64_t i = 0; i < std::ssize(set.entries); ++i) {
    FileEntry& entry = set.entries[i];
    even = even && entry.path.size() == set.entries[0].path.size();
    entry.truth = labels.row(i);
    entry.label_file.clear();
  }
  if (!even && set.entries[0].line == 0) {
    warn(observer,
         fmt::format("{}: its rows go to the files in byte order of their names, in which "
                     "10 comes before 2; a list file leaves no doubt",
                     path));
  }
}

FileSet find_samples(const std::string& path, Opening& opening) {
  if (is_folder(path)) return scan_folder(path, opening);
  if (has_image_extension(path) || is_image(map_file(path).bytes)) return {path, {{path}}};
  return read_index_file(path, opening.options().data_root, opening);
}

FileSet open_files(const std::string& path, Opening& opening) {
  const std::string& labels = opening.options().labels;
  const bool labels_name_samples =
      !labels.empty() && !is_folder(labels) && !is_row_label_file(labels);
  if (labels_name_samples && !is_folder(path)) {
    fail("{}: these labels name their own samples; give them as the data, or a folder with them",
         labels);
  }
  FileSet set =
      labels_name_samples ? read_index_file(labels, path, opening) : find_samples(path, opening);
  if (set.entries.empty() || labels.empty() || labels_name_samples) return set;
  if (is_folder(labels)) {
    attach_label_files(set, labels, opening);
  } else {
    attach_row_labels(set, labels, opening.observer());
  }
  return set;
}

std::shared_ptr<Dataset> open_whole(const std::string& path, Opening& opening) {
  const ArrayFormat format =
      is_folder(path) ? ArrayFormat::kNone : array_format(path, map_file(path).bytes);
  if (format == ArrayFormat::kNone) {
    return make_file_dataset(open_files(path, opening), opening.options().raw);
  }
  return open_array_dataset(path, format, opening.options().labels);
}

// Replaces each unreadable sample by the next readable one before its successor, or drops it.
// Doing so now keeps the size fixed, and spares every user of a dataset from handling gaps.
Ints readable_among(const Dataset& dataset, Ints indices, Opening& opening) {
  const Ints starts = indices;
  std::vector<std::vector<std::string>> faults(starts.size());
  Progress progress(opening.observer(), "checking samples", std::ssize(starts));
  ThreadPool(opening.options().threads).parallel_for(std::ssize(starts), [&](int64_t i, int) {
    const int64_t end = i + 1 < std::ssize(starts) ? starts[i + 1] : dataset.size();
    indices[i] = -1;
    for (int64_t candidate = starts[i]; candidate < end && indices[i] < 0; ++candidate) {
      try {
        dataset.read(candidate);
        indices[i] = candidate;
      } catch (const Error& error) {
        if (!can_skip(error)) throw;
        faults[i].emplace_back(error.what());
      }
    }
    progress.advance();
  });
  for (const std::vector<std::string>& messages : faults) {
    for (const std::string& message : messages) opening.count_bad(message);
  }
  std::erase(indices, -1);
  return indices;
}

}  // namespace

std::shared_ptr<Dataset> open_dataset(const std::string& path, const DatasetOptions& options,
                                      const Observer& observer) {
  constexpr int64_t kMaxOffset = int64_t{1} << 31;
  if (options.samples < 0) fail("the number of samples cannot be {}", options.samples);
  if (options.label_offset < -kMaxOffset || options.label_offset > kMaxOffset) {
    fail("the label offset {} is too large", options.label_offset);
  }
  Opening opening(options, observer);
  std::shared_ptr<Dataset> dataset = open_whole(path, opening);
  if (options.samples > 0 || options.skip_bad) {
    const int64_t size = dataset->size();
    Ints indices = spread_indices(size, options.samples > 0 ? options.samples : size);
    if (options.skip_bad) indices = readable_among(*dataset, std::move(indices), opening);
    dataset = subset(dataset, std::move(indices));
  }
  opening.report_bad();
  if (dataset->size() == 0) {
    fail("{}: the dataset is empty: it has no {}samples", path,
         options.skip_bad ? "readable " : "");
  }
  if (options.label_offset == 0) return dataset;
  return std::make_shared<OffsetLabels>(dataset, options.label_offset);
}

}  // namespace octavo
