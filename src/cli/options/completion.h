// Shell completion, written from the commands' own tables of options.
#pragma once

#include <string>
#include <vector>

#include "cli/options/arguments.h"

namespace octavo::cli {

// The script for `octavo --completion SHELL`. `words` are those after the option.
std::string completion_script(const Strings& words, const std::vector<Command>& commands);

}  // namespace octavo::cli
