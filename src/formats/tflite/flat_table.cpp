#include "formats/tflite/flat_table.h"

#include <flatbuffers/flatbuffers.h>
#include <flatbuffers/flexbuffers.h>

#include <cstring>
#include <limits>

#include "base/error.h"

namespace octavo::tflite {
namespace {

void expect_intact(bool intact) {
  if (!intact) fail("the file is damaged or cut short; convert or download the model again");
}

const flatbuffers::Table& as_table(const uint8_t* start) {
  return *reinterpret_cast<const flatbuffers::Table*>(start);
}

// A vtable starts with its own size and its table's, and then has an entry for each field.
constexpr int kVtableHeaderEntries = 2;

flatbuffers::voffset_t entry_of(int field) {
  return static_cast<flatbuffers::voffset_t>((field + kVtableHeaderEntries) *
                                             sizeof(flatbuffers::voffset_t));
}

}  // namespace

struct FlatTable::Source {
  Source(const uint8_t* bytes, size_t size)
      : start(bytes),
        verifier(bytes, size, 1, std::numeric_limits<flatbuffers::uoffset_t>::max()),
        budget(16 * size + (1 << 20)) {}

  // Offsets may share their targets, so a small file could ask for any amount of work.
  void spend(size_t bytes) {
    expect_intact(bytes <= budget);
    budget -= bytes;
  }

  const uint8_t* follow(const uint8_t* place) const {
    const flatbuffers::uoffset_t offset = verifier.VerifyOffset(static_cast<size_t>(place - start));
    expect_intact(offset != 0);
    return place + offset;
  }

  const uint8_t* start;
  flatbuffers::Verifier verifier;
  size_t budget;
};

FlatTable::FlatTable(std::shared_ptr<Source> source, const uint8_t* table)
    : source_(std::move(source)), table_(table) {
  expect_intact(source_->verifier.VerifyTableStart(table));
  source_->verifier.EndTable();
  source_->spend(sizeof(FlatTable));
}

FlatTable FlatTable::root(Bytes bytes) {
  // A larger model keeps its weights after the FlatBuffer.
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  const auto source =
      std::make_shared<Source>(reinterpret_cast<const uint8_t*>(bytes.data()), size);
  return {source, source->follow(source->start)};
}

int FlatTable::field_count() const {
  if (table_ == nullptr) return 0;
  const int size = flatbuffers::ReadScalar<flatbuffers::voffset_t>(as_table(table_).GetVTable());
  return size / static_cast<int>(sizeof(flatbuffers::voffset_t)) - kVtableHeaderEntries;
}

bool FlatTable::has(int field) const {
  return field < field_count() && as_table(table_).CheckField(entry_of(field));
}

void FlatTable::read_scalar(int field, void* value, size_t size) const {
  if (!has(field)) return;
  const uint8_t* place = as_table(table_).GetAddressOf(entry_of(field));
  expect_intact(source_->verifier.VerifyFromPointer(place, size));
  std::memcpy(value, place, size);
}

const uint8_t* FlatTable::follow(int field) const {
  return source_->follow(as_table(table_).GetAddressOf(entry_of(field)));
}

Bytes FlatTable::vector(int field, size_t item_size) const {
  if (!has(field)) return {};
  const uint8_t* start = follow(field);
  expect_intact(source_->verifier.VerifyVectorOrString(start, item_size));
  const size_t count = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(start);
  return std::as_bytes(std::span(start + sizeof(flatbuffers::uoffset_t), count * item_size));
}

Bytes FlatTable::copied_vector(int field, size_t item_size) const {
  const Bytes bytes = vector(field, item_size);
  if (!bytes.empty()) source_->spend(bytes.size());
  return bytes;
}

std::string FlatTable::text(int field) const {
  const Bytes bytes = copied_vector(field, 1);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

FlatTable FlatTable::table(int field) const {
  return has(field) ? FlatTable(source_, follow(field)) : FlatTable();
}

std::vector<FlatTable> FlatTable::tables(int field) const {
  const Bytes offsets = vector(field, sizeof(flatbuffers::uoffset_t));
  std::vector<FlatTable> items;
  for (size_t at = 0; at < offsets.size(); at += sizeof(flatbuffers::uoffset_t)) {
    items.push_back({source_, source_->follow(reinterpret_cast<const uint8_t*>(&offsets[at]))});
  }
  return items;
}

Attributes read_flex_map(Bytes bytes) {
  // Entries may share their bytes, which lets the work grow with the square of the size.
  constexpr size_t kMaxBytes = 1 << 14;
  if (bytes.size() > kMaxBytes) fail("its options are damaged");
  // A copy is aligned, and its extra zero ends any key that the file leaves open.
  std::vector<uint8_t> copy(bytes.size() + 1);
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(copy.data()));
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(copy.data(), bytes.size(), &seen)) fail("its options are damaged");
  const flexbuffers::Map map = flexbuffers::GetRoot(copy.data(), bytes.size()).AsMap();
  if (map.Keys().size() != map.size()) fail("its options are damaged");
  Attributes attributes;
  for (size_t i = 0; i < map.size(); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    const std::string key = map.Keys()[i].AsKey();
    if (key.starts_with('_')) continue;  // TensorFlow's own notes on a node.
    if (value.IsFloat()) {
      attributes.set(key, value.AsFloat());
    } else if (value.IsIntOrUint() || value.IsBool()) {
      attributes.set(key, value.AsInt64());
    } else {
      attributes.set(key, {});
    }
  }
  return attributes;
}

}  // namespace octavo::tflite
