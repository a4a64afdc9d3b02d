#include "data/arrays/deflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/fatal_error.h"
#include "base/limits.h"

namespace octavo {
namespace {

constexpr int kGzip = MAX_WBITS + 16;
constexpr int kRawDeflate = -MAX_WBITS;

// Stops after `max_bytes` of output.
void decompress(ByteSpan bytes, int window_bits, uint64_t max_bytes, Spool& spool) {
  z_stream stream{};
  if (inflateInit2(&stream, window_bits) != Z_OK) out_of_memory();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&stream, inflateEnd);
  std::vector<std::byte> chunk(std::min<uint64_t>(max_bytes, 1 << 16));
  while (max_bytes > 0) {
    const size_t offered = std::min(bytes.size(), size_t{1} << 30);
    const size_t wanted = std::min<uint64_t>(chunk.size(), max_bytes);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = static_cast<uInt>(wanted);
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) out_of_memory();
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("the compressed data is truncated or damaged; copy the file again");
    }
    bytes = bytes.subspan(offered - stream.avail_in);
    spool.append(std::span(chunk).first(wanted - stream.avail_out));
    max_bytes -= wanted - stream.avail_out;
    if (status != Z_STREAM_END) continue;
    // A gzip file is a series of members, of which bgzip and cat make several.
    if (window_bits != kGzip || !is_gzip(bytes)) break;
    inflateReset(&stream);
  }
}

void decompress_exactly(ByteSpan bytes, int window_bits, uint64_t size, Spool& spool) {
  check_unpacked_size(size);
  const uint64_t start = spool.size();
  // Asking for one more byte shows any excess, and takes zlib past the last checksum.
  decompress(bytes, window_bits, size + 1, spool);
  if (spool.size() - start != size) {
    fail("it is truncated or damaged: it does not unpack to the {} bytes that it declares", size);
  }
}

}  // namespace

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

bool is_gzip(ByteSpan bytes) { return as_text(bytes).starts_with("\x1f\x8b\x08"); }

Blob gunzip_start(ByteSpan bytes, uint64_t length) {
  Spool spool;
  decompress(bytes, kGzip, length, spool);
  return spool.finish();
}

Blob gunzip(ByteSpan bytes, uint64_t size) {
  Spool spool;
  decompress_exactly(bytes, kGzip, size, spool);
  return spool.finish();
}

void inflate_raw(ByteSpan bytes, uint64_t size, Spool& spool) {
  decompress_exactly(bytes, kRawDeflate, size, spool);
}

void check_unpacked_size(uint64_t size) {
  limits::kUnpackedBytes.check(size, "the unpacked contents", "save it uncompressed");
}

uint32_t crc32_of(ByteSpan bytes, uint32_t so_far) {
  if (bytes.empty()) return so_far;  // Given a null pointer, zlib would start afresh.
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace octavo
