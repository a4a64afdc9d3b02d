#include "data/labels/class_names.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "data/files/paths.h"

namespace octavo {
namespace {

constexpr int64_t kCocoClasses = 80;
constexpr int64_t kLastCocoId = 90;
constexpr std::array kUnusedCocoIds = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};

std::string name_key(std::string_view name) {
  std::string key = lower_case(trim(name));
  std::ranges::replace_if(
      key, [](char c) { return c == '_' || c == '-'; }, ' ');
  return key;
}

// Returns each class's number if the order is kept, or an empty list if the counts disagree.
Ints numbers_in_order(const DatasetInfo& data, const ModelClasses& model) {
  const int64_t own = std::ssize(data.class_names);
  const int64_t count = model.names.empty() ? model.count : std::ssize(model.names);
  const bool is_coco = own == kCocoClasses &&
                       (data.class_names[0].empty() || name_key(data.class_names[0]) == "person");
  if (is_coco && (count == kLastCocoId || count == kLastCocoId + 1)) {
    Ints numbers;
    for (int id = 1; id <= kLastCocoId; ++id) {
      if (std::ranges::count(kUnusedCocoIds, id) == 0)
        numbers.push_back(id + count - kLastCocoId - 1);
    }
    return numbers;
  }
  // Numbers that the data itself gives need not use all the classes of a model without names.
  const bool is_part = own < count && !data.numbered_by_order && model.names.empty();
  return own == count || count == 0 || is_part ? iota(own) : Ints();
}

std::string some_of(Strings names) {
  constexpr size_t kShown = 3;
  const size_t count = names.size();
  std::erase(names, "");
  names.resize(std::min(names.size(), kShown));
  return fmt::format("{} {} ('{}'{})", count, count == 1 ? "class" : "classes",
                     excerpt(join(names, "', '")), count > kShown ? ", ..." : "");
}

}  // namespace

std::vector<std::string> read_class_names(const std::string& path) {
  const std::string text = read_text(path);
  std::vector<std::string> names;
  for (const Line& line : nonblank_lines(text)) {
    std::string_view name = trim(line.text);
    if (name.size() > 1 && name.starts_with('"') && name.ends_with('"')) {
      name = name.substr(1, name.size() - 2);
    }
    names.resize(line.number - 1);  // An empty line is a class without a name.
    names.emplace_back(name);
  }
  if (names.empty()) fail("{}: the file is empty; it should have a class name per line", path);
  return names;
}

ClassNames::ClassNames(Strings names) : names_(std::move(names)) {
  // Index the whole names, then the part before a comma, then the first word. A match of an
  // earlier kind takes priority.
  for (const char* ends : {"", ",", " \t,"}) {
    std::map<std::string, int64_t> numbers;
    for (int64_t i = 0; i < std::ssize(names_); ++i) {
      const std::string key = name_key(names_[i]);
      const auto [place, fresh] = numbers.emplace(key.substr(0, key.find_first_of(ends)), i);
      if (!fresh) place->second = -1;
    }
    numbers_.merge(numbers);
  }
}

std::optional<int64_t> ClassNames::find(std::string_view name) const {
  const auto found = numbers_.find(name_key(name));
  if (found == numbers_.end() || found->second < 0) return std::nullopt;
  return found->second;
}

Ints match_classes(const DatasetInfo& data, const ModelClasses& model) {
  const ClassNames known(model.names);
  Ints in_order = numbers_in_order(data, model);
  Ints by_name;
  std::string unknown;
  bool contradicts = false;
  for (size_t i = 0; i < data.class_names.size(); ++i) {
    const std::string& name = data.class_names[i];
    const auto number = name.empty() ? std::nullopt : known.find(name);
    by_name.push_back(number.value_or(-1));
    if (!number && unknown.empty()) unknown = name;
    contradicts = contradicts || (number && !in_order.empty() && *number != in_order[i]);
  }
  if (unknown.empty() && !model.names.empty()) return by_name;
  if (!in_order.empty() && !contradicts) return in_order;
  if (model.names.empty()) {
    fail(
        "the data has {}, but {} has {} without names, so their order does not tell which is "
        "which; give the model's names with `class_names`, or `labels=none` to do without labels",
        some_of(data.class_names), model.owner, model.count);
  }
  fail(
      "the data has {}, and {} has {}, of which no single one is '{}'{}; rename that class, give "
      "other `class_names`, or `labels=none` to do without labels",
      some_of(data.class_names), model.owner, some_of(model.names), excerpt(unknown),
      suggestion(excerpt(unknown), model.names));
}

std::string class_file_in(const std::string& folder) {
  if (std::string path = path_in(folder, "classes.txt"); is_file(path)) return path;
  Strings found = names_in(folder);
  std::erase_if(found, [](const std::string& name) { return !has_extension(name, {"names"}); });
  return found.size() == 1 ? path_in(folder, found[0]) : "";
}

}  // namespace octavo
