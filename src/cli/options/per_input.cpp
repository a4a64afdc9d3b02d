#include "cli/options/per_input.h"

#include <algorithm>
#include <cctype>

#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

constexpr auto kNone = std::string_view::npos;

// Returns the position of the bracket that closes the one at `open`.
size_t closing_bracket(std::string_view text, size_t open) {
  std::string expected;
  for (size_t i = open; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') expected += text[i] == '(' ? ')' : ']';
    if (text[i] != ')' && text[i] != ']') continue;
    if (text[i] != expected.back()) break;
    expected.pop_back();
    if (expected.empty()) return i;
  }
  refuse("the brackets in '{}' do not match", text);
}

// Takes one group off the front of `text`.
Group take_group(std::string_view& text) {
  const size_t open = text.find_first_of("([");
  if (open == kNone) refuse("'{}' needs a value in brackets, as in a(1,2,3),b(4)", text);
  size_t close = closing_bracket(text, open);
  Group group{std::string(stripped(text.substr(0, open))),
              std::string(stripped(text.substr(open + 1, close - open - 1)))};
  if (text.substr(close + 1).starts_with("->")) {  // As in [n,c]->[c,n].
    const size_t next = close + 3;
    close = text.substr(next).starts_with('[') ? closing_bracket(text, next) : text.size() - 1;
    group = {group.name, std::string(text.substr(open, close + 1 - open))};
  }
  text = stripped(text.substr(close + 1));
  if (!text.empty() && text[0] != ',') refuse("expected a comma before '{}'", text);
  text.remove_prefix(std::min<size_t>(text.size(), 1));
  return group;
}

// Dynamic axes have no bounds, since the engine plans for each size as it meets it.
Dimension parse_range(std::string_view text, size_t dots) {
  const std::string_view low = text.substr(0, dots);
  const std::string_view high = text.substr(dots + 2);
  const int64_t min = low.empty() ? 0 : parse_integer(low);
  const int64_t max = high.empty() ? INT64_MAX : parse_integer(high);
  if (min < 0 || max < std::max<int64_t>(min, 1)) refuse("{} is not a range of sizes", text);
  if (min == max) return parse_dimension(low);
  if (min > 1 || !high.empty()) {
    console_observer().warning(fmt::format("{} is taken as ?: a dynamic axis has no bounds", text));
  }
  return {};
}

}  // namespace

std::vector<Group> parse_groups(std::string_view text) {
  text = stripped(text);
  std::string name;
  if (const size_t equals = text.rfind('='); equals != kNone) {
    name = stripped(text.substr(0, equals));
    text = stripped(text.substr(equals + 1));
  }
  const size_t open = text.find_first_of("([");
  if (open == kNone || text.find("->") < open) return {{name, std::string(text)}};
  std::vector<Group> groups;
  while (!text.empty()) groups.push_back(take_group(text));
  if (name.empty()) return groups;
  if (groups.size() > 1 || !groups[0].name.empty()) refuse("give one value after '{}='", name);
  groups[0].name = name;
  return groups;
}

void for_each_group(const Arguments& arguments, std::string_view option,
                    const std::function<void(const Group&)>& read) {
  arguments.each(option, [&](const std::string& text) {
    for (const Group& group : parse_groups(text)) read(group);
  });
}

Dimension parse_dimension(std::string_view text) {
  constexpr int64_t kMaxSize = int64_t{1} << 31;
  if (text == "?" || text == "-1") return {};
  if (const size_t dots = text.find(".."); dots != kNone) {
    return parse_range(text, dots);
  }
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0 &&
      std::ranges::all_of(text, in_name)) {
    return Dimension(std::string(text));
  }
  const int64_t size = parse_integer(text);
  if (size < 1 || size > kMaxSize) refuse("{} is not a size; write ? for a dynamic one", size);
  return size;
}

PartialShape parse_shape(std::string_view text) {
  std::string list(text);
  const bool is_one_name = list.ends_with('x') || list.find("x_") != kNone;  // As is max_len.
  if (list.find(',') == kNone && !is_one_name) std::ranges::replace(list, 'x', ',');
  PartialShape shape;
  if (list.empty()) return shape;
  for (const auto& part : comma_separated(list)) shape.push_back(parse_dimension(part));
  return shape;
}

}  // namespace octavo::cli
