#include "support/files.h"

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/files/file.h"

namespace octavo::testing {

std::string source_path(std::string_view relative) {
  return fmt::format("{}/{}", OCTAVO_SOURCE_DIR, relative);
}

std::string shared_path(std::string_view relative) {
  const char* root = std::getenv("OCTAVO_SHARED");
  return fmt::format("{}/{}", root != nullptr ? root : source_path("../shared"), relative);
}

bool absent(const std::string& path) {
  if (std::filesystem::exists(path)) return false;
  if (std::getenv("OCTAVO_NO_SKIPS") != nullptr) fail("{} is absent, and no test may skip", path);
  return true;
}

TempFolder::TempFolder() {
  const char* kept = std::getenv("OCTAVO_KEEP_FILES");
  root_ = (kept != nullptr ? kept : std::filesystem::temp_directory_path()) / "octavo-XXXXXX";
  if (::mkdtemp(root_.data()) == nullptr) fail("cannot make {}", root_);
}

TempFolder::~TempFolder() {
  if (std::getenv("OCTAVO_KEEP_FILES") != nullptr) return;  // As seeds, for scripts/fuzz.sh.
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TempFolder::path(std::string_view name) const {
  return name.empty() ? root_ : fmt::format("{}/{}", root_, name);
}

std::string TempFolder::write(std::string_view name, std::string_view contents) const {
  std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
  write_file(path(name), contents);
  return path(name);
}

}  // namespace octavo::testing
