#include "cli/options/arguments.h"

#include <algorithm>

namespace octavo::cli {

const Strings& Arguments::all(std::string_view name) const {
  static const Strings none;
  const auto found = values_.find(name);
  return found == values_.end() ? none : found->second;
}

std::string Arguments::text(std::string_view name) const {
  return all(name).empty() ? std::string() : all(name).back();
}

std::string Arguments::required(std::string_view name, std::string_view purpose) const {
  if (!has(name)) refuse("--{} is missing: {}", name, purpose);
  return text(name);
}

bool Arguments::flag(std::string_view name) const {
  bool on = false;
  each(name, [&](const std::string& given) {
    const std::string word = in_lower_case(given);
    on = word == "true" || word == "yes" || word == "on" || word == "1";
    if (!on && word != "false" && word != "no" && word != "off" && word != "0") {
      refuse("'{}' is neither true nor false", word);
    }
  });
  return on;
}

std::optional<int64_t> Arguments::integer(std::string_view name, int64_t min, int64_t max) const {
  std::optional<int64_t> value;
  each(name, [&](const std::string& word) {
    value = parse_integer(word);
    if (value < min || value > max) refuse("{} is not between {} and {}", word, min, max);
  });
  return value;
}

std::optional<double> Arguments::number(std::string_view name, double min, double max) const {
  std::optional<double> value;
  each(name, [&](const std::string& word) {
    value = parse_number(word);
    if (value < min || value > max) refuse("{} is not between {} and {}", word, min, max);
  });
  return value;
}

void Arguments::exclude(std::string_view first, std::string_view second) const {
  if (has(first) && has(second)) refuse("give --{} or --{}, not both", first, second);
}

void Arguments::each(std::string_view name,
                     const std::function<void(const std::string&)>& read) const {
  for (const auto& value : all(name))
    with_error_prefix(fmt::format("--{}", name), [&] { read(value); });
}

const Option* Command::find(std::string_view option) const {
  for (const auto& group : groups) {
    const auto found = std::ranges::find(group.options, option, &Option::name);
    if (found != group.options.end()) return &*found;
  }
  return nullptr;
}

std::vector<Option> Command::options() const {
  std::vector<Option> all;
  for (const auto& group : groups) std::ranges::copy(group.options, std::back_inserter(all));
  return all;
}

Strings Command::option_names() const {
  Strings names;
  for (const Option& option : options()) names.emplace_back(option.name);
  return names;
}

}  // namespace octavo::cli
