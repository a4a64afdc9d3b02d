#pragma once

#include <string>

#include "cli/options/arguments.h"

namespace octavo::cli {

bool is_folder(const std::string& path);

// Throws unless `path` exists and is not a folder.
void expect_file(const std::string& path);

// `path` as seen from the folder that holds `file`.
std::string path_beside(const std::string& file, const std::string& path);

// Throws unless --output has one of these suffixes and can be written. Call it before the long
// work.
void check_output(const Arguments& arguments, const Strings& suffixes);

// The same for any option that names a file to write, if it is given.
void check_output_file(const Arguments& arguments, std::string_view option,
                       const Strings& suffixes);

// --output, checked, for a command that must write a model.
std::string model_output(const Arguments& arguments);

}  // namespace octavo::cli
