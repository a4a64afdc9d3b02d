// Finding samples, and their labels, by the way that a folder is laid out.
#include <algorithm>
#include <map>

#include "base/dtype.h"
#include "base/error.h"
#include "base/fatal_error.h"
#include "base/progress.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"
#include "data/images/image.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

using Paths = std::vector<std::string>;
using KindTest = bool (*)(std::string_view path);

bool has_array_extension(std::string_view path) { return has_extension(path, {"npz", "npy"}); }
bool has_text_extension(std::string_view path) { return has_extension(path, {"txt"}); }
bool is_nested(const std::string& path) { return path.find('/') != path.npos; }

// Returns the visible files of the kind that has the most of them.
Paths files_of_commonest_kind(const Paths& files, std::initializer_list<KindTest> kinds) {
  Paths best;
  for (const KindTest is_of_kind : kinds) {
    Paths chosen;
    for (const std::string& file : files) {
      if (is_of_kind(file) && !file_name_of(file).starts_with('.')) chosen.push_back(file);
    }
    if (chosen.size() > best.size()) best = std::move(chosen);
  }
  return best;
}

// Images in these formats are errors, because ignoring them would change the set of samples.
bool is_unreadable_image(std::string_view path) {
  return has_extension(path, {"gif", "heic", "heif", "avif", "jp2", "jxl", "exr", "dcm", "dng",
                              "cr2", "nef", "arw", "tga", "psd"}) &&
         !file_name_of(path).starts_with('.');
}

void report_strays(const std::string& folder, const Paths& files, const Paths& samples,
                   OpenContext& context) {
  const Observer& observer = context.observer();
  Paths strays;
  std::ranges::set_difference(files, samples, std::back_inserter(strays));
  for (const std::string& stray : strays) {
    if (!is_unreadable_image(stray)) continue;
    context.try_entry(path_in(folder, stray), [] {
      fail("images of this format cannot be read; convert them to PNG or JPEG, or give `skip_bad`");
    });
  }
  std::erase_if(strays, [](const std::string& stray) {
    return is_unreadable_image(stray) || stray == "classes.txt";
  });
  if (strays.empty()) return;
  warn(observer, strays.size() == 1
                     ? fmt::format("{}: passed over 1 stray file, '{}'", folder, strays[0])
                     : fmt::format("{}: passed over {} stray files, such as '{}'", folder,
                                   strays.size(), strays[0]));
}

std::string top_folder(const std::string& path) { return path.substr(0, path.find('/')); }

void label_by_folder(FileSet& set, const Paths& samples, const Paths& folders,
                     OpenContext& context) {
  const ClassNames& names = context.class_names();
  const bool numbered = std::ranges::all_of(
      folders, [](const std::string& name) { return parse_whole_number(name).has_value(); });
  const std::string first = top_folder(samples.front());
  // A lone folder, such as images/, is just a place to keep things.
  if (first == top_folder(samples.back()) && !numbered && !names.find(first)) return;
  set.kind = LabelKind::kClass;
  for (size_t i = 0; i < samples.size(); ++i) {
    const std::string name = top_folder(samples[i]);
    std::optional<int64_t>& label = set.entries[i].truth.label;
    label = numbered ? parse_whole_number(name)
                     : std::ranges::lower_bound(folders, name) - folders.begin();
  }
  if (!numbered) set.info = {folders, true};
}

// Returns the kind of label that an .npz holds. The first sample stands for all.
LabelKind label_kind_in(const std::string& path) {
  try {
    const Annotation truth = read_sample(path).truth;
    if (truth.label) return LabelKind::kClass;
    if (!truth.target) return LabelKind::kNone;
    const bool is_mask = truth.target.shape().size() == 2 && !is_float(truth.target.dtype());
    return is_mask ? LabelKind::kMask : LabelKind::kValues;
  } catch (const Error& error) {
    if (!can_skip(error)) throw;
    return LabelKind::kNone;  // The fault is reported, or skipped, when the sample is read.
  }
}

FileSet scan_samples(const std::string& folder, bool has_classes, OpenContext& context) {
  const FolderContents contents = list_folder(folder);
  Paths samples = files_of_commonest_kind(
      contents.files, {has_image_extension, has_array_extension, has_raw_extension});
  if (samples.empty()) {
    fail("{}: the dataset is empty: this folder has no images, .npz, .npy or .bin files{}", folder,
         contents.files.empty() ? "" : fmt::format(", only such as '{}'", contents.files[0]));
  }
  // Keep the files at the depth of the majority. A loose image beside class folders is a stray, and
  // so is a folder of thumbnails beside loose images.
  const bool nested = 2 * std::ranges::count_if(samples, is_nested) > std::ssize(samples);
  if (has_classes || !nested)
    std::erase_if(samples, [&](const std::string& path) { return is_nested(path) != nested; });
  report_strays(folder, contents.files, samples, context);

  FileSet set{folder};
  for (const std::string& path : samples) set.entries.push_back({path_in(folder, path)});
  if (has_extension(samples[0], {"npz"})) set.kind = label_kind_in(set.entries[0].path);
  if (nested && has_classes && set.kind == LabelKind::kNone) {
    label_by_folder(set, samples, contents.folders, context);
  }
  return set;
}

