#include "data/labels/yaml_names.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/limits.h"

namespace octavo {
namespace {

std::string one_line(const YAML::Node& name) {
  if (name.IsNull()) return "null";  // YAML's reading of a class of that name.
  if (!name.IsScalar()) fail("a name is not text");
  std::string text = name.Scalar();
  std::ranges::replace_if(
      text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return text;
}

}  // namespace

Strings names_in_yaml(const YAML::Node& node) {
  if (!node.IsSequence() && !node.IsMap())
    fail("it is neither a list nor a map of numbers to names");
  // An alias repeats a name of any length in a few bytes.
  uint64_t bytes = 0;
  const auto counted = [&](const YAML::Node& name) {
    std::string text = one_line(name);
    limits::kLabelBytes.check(bytes += text.size(), "the names");
    return text;
  };
  Strings names;
  if (node.IsSequence()) {
    for (const auto& name : node) names.push_back(counted(name));
    return names;
  }
  std::map<int64_t, std::string> numbered;
  for (const auto& entry : node) numbered[entry.first.as<int64_t>(-1)] = counted(entry.second);
  for (const auto& [number, name] : numbered) {
    if (number != std::ssize(names)) fail("the classes are not numbered 0, 1, 2 and so on");
    names.push_back(name);
  }
  return names;
}

}  // namespace octavo
