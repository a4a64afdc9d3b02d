#include "cli/options/paths.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "cli/terminal/signals.h"

namespace octavo::cli {
namespace {

namespace fs = std::filesystem;

fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

// The options that name a file to write. Every other option that takes a path names one to read.
constexpr std::array<std::string_view, 8> kWritingOptions = {
    "output", "save-recipe", "save-expected", "report", "csv", "dot", "svg", "trace"};

bool same_file(const std::string& a, const std::string& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

// The library protects the files that it reads itself, but it never sees a job file, for example.
void refuse_named_inputs(const Command& command, const Arguments& arguments,
                         const std::string& output) {
  Strings options = {"model", "input"};
  for (const Option& option : command.options()) {
    if (option.is_path() && std::ranges::count(kWritingOptions, option.name) == 0)
      options.emplace_back(option.name);
  }
  for (const std::string& option : options) {
    for (const std::string& input : arguments.all(option)) {
      // An operand may be NAME=FILE.
      if (same_file(input, output) || same_file(input.substr(input.find('=') + 1), output)) {
        refuse("{}: the output would overwrite an input; give another name", output);
      }
    }
  }
}

}  // namespace

bool is_folder(const std::string& path) { return fs::is_directory(status_of(path)); }

std::ifstream open_input_file(const std::string& path) {
  if (!fs::exists(status_of(path))) refuse("{}: there is no such file", path);
  if (is_folder(path)) refuse("{}: this is a folder, not a file", path);
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("{}: the file cannot be read", path);
  return file;
}

Strings output_paths(const Command& command, const Arguments& arguments) {
  Strings paths;
  for (const std::string_view option : kWritingOptions) {
    if (!arguments.has(option)) continue;
    refuse_named_inputs(command, arguments, paths.emplace_back(arguments.text(option)));
  }
  return paths;
}

void check_output_file(const Arguments& arguments, std::string_view option,
                       const Strings& suffixes) {
  if (!arguments.has(option)) return;
  const std::string path = arguments.text(option);
  if (fs::exists(status_of(path)) && !fs::is_regular_file(status_of(path))) {
    refuse("{}: this is a folder or a device; name a file to write", path);
  }
  if (std::ranges::count(suffixes, in_lower_case(fs::path(path).extension())) == 0) {
    refuse("{}: the output's name must end in {}", path, joined(suffixes, " or "));
  }
  const fs::path folder = fs::path(path).has_parent_path() ? fs::path(path).parent_path() : ".";
  if (!fs::is_directory(status_of(folder))) {
    refuse("{}: cannot write: the folder {} does not exist; create it", path, folder.string());
  }
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse("{}: cannot write: the folder {} is not writable", path, folder.string());
  }
}

std::string model_output(const Arguments& arguments) {
  std::string path = arguments.required("output", "name the file to write, as in -o out.onnx");
  check_output_file(arguments, "output", {".onnx", ".oct"});
  return path;
}

void save_model(const Model& model, const std::string& path) {
  const InterruptGuard guard;
  model.save(path);
}

}  // namespace octavo::cli
