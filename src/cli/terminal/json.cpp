#include "cli/terminal/json.h"

#include <nlohmann/json.hpp>

namespace octavo::cli {

void add_to_json(octavo::Json& json, const Evaluation& evaluation);
void add_to_json(Json& json, const QuantizeResult& result);

namespace {

using Document = nlohmann::ordered_json;

// Names in a model need not be UTF-8.
std::string encode(const Document& value, int indent = -1) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Document::error_handler_t::replace);
}

}  // namespace

Json::Json() : text_("null") {}
Json::Json(bool value) : text_(encode(value)) {}
Json::Json(double value) : text_(encode(value)) {}
Json::Json(const std::string& text) : text_(encode(text)) {}

Json Json::object(std::initializer_list<std::pair<std::string, Json>> members) {
  Json json;
  json.text_ = "{}";
  for (const auto& [key, value] : members) json.set(key, value);
  return json;
}

void Json::set(const std::string& key, const Json& value) {
  append(encode(key) + ":" + value.text_);
}

void Json::append(std::string_view item) {
  if (text_.size() > 2) text_.insert(text_.size() - 1, ",");
  text_.insert(text_.size() - 1, item);
}

std::string Json::dump() const { return encode(Document::parse(text_), 2) + "\n"; }

void add_to_json(Json& json, const Evaluation& evaluation) {
  Document members;
  add_to_json(members, evaluation);
  for (const auto& [key, value] : members.items()) json.append(encode(key) + ":" + encode(value));
}

void add_to_json(octavo::Json& json, const QuantizeResult& result) {
  Json members = Json::object();
  add_to_json(members, result);
  json.update(Document::parse(members.dump()));
}

}  // namespace octavo::cli
