// The commands of the `octavo` program. Each is defined in the file of its name in commands/.
#pragma once

#include "cli/options/arguments.h"

namespace octavo::cli {

Command quantize_command();
Command tune_command();
Command calibrate_command();
Command eval_command();
Command check_command();
Command run_command();
Command bench_command();
Command profile_command();
Command inspect_command();
Command compile_command();
Command synth_command();

// Returns what `octavo --completion SHELL` prints. `words` are the words after the option.
std::string completion_script(const Strings& words, const std::vector<Command>& commands);

// Runs the command line `words`, which leaves out the program's name. It prints any error itself.
ExitStatus run_program(const Strings& words);

}  // namespace octavo::cli
