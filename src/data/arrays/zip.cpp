#include "data/arrays/zip.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "data/arrays/deflate.h"

namespace octavo {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr uint64_t kLocatorSize = 20;
constexpr uint64_t kZip64Tag = 1;
constexpr uint64_t kSeeZip64 = 0xffffffff;  // In a 32-bit field whose value is elsewhere.
constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;

struct DirectoryEntry {
  std::string name;
  bool encrypted = false;
  uint64_t method = kStored;
  uint64_t crc = 0;
  uint64_t size = 0;
  uint64_t stored_size = 0;
  uint64_t offset = 0;
};

bool has_signature(ByteSpan bytes, uint64_t offset, std::string_view signature) {
  return as_text(slice(bytes, offset, signature.size())) == signature;
}

// Reads the entry at `place`, and moves that on to the next.
DirectoryEntry read_entry(ByteSpan bytes, uint64_t& place) {
  if (!has_signature(bytes, place, kDirectoryEntry)) fail("the archive's directory is damaged");
  const auto field = [&](uint64_t at, int size) { return little_endian(bytes, place + at, size); };
  const ByteSpan name = slice(bytes, place + 46, field(28, 2));
  const ByteSpan extra = slice(bytes, place + 46 + name.size(), field(30, 2));
  DirectoryEntry entry{.name = std::string(as_text(name)),
                       .encrypted = (field(8, 2) & 1) != 0,
                       .method = field(10, 2),
                       .crc = field(16, 4),
                       .size = field(24, 4),
                       .stored_size = field(20, 4),
                       .offset = field(42, 4)};
  for (uint64_t at = 0; at + 4 <= extra.size(); at += 4 + little_endian(extra, at + 2, 2)) {
    if (little_endian(extra, at, 2) != kZip64Tag) continue;
    const ByteSpan wide = slice(extra, at + 4, little_endian(extra, at + 2, 2));
    uint64_t next = 0;
    for (uint64_t* value : {&entry.size, &entry.stored_size, &entry.offset}) {
      if (*value == kSeeZip64) *value = little_endian(wide, 8 * next++, 8);
    }
  }
  place += 46 + name.size() + extra.size() + field(32, 2);
  return entry;
}

bool matches_checksum(const Blob& contents, uint64_t expected) {
  constexpr uint64_t kChunk = uint64_t{4} << 20;
  uint32_t crc = 0;
  for (uint64_t at = 0; at < contents.bytes.size(); at += kChunk) {
    const uint64_t length = std::min<uint64_t>(kChunk, contents.bytes.size() - at);
    crc = crc32_of(contents.bytes.subspan(at, length), crc);
    contents.release(at, length);
  }
  return crc == expected;
}

Blob stored_bytes(const Blob& archive, const DirectoryEntry& entry) {
  if (entry.encrypted || (entry.method != kStored && entry.method != kDeflated)) {
    unsupported("it is encrypted or unusually compressed; save it with numpy.savez");
  }
  const ByteSpan header = slice(archive.bytes, entry.offset, 30);
  if (!has_signature(header, 0, kLocalHeader)) fail("it is damaged: its header is missing");
  const uint64_t start =
      entry.offset + header.size() + little_endian(header, 26, 2) + little_endian(header, 28, 2);
  return archive.part(start, entry.stored_size);
}

// Returns where in the spool the contents start, which is aligned for any type.
uint64_t unpack(const Blob& stored, uint64_t size, Spool& spool) {
  constexpr std::array<std::byte, 16> kPadding{};
  spool.append(std::span(kPadding).subspan(spool.size() % kPadding.size()));
  const uint64_t start = spool.size();
  inflate_raw(stored.bytes, size, spool);
  stored.release(0, stored.bytes.size());
  return start;
}

// The signature may also occur in the record's own fields and in the comment that ends the file,
// so the comment's length has to fit. Some tools leave padding after it.
uint64_t find_end_record(ByteSpan bytes) {
  constexpr size_t kRecordSize = 22;
  const size_t start = bytes.size() - std::min<size_t>(bytes.size(), kRecordSize + 0xffff);
  std::optional<uint64_t> padded;
  for (size_t after = bytes.size(); after >= start + kRecordSize; --after) {
    const uint64_t record = after - kRecordSize;
    if (!has_signature(bytes, record, kEnd)) continue;
    const uint64_t end = after + little_endian(bytes, record + 20, 2);
    if (end == bytes.size()) return record;
    if (end < bytes.size() && !padded) padded = record;
  }
  if (!padded) fail("the archive is truncated; copy the file again");
  return *padded;
}

std::vector<DirectoryEntry> read_directory(ByteSpan bytes) {
  const uint64_t end = find_end_record(bytes);
  uint64_t count = little_endian(bytes, end + 10, 2);
  uint64_t place = little_endian(bytes, end + 16, 4);
  if (end >= kLocatorSize && has_signature(bytes, end - kLocatorSize, kEnd64Locator)) {
    const ByteSpan end64 = slice(bytes, little_endian(bytes, end - kLocatorSize + 8, 8), 56);
    if (!has_signature(end64, 0, kEnd64)) fail("the archive's directory is damaged");
    count = little_endian(end64, 32, 8);
    place = little_endian(end64, 48, 8);
  }
  std::vector<DirectoryEntry> entries;
  for (uint64_t i = 0; i < count; ++i) entries.push_back(read_entry(bytes, place));
  return entries;
}

// Members that shared their bytes could make a small archive as large and as slow as they liked.
void check_sizes(const std::vector<DirectoryEntry>& entries, uint64_t room) {
  uint64_t unpacked = 0;
  for (const DirectoryEntry& entry : entries) {
    if (entry.stored_size > room) fail("the archive is damaged: its members do not fit into it");
    room -= entry.stored_size;
    if (entry.method == kStored) continue;
    check_unpacked_size(entry.size);
    check_unpacked_size(unpacked += entry.size);
  }
}

struct RecordField {
  uint64_t value;
  int size;
};

std::string pack(std::initializer_list<RecordField> fields) {
  std::string bytes;
  for (const RecordField& field : fields) {
    for (int i = 0; i < field.size; ++i) bytes += static_cast<char>(field.value >> (8 * i));
  }
  return bytes;
}

constexpr uint64_t kZip64Version = 45;

}  // namespace

