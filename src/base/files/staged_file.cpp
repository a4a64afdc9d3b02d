#include "base/files/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <list>
#include <system_error>

#include "base/error.h"
#include "base/function_ref.h"

namespace octavo {
namespace {

namespace fs = std::filesystem;

// Calls `create` with new names in `folder` until one is free. Returns that name, or "" on failure.
std::string with_free_name(const fs::path& folder, FunctionRef<bool(const char*)> create) {
  static std::atomic<unsigned> serial{0};
  while (true) {
    std::string name = folder / fmt::format(".octavo-{}-{}.tmp", ::getpid(), serial++);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) return {};
  }
}

std::string create_in(const fs::path& folder, mode_t mode, int& descriptor) {
  return with_free_name(folder, [&](const char* name) {
    descriptor = ::open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return descriptor >= 0;
  });
}

bool copy_all(int source, int target) {
  std::vector<std::byte> chunk(size_t{1} << 20);
  for (off_t at = 0;;) {
    const ssize_t count = ::pread(source, chunk.data(), chunk.size(), at);
    if (count <= 0) return count == 0 && ::fsync(target) == 0;
    if (!write_all(target, std::span(chunk).first(count))) return false;
    at += count;
  }
}

// Replaces one file in two phases. prepare() does everything that can run out of disk space, and
// runs for all files before apply() renames the first.
class Replacement {
 public:
  explicit Replacement(const StagedFile& file)
      : file_(file), destination_(destination_of(file.path)) {}
  ~Replacement() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  void prepare() {
    const int source = file_.descriptor.get();
    struct stat status {};
    replaces_ = ::stat(destination_.c_str(), &status) == 0;
    if (replaces_ && !S_ISREG(status.st_mode)) fail("{}: this is no longer a file", file_.path);
    if (!replaces_ && ::fstat(source, &status) != 0) cannot_write(file_.path);
    const auto inherit = [&](int descriptor) {
      // Either may be refused: only root can give a file away, and FAT has no permissions.
      [[maybe_unused]] const int refused = ::fchown(descriptor, status.st_uid, status.st_gid);
      ::fchmod(descriptor, status.st_mode & 0777);
    };

    const fs::path folder = fs::path(destination_).parent_path();
    const std::string handle = fmt::format("/proc/self/fd/{}", source);
    inherit(source);
    temporary_ = with_free_name(folder, [&](const char* name) {
      return ::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
    if (!temporary_.empty()) {
      if (::fsync(source) != 0) cannot_write(file_.path);
      return;
    }
    // Some file systems, such as NFS, cannot name a nameless file.
    int target = -1;
    temporary_ = create_in(folder, 0600, target);
    const Descriptor closer(target);
    if (target < 0 || !copy_all(source, target)) cannot_write(file_.path);
    inherit(target);
  }

  // Where the file system can, the earlier file takes the temporary name, ready for undo().
  bool apply() {
    if (replaces_ && exchange()) return true;
    if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) return false;
    temporary_.clear();
    return true;
  }

  void undo() {
    if (!replaces_) {
      ::unlink(destination_.c_str());
    } else if (!temporary_.empty() && !exchange()) {
      temporary_.clear();  // It is the only copy of the earlier file.
    }
  }

  const std::string& path() const { return file_.path; }

 private:
  bool exchange() const {
    return ::renameat2(AT_FDCWD, temporary_.c_str(), AT_FDCWD, destination_.c_str(),
                       RENAME_EXCHANGE) == 0;
  }

  const StagedFile& file_;
  std::string destination_;
  std::string temporary_;
  bool replaces_ = false;
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor open_nameless(const std::string& folder, mode_t mode) {
  int descriptor = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  const std::string name = descriptor < 0 ? create_in(folder, mode, descriptor) : "";
  if (!name.empty()) ::unlink(name.c_str());
  return Descriptor(descriptor);
}

bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
  return true;
}

void cannot_write(const std::string& path) {
  const int code = errno;
  // The bytes to be written lay in a mapped file, and are gone.
  if (code == EFAULT) fail("{}: cannot write: an input file was cut short while in use", path);
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  fail("{}: cannot write: {}; {}", path, std::generic_category().message(code),
       full ? "make room, or write to another disk"
            : "check that the folder exists and is writable");
}

std::string destination_of(const std::string& path) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  // weakly_canonical() would stop at a link whose target does not exist yet.
  for (int links = 0; links < kMaxLinks && fs::is_symlink(place, error); ++links) {
    place = place.parent_path() / fs::read_symlink(place, error);
  }
  const fs::path folder = fs::canonical(place.parent_path(), error);
  return error ? place : folder / place.filename();
}

void refuse_write_protected(const std::string& path) {
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES &&
      ::access(path.c_str(), F_OK) == 0) {
    fail("{}: cannot write: it is write-protected; remove it, or give another name", path);
  }
}

void put_in_place(const std::vector<StagedFile>& files) {
  std::list<Replacement> replacements;
  for (const StagedFile& file : files) replacements.emplace_back(file).prepare();
  for (auto next = replacements.begin(); next != replacements.end(); ++next) {
    if (next->apply()) continue;
    const int code = errno;
    for (auto done = replacements.begin(); done != next; ++done) done->undo();
    errno = code;
    cannot_write(next->path());
  }
}

}  // namespace octavo
