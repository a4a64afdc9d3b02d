#include "data/arrays/zip.h"

#include <zip.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/fatal_error.h"
#include "data/arrays/deflate.h"

namespace octavo {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr uint64_t kZip64Version = 45;
constexpr uint64_t kZip64Tag = 1;
constexpr uint64_t kSeeZip64 = 0xffffffff;  // In a 32-bit field whose value is elsewhere.

// A large archive is read in chunks of this size, and their pages are given back.
constexpr uint64_t kChunk = uint64_t{4} << 20;

bool matches_checksum(const Blob& contents, uint64_t expected, bool releases) {
  uint32_t crc = 0;
  for (uint64_t at = 0; at < contents.bytes.size(); at += kChunk) {
    const uint64_t length = std::min<uint64_t>(kChunk, contents.bytes.size() - at);
    crc = crc32_of(contents.bytes.subspan(at, length), crc);
    if (releases) contents.release(at, length);
  }
  return crc == expected;
}

// Returns a member's bytes as they lie in the archive. libzip has no call for their offset, so this
// reads the first byte and asks the source where it is. The checksum then confirms the range.
Blob stored_bytes(const Blob& archive, zip_t* zip, zip_source_t* source, const zip_stat_t& entry) {
  if (entry.encryption_method != ZIP_EM_NONE ||
      (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE)) {
    unsupported("it is encrypted or unusually compressed; save it with numpy.savez");
  }
  if (entry.comp_size == 0) return {};
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(zip, entry.index, ZIP_FL_COMPRESSED), zip_fclose);
  std::byte first{};
  if (!file || zip_fread(file.get(), &first, 1) != 1) fail("it is damaged: its header is missing");
  return archive.part(zip_source_tell(source) - 1, entry.comp_size);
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

// Members that shared their bytes could make a small archive as large and as slow as they liked.
void check_sizes(const std::vector<zip_stat_t>& entries, uint64_t room) {
  uint64_t unpacked = 0;
  for (const zip_stat_t& entry : entries) {
    if (entry.comp_size > room) fail("the archive is damaged: its members do not fit into it");
    room -= entry.comp_size;
    if (entry.comp_method == ZIP_CM_STORE) continue;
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

}  // namespace

bool is_zip(ByteSpan bytes) {
  return as_text(bytes).starts_with(kLocalHeader) || as_text(bytes).starts_with(kEnd);
}

std::vector<ZipMember> read_zip(const Blob& archive) {
  zip_error_t error{};
  zip_source_t* source =
      zip_source_buffer_create(archive.bytes.data(), archive.bytes.size(), 0, &error);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
      zip_open_from_source(source, ZIP_RDONLY, &error), zip_discard);
  if (!zip) {
    zip_source_free(source);  // Only an open archive owns its source.
    if (source == nullptr || zip_error_code_zip(&error) == ZIP_ER_MEMORY) out_of_memory();
    fail("the archive is truncated or damaged; copy the file again");
  }
  std::vector<zip_stat_t> entries(zip_get_num_entries(zip.get(), 0));
  for (size_t i = 0; i < entries.size(); ++i) {
    if (zip_stat_index(zip.get(), i, ZIP_FL_ENC_RAW, &entries[i]) != 0)
      fail("the archive's directory is damaged");
  }
  check_sizes(entries, archive.bytes.size());
  std::vector<ZipMember> members(entries.size());
  std::vector<uint64_t> starts(entries.size());
  Spool spool;  // One for all, so that many small members take no more memory than a large one.
  for (size_t i = 0; i < entries.size(); ++i) {
    const zip_stat_t& entry = entries[i];
    at_place(entry.name, [&] {
      members[i] = {entry.name, stored_bytes(archive, zip.get(), source, entry)};
      if (entry.comp_method == ZIP_CM_DEFLATE)
        starts[i] = unpack(members[i].contents, entry.size, spool);
    });
  }
  const Blob unpacked = spool.finish();
  const bool is_large = archive.bytes.size() + unpacked.bytes.size() > kChunk;
  for (size_t i = 0; i < entries.size(); ++i) {
    const zip_stat_t& entry = entries[i];
    Blob& contents = members[i].contents;
    if (entry.comp_method == ZIP_CM_DEFLATE) contents = unpacked.part(starts[i], entry.size);
    if (contents.bytes.size() != entry.size || !matches_checksum(contents, entry.crc, is_large)) {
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
                                        {ZIP_CM_STORE, 2},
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
