// Checks the files that the command line names, so that a mistake shows before the long work.
#pragma once

#include <fstream>
#include <string>

#include "cli/options/arguments.h"
#include "octavo/model.h"

namespace octavo::cli {

bool is_folder(const std::string& path);

// Throws unless `path` is a file that can be read.
std::ifstream open_input_file(const std::string& path);

// Returns the files that the command will write. Throws if one of them is also one of its inputs.
Strings output_paths(const Command& command, const Arguments& arguments);

// If the option is given, throws unless its file has one of the suffixes and can be written.
void check_output_file(const Arguments& arguments, std::string_view option,
                       const Strings& suffixes);

// Returns the checked value of --output, for a command that must write a model.
std::string model_output(const Arguments& arguments);

// Saves the model. Ctrl-C does not end the process in the middle of that (see InterruptGuard).
void save_model(const Model& model, const std::string& path);

}  // namespace octavo::cli
