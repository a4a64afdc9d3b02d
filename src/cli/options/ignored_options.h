// Options that a command accepts but that have no effect. One that is given on the command line
// or in a job file (--config) draws a warning.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "cli/options/arguments.h"

namespace octavo::cli {

// Moves options that a command has no use for into a last group, with the reason as their help.
// They stay accepted, so that a script can give all commands the same ones.
std::vector<OptionGroup> mark_ignored(std::vector<OptionGroup> groups,
                                      std::initializer_list<std::string_view> names,
                                      std::string_view reason);

// Applies mark_ignored() to --isa and --device, for a command that runs no model.
std::vector<OptionGroup> ignore_engine_options(std::vector<OptionGroup> groups);

// Warns of each option that mark_ignored() has moved, if the user gave it.
void warn_of_ignored_options(const Command& command, const Arguments& arguments);

// Warns "--OPTION has no effect: REASON" if the user gave the option.
void warn_if_given(const Arguments& arguments, std::string_view option, std::string_view reason);

}  // namespace octavo::cli
