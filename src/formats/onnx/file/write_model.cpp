#include <charconv>
#include <climits>
#include <ranges>

#include "base/error.h"
#include "base/files/file.h"
#include "formats/onnx/file/model.h"
#include "formats/onnx/schema.pb.h"

namespace octavo::onnx {
namespace {

// Shape inference reads small tensors, and only those in the model's own file.
constexpr size_t kMinExternalBytes = 1024;
constexpr int64_t kPageBytes = 4096;

// A file's contents as encoded bytes and tensors in turn, so that weights are never copied.
class Pieces {
 public:
  void append(std::string text, Tensor tensor = {}) {
    size_ += text.size() + tensor.byte_size();
    pieces_.emplace_back(std::move(text), std::move(tensor));
  }

  // Appends `contents` as a length-delimited field of a protobuf message.
  void append_field(int number, const Pieces& contents) {
    constexpr uint64_t kLengthDelimited = 2;
    append(varint(number * uint64_t{8} + kLengthDelimited) + varint(contents.size()));
    for (const auto& [text, tensor] : contents.pieces_) append(text, tensor);
  }

  uint64_t size() const { return size_; }

  void write(AtomicFile& file) const {
    for (const auto& [text, tensor] : pieces_) {
      file.write(text);
      file.write(std::span(tensor.bytes(), tensor.byte_size()));
    }
  }

 private:
  static std::string varint(uint64_t value) {
    std::string bytes;
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    return bytes + static_cast<char>(value);
  }

  std::vector<std::pair<std::string, Tensor>> pieces_;
  uint64_t size_ = 0;
};

Pieces serialized(const google::protobuf::MessageLite& message) {
  if (message.ByteSizeLong() > INT_MAX) unsupported("the graph is too large for an ONNX file");
  Pieces pieces;
  pieces.append(message.SerializeAsString());
  return pieces;
}

const Tensor* initializer_of(const NodeDef& node) {
  return node.type == "Constant" ? &std::get<Tensor>(node.attributes.at("value")) : nullptr;
}

uint64_t weight_bytes(const GraphDef& graph) {
  uint64_t total = 0;
  for (const NodeDef& node : graph.nodes) {
    for (const auto& [name, value] : node.attributes) {
      if (const Tensor* tensor = std::get_if<Tensor>(&value)) total += tensor->byte_size();
      if (const Body* body = std::get_if<Body>(&value)) total += weight_bytes(**body);
    }
  }
  return total;
}

int64_t ir_version(int64_t opset) {
  // The first opset of each version of the format, from version 9 on.
  int64_t version = 8;
  for (const int64_t first : {19, 21, 23, 24, 25, 28}) version += opset >= first ? 1 : 0;
  return version;
}

void set_entry(pb::Entry& entry, const std::string& key, const std::string& value) {
  entry.set_key(key);
  entry.set_value(value);
}

void set_value(pb::ValueInfo& info, const ValueDef& value) {
  info.set_name(value.name);
  if (!value.doc.empty()) info.set_doc_string(value.doc);
  if (!value.type) return;
  pb::TensorType& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(code_of(value.type->dtype));
  if (!value.type->dims) return;
  pb::Shape& shape = *type.mutable_shape();
  for (const Dim dim : *value.type->dims) {
    pb::Dimension& written = *shape.add_dim();
    if (dim.known()) written.set_dim_value(dim.value());
    if (!dim.name().empty()) written.set_dim_param(dim.name());
  }
}

void set_metadata(pb::Model& model, pb::Graph& graph, std::map<std::string, std::string> entries) {
  const auto take = [&](const char* key, const char* fallback = "") -> std::string {
    const auto entry = entries.extract(kFieldPrefix + key);
    return entry ? entry.mapped() : fallback;
  };
  model.set_producer_name(take("producer_name", "octavo"));
  model.set_producer_version(take("producer_version"));
  model.set_domain(take("domain"));
  model.set_doc_string(take("doc_string"));
  graph.set_name(take("graph_name", "main"));
  graph.set_doc_string(take("graph_doc_string"));
  const std::string text = take("model_version");
  int64_t version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  model.set_model_version(version);
  for (const auto& [key, value] : entries) set_entry(*model.add_metadata_props(), key, value);
}

class Encoder {
 public:
  // With no `data_name`, all weights go into the model's own file.
  Encoder(const ModelDef& model, std::string data_name) : data_name_(std::move(data_name)) {
    pb::Model head;
    pb::Graph structure;
    head.set_ir_version(ir_version(model.opset));
    set_metadata(head, structure, model.metadata);
    set_structure(structure, model.graph);
    Pieces graph = serialized(structure);
    for (const NodeDef& node : model.graph.nodes) {
      if (const Tensor* tensor = initializer_of(node)) {
        graph.append_field(pb::Graph::kInitializerFieldNumber, encode(node.outputs[0], *tensor));
      }
    }
    // The opset comes last, as in other writers' files, so that one cut short is never valid.
    pb::Model tail;
    opsets_[""] = model.opset;
    for (const auto& [domain, version] : std::views::reverse(opsets_)) {
      pb::Opset& opset = *tail.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(version);
    }
    model_ = serialized(head);
    model_.append_field(pb::Model::kGraphFieldNumber, graph);
    model_.append(tail.SerializeAsString());
    if (model_.size() > INT_MAX) unsupported("the graph is too large for an ONNX file");
  }

