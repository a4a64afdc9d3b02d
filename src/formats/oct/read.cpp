// Reads an .oct file. Checksums show only that it is as it was written, so all of it is validated.
#include <algorithm>
#include <cstring>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/files/mapped_pages.h"
#include "formats/oct/container.h"
#include "formats/oct/encoding.h"
#include "formats/oct/oct.h"
#include "ops/custom.h"
#include "ops/registry.h"

namespace octavo {
namespace oct {
namespace {

class Decoder {
 public:
  explicit Decoder(std::shared_ptr<ConstantFile> file) : file_(std::move(file)) {
    const std::vector<Bytes> sections = read_container(file_->bytes(), {kGraphTag, kDataTag});
    rest_ = sections[0];
    if (sections[1].size() < kAlign) damaged("its weights lack their closing padding");
    data_ = sections[1].first(sections[1].size() - kAlign);
  }

  Graph run() {
    Graph graph = read_graph();
    if (std::ranges::any_of(rest_, [](std::byte b) { return b != std::byte{0}; })) {
      damaged("something follows the graph");
    }
    if (graph.outputs().empty()) damaged("the model has no outputs");
    return graph;
  }

 private:
  Bytes take(uint64_t size) {
    if (size > rest_.size()) damaged("the graph ends early");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  uint64_t number() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint64_t>(take(1)[0]);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    damaged("a number is too long");
  }

  // Each item of a list takes a byte at least, which bounds the memory that a file can ask for.
  size_t count() {
    const uint64_t items = number();
    if (items > rest_.size()) damaged("a list is longer than the graph");
    return items;
  }

  template <class T>
  T get() {
    T value{};
    read(value);
    return value;
  }

  void read(bool& value) { value = number() != 0; }
  void read(float& value) { std::memcpy(&value, take(sizeof value).data(), sizeof value); }
  void read(Subgraph& body) { body = std::make_shared<const Graph>(read_graph()); }

  void read(int64_t& value) {
    const uint64_t folded = number();
    value = static_cast<int64_t>((folded >> 1) ^ (0 - (folded & 1)));
  }

