#include "data/arrays/spool.h"

#include <sys/mman.h>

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
  void* start = ::mmap(nullptr, spilled_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                       file_.get(), 0);
  if (start == MAP_FAILED) out_of_memory(spilled_);
  const auto* const first = static_cast<const std::byte*>(start);
  return {{first, spilled_},
          {start, [size = spilled_](void* pages) { ::munmap(pages, size); }},
          std::make_shared<Backing>(Backing{std::move(file_), first})};
}

void Spool::spill() {
  const char* const chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  if (spilled_ == 0) file_ = Descriptor(open_nameless(folder, 0600));
  if (file_.get() < 0 || !write_all(file_.get(), memory_)) {
    throw FatalError(fmt::format(
        "cannot unpack it in {}: {}; set TMPDIR to a folder with room, or save it uncompressed",
        folder, std::generic_category().message(errno)));
  }
  spilled_ += memory_.size();
  memory_.clear();
}

}  // namespace octavo
