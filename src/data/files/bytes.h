// Views of the bytes of mapped files, and bounds-checked reading of the integers in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/files/file.h"

namespace octavo {

using ByteSpan = std::span<const std::byte>;

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Each throws if [offset, offset + length) reaches past the end of `bytes`.
ByteSpan slice(ByteSpan bytes, uint64_t offset, uint64_t length);
uint64_t little_endian(ByteSpan bytes, uint64_t offset, int length);
uint64_t big_endian(ByteSpan bytes, uint64_t offset, int length);

// The open file behind a mapping, and the address at which it is mapped.
struct Backing {
  Descriptor file;
  const std::byte* start = nullptr;
};

// A range of bytes, with the owner that keeps them alive.
struct Blob {
  ByteSpan bytes;
  std::shared_ptr<void> owner;
  std::shared_ptr<const Backing> backing;  // Null unless the bytes are mapped from a file.

  Blob part(uint64_t offset, uint64_t length) const {
    return {slice(bytes, offset, length), owner, backing};
  }

  // Fills `to` from `offset` on. A mapped file is read by pread(), to keep resident memory small.
  void copy(uint64_t offset, std::span<std::byte> to) const;

  // Evicts the mapped pages in and near this range from resident memory. They can be read again.
  void release(uint64_t offset, uint64_t length) const;
};

// Maps a whole file. The first form maps `opened`, and uses `path` only in errors.
Blob map_file(const std::string& path, Descriptor opened);
inline Blob map_file(const std::string& path) { return map_file(path, open_to_read(path)); }

}  // namespace octavo
