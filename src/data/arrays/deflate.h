// All that needs zlib, which the runtime library does without.
#pragma once

#include <cstdint>

#include "data/arrays/bytes.h"
#include "data/arrays/spool.h"

namespace octavo {

bool is_gzip(ByteSpan bytes);

// The start of what a gzip file holds: `length` bytes, or all if there are fewer.
Blob gunzip_start(ByteSpan bytes, uint64_t length);

// Decompresses a gzip file, or a bare deflate stream, which must hold exactly `size` bytes.
Blob gunzip(ByteSpan bytes, uint64_t size);
void inflate_raw(ByteSpan bytes, uint64_t size, Spool& spool);

// Throws unless so much may be unpacked from one file.
void check_unpacked_size(uint64_t size);

uint32_t crc32_of(ByteSpan bytes, uint32_t so_far = 0);

}  // namespace octavo
