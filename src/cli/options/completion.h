// Generates the completion scripts for bash, zsh and fish from the commands' tables of options.
#pragma once

#include <string>
#include <vector>

#include "cli/options/arguments.h"

namespace octavo::cli {

// Returns what `octavo --completion SHELL` prints. `words` are the words after the option.
std::string completion_script(const Strings& words, const std::vector<Command>& commands);

}  // namespace octavo::cli
