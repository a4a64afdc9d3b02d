#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "base/error.h"
#include "formats/oct/container.h"
#include "formats/oct/encoding.h"
#include "formats/oct/oct.h"

namespace octavo {
namespace oct {
namespace {

// A contiguous part of the data section.
struct Region {
  uint64_t append(Bytes bytes, uint64_t alignment) {
    pieces.push_back(padding_after(end, alignment));
    end += pieces.back().size() + bytes.size();
    pieces.push_back(bytes);
    return end - bytes.size();
  }

  uint64_t end = 0;
  std::vector<Bytes> pieces;
};

// Compiling reads the small tensors, such as scales, and the system maps much around each page that
// is read. So they come first, and the weights stay out of memory until each is packed.
constexpr size_t kMaxSmallBytes = size_t{16} << 10;

class Encoder {
 public:
  // The large tensors start at `small_bytes`, which only an earlier encoding can tell.
  Encoder(const Graph& graph, uint64_t small_bytes) : large_{small_bytes} { put(graph); }

  uint64_t small_bytes() const { return small_.end; }

  std::vector<Section> sections() const {
    // Kernels may read a little beyond a tensor.
    static constexpr std::array<std::byte, kAlign> kSlack{};
    std::vector<Bytes> data = small_.pieces;
    data.insert(data.end(), large_.pieces.begin(), large_.pieces.end());
    data.emplace_back(kSlack);
    return {{kGraphTag, {std::as_bytes(std::span(encoded_))}}, {kDataTag, data}};
  }

 private:
  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) encoded_ += static_cast<char>(value | 0x80);
    encoded_ += static_cast<char>(value);
  }

  void put(bool value) { number(value ? 1 : 0); }
  void put(int64_t value) { number((static_cast<uint64_t>(value) << 1) ^ (value >> 63)); }
  void put(DType dtype) { put(name_of(dtype)); }
  void put(const Subgraph& body) { put(*body); }

  void put(float value) {
    const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
    encoded_.append(bytes.begin(), bytes.end());
  }

  void put(std::string_view text) {
    number(text.size());
    encoded_ += text;
  }

  template <class T>
  void put(const std::vector<T>& items) {
    number(items.size());
    for (const T& item : items) put(item);
  }

  // Only a field that differs from its default is written, and an optional's default is empty.
  template <class T>
  void put(const std::optional<T>& field) {
    put(field.value());
  }

  void put(Dim dim) {
    if (dim.unknown()) return number(static_cast<uint64_t>(DimKind::kUnknown));
    if (dim.known()) {
      number(static_cast<uint64_t>(DimKind::kNumber));
      number(dim.value());
    } else if (!dim.name().empty()) {
      number(static_cast<uint64_t>(DimKind::kNamed));
      put(dim.name());
    } else {
      const size_t index = std::ranges::find(anonymous_, dim) - anonymous_.begin();
      if (index == anonymous_.size()) anonymous_.push_back(dim);
      number(static_cast<uint64_t>(DimKind::kAnonymous));
      number(index);
    }
  }

  void put(const std::optional<Dims>& dims) {
    put(dims.has_value());
    if (dims) put(*dims);
  }

  // Tensors that share their elements are stored once.
  void put(const Tensor& tensor) {
    const Bytes bytes(tensor.bytes(), tensor.byte_size());
    const auto [entry, added] = offsets_.try_emplace({bytes.data(), bytes.size(), tensor.dtype()});
    if (added) {
      const uint64_t alignment = bytes.size() < kAlign ? size_of(tensor.dtype()) : kAlign;
      entry->second = (bytes.size() <= kMaxSmallBytes ? small_ : large_).append(bytes, alignment);
    }
    put(tensor.dtype());
    put(tensor.shape());
    number(entry->second);
  }

  void put(const Op& op) {
    const std::optional<Op> blank = default_operator(op.name());
    OCTAVO_ASSERT(blank.has_value());
    const std::vector<Field> defaults = blank->fields();
    std::vector<Field> changed;
    size_t index = 0;
    for (const Field& field : op.fields()) {
      if (!is_default(field, defaults[index++])) changed.push_back(field);
    }
    put(op.name());
    number(changed.size());
    for (const Field& field : changed) {
      put(field.name);
      std::visit(
          [&]<class T>(const T* value) {
            number(kFieldCode<T>);
            put(*value);
          },
          field.pointer);
    }
  }

  // Compares floats bitwise, so that -0 differs from 0.
  static bool is_default(const Field& field, const Field& blank) {
    float* const* value = std::get_if<float*>(&field.pointer);
    if (value == nullptr) return same_value(field, blank);
    return std::bit_cast<uint32_t>(**value) ==
           std::bit_cast<uint32_t>(*std::get<float*>(blank.pointer));
  }

  // The constants that something reads, in the order of their first use.
  static ValueIds constants_of(const Graph& graph) {
    ValueIds constants;
    std::vector<bool> seen(graph.value_count());
    const auto visit = [&](ValueId id) {
      if (graph.constant(id) == nullptr || graph.producer(id) != nullptr || seen[id.index]) return;
      seen[id.index] = true;
      constants.push_back(id);
    };
    for (const Node& node : graph.nodes()) std::ranges::for_each(node.inputs, visit);
    for (const Port& port : graph.outputs()) visit(port.value);
    return constants;
  }

  void put(const Graph& graph) {
    if (++depth_ > kMaxDepth) unsupported("its bodies nest more than {} deep", kMaxDepth - 1);
    // Values are numbered from 1 as they are defined, whatever ids they have in memory.
    std::vector<uint64_t> numbers(graph.value_count());
    uint64_t defined = 0;
    const auto define = [&](ValueId id, std::string_view name) {
      numbers[id.index] = ++defined;
      put(name);
    };

    number(graph.metadata.size());
    for (const auto& [key, value] : graph.metadata) {
      put(key);
      put(value);
    }
    number(graph.inputs().size());
    for (const Port& port : graph.inputs()) {
      define(port.value, port.name);
      put(port.layout);
      put(graph.type(port.value).dtype);
      put(graph.type(port.value).dims);
    }
    const ValueIds constants = constants_of(graph);
    number(constants.size());
    for (const ValueId id : constants) {
      define(id, graph.value(id).name);
      put(*graph.constant(id));
    }
    number(graph.nodes().size());
    for (const Node& node : graph.nodes()) {
      put(node.name);
      put(node.fused);
      put(node.op);
      number(node.inputs.size());
      for (const ValueId id : node.inputs) number(id ? numbers[id.index] : 0);
      number(node.outputs.size());
      for (const ValueId id : node.outputs) define(id, graph.value(id).name);
    }
    number(graph.outputs().size());
    for (const Port& port : graph.outputs()) {
      put(port.name);
      put(port.layout);
      number(numbers[port.value.index]);
      put(port.declared);
    }
    --depth_;
  }

  std::string encoded_;
  Region small_;
  Region large_;
  std::map<std::tuple<const std::byte*, size_t, DType>, uint64_t> offsets_;
  Dims anonymous_;
  int depth_ = 0;
};

}  // namespace
}  // namespace oct

void write_oct(const Graph& graph, const std::string& path) {
  const oct::Encoder encoder(graph, oct::Encoder(graph, 0).small_bytes());
  oct::write_container(path, encoder.sections());
}

}  // namespace octavo
