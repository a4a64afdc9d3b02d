// Names of files, and the contents of folders.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace octavo {

// Returns the extension in lower case and without the dot, or "" if there is none.
std::string extension_of(std::string_view path);
bool has_extension(std::string_view path, std::initializer_list<std::string_view> extensions);
std::string_view without_extension(std::string_view path);

// The part up to and including the last slash, and the rest. The folder of a bare name is empty.
std::string folder_of(std::string_view path);
std::string_view file_name_of(std::string_view path);

// Joins the two. Returns `path` alone if it is absolute or `folder` is empty.
std::string path_in(std::string_view folder, std::string_view path);

bool is_file(const std::string& path);
bool is_folder(const std::string& path);

// Returns the path of the file `written` in `folder`, or "" if there is no such file. If the name
// as written is not found, its backslashes are taken for slashes.
std::string find_file(std::string_view folder, std::string_view written);

// Returns the names directly in `folder`, in byte order, without the hidden ones. A name is hidden
// if it starts with a dot, or is that of a system's folder, as for thumbnails or deleted files.
std::vector<std::string> names_in(const std::string& folder);

struct FolderContents {
  std::vector<std::string> files;    // At any depth, relative to the folder.
  std::vector<std::string> folders;  // Only the direct subfolders.
};

// Lists a folder recursively, in byte order, following links. It leaves out hidden folders and
// their contents, but it does list hidden files.
FolderContents list_folder(const std::string& folder);

}  // namespace octavo
