#pragma once

#include <cstdint>
#include <vector>

#include "base/files/staged_file.h"
#include "data/arrays/bytes.h"

namespace octavo {

// Collects bytes in memory, and moves to a nameless file in $TMPDIR when they become many.
class Spool {
 public:
  void append(ByteSpan bytes);
  uint64_t size() const { return spilled_ + memory_.size(); }

  // All that was appended. Nothing more may be.
  Blob finish();

 private:
  void spill();

  std::vector<std::byte> memory_;
  Descriptor file_;
  uint64_t spilled_ = 0;
};

}  // namespace octavo