bool is_zip(ByteSpan bytes) {
  return as_text(bytes).starts_with(kLocalHeader) || as_text(bytes).starts_with(kEnd);
}

std::vector<ZipMember> read_zip(const Blob& archive) {
  const std::vector<DirectoryEntry> entries = read_directory(archive.bytes);
  check_sizes(entries, archive.bytes.size());
  std::vector<ZipMember> members(entries.size());
  std::vector<uint64_t> starts(entries.size());
  Spool spool;  // One for all, so that many small members take no more memory than a large one.
  for (size_t i = 0; i < entries.size(); ++i) {
    const DirectoryEntry& entry = entries[i];
    at_place(entry.name, [&] {
      members[i] = {entry.name, stored_bytes(archive, entry)};
      if (entry.method == kDeflated) starts[i] = unpack(members[i].contents, entry.size, spool);
    });
  }
  const Blob unpacked = spool.finish();
  for (size_t i = 0; i < entries.size(); ++i) {
    const DirectoryEntry& entry = entries[i];
    Blob& contents = members[i].contents;
    if (entry.method == kDeflated) contents = unpacked.part(starts[i], entry.size);
    if (contents.bytes.size() != entry.size || !matches_checksum(contents, entry.crc)) {
      fail("{}: it is damaged: its checksum is wrong; copy the file again", entry.name);
    }
  }
  return members;
}

// Every member gets the 64-bit fields, so that small and large files take the same path.
void ZipWriter::add(const std::string& name, ByteSpan head, ByteSpan body) {
  constexpr uint64_t kUtf8Names = 0x800;
  constexpr uint64_t kFirstOfJanuary1980 = 0x21;
  if (name.size() > 0xffff) fail("a name of {} bytes is too long for an archive", name.size());
  const uint64_t size = head.size() + body.size();
  const std::string description = pack({{kZip64Version, 2},
                                        {kUtf8Names, 2},
                                        {kStored, 2},
                                        {0, 2},
                                        {kFirstOfJanuary1980, 2},
                                        {crc32_of(body, crc32_of(head)), 4},
                                        {kSeeZip64, 4},
                                        {kSeeZip64, 4},
                                        {name.size(), 2}});
  // After the length of the extra field: the comment's, the disk, two attributes, the offset.
  directory_ += std::string(kDirectoryEntry) + pack({{kZip64Version, 2}}) + description +
                pack({{28, 2}, {0, 2}, {0, 2}, {0, 2}, {0, 4}, {kSeeZip64, 4}}) + name +
                pack({{kZip64Tag, 2}, {24, 2}, {size, 8}, {size, 8}, {file_.size(), 8}});
  ++count_;
  file_.write(std::string(kLocalHeader) + description + pack({{20, 2}}) + name +
              pack({{kZip64Tag, 2}, {16, 2}, {size, 8}, {size, 8}}));
  file_.write(head);
  file_.write(body);
}

void ZipWriter::commit() {
  const uint64_t start = file_.size();
  const uint64_t size = directory_.size();
  file_.write(directory_);
  if (count_ >= 0xffff || start + size >= kSeeZip64) {
    file_.write(std::string(kEnd64) +
                pack({{44, 8}, {kZip64Version, 2}, {kZip64Version, 2}, {0, 8}}) +
                pack({{count_, 8}, {count_, 8}, {size, 8}, {start, 8}}) +
                std::string(kEnd64Locator) + pack({{0, 4}, {start + size, 8}, {1, 4}}));
  }
  const RecordField count{std::min<uint64_t>(count_, 0xffff), 2};
  file_.write(std::string(kEnd) + pack({{0, 4}, count, count}) +
              pack({{std::min(size, kSeeZip64), 4}, {std::min(start, kSeeZip64), 4}, {0, 2}}));
  file_.commit();
}

}  // namespace octavo
