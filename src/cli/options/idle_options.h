// Options that have nothing to do in a run. None is passed over in silence.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "cli/options/arguments.h"

namespace octavo::cli {

// Moves options that a command has no use for into a last group, with the reason as their help.
// They stay accepted, so that a script can give all commands the same ones.
std::vector<OptionGroup> set_aside(std::vector<OptionGroup> groups,
                                   std::initializer_list<std::string_view> names,
                                   std::string_view reason);

// Warns of those that are given.
void warn_of_options_set_aside(const Command& command, const Arguments& arguments);

// If the option is given: "--OPTION has no effect: REASON".
void warn_if_given(const Arguments& arguments, std::string_view option, std::string_view reason);

}  // namespace octavo::cli
