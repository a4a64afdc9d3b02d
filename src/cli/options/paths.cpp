#include "cli/options/paths.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace octavo::cli {
namespace {

namespace fs = std::filesystem;

fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

std::string suffix_of(const fs::path& path) { return in_lower_case(path.extension().string()); }

}  // namespace

bool is_folder(const std::string& path) { return fs::is_directory(status_of(path)); }

void expect_file(const std::string& path) {
  if (!fs::exists(status_of(path))) refuse("{}: there is no such file", path);
  if (fs::is_directory(status_of(path))) refuse("{}: this is a folder, not a file", path);
}

std::string path_beside(const std::string& file, const std::string& path) {
  return fs::path(file).parent_path() / path;
}

void check_output(const Arguments& arguments, const Strings& suffixes) {
  check_output_file(arguments, "output", suffixes);
}

void check_output_file(const Arguments& arguments, std::string_view option,
                       const Strings& suffixes) {
  if (!arguments.has(option)) return;
  const std::string path = arguments.text(option);
  if (fs::exists(status_of(path)) && !fs::is_regular_file(status_of(path))) {
    refuse("{}: this is a folder or a device; name a file to write", path);
  }
  if (std::ranges::count(suffixes, suffix_of(path)) == 0) {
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
  check_output(arguments, {".onnx", ".oct"});
  return path;
}

}  // namespace octavo::cli
