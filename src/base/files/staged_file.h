// Atomic replacement of files. A file is written without a name (O_TMPFILE), and is linked into its
// folder only when it is complete, so that not even a killed process leaves part of it at its path.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace octavo {

// Owns a file descriptor, or none if the number is -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

// Creates a file on the disk of `folder` that disappears when it is closed. On failure, the
// descriptor is -1 and errno is set.
Descriptor open_nameless(const std::string& folder, mode_t mode);

// Returns false and sets errno if it fails.
bool write_all(int descriptor, std::span<const std::byte> bytes);

// Throws an error for `path` that gives errno as the reason.
[[noreturn]] void cannot_write(const std::string& path);

// Where a file that is written to `path` ends up: an absolute path, after any symbolic links.
std::string destination_of(const std::string& path);

// Throws if a write-protected file is at `path`. A rename alone would replace it regardless.
void refuse_write_protected(const std::string& path);

// A complete nameless file, and the path that it is meant for.
struct StagedFile {
  std::string path;
  Descriptor descriptor;
};

// Moves every file to its path, with the permissions of the file that it replaces. On failure,
// throws and restores the files that were already replaced, if the file system can swap two names.
void put_in_place(const std::vector<StagedFile>& files);

}  // namespace octavo