  const Pieces& model() const { return model_; }
  const Pieces& data() const { return data_; }

 private:
  // Sets a tensor's name, type and shape. If its elements go to the external file, places them
  // there and returns true.
  bool describe(pb::Tensor& message, const std::string& name, const Tensor& tensor) {
    message.set_name(name);
    message.set_data_type(code_of(tensor.dtype()));
    message.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    if (data_name_.empty() || tensor.byte_size() < kMinExternalBytes) return false;
    const uint64_t offset = round_up(static_cast<int64_t>(data_.size()), kPageBytes);
    data_.append(std::string(offset - data_.size(), '\0'), tensor);
    message.set_is_external(true);
    set_entry(*message.add_external_data(), "location", data_name_);
    set_entry(*message.add_external_data(), "offset", std::to_string(offset));
    set_entry(*message.add_external_data(), "length", std::to_string(tensor.byte_size()));
    return true;
  }

  Pieces encode(const std::string& name, const Tensor& tensor) {
    pb::Tensor message;
    const bool external = describe(message, name, tensor);
    Pieces pieces = serialized(message);
    Pieces elements;
    elements.append({}, tensor);
    if (!external) pieces.append_field(pb::Tensor::kRawDataFieldNumber, elements);
    return pieces;
  }

  void set_tensor(pb::Tensor& message, const std::string& name, const Tensor& tensor) {
    if (!describe(message, name, tensor)) message.set_raw_data(tensor.bytes(), tensor.byte_size());
  }

  void set_body(pb::Graph& message, const std::string& name, const GraphDef& body) {
    message.set_name(name);
    set_structure(message, body);
    for (const NodeDef& node : body.nodes) {
      if (const Tensor* tensor = initializer_of(node)) {
        set_tensor(*message.add_initializer(), node.outputs[0], *tensor);
      }
    }
  }

  void set_attribute(pb::Attribute& message, const std::string& name, const AttributeDef& value) {
    message.set_name(name);
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      message.set_type(pb::Attribute::INT);
      message.set_i(*integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      message.set_type(pb::Attribute::FLOAT);
      message.set_f(*real);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      message.set_type(pb::Attribute::STRING);
      message.set_s(*text);
    } else if (const auto* integers = std::get_if<Ints>(&value)) {
      message.set_type(pb::Attribute::INTS);
      message.mutable_ints()->Add(integers->begin(), integers->end());
    } else if (const auto* reals = std::get_if<Floats>(&value)) {
      message.set_type(pb::Attribute::FLOATS);
      message.mutable_floats()->Add(reals->begin(), reals->end());
    } else if (const auto* texts = std::get_if<Strings>(&value)) {
      message.set_type(pb::Attribute::STRINGS);
      message.mutable_strings()->Add(texts->begin(), texts->end());
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      message.set_type(pb::Attribute::TENSOR);
      set_tensor(*message.mutable_t(), name, *tensor);
    } else {
      message.set_type(pb::Attribute::GRAPH);
      set_body(*message.mutable_g(), name, *std::get<Body>(value));
    }
  }

  // Sets the graph's inputs, outputs and nodes, but not its initializers.
  void set_structure(pb::Graph& message, const GraphDef& graph) {
    for (const ValueDef& input : graph.inputs) set_value(*message.add_input(), input);
    for (const ValueDef& output : graph.outputs) set_value(*message.add_output(), output);
    for (const NodeDef& node : graph.nodes) {
      if (initializer_of(node) != nullptr) continue;
      pb::Node& written = *message.add_node();
      written.set_name(node.name);
      const size_t dot = node.type.rfind('.');
      written.set_op_type(node.type.substr(dot + 1));
      if (dot != std::string::npos) {
        written.set_domain(node.type.substr(0, dot));
        opsets_[written.domain()] = node.opset;
      }
      written.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
      written.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
      for (const auto& [name, value] : node.attributes) {
        set_attribute(*written.add_attribute(), name, value);
      }
    }
  }

  std::string data_name_;
  std::map<std::string, int64_t> opsets_;  // By domain.
  Pieces model_;
  Pieces data_;
};

}  // namespace

void write_model(const ModelDef& model, const std::string& path, uint64_t max_inline_bytes) {
  const bool external = weight_bytes(model.graph) > max_inline_bytes;
  const std::string data_path = path + ".data";
  const Encoder encoder(model, external ? data_path.substr(data_path.rfind('/') + 1) : "");
  AtomicFile file(path);
  encoder.model().write(file);
  if (!external) return file.commit();
  AtomicFile data(data_path);
  encoder.data().write(data);
  file.commit_with(data);
}

uint64_t written_size(const ModelDef& model) {
  const bool external = weight_bytes(model.graph) > kMaxInlineBytes;
  const Encoder encoder(model, external ? "model.onnx.data" : "");
  return encoder.model().size() + encoder.data().size();
}

}  // namespace octavo::onnx
