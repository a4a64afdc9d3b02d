// Opening a dataset: recognising its form, then applying the options that all forms share.
#include "octavo/dataset.h"

#include <algorithm>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/threads/thread_pool.h"
#include "data/datasets/subset.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"
#include "data/images/image.h"
#include "data/labels/relabel.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

bool is_json(const std::string& path) {
  if (has_extension(path, {"json"})) return true;
  return !has_extension(path, {"txt", "csv", "tsv"}) && trim(read_text(path)).starts_with('{');
}

// Whether a text file of labels has only numbers on its last line, where a list has a path.
bool holds_bare_numbers(const std::string& path) {
  const std::string text = read_text(path);
  const std::vector<Line> lines = nonblank_lines(text);
  return lines.empty() || std::ranges::all_of(split_words(lines.back().text), [](auto word) {
           return parse_number(word).has_value();
         });
}

bool is_row_label_file(const std::string& path) {
  return array_format(path, map_file(path).bytes) != ArrayFormat::kNone || holds_bare_numbers(path);
}

FileSet read_index_file(const std::string& path, const std::string& root, OpenContext& context) {
  if (!root.empty() && !is_folder(root)) fail("{}: there is no such folder for the data", root);
  return is_json(path) ? read_coco_file(path, root, context) : read_list_file(path, root, context);
}

// Pads each run of digits with zeros, so that 2 sorts before 10.
std::string numeric_sort_key(const std::string& path) {
  constexpr size_t kDigits = 20;
  std::string key;
  for (size_t i = 0; i < path.size();) {
    const size_t end = std::min(path.find_first_not_of("0123456789", i), path.size());
    if (end > i) key.append(kDigits - std::min(end - i, kDigits), '0');
    key.append(path, i, std::max<size_t>(end - i, 1));
    i = std::max(end, i + 1);
  }
  return key;
}

// Throws if the files sort differently by bytes and by the numbers in their names, since a file of
// labels does not say which order its rows follow.
void require_one_order(const FileSet& set, const std::string& labels) {
  const auto first = std::ranges::adjacent_find(set.entries, [](const auto& a, const auto& b) {
    return numeric_sort_key(a.path) > numeric_sort_key(b.path);
  });
  if (first == set.entries.end()) return;
  fail(
      "{}: it is not clear whether its rows have '{}' before or after '{}'; give a list file of "
      "paths and labels, or pad the numbers in the names with zeros",
      labels, file_name_of(first->path), file_name_of(std::next(first)->path));
}

void attach_row_labels(FileSet& set, const std::string& path) {
  const RowLabels labels = read_row_labels(path, std::ssize(set.entries));
  if (set.entries[0].line == 0) require_one_order(set, path);
  set.kind = labels.kind();
  set.info = {};
  for (int64_t i = 0; i < std::ssize(set.entries); ++i) {
    set.entries[i].truth = labels.row(i);
    set.entries[i].label_file.clear();
  }
}

FileSet find_samples(const std::string& path, OpenContext& context) {
  if (is_folder(path)) return scan_folder(path, context);
  if (has_image_extension(path) || is_image(map_file(path).bytes)) return {path, {{path}}};
  if (has_extension(path, {"yaml", "yml"})) return read_data_yaml(path, context);
  FileSet set = read_index_file(path, context.options().data_root, context);
  attach_parallel_labels(set, context);
  return set;
}

FileSet open_files(const std::string& path, OpenContext& context) {
  const std::string& labels = context.options().labels;
  const bool labels_name_samples =
      !labels.empty() && !is_folder(labels) && !is_row_label_file(labels);
  if (labels_name_samples && !is_folder(path)) {
    fail("{}: these labels name their own samples; give them as the data, or a folder with them",
         labels);
  }
  FileSet set =
      labels_name_samples ? read_index_file(labels, path, context) : find_samples(path, context);
  if (set.entries.empty() || labels.empty() || labels_name_samples) return set;
  if (is_folder(labels)) {
    attach_label_files(set, labels, context);
  } else {
    attach_row_labels(set, labels);
  }
  return set;
}

// A class file beside the data numbers the named classes, or names the numbered ones.
std::shared_ptr<Dataset> open_file_dataset(const std::string& path, OpenContext& context) {
  FileSet set = open_files(path, context);
  if (set.info.class_names.empty()) name_yolo_classes(set);
  const bool has_classes = set.kind == LabelKind::kClass || set.info.numbered_by_order;
  const std::string beside =
      has_classes ? class_file_in(is_folder(path) ? path : folder_of(path)) : "";
  const bool is_ordered = set.info.numbered_by_order;
  if (!beside.empty() && !is_ordered) set.info.class_names = read_class_names(beside);
  auto dataset = make_file_dataset(std::move(set), context.options().raw);
  if (beside.empty() || !is_ordered || !context.class_names().all().empty()) return dataset;
  return at_place(path, [&] {
    return with_classes_of(dataset, {.names = read_class_names(beside), .owner = beside});
  });
}

std::shared_ptr<Dataset> open_whole(const std::string& path, OpenContext& context) {
  if (is_folder(path)) return open_file_dataset(path, context);
  if (const ArrayFormat format = array_format(path, map_file(path).bytes);
      format != ArrayFormat::kNone)
    return open_array_dataset(path, format, context.options().labels);
  return is_table_file(path, context.options().data_root) ? open_table(path, context)
                                                          : open_file_dataset(path, context);
}

// Applies the options `class_names` and then `label_offset`.
std::shared_ptr<Dataset> with_given_numbering(std::shared_ptr<Dataset> dataset,
                                              const OpenContext& context) {
  const DatasetOptions& options = context.options();
  const DatasetInfo info = dataset->info();
  if (!options.class_names.empty() && !info.class_names.empty() &&
      (info.numbered_by_order || options.label_offset == 0)) {
    dataset = with_classes_of(dataset,
                              {.names = context.class_names().all(), .owner = options.class_names});
  }
  return options.label_offset == 0 ? dataset : with_label_offset(dataset, options.label_offset);
}

// Replaces each unreadable sample by the next readable one before its successor, or drops it.
// Doing so now keeps the size fixed, and spares every user of a dataset from handling gaps.
Ints readable_among(const Dataset& dataset, Ints indices, OpenContext& context) {
  const Ints starts = indices;
  std::vector<std::vector<std::string>> faults(starts.size());
  Progress progress(context.observer(), "checking samples", std::ssize(starts));
  ThreadPool(context.options().threads).parallel_for(std::ssize(starts), [&](int64_t i, int) {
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
    for (const std::string& message : messages) context.count_bad(message);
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
  DatasetOptions own = options;
  const bool drops_labels = options.labels == "none";
  if (drops_labels) own.labels.clear();
  OpenContext context(own, observer);
  std::shared_ptr<Dataset> dataset = open_whole(path, context);
  if (!options.split.empty() && !context.has_splits())
    fail("{}: it has no splits such as train and val; leave out `split`", path);
  if (options.samples > 0 || options.skip_bad) {
    const int64_t size = dataset->size();
    Ints indices = spread_indices(size, options.samples > 0 ? options.samples : size);
    if (options.skip_bad) indices = readable_among(*dataset, std::move(indices), context);
    dataset = subset(dataset, std::move(indices));
  }
  context.report_bad();
  if (dataset->size() == 0) {
    fail("{}: the dataset is empty: it has no {}samples", path,
         options.skip_bad ? "readable " : "");
  }
  if (drops_labels) return without_labels(dataset);
  return at_place(path, [&] { return with_given_numbering(dataset, context); });
}

}  // namespace octavo
