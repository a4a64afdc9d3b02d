#include "cli/options/idle_options.h"

#include <algorithm>

#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

constexpr std::string_view kTitle = "Accepted as in the other commands, but without effect";

}  // namespace

std::vector<OptionGroup> set_aside(std::vector<OptionGroup> groups,
                                   std::initializer_list<std::string_view> names,
                                   std::string_view reason) {
  std::vector<Option> idle;
  const auto named = [&](const Option& option) {
    return std::ranges::count(names, option.name) > 0;
  };
  for (OptionGroup& group : groups) {
    std::ranges::copy_if(group.options, std::back_inserter(idle), named);
    std::erase_if(group.options, named);
  }
  if (groups.back().title != kTitle) groups.push_back({kTitle});
  for (const Option& option : idle) groups.back().options.emplace_back(option).help = reason;
  return groups;
}

void warn_of_options_set_aside(const Command& command, const Arguments& arguments) {
  if (command.groups.empty() || command.groups.back().title != kTitle) return;
  for (const Option& option : command.groups.back().options)
    warn_if_given(arguments, option.name, option.help);
}

void warn_if_given(const Arguments& arguments, std::string_view option, std::string_view reason) {
  if (arguments.has(option))
    report("warning", fmt::format("--{} has no effect: {}", option, reason));
}

}  // namespace octavo::cli
