// Safe access to an untrusted FlatBuffer, through the code that flatc generates from schema.fbs.
#pragma once

#include <span>

#include "base/error.h"
#include "base/shape.h"
#include "formats/tflite/schema_generated.h"

namespace octavo::tflite {

using Bytes = std::span<const std::byte>;

// Verifies a FlatBuffer and copies its vectors. Many offsets may point to one target, so a small
// file could ask for any amount of work. The tables visited and the bytes copied are therefore
// limited in proportion to its size. Every method throws if the file is damaged.
class FlatBuffer {
 public:
  // `bytes` must be aligned to 8, and outlive all that is read from them. A FlatBuffer is under 2
  // GiB; a larger file stores its weights after the FlatBuffer.
  explicit FlatBuffer(Bytes bytes)
      : start_(reinterpret_cast<const uint8_t*>(bytes.data())),
        size_(std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)),
        copy_budget_(16 * size_ + (1 << 20)) {}

  // Verifies every field that the schema declares, and returns the root table.
  template <class Root>
  const Root& verified_root() const {
    expect_intact(verifier().VerifyBuffer<Root>(nullptr));
    return *flatbuffers::GetRoot<Root>(start_);
  }

  // Verifies the vtable of a union's member, which verified_root() skips if the schema lacks it.
  const flatbuffers::Table& verified_table(const void* table) const {
    expect_intact(verifier().VerifyTableStart(static_cast<const uint8_t*>(table)));
    return *static_cast<const flatbuffers::Table*>(table);
  }

  // Returns the elements converted to To, or none if the field is absent. They are copied as
  // bytes, because the verifier lets a vector of int64 pass that is only aligned to 4.
  template <class To, class T>
  std::vector<To> list(const flatbuffers::Vector<T>* field) const {
    if (field == nullptr || field->size() == 0) return {};
    const size_t bytes = field->size() * sizeof(T);
    expect_intact(bytes <= copy_budget_);
    copy_budget_ -= bytes;
    std::vector<T> items(field->size());
    std::memcpy(items.data(), field->Data(), bytes);
    return {items.begin(), items.end()};
  }

  Ints ints(const flatbuffers::Vector<int32_t>* field) const { return list<int64_t>(field); }

  std::string text(const flatbuffers::String* field) const {
    const std::vector<char> characters = list<char>(field);
    return {characters.begin(), characters.end()};
  }

 private:
  static void expect_intact(bool intact) {
    if (!intact) fail("the file is damaged or cut short; convert or download the model again");
  }

  // No table of the schema contains itself, so the default depth is ample. A table takes at least
  // 4 bytes, so the limit on their number leaves room for some that are shared.
  flatbuffers::Verifier verifier() const {
    constexpr uint32_t kMaxDepth = 64;
    return {start_, size_, kMaxDepth, static_cast<uint32_t>(size_ / 2 + 1024)};
  }

  const uint8_t* start_;
  size_t size_;
  mutable size_t copy_budget_;
};

// Returns the tables of a vector, or none if the field is absent.
template <class T>
std::vector<const T*> tables(const flatbuffers::Vector<flatbuffers::Offset<T>>* field) {
  return field ? std::vector<const T*>(field->begin(), field->end()) : std::vector<const T*>();
}

inline Bytes bytes_of(const flatbuffers::Vector<uint8_t>* field) {
  return field ? std::as_bytes(std::span(field->data(), field->size())) : Bytes();
}

}  // namespace octavo::tflite
