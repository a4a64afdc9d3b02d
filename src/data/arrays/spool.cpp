#include "data/arrays/spool.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/fatal_error.h"

namespace octavo {

void Spool::append(ByteSpan bytes) {
  constexpr size_t kMaxInMemory = size_t{16} << 20;
  memory_.insert(memory_.end(), bytes.begin(), bytes.end());
  if (memory_.size() >= kMaxInMemory) spill();
}

Blob Spool::finish() {
  if (spilled_ == 0) {
    auto owner = std::make_shared<std::vector<std::byte>>(std::move(memory_));
    return {*owner, owner};
  }
  spill();
  return map_file("its unpacked contents", std::move(file_));
}

void Spool::spill() {
  const char* const chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  if (spilled_ == 0) file_ = open_nameless(folder, 0600);
  if (file_.get() < 0 || !write_all(file_.get(), memory_)) {
    throw FatalError(fmt::format(
        "cannot unpack it in {}: {}; set TMPDIR to a folder with room, or save it uncompressed",
        folder, std::generic_category().message(errno)));
  }
  spilled_ += memory_.size();
  memory_.clear();
}

}  // namespace octavo
