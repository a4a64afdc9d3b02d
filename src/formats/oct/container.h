// The outer layer of an .oct file: a header, and sections with checksums. See
// docs/reference/oct.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace octavo::oct {

// The newest version of the format. Only a change that earlier readers would misread raises it.
inline constexpr uint32_t kVersion = 1;

// Sections start at multiples of this, and so do tensors of at least this many bytes.
inline constexpr uint64_t kAlign = 64;

using Bytes = std::span<const std::byte>;

struct Section {
  std::string_view tag;       // Four characters.
  std::vector<Bytes> pieces;  // The contents, which are written one after the other.
  bool required = true;       // Whether a reader that does not know it must refuse the file.
};

// Writes the file atomically. Each section is padded with zeros to a multiple of kAlign.
void write_container(const std::string& path, const std::vector<Section>& sections);

// Verifies all the checksums, and returns the sections with these tags, in that order and with
// their padding. Throws if one is missing, or if the file has a required section with another tag.
std::vector<Bytes> read_container(Bytes file, const std::vector<std::string_view>& tags);

// Returns the zeros that pad `size` to a multiple of `alignment`, which is kAlign at most.
Bytes padding_after(uint64_t size, uint64_t alignment = kAlign);

// These throw the errors for a damaged file, and for a file from a newer version of Octavo.
[[noreturn]] void damaged(std::string_view finding);
[[noreturn]] void too_new(std::string_view feature);

}  // namespace octavo::oct
