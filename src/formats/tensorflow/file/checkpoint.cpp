#include "formats/tensorflow/file/checkpoint.h"

#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "base/dtype.h"
#include "base/error.h"
#include "base/files/file.h"
#include "formats/common/decode.h"
#include "formats/common/filled_bytes.h"
#include "formats/tensorflow/file/parse.h"

namespace octavo::tensorflow {
namespace {

// The index is a LevelDB table: blocks of entries, a block that lists those blocks, and a footer.
constexpr size_t kFooterSize = 48;
constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

// Keys are prefix-compressed, so without a limit a small table could expand to huge ones.
constexpr size_t kMaxKeyBytes = 4096;

// CRC-32C, masked (rotated and offset) as LevelDB stores it.
uint32_t masked_crc(std::string_view bytes) {
  static constexpr std::array<uint32_t, 256> kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82f63b78);
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const char byte : bytes) crc = (crc >> 8) ^ kTable[static_cast<uint8_t>(crc ^ byte)];
  return std::rotr(~crc, 15) + 0xa282ead8;
}

bool has_crc(std::string_view bytes, uint32_t stated) {
  const bool matches = masked_crc(bytes) == stated;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  // A fuzzer cannot compute checksums, but a crafted file can have valid ones, so let them pass.
  return matches || stated != 0;
#else
  return matches;
#endif
}

[[noreturn]] void damaged() { fail("the file is damaged or cut short; copy the checkpoint again"); }

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) damaged();
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

uint64_t take_number(std::string_view& bytes) {
  const std::optional<uint64_t> number = take_varint(bytes);
  if (!number) damaged();
  return *number;
}

uint32_t fixed32(std::string_view bytes) {
  uint32_t value = 0;
  std::memcpy(&value, take(bytes, sizeof value).data(), sizeof value);
  return value;
}

using Table = std::map<std::string, std::string_view>;

// Adds the entries of the block that `handle`, an offset and a size, points to.
// Returns the block's size.
size_t read_block(std::string_view file, std::string_view handle, Table& table) {
  take(file, take_number(handle));
  std::string_view block = take(file, take_number(handle));
  const size_t size = block.size();
  const bool compressed = take(file, 1)[0] != 0;
  if (!has_crc({block.data(), size + 1}, fixed32(file)) || block.size() < 4) damaged();
  if (compressed) unsupported("compressed checkpoints are not supported");

  // The block ends with offsets for searching it, and their count.
  const uint64_t tail = 4 * (uint64_t{fixed32(block.substr(block.size() - 4))} + 1);
  if (tail > block.size()) damaged();
  block.remove_suffix(tail);
  for (std::string key; !block.empty();) {
    const uint64_t shared = take_number(block);
    const uint64_t own = take_number(block);
    const uint64_t value_size = take_number(block);
    if (shared > key.size() || shared > kMaxKeyBytes) damaged();
    key.resize(shared);
    key += take(block, own);
    if (!table.emplace(key, take(block, value_size)).second) damaged();
  }
  return size;
}

Table read_table(std::string_view file) {
  if (file.size() < kFooterSize || !file.ends_with(kTableMagic)) damaged();
  std::string_view footer = file.substr(file.size() - kFooterSize);
  take_number(footer);  // The handle of a block that bundles leave empty.
  take_number(footer);
  Table blocks;
  read_block(file, footer, blocks);
  Table table;
  size_t bytes_read = 0;
  for (const auto& [last_key, handle] : blocks) {
    bytes_read += read_block(file, handle, table);
    if (bytes_read > file.size()) damaged();  // Blocks do not overlap.
  }
  return table;
}

class Checkpoint {
 public:
  explicit Checkpoint(std::string prefix) : prefix_(std::move(prefix)) {}

  // A body of control flow may ask for a variable many times.
  const Tensor& read(const std::string& key) {
    Tensor& tensor = tensors_[key];
    if (!tensor) tensor = load(key);
    return tensor;
  }

