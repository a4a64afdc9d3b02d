// Names of files, and the contents of folders.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

// In lower case and without the dot; empty if there is none.
std::string extension_of(std::string_view path);
bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions);
std::string_view without_extension(std::string_view path);

// The parts before and after the last slash. The folder of a bare name is empty.
std::string folder_of(std::string_view path);
std::string_view file_name_of(std::string_view path);

// `path` itself if it is absolute or `folder` is empty.
std::string path_in(std::string_view folder, std::string_view path);

bool is_file(const std::string& path);
bool is_folder(const std::string& path);

// The path of the file that `written` names in `folder`, taking backslashes for slashes if need
// be. Empty if there is none.
std::string find_file(std::string_view folder, std::string_view written);

// The names of the files and folders directly in a folder, in byte order, but for hidden ones.
std::vector<std::string> names_in(const std::string& folder);

struct FolderContents {
  std::vector<std::string> files;    // At any depth, relative to the folder.
  std::vector<std::string> folders;  // Those directly in it.
};

// Both lists are in byte order. Links are followed; hidden folders are not entered, nor those
// in which a system keeps thumbnails or deleted files.
FolderContents list_folder(const std::string& folder);

}  // namespace octavo
