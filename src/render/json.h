// Turns JSON values into text. The values are nlohmann's, which this header only declares because
// they are slow to compile: a file that builds one also includes <nlohmann/json.hpp>.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace octavo {

// The members of an object keep the order in which they were added.
using Json = nlohmann::ordered_json;

// Returns convert(item) for each item, as a vector, which Json takes for an array.
template <class Items, class Convert>
auto json_array(const Items& items, const Convert& convert) {
  std::vector<decltype(convert(items[0]))> array;
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

// Returns indented ASCII. NaN and infinity become null, and bytes that are not UTF-8 become U+FFFD.
std::string indented_json(const Json& value);

// Returns one line that is safe inside a <script> element. String values, but not keys, pass
// through visible_text(). Floats keep `digits` significant digits; those that are not finite become
// "nan", "inf" or "-inf".
std::string script_safe_json(Json value, int digits = 17);

}  // namespace octavo

// An empty optional is null.
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(auto& json, const std::optional<T>& value) {
    if (value) json = *value;
  }
};
