// Finding samples, and their labels, by the way that a folder is laid out.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/progress.h"
#include "data/file_set.h"
#include "data/image.h"
#include "data/paths.h"
#include "data/text_file.h"

namespace octavo {
namespace {

using Paths = std::vector<std::string>;
using KindTest = bool (*)(std::string_view path);

bool has_array_extension(std::string_view path) { return has_extension(path, {"npz", "npy"}); }
bool has_text_extension(std::string_view path) { return has_extension(path, {"txt"}); }
bool is_nested(const std::string& path) { return path.find('/') != path.npos; }

// The visible files of whichever of `kinds` there are most of.
Paths commonest(const Paths& files, std::initializer_list<KindTest> kinds) {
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

void report_strays(const std::string& folder, const Paths& files, const Paths& samples,
                   const Observer& observer) {
  Paths strays;
  std::ranges::set_difference(files, samples, std::back_inserter(strays));
  if (strays.empty()) return;
  warn(observer, strays.size() == 1
                     ? fmt::format("{}: passed over 1 stray file, '{}'", folder, strays[0])
                     : fmt::format("{}: passed over {} stray files, such as '{}'", folder,
                                   strays.size(), strays[0]));
}

std::string top_folder(const std::string& path) { return path.substr(0, path.find('/')); }

void label_by_folder(FileSet& set, const Paths& samples, const Paths& folders, Opening& opening) {
  const ClassNames& names = opening.class_names();
  const bool numbered = std::ranges::all_of(
      folders, [](const std::string& name) { return parse_whole_number(name).has_value(); });
  const std::string first = top_folder(samples.front());
  // A lone folder, such as images/, is just a place to keep things.
  if (first == top_folder(samples.back()) && !numbered && !names.find(first)) return;
  set.kind = LabelKind::kClass;
  for (size_t i = 0; i < samples.size(); ++i) {
    const std::string name = top_folder(samples[i]);
    std::optional<int64_t>& label = set.entries[i].truth.label;
    if (numbered) {
      label = parse_whole_number(name);
    } else if (names.empty()) {
      label = std::ranges::lower_bound(folders, name) - folders.begin();
    } else {
      label = at_place(path_in(set.source, name), [&] { return names.number_of(name); });
    }
  }
}

// The labels that the first sample carries are taken to be those of all.
LabelKind kind_inside(const std::string& path) {
  try {
    const Annotation truth = read_sample(path).truth;
    if (truth.label) return LabelKind::kClass;
    return truth.target ? LabelKind::kValues : LabelKind::kNone;
  } catch (const Error& error) {
    if (!can_skip(error)) throw;
    return LabelKind::kNone;  // The fault is reported, or skipped, when the sample is read.
  }
}

FileSet scan_samples(const std::string& folder, bool has_classes, Opening& opening) {
  const FolderContents contents = list_folder(folder);
  Paths samples =
      commonest(contents.files, {has_image_extension, has_array_extension, has_raw_extension});
  if (samples.empty()) {
    fail("{}: the dataset is empty: this folder has no images, .npz, .npy or .bin files{}", folder,
         contents.files.empty() ? "" : fmt::format(", only such as '{}'", contents.files[0]));
  }
  // Beside class folders a loose picture is a stray, and so are thumbnails beside loose pictures.
  const bool nested = 2 * std::ranges::count_if(samples, is_nested) > std::ssize(samples);
  std::erase_if(samples, [&](const std::string& path) { return is_nested(path) != nested; });
  report_strays(folder, contents.files, samples, opening.observer());

  FileSet set{folder};
  for (const std::string& path : samples) set.entries.push_back({path_in(folder, path)});
  if (has_extension(samples[0], {"npz"})) set.kind = kind_inside(set.entries[0].path);
  if (nested && has_classes && set.kind == LabelKind::kNone) {
    label_by_folder(set, samples, contents.folders, opening);
  }
  return set;
}

// The label file whose path, but for the extension, ends most like the sample's.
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

}  // namespace

FileSet scan_folder(const std::string& folder, Opening& opening) {
  const bool labels_given = !opening.options().labels.empty();
  for (const char* name : {"labels", "masks"}) {
    if (!is_folder(path_in(folder, "images")) || !is_folder(path_in(folder, name))) continue;
    FileSet set = scan_samples(path_in(folder, "images"), false, opening);
    if (!labels_given) attach_label_files(set, path_in(folder, name), opening);
    return set;
  }
  return scan_samples(folder, !labels_given, opening);
}

void attach_label_files(FileSet& set, const std::string& folder, Opening& opening) {
  const Paths all = list_folder(folder).files;
  // Darknet keeps the text files among the images, which must not pass for masks.
  const bool among_samples = set.entries[0].path.starts_with(path_in(folder, ""));
  const Paths files =
      among_samples
          ? commonest(all, {has_text_extension})
          : commonest(all, {has_text_extension, has_image_extension, has_array_extension});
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
  if (const int64_t bare = std::ssize(set.entries) - matched; set.kind == LabelKind::kBoxes) {
    if (bare == 0) return;
    warn(opening.observer(),
         fmt::format("{}: {} image(s) have no label file, and count as empty", folder, bare));
    return;
  }
  std::erase_if(set.entries, [&](const FileEntry& entry) {
    return entry.label_file.empty() &&
           !opening.attempt(entry.path, [&] { fail("{} has no file of this name", folder); });
  });
}

}  // namespace octavo
