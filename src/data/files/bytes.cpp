#include "data/files/bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace octavo {

ByteSpan slice(ByteSpan bytes, uint64_t offset, uint64_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) {
    fail("the file is truncated or damaged: {} bytes are wanted at offset {}, of {} in all", length,
         offset, bytes.size());
  }
  return bytes.subspan(offset, length);
}

uint64_t little_endian(ByteSpan bytes, uint64_t offset, int length) {
  const ByteSpan field = slice(bytes, offset, length);
  uint64_t value = 0;
  for (int i = length - 1; i >= 0; --i) value = value << 8 | static_cast<uint64_t>(field[i]);
  return value;
}

uint64_t big_endian(ByteSpan bytes, uint64_t offset, int length) {
  uint64_t value = 0;
  for (const std::byte byte : slice(bytes, offset, length)) {
    value = value << 8 | static_cast<uint64_t>(byte);
  }
  return value;
}

void Blob::copy(uint64_t offset, std::span<std::byte> to) const {
  const ByteSpan from = slice(bytes, offset, to.size());
  if (!backing) {
    std::ranges::copy(from, to.begin());
  } else if (!read_at(backing->file, from.data() - backing->start, to)) {
    fail("the file was cut short or became unreadable while in use");
  }
}

void Blob::release(uint64_t offset, uint64_t length) const {
  if (!backing) return;
  // On a page fault, the kernel also maps the neighbouring pages.
  constexpr uint64_t kMargin = uint64_t{2} << 20;
  const auto page = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  const std::byte* begin = bytes.data() + (offset - std::min(offset, kMargin));
  const std::byte* end = bytes.data() + std::min<uint64_t>(bytes.size(), offset + length + kMargin);
  begin -= reinterpret_cast<uintptr_t>(begin) % page;
  ::madvise(const_cast<std::byte*>(begin), end - begin, MADV_DONTNEED);
}

Blob map_file(const std::string& path, Descriptor opened) {
  const auto file = std::make_shared<MappedFile>(path, opened);
  if (!file->is_mapped()) return {file->bytes(), file};
  return {file->bytes(), file,
          std::make_shared<Backing>(Backing{std::move(opened), file->bytes().data()})};
}

}  // namespace octavo
