// A growing buffer for decompressed data, which may be larger than the memory.
#pragma once

#include <cstdint>
#include <vector>

#include "data/files/bytes.h"

namespace octavo {

// It keeps up to 16 MiB in memory, and spills anything larger to a nameless file in $TMPDIR.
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

}  // namespace octavo
