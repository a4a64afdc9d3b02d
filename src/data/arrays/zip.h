// ZIP archives, as in an .npz. libzip parses the directory, and uncompressed members stay in the
// mapped file, so that a large dataset is never loaded whole. The writer is our own, because
// libzip's must seek, and an AtomicFile only appends.
#pragma once

#include <string>
#include <vector>

#include "base/files/file.h"
#include "data/files/bytes.h"

namespace octavo {

struct ZipMember {
  std::string name;
  Blob contents;
};

bool is_zip(ByteSpan bytes);

// Members may be stored or deflated, with or without the 64-bit extensions.
std::vector<ZipMember> read_zip(const Blob& archive);

// Writes members uncompressed and with a fixed date.
class ZipWriter {
 public:
  explicit ZipWriter(const std::string& path) : file_(path) {}

  // The member's contents are `head` followed by `body`.
  void add(const std::string& name, ByteSpan head, ByteSpan body);
  void commit();  // Ends the archive. Only then does the file appear at `path`.

 private:
  AtomicFile file_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace octavo
