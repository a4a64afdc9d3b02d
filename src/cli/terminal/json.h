// The old builder, for commands/quantize_report.cpp until that is converted.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "octavo/quantize.h"
#include "render/json.h"

namespace octavo::cli {

// A JSON value under construction. Keys keep the order in which they were added.
class Json {
 public:
  Json();  // null
  Json(bool value);
  Json(double value);  // null unless it is finite
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}

  template <std::integral T>
  Json(T value) : text_(std::to_string(value)) {}

  template <class T>
  Json(const std::vector<T>& items) : text_("[]") {
    for (const auto& item : items) append(Json(item).text_);
  }

  static Json object(std::initializer_list<std::pair<std::string, Json>> members = {});

  template <class Map>
  static Json object_of(const Map& members) {
    Json json = object();
    for (const auto& [key, value] : members) json.set(key, value);
    return json;
  }

  // Adds a member to an object.
  void set(const std::string& key, const Json& value);

  // Indented, in ASCII, and with a newline at the end.
  std::string dump() const;

 private:
  friend void add_to_json(Json& json, const Evaluation& evaluation);
  void append(std::string_view item);

  std::string text_;  // Already encoded, so that the JSON library stays out of this header.
};

void add_to_json(Json& json, const Evaluation& evaluation);
void add_to_json(octavo::Json& json, const QuantizeResult& result);

}  // namespace octavo::cli
