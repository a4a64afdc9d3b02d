// Tests: write_models.py oct_test
// Seeds: *.oct
//
// Almost no mutation would pass the checksums, so each input is mended before it is read.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>

#include "fuzz/support.h"

namespace {

// The header and each entry of the table are four words; docs/reference/oct.md describes them.
constexpr size_t kRecord = 32;
constexpr size_t kHead = 128;  // With the two sections of today's files.
constexpr size_t kAlign = 64;
enum Word : uint8_t { kOffset = 1, kSize = 2, kChecksum = 3 };

uint64_t get(const std::string& file, size_t record, Word word) {
  uint64_t value = 0;
  std::memcpy(&value, &file[record * kRecord + word * sizeof value], sizeof value);
  return value;
}

void set(std::string& file, size_t record, Word word, uint64_t value) {
  std::memcpy(&file[record * kRecord + word * sizeof value], &value, sizeof value);
}

// Bytes that were added or dropped count as the graph's.
void mend_sizes(std::string& file) {
  const uint64_t data_size = get(file, 2, kSize);
  if (file.size() == get(file, 0, kSize) || data_size > file.size() - kHead) return;
  const size_t graph_end = file.size() - data_size;
  file.insert(graph_end, (kAlign - graph_end % kAlign) % kAlign, '\0');
  set(file, 0, kSize, file.size());
  set(file, 1, kSize, file.size() - data_size - kHead);
  set(file, 2, kOffset, file.size() - data_size);
}

void mend_checksums(std::string& file) {
  for (size_t record = 1; record < 3; ++record) {
    const uint64_t offset = std::min<uint64_t>(get(file, record, kOffset), file.size());
    const std::string_view section =
        std::string_view(file).substr(offset, get(file, record, kSize));
    set(file, record, kChecksum, XXH3_64bits(section.data(), section.size()));
  }
  const std::string head = file.substr(0, kHead).erase(kChecksum * sizeof(uint64_t), 8);
  set(file, 0, kChecksum, XXH3_64bits(head.data(), head.size()));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace octavo::fuzz;
  std::string file(text_of(data, size));
  if (file.size() >= kHead) {
    mend_sizes(file);
    mend_checksums(file);
  }
  exercise_file(scratch_file("model.oct", file));
  return 0;
}
