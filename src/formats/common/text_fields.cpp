#include "formats/common/text_fields.h"

#include <algorithm>

#include "base/decode_number.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace octavo {
namespace {

template <class Number>
Number parse_number(std::string_view name, std::string_view text, std::string_view kind) {
  const std::optional<Number> number = decode_number<Number>(text);
  if (!number) fail("'{}' is '{}', but must be {}", name, text, kind);
  return *number;
}

template <class T>
T parse(std::string_view name, const std::string& text) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::string word = lower_case(text);
    if (word == "true" || word == "t" || word == "1") return true;
    if (word == "false" || word == "f" || word == "0") return false;
    fail("'{}' is '{}', but must be true or false", name, text);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return parse_number<int64_t>(name, text, "a whole number");
  } else if constexpr (std::is_same_v<T, float>) {
    return static_cast<float>(parse_number<double>(name, text, "a number"));
  } else {
    return text;
  }
}

}  // namespace

void TextFields::add(std::string name, std::string value) {
  limits::kKeyBytes.check(name.size(), "the name of a setting");
  values_.push_back({std::move(name), std::move(value)});
}

TextFields& TextFields::add_group(std::string name) {
  limits::kKeyBytes.check(name.size(), "the name of a setting");
  groups_.emplace_back().name_ = std::move(name);
  return groups_.back();
}

bool TextFields::has(std::string_view name) const {
  return std::ranges::count(values_, name, &Value::name) > 0 ||
         std::ranges::count(groups_, name, &TextFields::name_) > 0;
}

template <class T>
std::vector<T> TextFields::list(std::string_view name) {
  std::vector<T> result;
  for (Value& value : values_) {
    if (value.name != name) continue;
    value.use = Use::kRead;
    result.push_back(parse<T>(name, value.text));
  }
  return result;
}

template <class T>
std::optional<T> TextFields::find(std::string_view name) {
  const std::vector<T> all = list<T>(name);
  if (all.size() > 1) fail("'{}' has {} values, but takes one", name, all.size());
  return all.empty() ? std::nullopt : std::optional<T>(all[0]);
}

template <class T>
T TextFields::get(std::string_view name) {
  std::optional<T> value = find<T>(name);
  if (!value) fail("'{}' is missing", name);
  return *std::move(value);
}

template std::vector<int64_t> TextFields::list(std::string_view);
template std::vector<float> TextFields::list(std::string_view);
template std::vector<std::string> TextFields::list(std::string_view);
template std::optional<bool> TextFields::find(std::string_view);
template std::optional<int64_t> TextFields::find(std::string_view);
template std::optional<float> TextFields::find(std::string_view);
template std::optional<std::string> TextFields::find(std::string_view);
template bool TextFields::get(std::string_view);
template int64_t TextFields::get(std::string_view);
template float TextFields::get(std::string_view);
template std::string TextFields::get(std::string_view);

std::string_view TextFields::choice(std::string_view name,
                                    std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> value = find<std::string>(name);
  for (const std::string_view one : choices) {
    if (!value || lower_case(*value) == lower_case(one)) return one;
  }
  unsupported("{} '{}' is not supported, only {}", name, value.value_or(""),
              join({choices.begin(), choices.end()}, ", "));
}

std::vector<TextFields*> TextFields::groups(std::string_view name) {
  std::vector<TextFields*> result;
  for (TextFields& one : groups_) {
    if (one.name_ != name) continue;
    one.use_ = std::max(one.use_, Use::kRead);
    result.push_back(&one);
  }
  return result;
}

TextFields& TextFields::group(std::string_view name) {
  if (groups(name).empty()) add_group(std::string(name));
  const std::vector<TextFields*> all = groups(name);
  if (all.size() > 1) fail("'{}' is given {} times", name, all.size());
  return *all[0];
}

void TextFields::ignore(std::initializer_list<std::string_view> names) {
  for (Value& value : values_) {
    if (std::ranges::count(names, value.name) > 0) value.use = Use::kIgnored;
  }
  for (TextFields& one : groups_) {
    if (std::ranges::count(names, one.name_) > 0) one.use_ = Use::kIgnored;
  }
}

void TextFields::list_unread(const std::string& prefix, std::vector<std::string>& unread) const {
  for (const Value& value : values_) {
    if (value.use == Use::kNone) unread.push_back("'" + prefix + value.name + "'");
  }
  for (const TextFields& one : groups_) {
    if (one.use_ == Use::kNone) unread.push_back("'" + prefix + one.name_ + "'");
    if (one.use_ == Use::kRead) one.list_unread(prefix + one.name_ + ".", unread);
  }
}

void TextFields::expect_all_read() const {
  std::vector<std::string> unread;
  list_unread("", unread);
  unread.erase(std::unique(unread.begin(), unread.end()), unread.end());
  if (!unread.empty()) unsupported("the setting {} is not supported", join(unread, ", "));
}

}  // namespace octavo
