#include "cli/options/ignored_options.h"

#include <algorithm>

#include "cli/terminal/console.h"

namespace octavo::cli {
namespace {

constexpr std::string_view kTitle = "Accepted as in the other commands, but without effect";

}  // namespace

std::vector<OptionGroup> mark_ignored(std::vector<OptionGroup> groups,
                                      std::initializer_list<std::string_view> names,
                                      std::string_view reason) {
  std::vector<Option> ignored;
  const auto named = [&](const Option& option) {
    return std::ranges::count(names, option.name) > 0;
  };
  for (OptionGroup& group : groups) {
    std::ranges::copy_if(group.options, std::back_inserter(ignored), named);
    std::erase_if(group.options, named);
  }
  if (groups.back().title != kTitle) groups.push_back({kTitle});
  for (const Option& option : ignored) groups.back().options.emplace_back(option).help = reason;
  return groups;
}

std::vector<OptionGroup> ignore_engine_options(std::vector<OptionGroup> groups) {
  return mark_ignored(std::move(groups), {"isa", "device"},
                      "no model is run, and a written one serves every CPU");
}

void warn_of_ignored_options(const Command& command, const Arguments& arguments) {
  if (command.groups.empty() || command.groups.back().title != kTitle) return;
  for (const Option& option : command.groups.back().options)
    warn_if_given(arguments, option.name, option.help);
}

void warn_if_given(const Arguments& arguments, std::string_view option, std::string_view reason) {
  if (arguments.has(option))
    report("warning", fmt::format("--{} has no effect: {}", option, reason));
}

}  // namespace octavo::cli