// Returns the label file whose path, without its extension, ends most like the sample's.
std::string find_label_file(const std::multimap<std::string_view, std::string_view>& by_stem,
                            std::string_view sample) {
  const std::string_view wanted = without_extension(sample);
  std::string_view best;
  int64_t longest = 0;
  for (auto [it, end] = by_stem.equal_range(file_name_of(wanted)); it != end; ++it) {
    const std::string_view stem = without_extension(it->second);
    const int64_t common =
        std::mismatch(stem.rbegin(), stem.rend(), wanted.rbegin(), wanted.rend()).first -
        stem.rbegin();
    if (common > longest) best = it->second;
    longest = std::max(longest, common);
  }
  return std::string(best);
}

// Returns the subfolder of each split, if there are splits. A lone "train" among others is a class.
std::map<Split, std::string> split_folders(const std::string& folder) {
  std::map<Split, std::string> splits;
  bool has_others = false;
  for (const std::string& name : names_in(folder)) {
    if (!is_folder(path_in(folder, name))) continue;
    const std::optional<Split> split = split_named(name);
    if (split && splits.emplace(*split, name).second) continue;
    has_others = has_others || (name != "annotations" && name != "labels");
  }
  if (has_others && splits.size() < 2) splits.clear();
  return splits;
}

// Where COCO's archives and Roboflow's exports keep the annotations of a split.
std::string coco_file_of(const std::string& root, const std::string& split) {
  for (const std::string& place :
       {split + "/_annotations.coco.json", "annotations/instances_" + split + ".json"}) {
    if (is_file(path_in(root, place))) return path_in(root, place);
  }
  return {};
}

// `labels` is the folder of label files for all of `images`, if there is one.
FileSet scan_split(const std::string& images, const std::string& labels, OpenContext& context) {
  FileSet set = scan_images(images, context);
  if (context.options().labels.empty() && !labels.empty()) attach_label_files(set, labels, context);
  return set;
}

FileSet scan_whole(const std::string& folder, OpenContext& context) {
  const bool labels_given = !context.options().labels.empty();
  for (const char* name : {"labels", "masks"}) {
    if (is_folder(path_in(folder, "images")) && is_folder(path_in(folder, name)))
      return scan_split(path_in(folder, "images"), path_in(folder, name), context);
  }
  if (const std::string coco = path_in(folder, "_annotations.coco.json");
      is_file(coco) && !labels_given)
    return read_coco_file(coco, folder, context);
  FileSet set = scan_samples(folder, !labels_given, context);
  attach_parallel_labels(set, context);
  return set;
}

}  // namespace

FileSet scan_images(const std::string& folder, OpenContext& context) {
  return scan_samples(folder, false, context);
}

FileSet scan_folder(const std::string& folder, OpenContext& context) {
  SplitReaders readers;
  for (const std::string& parent : {folder, path_in(folder, "images")}) {
    for (const auto& entry : split_folders(parent)) {
      readers[entry.first] = [&, parent, name = entry.second] {
        const std::string images = path_in(parent, name);
        for (const char* kind : {"labels/", "masks/"}) {
          const std::string labels = path_in(folder, kind + name);
          if (is_folder(labels)) return scan_split(images, labels, context);
        }
        const std::string coco = context.options().labels.empty() ? coco_file_of(folder, name) : "";
        return coco.empty() ? scan_whole(images, context) : read_coco_file(coco, images, context);
      };
    }
    if (!readers.empty()) return read_splits(folder, readers, context);
  }
  return scan_whole(folder, context);
}

void attach_label_files(FileSet& set, const std::string& folder, OpenContext& context) {
  const Paths all = list_folder(folder).files;
  // Darknet keeps the text files among the images, which must not pass for masks.
  const bool among_samples = set.entries[0].path.starts_with(path_in(folder, ""));
  const Paths files =
      among_samples ? files_of_commonest_kind(all, {has_text_extension})
                    : files_of_commonest_kind(
                          all, {has_text_extension, has_image_extension, has_array_extension});
  if (files.empty()) fail("{}: there are no YOLO .txt files, masks or arrays here", folder);
  set.kind = has_text_extension(files[0])    ? LabelKind::kBoxes
             : has_image_extension(files[0]) ? LabelKind::kMask
                                             : LabelKind::kValues;
  std::multimap<std::string_view, std::string_view> by_stem;
  for (const std::string& file : files)
    by_stem.emplace(without_extension(file_name_of(file)), file);

  int64_t matched = 0;
  for (FileEntry& entry : set.entries) {
    const std::string found = find_label_file(by_stem, entry.path);
    entry.truth = {};
    entry.label_file = found.empty() ? found : path_in(folder, found);
    matched += found.empty() ? 0 : 1;
  }
  if (matched == 0) {
    fail("{}: no file here is named after a sample, such as '{}'", folder, set.entries[0].path);
  }
  if (set.kind == LabelKind::kBoxes)
    return context.report_unlabelled(folder, std::ssize(set.entries) - matched);
  std::erase_if(set.entries, [&](const FileEntry& entry) {
    return entry.label_file.empty() &&
           !context.try_entry(entry.path, [&] { fail("{} has no file of this name", folder); });
  });
}

}  // namespace octavo
