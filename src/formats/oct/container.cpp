#include "formats/oct/container.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/files/file.h"
#include "base/files/mapped_pages.h"
#include "formats/common/detect/sniff.h"

namespace octavo::oct {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

struct Header {
  std::array<char, 8> magic{};
  uint32_t version = 0;
  uint32_t section_count = 0;
  uint64_t file_size = 0;
  uint64_t checksum = 0;  // Of all the other bytes before the first section.
};

struct Entry {
  std::array<char, 4> tag{};
  uint32_t flags = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

static_assert(sizeof(Header) == 32 && sizeof(Entry) == 32);

constexpr uint32_t kRequired = 1;

template <class T>
Bytes bytes_of(const T& record) {
  return std::as_bytes(std::span(&record, 1));
}

template <class T>
T record_at(Bytes file, size_t offset) {
  T record;
  std::memcpy(&record, file.data() + offset, sizeof record);
  return record;
}

uint64_t size_of_all(const std::vector<Bytes>& pieces) {
  uint64_t size = 0;
  for (const Bytes piece : pieces) size += piece.size();
  return size;
}

// Releases mapped pages as it goes, so that checking a file takes almost no memory.
uint64_t checksum_of(const std::vector<Bytes>& pieces) {
  constexpr size_t kChunkBytes = size_t{1} << 20;
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const Bytes piece : pieces) {
    for (size_t done = 0; done < piece.size(); done += kChunkBytes) {
      const Bytes part = piece.subspan(done, std::min(kChunkBytes, piece.size() - done));
      XXH3_64bits_update(&state, part.data(), part.size());
      release_pages(part);
    }
  }
  return XXH3_64bits_digest(&state);
}

uint64_t head_size(uint64_t section_count) {
  const uint64_t size = sizeof(Header) + section_count * sizeof(Entry);
  return size + padding_after(size).size();
}

uint64_t head_checksum(const Header& header, Bytes table) {
  return checksum_of({bytes_of(header).first(offsetof(Header, checksum)), table});
}

[[noreturn]] void truncated(size_t size, std::string_view expected) {
  fail("the file is truncated: it has {} bytes, {}; copy or download it again", size, expected);
}

Header read_header(Bytes file) {
  const std::string_view start(reinterpret_cast<const char*>(file.data()),
                               std::min(file.size(), kOctMagic.size()));
  if (!kOctMagic.starts_with(start)) {
    fail("this is not an .oct file, or its start is damaged; write one with 'octavo compile'");
  }
  if (file.size() < sizeof(Header)) truncated(file.size(), "less than a header");
  const auto header = record_at<Header>(file, 0);
  // The version is checked first, because a later version may redefine everything after it.
  if (header.version > kVersion) {
    too_new(fmt::format("version {} of the format, and this Octavo reads up to version {}",
                        header.version, kVersion));
  }
  if (file.size() < header.file_size) {
    truncated(file.size(), fmt::format("but its header says {}", header.file_size));
  }
  const uint64_t end = head_size(header.section_count);
  if (header.version == 0 || end > file.size() ||
      header.checksum != head_checksum(header, file.first(end).subspan(sizeof(Header)))) {
    damaged("the header does not match its checksum");
  }
  if (file.size() > header.file_size) {
    damaged(fmt::format("{} bytes follow its end", file.size() - header.file_size));
  }
  return header;
}

}  // namespace

Bytes padding_after(uint64_t size, uint64_t alignment) {
  static constexpr std::array<std::byte, kAlign> kZeros{};
  return Bytes(kZeros).first((alignment - size % alignment) % alignment);
}

void damaged(std::string_view finding) {
  fail("the file is damaged: {}; copy it again, or compile it again from its source", finding);
}

void too_new(std::string_view feature) {
  unsupported(
      "the file is from a newer Octavo: it uses {}; upgrade, or compile the model again with this "
      "version",
      feature);
}

void write_container(const std::string& path, const std::vector<Section>& sections) {
  Header header{.version = kVersion,
                .section_count = static_cast<uint32_t>(sections.size()),
                .file_size = head_size(sections.size())};
  std::ranges::copy(kOctMagic, header.magic.begin());
  std::vector<std::byte> table(header.file_size - sizeof(Header));
  std::vector<Bytes> contents;
  for (size_t i = 0; i < sections.size(); ++i) {
    std::vector<Bytes> pieces = sections[i].pieces;
    pieces.push_back(padding_after(size_of_all(pieces)));
    Entry entry{.flags = sections[i].required ? kRequired : 0,
                .offset = header.file_size,
                .size = size_of_all(pieces),
                .checksum = checksum_of(pieces)};
    OCTAVO_ASSERT(sections[i].tag.size() == entry.tag.size());
    std::ranges::copy(sections[i].tag, entry.tag.begin());
    std::ranges::copy(bytes_of(entry), &table[i * sizeof(Entry)]);
    header.file_size += entry.size;
    contents.insert(contents.end(), pieces.begin(), pieces.end());
  }
  header.checksum = head_checksum(header, table);

  AtomicFile file(path);
  file.write(bytes_of(header));
  file.write(table);
  for (const Bytes piece : contents) file.write(piece);
  file.commit();
}

std::vector<Bytes> read_container(Bytes file, const std::vector<std::string_view>& tags) {
  const Header header = read_header(file);
  std::vector<Bytes> found(tags.size());
  uint64_t end = head_size(header.section_count);
  for (size_t i = 0; i < header.section_count; ++i) {
    const auto entry = record_at<Entry>(file, sizeof(Header) + i * sizeof(Entry));
    const std::string_view tag(entry.tag.data(), entry.tag.size());
    if (entry.offset != end || entry.size > file.size() - end || entry.size % kAlign != 0) {
      damaged(fmt::format("section {} is out of place", i));
    }
    const Bytes section = file.subspan(end, entry.size);
    end += entry.size;
    if (checksum_of({section}) != entry.checksum) {
      damaged(fmt::format("section '{}' does not match its checksum", tag));
    }
    if (const auto known = std::ranges::find(tags, tag); known != tags.end()) {
      Bytes& slot = found[known - tags.begin()];
      if (slot.data() != nullptr) damaged(fmt::format("it has two sections '{}'", tag));
      slot = section;
    } else if ((entry.flags & kRequired) != 0) {
      too_new(fmt::format("a section '{}'", tag));
    }
  }
  if (end != file.size()) damaged("its sections do not fill it");
  for (size_t i = 0; i < tags.size(); ++i) {
    if (found[i].data() == nullptr) damaged(fmt::format("it has no section '{}'", tags[i]));
  }
  return found;
}

}  // namespace octavo::oct