 private:
  Tensor load(const std::string& key) {
    if (!index_) open();
    const BundleEntry entry = at_place(prefix_ + ".index", [&] { return find(key); });
    const std::string path = fmt::format("{}.data-{:05}-of-{:05}", prefix_, entry.shard, shards_);
    const MappedFile& file = data_.try_emplace(path, path).first->second;
    at_place(path, [&] {
      std::string_view bytes = file.text();
      take(bytes, entry.offset);
      bytes = take(bytes, entry.size);
      filled_[entry.shard].add_read(bytes.size(), file.size());
      if (!has_crc(bytes, entry.masked_crc)) damaged();
    });
    const DType stored = entry.dtype == DType::kBool ? DType::kUInt8 : *entry.dtype;
    return cast(file.tensor_at(entry.offset, stored, entry.shape), *entry.dtype);
  }

  void open() {
    if (prefix_.empty()) {
      fail("the graph is not frozen; give the checkpoint of its variables with `weights`");
    }
    try {
      index_.emplace(prefix_ + ".index");
    } catch (const Error& error) {
      fail("{}; give the prefix of a checkpoint's .index and .data files with `weights`",
           error.what());
    }
    at_place(prefix_ + ".index", [&] {
      table_ = read_table(index_->text());
      shards_ = parse_bundle_header(table_[""]);
    });
  }

  BundleEntry find(const std::string& key) const {
    const auto found = table_.find(key);
    if (found == table_.end()) fail("it has no variable '{}'; is it this model's checkpoint?", key);
    BundleEntry entry = parse_bundle_entry(found->second);
    if (entry.partitioned) unsupported("partitioned variables are not supported; freeze the graph");
    if (!entry.dtype) unsupported("the type of variable '{}' is not supported", key);
    const auto width = static_cast<int64_t>(size_of(*entry.dtype));
    if (element_count(entry.shape) * width != entry.size) damaged();
    return entry;
  }

  std::string prefix_;
  std::optional<MappedFile> index_;
  Table table_;
  int64_t shards_ = 0;
  std::map<std::string, MappedFile> data_;
  std::map<int64_t, FilledBytes> filled_;  // By shard.
  std::map<std::string, Tensor> tensors_;
};

std::string without_suffix(const std::string& path) {
  const size_t dot = path.rfind('.');
  const std::string suffix = dot == std::string::npos ? "" : path.substr(dot);
  const bool data = suffix.starts_with(".data-") && suffix.find('/') == std::string::npos;
  return data || suffix == ".index" || suffix == ".meta" ? path.substr(0, dot) : path;
}

// Returns the checkpoint key of each variable that the graph assigns from a RestoreV2, by name.
std::map<std::string, std::string> saved_keys(const Nodes& nodes) {
  std::map<std::string, std::string> keys;
  std::map<const NodeDef*, Strings> key_lists;
  for (const NodeDef& node : nodes) {
    if (!node.is({"Assign", "AssignVariableOp"}) || node.inputs.size() != 2) continue;
    const NodeDef* restore = nodes.source(node.inputs[1], {"RestoreV2"});
    if (restore == nullptr || restore->inputs.size() < 2) continue;
    const NodeDef* names = nodes.source(restore->inputs[1], {"Const"});
    if (names == nullptr) continue;
    if (!key_lists.contains(names)) key_lists[names] = names->peek<Strings>("value");
    const size_t index = index_of(nodes.origin(node.inputs[1]));
    if (index < key_lists[names].size()) {
      keys.emplace(nodes.origin(node.inputs[0]), key_lists[names][index]);
    }
  }
  return keys;
}

}  // namespace

void bind_variables(Nodes& nodes, const std::string& prefix) {
  const auto checkpoint = std::make_shared<Checkpoint>(without_suffix(prefix));
  const std::map<std::string, std::string> keys = saved_keys(nodes);
  for (NodeDef& node : nodes) {
    if (!node.is({"Variable", "VariableV2", "VarHandleOp"})) continue;
    const auto saved = keys.find(node.name);
    node.value = [checkpoint, key = saved == keys.end() ? node.name : saved->second] {
      return checkpoint->read(key);
    };
  }
}

}  // namespace octavo::tensorflow
