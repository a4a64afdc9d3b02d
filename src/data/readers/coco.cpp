// COCO's JSON format for boxes.
#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "data/files/paths.h"
#include "data/files/text_file.h"
#include "data/readers/readers.h"

namespace octavo {
namespace {

using Json = nlohmann::json;

// The parser takes a hundred bytes of memory for each bracket that is open.
int64_t deepest_nesting(std::string_view text) {
  int64_t depth = 0;
  int64_t deepest = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"' || c == '\n') quoted = c == '"' && !quoted;  // No string spans lines.
    if (!quoted && (c == '[' || c == '{')) deepest = std::max(deepest, ++depth);
    if (!quoted && (c == ']' || c == '}') && depth > 0) --depth;
  }
  return deepest;
}

Json parse_json(const std::string& path) {
  const std::string text = read_text(path);
  if (trim(text).empty()) fail("{}: the file is empty", path);
  limits::kNesting.check(deepest_nesting(text), path + ": the nesting");
  try {
    return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{}: this is not valid JSON: {}", path, message.substr(message.find(' ') + 1, 300));
  }
}

bool has(const Json& object, const char* key) {
  return object.contains(key) && !object[key].is_null();
}

const Json& member(const Json& object, const char* key) {
  if (!has(object, key)) fail("it has no '{}'", key);
  return object[key];
}

const Json& list(const Json& object, const char* key) {
  if (!has(object, key) || !object[key].is_array()) {
    fail("it has no list '{}'; a COCO file has 'images', 'annotations' and 'categories'", key);
  }
  return object[key];
}

// Some tools write numbers in quotes.
std::optional<double> as_number(const Json& value) {
  if (value.is_string()) return parse_number(value.get_ref<const std::string&>());
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

double number(const Json& value, const char* what) {
  const std::optional<double> result = as_number(value);
  if (!result || !(std::abs(*result) < 0x1p53)) fail("its '{}' is not a number", what);
  return *result;
}

const std::string& text(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (!value.is_string()) fail("its '{}' is not text", key);
  return value.get_ref<const std::string&>();
}

// An image's id may be a number or text; 7, 7.0 and "7" are the same.
std::string image_id(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (value.is_number_integer()) return std::to_string(value.get<int64_t>());
  return value.is_string() ? text(object, key) : fmt::format("{}", number(value, key));
}

bool is_crowd(const Json& annotation) {
  if (!has(annotation, "iscrowd")) return false;
  const Json& value = annotation["iscrowd"];
  return value.is_boolean() ? value.get<bool>() : number(value, "iscrowd") != 0;
}

Box read_box(const Json& annotation) {
  const Json& box = member(annotation, "bbox");
  if (!box.is_array() || box.size() != 4) fail("its 'bbox' is not [left, top, width, height]");
  const Box result{number(box[0], "bbox"), number(box[1], "bbox"), number(box[2], "bbox"),
                   number(box[3], "bbox")};
  if (result.width < 0 || result.height < 0) fail("its 'bbox' has a negative size");
  return result;
}

struct Category {
  std::string name;
  bool is_parent = false;  // Whether it is the supercategory of another.
  bool is_used = false;
  int64_t label = 0;
};

std::map<double, Category> read_categories(const Json& records) {
  std::map<double, Category> categories;
  std::set<std::string> parents;
  for (size_t i = 0; i < records.size(); ++i) {
    at_place(fmt::format("categories[{}]", i), [&] {
      const double id = number(member(records[i], "id"), "id");
      const bool is_named = has(records[i], "name") && records[i]["name"].is_string();
      const std::string name = is_named ? text(records[i], "name") : fmt::format("id {}", id);
      if (!categories.emplace(id, Category{name}).second) fail("the id {} is used twice", id);
      if (records[i].contains("supercategory") && records[i]["supercategory"].is_string())
        parents.insert(text(records[i], "supercategory"));
    });
  }
  for (auto& entry : categories) entry.second.is_parent = parents.contains(entry.second.name);
  return categories;
}

// Numbers the categories from 0 in the order of their ids, whose gaps models leave out. Roboflow
// adds a parent of all the others, with the id 0, which is a class only if it has boxes.
Strings number_categories(std::map<double, Category>& categories) {
  Strings names;
  for (auto& [id, category] : categories) {
    if (id == 0 && category.is_parent && !category.is_used && categories.size() > 1) continue;
    category.label = std::ssize(names);
    names.push_back(category.is_used ? category.name : "");
  }
  return names;
}

// Returns the folders that may hold the images: beside the file, or where COCO's own archives put
// them (instances_val2017.json -> ../val2017).
std::vector<std::string> image_folders(const std::string& path) {
  const std::string_view stem = without_extension(file_name_of(path));
  const std::string split(stem.substr(stem.rfind('_') + 1));
  std::vector<std::string> folders;
  for (const std::string& place :
       std::vector<std::string>{"", "images", "../" + split, "../images/" + split, "../images"}) {
    folders.push_back(path_in(folder_of(path), place));
  }
  return folders;
}

FileEntry read_image_record(const Json& image, const std::vector<std::string>& folders) {
  const std::string& name = text(image, "file_name");
  FileEntry entry;
  for (const std::string& folder : folders) {
    if (entry.path.empty()) entry.path = find_file(folder, trim(name));
  }
  if (entry.path.empty()) {
    fail("there is no file '{}' in '{}'; give the images' folder with `data_root`", excerpt(name),
         folders[0].empty() ? "." : folders[0]);
  }
  if (has(image, "width") && has(image, "height")) {
    entry.image_width = std::llround(number(image["width"], "width"));
    entry.image_height = std::llround(number(image["height"], "height"));
  }
  return entry;
}

}  // namespace

FileSet read_coco_file(const std::string& path, const std::string& root, OpenContext& context) {
  const Json document = parse_json(path);
  const auto section = [&](const char* key) -> const Json& {
    return at_place(path, [&]() -> const Json& { return list(document, key); });
  };
  const Json& images = section("images");
  const Json& annotations = section("annotations");
  const Json& records = section("categories");
  std::map<double, Category> categories = at_place(path, [&] { return read_categories(records); });
  for (const Json& annotation : annotations) {
    const auto id =
        annotation.contains("category_id") ? as_number(annotation["category_id"]) : std::nullopt;
    if (id && std::isfinite(*id) && categories.contains(*id)) categories[*id].is_used = true;
  }
  FileSet set{path, {}, LabelKind::kBoxes, {number_categories(categories), true}};
  const std::vector<std::string> folders = root.empty() ? image_folders(path) : std::vector{root};

  std::map<std::string, FileEntry> by_id;  // An image that was skipped keeps an empty path.
  for (size_t i = 0; i < images.size(); ++i) {
    context.try_entry(fmt::format("{}: images[{}]", path, i), [&] {
      const auto [place, fresh] = by_id.try_emplace(image_id(images[i], "id"));
      if (!fresh) fail("the id {} is used twice", excerpt(place->first));
      place->second = read_image_record(images[i], folders);
    });
  }
  for (size_t i = 0; i < annotations.size(); ++i) {
    context.try_entry(fmt::format("{}: annotations[{}]", path, i), [&] {
      const std::string id = image_id(annotations[i], "image_id");
      const double category = number(member(annotations[i], "category_id"), "category_id");
      if (!by_id.contains(id)) fail("its image_id {} is not among the images", excerpt(id));
      if (!categories.contains(category)) fail("its category_id {} is not a category", category);
      by_id[id].truth.boxes.push_back(
          {read_box(annotations[i]), categories.at(category).label, is_crowd(annotations[i])});
    });
  }

  for (auto& [id, entry] : by_id) {
    if (!entry.path.empty()) set.entries.push_back(std::move(entry));
  }
  std::ranges::stable_sort(set.entries, {}, &FileEntry::path);
  return set;
}

}  // namespace octavo
