// Decompression of gzip (RFC 1952) and deflate (RFC 1951) data through zlib. The runtime library
// does not link zlib, so it must not call these.
#pragma once

#include <cstdint>
#include <vector>

#include "data/files/bytes.h"

namespace octavo {

// A growing buffer for decompressed data, which may be larger than the memory. It keeps up to
// 16 MiB in memory, and spills anything larger to a nameless file in $TMPDIR.
class Spool {
 public:
  void append(ByteSpan bytes);
  uint64_t size() const { return spilled_ + memory_.size(); }

  // Returns all the bytes. The spool must not be used afterwards.
  Blob finish();

 private:
  void spill();

  std::vector<std::byte> memory_;
  Descriptor file_;
  uint64_t spilled_ = 0;
};

bool is_gzip(ByteSpan bytes);

// Returns the first `length` decompressed bytes of a gzip file, or all of them if there are fewer.
Blob gunzip_start(ByteSpan bytes, uint64_t length);

// Decompresses a gzip file, or a bare deflate stream, which must unpack to exactly `size` bytes.
Blob gunzip(ByteSpan bytes, uint64_t size);
void inflate_raw(ByteSpan bytes, uint64_t size, Spool& spool);

// Throws if `size` is past the limit on what one file may decompress to.
void check_unpacked_size(uint64_t size);

uint32_t crc32_of(ByteSpan bytes, uint32_t so_far = 0);  // `so_far` is that of earlier bytes.

}  // namespace octavo
