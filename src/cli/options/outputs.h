#pragma once

#include "cli/options/arguments.h"

namespace octavo::cli {

// Runs a command so that the files that it writes appear together or not at all, and none of them
// replaces a file that it reads.
ExitStatus run_with_outputs(const Command& command, const Arguments& arguments);

}  // namespace octavo::cli
