#include "octavo/layout.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace octavo {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view kScalar = "**SCALAR**";
constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kUnnamed = "?";

std::string canonical(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
      {"B", "N"},      {"BATCH", "N"}, {"CHANNEL", "C"}, {"CHANNELS", "C"},
      {"HEIGHT", "H"}, {"WIDTH", "W"}, {"DEPTH", "D"}};
  std::string upper;
  for (const unsigned char c : name) upper += static_cast<char>(std::toupper(c));
  for (const auto& [alias, meaning] : kAliases) {
    if (upper == alias) return std::string(meaning);
  }
  return upper;
}

Names split_short_form(std::string_view text) {
  Names parts;
  while (!text.empty()) {
    const size_t length = text.starts_with(kEllipsis) ? kEllipsis.size() : 1;
    parts.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return parts;
}

Names split_bracket_form(std::string_view text) {
  if (!text.ends_with(']')) fail("the closing bracket is missing");
  Names parts;
  for (const auto part : split(text.substr(1, text.size() - 2), ','))
    parts.emplace_back(trim(part));
  return parts;
}

void check_name(std::string_view name) {
  if (name.empty()) fail("a name is empty; write ? for an axis without one");
  if (name == kUnnamed) return;
  if (name.find('.') != std::string_view::npos) fail("a dot is stray; an ellipsis has three");
  if (!std::ranges::all_of(name,
                           [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; })) {
    fail("'{}' is not a name; use letters, digits and _, as in NCHW or [batch,time]", name);
  }
}

std::optional<int64_t> position(const Names& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end() || name == kUnnamed) return std::nullopt;
  return found - names.begin();
}

}  // namespace

Layout::Layout(std::string_view text) {
  text = trim(text);
  if (text.empty()) return;
  ellipsis_ = false;
  if (text == kScalar) return;
  at_place(fmt::format("layout '{}'", text), [&] {
    for (const auto& part : text[0] == '[' ? split_bracket_form(text) : split_short_form(text)) {
      if (part == kEllipsis) {
        if (std::exchange(ellipsis_, true)) fail("there may be only one ellipsis");
        continue;
      }
      check_name(part);
      if (has(part)) fail("the name {} is repeated", canonical(part));
      (ellipsis_ ? trailing_ : leading_).push_back(canonical(part));
    }
  });
}

Layout Layout::scalar() { return Layout(kScalar); }

bool Layout::has(std::string_view name) const {
  const std::string key = canonical(name);
  return position(leading_, key) || position(trailing_, key);
}

int64_t Layout::index_of(std::string_view name) const {
  const std::string key = canonical(name);
  if (const auto index = position(leading_, key)) return *index;
  if (const auto index = position(trailing_, key)) return *index - std::ssize(trailing_);
  fail("layout {} has no axis {}", to_string(), key);
}

std::optional<int64_t> Layout::rank() const {
  if (ellipsis_) return std::nullopt;
  return std::ssize(leading_);
}

Names Layout::axes(int64_t rank) const {
  const int64_t spare = rank - std::ssize(leading_) - std::ssize(trailing_);
  if (spare < 0 || (spare > 0 && !ellipsis_)) {
    fail("layout {} does not fit a tensor of rank {}", to_string(), rank);
  }
  Names names = leading_;
  names.insert(names.end(), spare, std::string(kUnnamed));
  names.insert(names.end(), trailing_.begin(), trailing_.end());
  return names;
}

std::vector<int64_t> Layout::permutation_to(const Layout& target, int64_t rank) const {
  const Names from = axes(rank);
  const Names to = target.axes(rank);
  std::vector<int64_t> spare;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!position(to, from[axis])) spare.push_back(axis);
  }
  std::vector<int64_t> permutation;
  auto next = spare.begin();
  for (const auto& name : to) {
    const auto match = position(from, name);
    const int64_t axis = match ? *match : *next++;
    // An axis may gain or lose a name, but not trade it for another.
    if (!match && name != kUnnamed && from[axis] != kUnnamed) {
      fail("layout {} cannot become {}: it has no axis {}", to_string(), target.to_string(), name);
    }
    permutation.push_back(axis);
  }
  return permutation;
}

std::string Layout::to_string() const {
  if (rank() == 0) return std::string(kScalar);
  Names parts = leading_;
  if (ellipsis_) parts.emplace_back(kEllipsis);
  parts.insert(parts.end(), trailing_.begin(), trailing_.end());
  return "[" + join(parts, ",") + "]";
}

}  // namespace octavo