  void read(std::string& text) {
    const Bytes bytes = take(number());
    text.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  void read(DType& dtype) {
    const auto name = get<std::string>();
    const std::optional<DType> known = parse_dtype(name);
    if (!known) too_new(fmt::format("the element type '{}'", name));
    dtype = *known;
  }

  template <class T>
  void read(std::vector<T>& items) {
    items.resize(count());
    for (T& item : items) read(item);
  }

  template <class T>
  void read(std::optional<T>& field) {
    field = get<T>();
  }

  void read(std::optional<Dims>& dims) {
    if (get<bool>()) dims = get<Dims>();
  }

  void read(Dim& dim) {
    const uint64_t kind = number();
    if (kind == static_cast<uint64_t>(DimKind::kNumber)) {
      dim = static_cast<int64_t>(number());
      if (dim.value() < 0) damaged("a dimension is too large");
    } else if (kind == static_cast<uint64_t>(DimKind::kNamed)) {
      dim = Dim::symbol(get<std::string>());
    } else if (kind == static_cast<uint64_t>(DimKind::kAnonymous)) {
      const uint64_t index = number();
      if (index > anonymous_.size()) damaged("a dimension is numbered out of turn");
      if (index == anonymous_.size()) anonymous_.push_back(Dim::fresh());
      dim = anonymous_[index];
    } else if (kind != static_cast<uint64_t>(DimKind::kUnknown)) {
      too_new(fmt::format("a dimension of kind {}", kind));
    }
  }

  void read(Tensor& tensor) {
    const auto dtype = get<DType>();
    auto shape = get<Shape>();
    const uint64_t offset = number();
    const auto elements = static_cast<uint64_t>(element_count(shape));
    if (offset > data_.size() || elements > (data_.size() - offset) / size_of(dtype) ||
        offset % size_of(dtype) != 0) {
      damaged("a tensor is out of place");
    }
    const Bytes bytes = data_.subspan(offset, elements * size_of(dtype));
    if (dtype == DType::kBool &&
        std::ranges::any_of(bytes, [](std::byte b) { return b > std::byte{1}; })) {
      damaged("a boolean is neither 0 nor 1");
    }
    tensor = Tensor::view(dtype, std::move(shape), const_cast<std::byte*>(bytes.data()), file_);
  }

  Op read_operator() {
    const auto name = get<std::string>();
    std::optional<Op> op = default_operator(name);
    if (!op) too_new(fmt::format("the operator '{}'", name));
    const std::vector<Field> fields = op->fields();
    for (size_t left = count(); left > 0; --left) {
      const auto key = get<std::string>();
      const auto field = std::ranges::find(fields, key, &Field::name);
      if (field == fields.end()) too_new(fmt::format("the attribute '{}' of {}", key, name));
      std::visit(
          [&]<class T>(T* value) {
            if (number() != kFieldCode<T>) {
              damaged(fmt::format("the attribute '{}' of {} has the wrong type", key, name));
            }
            read(*value);
          },
          field->pointer);
    }
    for (const Field& field : fields) {
      Subgraph* const* body = std::get_if<Subgraph*>(&field.pointer);
      if (body != nullptr && !**body) damaged(fmt::format("{} has no {}", name, field.name));
    }
    return *std::move(op);
  }

  // The file numbers values from 1 in the order in which they are added, and a graph from 0.
  ValueId read_value(const Graph& graph) {
    const uint64_t value = number();
    if (value > graph.value_count()) damaged("a value is read before it is defined");
    return {static_cast<int32_t>(value) - 1};
  }

  void read_node(Graph& graph) {
    auto name = get<std::string>();
    auto fused = get<Strings>();
    Op op = read_operator();
    ValueIds inputs(count());
    for (ValueId& id : inputs) id = read_value(graph);
    auto names = get<Strings>();
    const Node& node =
        graph.add_node(std::move(op), std::move(inputs), names.size(), std::move(name));
    // The cast is safe, because the graph that owns the node is not const.
    const_cast<Node&>(node).fused = std::move(fused);
    for (size_t i = 0; i < names.size(); ++i) graph.set_name(node.outputs[i], std::move(names[i]));
  }

  Graph read_graph() {
    if (++depth_ > kMaxDepth) damaged("its bodies are nested too deeply");
    Graph graph;
    for (size_t left = count(); left > 0; --left) {
      auto key = get<std::string>();
      read(graph.metadata[std::move(key)]);
    }
    for (size_t left = count(); left > 0; --left) {
      auto name = get<std::string>();
      auto layout = get<std::string>();
      TensorType type{get<DType>(), get<std::optional<Dims>>()};
      graph.add_input(std::move(name), std::move(type), std::move(layout));
    }
    for (size_t left = count(); left > 0; --left) {
      auto name = get<std::string>();
      graph.add_constant(get<Tensor>(), std::move(name));
    }
    for (size_t left = count(); left > 0; --left) read_node(graph);
    for (size_t index = 0, outputs = count(); index < outputs; ++index) {
      Port port{.name = get<std::string>(), .layout = get<std::string>()};
      port.value = read_value(graph);
      read(port.declared);
      if (!port.value) damaged("an output has no value");
      graph.add_output(port.name, port.value);
      graph.set_output(index, std::move(port));
    }
    --depth_;
    return graph;
  }

  std::shared_ptr<ConstantFile> file_;
  Bytes rest_;
  Bytes data_;
  Dims anonymous_;
  int depth_ = 0;
};

}  // namespace

std::optional<Op> default_operator(std::string_view name) {
  return name == ops::Custom::kName ? Op(ops::Custom{}) : ops::registry().make(name);
}

}  // namespace oct

Graph read_oct(const std::string& path) {
  auto file = std::make_shared<ConstantFile>(path);
  return at_place(path, [&] { return oct::Decoder(std::move(file)).run(); });
}

}  // namespace octavo
