// Datasets as Ultralytics and Darknet lay them out.
#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"
#include "data/images/image.h"
#include "data/labels/yaml_names.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

constexpr size_t kBoxNumbers = 4;

double fraction_in(std::string_view word) {
  const double value = parse_number(word).value_or(-1);
  // Tools that round their output overshoot a little.
  if (!(value >= -0.01 && value <= 1.01))
    fail("'{}' is not a fraction of the image's size, from 0 to 1", excerpt(word));
  return value;
}

Box polygon_bounds(std::span<const std::string_view> words) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (size_t i = 0; i < words.size(); ++i) (i % 2 == 0 ? xs : ys).push_back(fraction_in(words[i]));
  const auto [left, right] = std::ranges::minmax(xs);
  const auto [top, bottom] = std::ranges::minmax(ys);
  return {left, top, right - left, bottom - top};
}

// Whether the box is followed by triples of x, y and a visibility of 0, 1 or 2.
bool has_visibilities(std::span<const std::string_view> words) {
  if (words.size() <= kBoxNumbers || (words.size() - kBoxNumbers) % 3 != 0) return false;
  for (size_t i = kBoxNumbers + 2; i < words.size(); i += 3) {
    if (!parse_whole_number(words[i])) return false;
  }
  return true;
}

LabelledBox parse_yolo_line(std::string_view line, bool has_keypoints) {
  const std::vector<std::string_view> all = split_words(line);
  const std::optional<int64_t> label = all.empty() ? std::nullopt : parse_whole_number(all[0]);
  const auto words = std::span(all).subspan(all.empty() ? 0 : 1);
  const bool is_box = words.size() == kBoxNumbers || has_visibilities(words) ||
                      (has_keypoints && words.size() > kBoxNumbers);
  if (!is_box && (words.size() < kBoxNumbers || words.size() % 2 != 0)) {
    fail("'{}' is neither 'class centre_x centre_y width height' nor a class and a polygon",
         excerpt(line));
  }
  if (!label) fail("the class '{}' is not a whole number", excerpt(all[0]));
  if (!is_box) return {polygon_bounds(words), *label};
  const double width = std::max(fraction_in(words[2]), 0.0);
  const double height = std::max(fraction_in(words[3]), 0.0);
  return {{fraction_in(words[0]) - width / 2, fraction_in(words[1]) - height / 2, width, height},
          *label};
}

// Where the last folder of this name starts in the path.
size_t find_folder(const std::string& path, const std::string& name) {
  return ("/" + path).rfind("/" + name + "/");
}

template <class Read>
auto with_yaml(const std::string& path, const Read& read) {
  const std::string text = read_text(path);
  return at_place(path, [&] {
    limits::kLabelBytes.check(text.size(), "its size");
    try {
      const YAML::Node document = YAML::Load(text);
      if (!document.IsMap()) fail("it should have the keys 'train', 'val' and 'names'");
      return read(document);
    } catch (const YAML::Exception& error) {
      fail("line {}: this is not valid YAML: {}", error.mark.line + 1, error.msg);
    }
  });
}

void describe_labels(FileSet& set, const std::string& yaml) {
  with_yaml(yaml, [&](const YAML::Node& document) {
    set.has_keypoints = document["kpt_shape"].IsDefined();
    if (!document["names"] || set.kind != LabelKind::kBoxes) return;
    set.info.class_names = at_place("names", [&] { return names_in_yaml(document["names"]); });
  });
}

// Returns the folder or list file of a split. Several places are tried, because the key "path"
// often names a place on another machine, and Roboflow starts its paths with an extra "../".
std::string find_split(const std::string& folder, const std::string& root, std::string written) {
  std::ranges::replace(written, '\\', '/');
  const std::string below = written.starts_with("../") ? written.substr(3) : written;
  for (const std::string& path : {path_in(path_in(folder, root), written), path_in(folder, written),
                                  path_in(folder, below), path_in(root, written)}) {
    if (is_folder(path) || is_file(path)) return path;
  }
  fail("there is no '{}' in '{}'; correct its 'path', or give the folder with `data_root`",
       excerpt(written), root.empty() ? path_in(folder, ".") : path_in(folder, excerpt(root)));
}

