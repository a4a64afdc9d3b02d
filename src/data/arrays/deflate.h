// Decompression of gzip (RFC 1952) and deflate (RFC 1951) data through zlib. The runtime library
// does not link zlib, so it must not call these.
#pragma once

#include <cstdint>

#include "data/arrays/spool.h"
#include "data/files/bytes.h"

namespace octavo {

bool is_gzip(ByteSpan bytes);

// Decompresses the first `length` bytes of a gzip file, or all of them if there are fewer.
Blob gunzip_start(ByteSpan bytes, uint64_t length);

// Decompresses a gzip file, or a bare deflate stream, which must hold exactly `size` bytes.
Blob gunzip(ByteSpan bytes, uint64_t size);
void inflate_raw(ByteSpan bytes, uint64_t size, Spool& spool);

// Throws if `size` is past the limit on what one file may decompress to.
void check_unpacked_size(uint64_t size);

uint32_t crc32_of(ByteSpan bytes, uint32_t so_far = 0);

}  // namespace octavo
