// Files that have no name until they are complete, so that not even a kill leaves a part behind.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace octavo {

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

// A file on the disk of `folder` that goes away when it is closed. Like open(), it returns -1 and
// sets errno if it fails.
int open_nameless(const std::string& folder, mode_t mode);

// Returns false and sets errno if it fails.
bool write_all(int descriptor, std::span<const std::byte> bytes);

// Throws, with errno's reason.
[[noreturn]] void cannot_write(const std::string& path);

// Where a file that is written to `path` ends up: an absolute path, after any symbolic links.
std::string destination_of(const std::string& path);

// Throws if the user has taken away the right to write a file at `path`. Renaming would ignore it.
void refuse_write_protected(const std::string& path);

// A complete nameless file, and the path that it is meant for.
struct StagedFile {
  std::string path;
  Descriptor descriptor;
};

// Puts all of them in place, with the permissions of the files that they replace, or throws and
// leaves those as they were.
void put_in_place(const std::vector<StagedFile>& files);

}  // namespace octavo