Strings paths_in(const YAML::Node& node) {
  if (!node || node.IsNull()) return {};
  return node.IsSequence() ? node.as<Strings>() : Strings{node.as<std::string>()};
}

}  // namespace

std::vector<LabelledBox> read_yolo_boxes(const std::string& path, int64_t image_width,
                                         int64_t image_height, bool has_keypoints) {
  const auto width = static_cast<double>(image_width);
  const auto height = static_cast<double>(image_height);
  const std::string text = read_text(path);
  std::vector<LabelledBox> boxes;
  for (const Line& line : nonblank_lines(text)) {
    if (line.text.starts_with('#')) continue;
    boxes.push_back(at_place(fmt::format("{}: line {}", path, line.number),
                             [&] { return parse_yolo_line(line.text, has_keypoints); }));
    Box& box = boxes.back().box;
    box = {box.left * width, box.top * height, box.width * width, box.height * height};
  }
  return boxes;
}

void attach_parallel_labels(FileSet& set, OpenContext& context) {
  if (set.kind != LabelKind::kNone || !context.options().labels.empty()) return;
  int64_t unlabelled = 0;
  for (FileEntry& entry : set.entries) {
    std::string path = std::string(without_extension(entry.path)) + ".txt";
    const size_t start = find_folder(path, "images");
    const bool has_file = start != path.npos && has_image_extension(entry.path) &&
                          is_file(path.replace(start, 6, "labels"));
    entry.label_file = has_file ? path : "";
    unlabelled += has_file ? 0 : 1;
  }
  if (unlabelled == std::ssize(set.entries)) return;
  set.kind = LabelKind::kBoxes;
  context.report_unlabelled(set.source, unlabelled);
}

void name_yolo_classes(FileSet& set) {
  const auto entry =
      std::ranges::find_if(set.entries, [](const FileEntry& e) { return !e.label_file.empty(); });
  if (set.kind != LabelKind::kBoxes || entry == set.entries.end()) return;
  Strings folders = {folder_of(entry->label_file)};
  if (const size_t start = find_folder(entry->label_file, "labels"); start != std::string::npos) {
    const std::string root = entry->label_file.substr(0, start);
    folders.insert(folders.end(), {root + "labels", root});
    if (!root.empty() && split_named(file_name_of(root.substr(0, root.size() - 1))))
      folders.push_back(root + "..");
  }
  for (const std::string& folder : folders) {
    if (is_file(path_in(folder, "data.yaml")))
      return describe_labels(set, path_in(folder, "data.yaml"));
    if (const std::string file = class_file_in(folder); !file.empty()) {
      set.info.class_names = read_class_names(file);
      return;
    }
  }
}

FileSet read_data_yaml(const std::string& path, OpenContext& context) {
  std::string root = context.options().data_root;
  std::map<Split, Strings> places;
  with_yaml(path, [&](const YAML::Node& document) {
    if (root.empty() && document["path"].IsDefined() && document["path"].IsScalar())
      root = document["path"].Scalar();
    for (const auto& entry : document) {
      const std::optional<Split> split = split_named(entry.first.Scalar());
      if (split && !paths_in(entry.second).empty()) places[*split] = paths_in(entry.second);
    }
    if (places.empty()) fail("it names no images; it should have the key 'train' or 'val'");
  });
  SplitReaders readers;
  for (const auto& [split, written] : places) {
    readers[split] = [&, parts = written] {
      FileSet joined{path};
      for (const std::string& part : parts) {
        const std::string place =
            at_place(path, [&] { return find_split(folder_of(path), root, part); });
        FileSet set =
            is_folder(place) ? scan_images(place, context) : read_list_file(place, "", context);
        attach_parallel_labels(set, context);
        if (set.kind == LabelKind::kBoxes) joined.kind = set.kind;
        for (const FileEntry& entry : set.entries)
          joined.entries.push_back({.path = entry.path, .label_file = entry.label_file});
      }
      return joined;
    };
  }
  FileSet set = read_splits(path, readers, context);
  describe_labels(set, path);
  return set;
}

}  // namespace octavo
