// Bytes from files, and checked reading of the integers in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/files/staged_file.h"

namespace octavo {

using ByteSpan = std::span<const std::byte>;

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Each of these throws if what it wants lies past the end.
ByteSpan slice(ByteSpan bytes, uint64_t offset, uint64_t length);
uint64_t little_endian(ByteSpan bytes, uint64_t offset, int length);
uint64_t big_endian(ByteSpan bytes, uint64_t offset, int length);

// A file that stays open beside its mapping.
struct Backing {
  Descriptor file;
  const std::byte* start = nullptr;
};

// Bytes together with what keeps them alive.
struct Blob {
  ByteSpan bytes;
  std::shared_ptr<void> owner;
  std::shared_ptr<const Backing> backing;  // Null unless they are mapped.

  Blob part(uint64_t offset, uint64_t length) const {
    return {slice(bytes, offset, length), owner, backing};
  }

  // It touches no mapped page, so reading a large file in any order does not grow the process.
  void copy(uint64_t offset, std::span<std::byte> to) const;

  // Gives back the memory of mapped pages that have been read, so that a pass over a large file
  // does not grow the process. They can still be read again.
  void release(uint64_t offset, uint64_t length) const;
};

Blob map_file(const std::string& path);

}  // namespace octavo
