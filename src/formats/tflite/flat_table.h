// Reading FlatBuffers by field number. Each access is verified, and throws if the file is damaged.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/common/attributes.h"

namespace octavo::tflite {

using Bytes = std::span<const std::byte>;

// A table that the file leaves out reads as one with no fields.
class FlatTable {
 public:
  FlatTable() = default;

  // `bytes` must be aligned to 8, and outlive all that is read from them.
  static FlatTable root(Bytes bytes);

  explicit operator bool() const { return table_ != nullptr; }
  bool has(int field) const;
  int field_count() const;  // No field from this number on is present.

  template <class T>
  T scalar(int field, T fallback = {}) const {
    read_scalar(field, &fallback, sizeof(T));
    return fallback;
  }

  // A vector of any scalar type, converted.
  template <class T, class To = T>
  std::vector<To> list(int field) const {
    const Bytes bytes = copied_vector(field, sizeof(T));
    std::vector<T> items(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(items.data()));
    return {items.begin(), items.end()};
  }

  Ints ints(int field) const { return list<int32_t, int64_t>(field); }
  std::string text(int field) const;
  Bytes bytes(int field) const { return vector(field, 1); }
  FlatTable table(int field) const;
  std::vector<FlatTable> tables(int field) const;

 private:
  struct Source;
  FlatTable(std::shared_ptr<Source> source, const uint8_t* table);

  void read_scalar(int field, void* value, size_t size) const;
  const uint8_t* follow(int field) const;
  Bytes vector(int field, size_t item_size) const;
  Bytes copied_vector(int field, size_t item_size) const;

  std::shared_ptr<Source> source_;
  const uint8_t* table_ = nullptr;
};

// The entries of a FlexBuffers map, which is how custom operators store their options.
Attributes read_flex_map(Bytes bytes);

}  // namespace octavo::tflite
