#include "data/files/paths.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

struct WalkState {
  std::vector<fs::path> ancestors;
  std::map<fs::path, int> visits;
};

bool is_hidden(const std::string& name) {
  constexpr std::array kSystemFolders = {"__macosx",     "@eadir",
                                         "#recycle",     "#snapshot",
                                         "@recycle",     "@recently-snapshot",
                                         "$recycle.bin", "system volume information",
                                         "lost+found",   "__pycache__"};
  return name.starts_with('.') || std::ranges::count(kSystemFolders, lower_case(name)) > 0;
}

void walk(const fs::path& folder, const std::string& prefix, WalkState& state,
          FolderContents& contents) {
  // Folders that link to one another have a number of paths that grows exponentially.
  constexpr int kMaxVisits = 100;
  std::vector<fs::path>& ancestors = state.ancestors;
  fs::path real = fs::canonical(folder);
  if (std::ranges::find(ancestors, real) != ancestors.end()) return;  // A link to an ancestor.
  if (++state.visits[real] > kMaxVisits) {
    fail("{}: links lead to this folder in more than {} ways; remove them, or give a list file",
         real.string(), kMaxVisits);
  }
  ancestors.push_back(std::move(real));
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (std::error_code broken_link; !entry.is_directory(broken_link)) {
      contents.files.push_back(prefix + name);
    } else if (!is_hidden(name)) {
      if (prefix.empty()) contents.folders.push_back(name);
      walk(entry.path(), prefix + name + "/", state, contents);
    }
  }
  ancestors.pop_back();
}

}  // namespace

std::string_view without_extension(std::string_view path) {
  const size_t dot = path.find_last_of("./");
  return dot != path.npos && path[dot] == '.' ? path.substr(0, dot) : path;
}

std::string extension_of(std::string_view path) {
  return lower_case(path.substr(std::min(path.size(), without_extension(path).size() + 1)));
}

bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::find(extensions, extension_of(path)) != extensions.end();
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string folder_of(std::string_view path) {
  return std::string(path.substr(0, path.size() - file_name_of(path).size()));
}

std::string path_in(std::string_view folder, std::string_view path) {
  if (folder.empty() || path.starts_with('/')) return std::string(path);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", path);
}

bool is_file(const std::string& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

bool is_folder(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

std::string find_file(std::string_view folder, std::string_view written) {
  if (std::string path = path_in(folder, written); is_file(path)) return path;
  if (written.find('\\') == written.npos) return {};
  std::string slashed(written);
  std::ranges::replace(slashed, '\\', '/');
  return find_file(folder, slashed);
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, unreadable), end; entry != end;
       entry.increment(unreadable)) {
    if (std::string name = entry->path().filename(); !is_hidden(name)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

FolderContents list_folder(const std::string& folder) {
  FolderContents contents;
  try {
    WalkState state;
    walk(folder, "", state, contents);
  } catch (const fs::filesystem_error& error) {
    fail("{}: cannot list this folder: {}", error.path1().empty() ? folder : error.path1().string(),
         error.code().message());
  }
  std::ranges::sort(contents.files);
  std::ranges::sort(contents.folders);
  return contents;
}

}  // namespace octavo
