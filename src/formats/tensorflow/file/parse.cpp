#include "formats/tensorflow/file/parse.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/common/filled_bytes.h"
#include "formats/tensorflow/schema.pb.h"

namespace octavo::tensorflow {
namespace {

namespace protobuf = google::protobuf;

// About what an attribute takes in memory besides its text.
constexpr size_t kEntryBytes = 32;

// Before this version of the graph format, a placeholder with an empty shape had an unknown one.
constexpr int kScalarPlaceholderVersion = 22;

// Keeps the parsed file alive for the constants that point into it.
using Owner = std::shared_ptr<const protobuf::Message>;

class FirstError : public protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }
  std::string text;
};

bool parse_binary(std::string_view bytes, protobuf::Message& message) {
  limits::kMessageBytes.check(bytes.size(), "a message");
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

// Binary files show a control character within their first node: the tag of its operator.
bool is_text(std::string_view contents) {
  return std::ranges::none_of(contents.substr(0, 4096), [](unsigned char c) {
    return c < ' ' && c != '\n' && c != '\r' && c != '\t';
  });
}

// Returns null if binary contents do not parse as this message. A mistake in text throws.
template <class Message>
std::shared_ptr<Message> parse_as(std::string_view contents) {
  auto message = std::make_shared<Message>();
  if (!is_text(contents)) return parse_binary(contents, *message) ? message : nullptr;
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);  // As for the binary form.
  parser.RecordErrorsTo(&error);
  protobuf::io::ArrayInputStream stream(contents.data(), static_cast<int>(contents.size()));
  if (!parser.Parse(&stream, message.get())) fail("not a TensorFlow graph: {}", error.text);
  return message;
}

Ints sizes_of(const schema::Shape& shape) {
  limits::kAxes.check(shape.dim_size(), "a shape");
  Ints sizes;
  for (const auto& dim : shape.dim()) sizes.push_back(dim.size());
  return sizes;
}

std::optional<Dims> dims_of(const schema::Shape& shape) {
  if (shape.unknown_rank()) return std::nullopt;
  Dims dims;
  for (const int64_t size : sizes_of(shape)) dims.push_back(size < 0 ? Dim() : Dim(size));
  return dims;
}

// The values that a tensor lists one by one, which may be fewer than it has.
Tensor listed_values(const schema::Tensor& proto, DType dtype) {
  const auto integers = [](DType type, const auto& values) {
    return from_ints(type, {values.size()}, Ints(values.begin(), values.end()));
  };
  const auto reals = [&](const auto& values) {
    return from_doubles(dtype, {values.size()}, std::vector<double>(values.begin(), values.end()));
  };
  switch (dtype) {
    case DType::kFloat32:
      return reals(proto.float_val());
    case DType::kFloat64:
      return reals(proto.double_val());
    case DType::kFloat16:
    case DType::kBFloat16:
      return integers(DType::kUInt16, proto.half_val());
    case DType::kInt64:
      return integers(dtype, proto.int64_val());
    case DType::kUInt32:
      return integers(dtype, proto.uint32_val());
    case DType::kUInt64:
      return integers(dtype, proto.uint64_val());
    case DType::kBool:
      return integers(dtype, proto.bool_val());
    default:
      return integers(dtype, proto.int_val());
  }
}

Tensor to_tensor(const schema::Tensor& proto, FilledBytes& filled) {
  const std::optional<DType> dtype = dtype_from_code(proto.dtype());
  if (!dtype) unsupported("constants of type {} are not supported", DataType_Name(proto.dtype()));
  const Shape shape = sizes_of(proto.tensor_shape());
  if (const std::string& content = proto.tensor_content(); !content.empty()) {
    const auto bytes = std::as_bytes(std::span(content));
    if (*dtype != DType::kBool) return Tensor::from_bytes(*dtype, shape, bytes);
    return cast(Tensor::from_bytes(DType::kUInt8, shape, bytes), DType::kBool);
  }
  const Tensor listed = listed_values(proto, *dtype);
  const int64_t count = element_count(shape);
  const auto width = static_cast<int64_t>(size_of(*dtype));
  if (listed.size() > count) {
    fail("its shape is {}, but it has {} values", to_string(shape), listed.size());
  }
  // The last value is repeated; with none, all are 0.
  filled.add((count - listed.size()) * width);
  Tensor tensor(*dtype, shape);
  std::copy_n(listed.bytes(), listed.byte_size(), tensor.bytes());
  for (int64_t done = listed.size(); done > 0 && done < count;) {
    const int64_t more = std::min(done - listed.size() + 1, count - done);
    std::copy_n(tensor.bytes() + (listed.size() - 1) * width, more * width,
                tensor.bytes() + done * width);
    done += more;
  }
  return tensor;
}

Attributes::Value list_value(const schema::Attribute::List& list) {
  if (list.s_size() > 0) return Strings(list.s().begin(), list.s().end());
  if (list.f_size() > 0) return Floats(list.f().begin(), list.f().end());
  if (list.type_size() > 0) return Ints(list.type().begin(), list.type().end());
  if (list.b_size() + list.shape_size() + list.func_size() > 0) return {};
  return Ints(list.i().begin(), list.i().end());
}

Attributes::Value attribute_value(const schema::Attribute& attribute) {
  switch (attribute.value_case()) {
    case schema::Attribute::kList:
      return list_value(attribute.list());
    case schema::Attribute::kS:
      return attribute.s();
    case schema::Attribute::kI:
      return attribute.i();
    case schema::Attribute::kF:
      return attribute.f();
    case schema::Attribute::kB:
      return int64_t{attribute.b()};
    case schema::Attribute::kType:
      if (const std::optional<DType> dtype = dtype_from_code(attribute.type())) return *dtype;
      return {};
    case schema::Attribute::kShape:
      return sizes_of(attribute.shape());
    case schema::Attribute::kTensor:
      return Strings(attribute.tensor().string_val().begin(),
                     attribute.tensor().string_val().end());
    case schema::Attribute::kFunc:
      return attribute.func().name();
    default:
      return {};
  }
}

// The names of an operator's outputs, where it has several that are not one list.
const Strings& output_names(const std::string& op) {
  static const Strings kBatchNorm = {
      "y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2", "reserve_space_3"};
  static const std::map<std::string, Strings> kNames = {
      {"FusedBatchNorm", kBatchNorm},
      {"FusedBatchNormV2", kBatchNorm},
      {"FusedBatchNormV3", kBatchNorm},
      {"CombinedNonMaxSuppression",
       {"nmsed_boxes", "nmsed_scores", "nmsed_classes", "valid_detections"}},
      {"Merge", {"output", "value_index"}},
      {"NonMaxSuppressionV4", {"selected_indices", "valid_outputs"}},
      {"NonMaxSuppressionV5", {"selected_indices", "selected_scores", "valid_outputs"}},
      {"RefSwitch", {"output_false", "output_true"}},
      {"Switch", {"output_false", "output_true"}},
      {"TensorArrayV3", {"handle", "flow"}},
      {"TopK", {"values", "indices"}},
      {"TopKV2", {"values", "indices"}},
      {"Unique", {"y", "idx"}},
  };
  static const Strings kNone;
  const auto found = kNames.find(op);
  return found == kNames.end() ? kNone : found->second;
}

class GraphReader {
 public:
  GraphReader(const schema::Graph& graph, Owner owner) : graph_(graph), owner_(std::move(owner)) {
    for (const schema::Function& function : graph.library().function()) {
      Strings& names = function_outputs_[function.signature().name()];
      for (const auto& output : function.signature().output_arg()) names.push_back(output.name());
    }
  }

  Model read() const {
    Model model;
    for (const schema::Node& node : graph_.node()) model.nodes.add(read_node(node));
    link(model.nodes);
    limits::kNodes.check(model.nodes.copy_cost(), "the graph");
    for (const schema::Function& function : graph_.library().function()) {
      const std::string& name = function.signature().name();
      model.functions[name] =
          at_place(fmt::format("function '{}'", name), [&] { return read_function(function); });
    }
    return model;
  }

 private:
  const Strings& outputs_of(const NodeDef& node) const {
    const auto function = function_outputs_.find(node.op);
    return function == function_outputs_.end() ? output_names(node.op) : function->second;
  }

  int64_t stated_output_count(const NodeDef& node) const {
    if (!outputs_of(node).empty()) return std::ssize(outputs_of(node));
    if (node.is({"Split", "SplitV"})) return node.peek<int64_t>("num_split");
    if (node.is({"Unpack"})) return node.peek<int64_t>("num");
    if (node.is({"IdentityN", "ShapeN", "While", "StatelessWhile"})) return std::ssize(node.inputs);
    if (node.is({"If", "StatelessIf", "PartitionedCall", "StatefulPartitionedCall"})) {
      return std::ssize(node.peek<Ints>("Tout"));
    }
    return 1;
  }

  void read_attribute(const std::string& key, const schema::Attribute& value, NodeDef& node) const {
    if (key == "_output_shapes" && value.list().shape_size() > 0) {
      node.recorded_dims = dims_of(value.list().shape(0));
    }
    // These are notes of TensorFlow's tools, and no part of any operator.
    if (key.starts_with('_') || value.shape().unknown_rank()) return;
    if (key == "shape" && node.op.starts_with("Placeholder")) {
      const bool old = graph_.versions().producer() < kScalarPlaceholderVersion;
      if (!old || value.shape().dim_size() > 0) node.recorded_dims = dims_of(value.shape());
    }
    if (value.has_tensor()) {
      // The copies of a function share one tensor.
      node.value = [proto = std::shared_ptr<const schema::Tensor>(owner_, &value.tensor()),
                    made = std::make_shared<Tensor>(), filled = filled_] {
        if (!*made) *made = to_tensor(*proto, *filled);
        return *made;
      };
    }
    node.attributes.set(key, attribute_value(value));
    const bool holds_numbers = value.has_tensor() && value.tensor().string_val_size() == 0;
    node.attribute_bytes += kEntryBytes + key.size() + (holds_numbers ? 0 : value.ByteSizeLong());
  }

  NodeDef read_node(const schema::Node& proto) const {
    NodeDef node{.name = proto.name(), .op = proto.op()};
    for (const std::string& input : proto.input()) {
      if (input.starts_with('^')) {
        node.controls.push_back(input.substr(1));
      } else {
        node.inputs.push_back(input);
      }
    }
    at_place(fmt::format("node '{}' ({})", node.name, node.op), [&] {
      for (const auto& entry : proto.attr()) read_attribute(entry.key(), entry.value(), node);
      const int64_t count = stated_output_count(node);
      if (count < 0) fail("it has {} outputs", count);
      limits::kNodeOutputs.check(count, "the node");
      node.output_count = count;
    });
    return node;
  }

  // Returns our name for a tensor that the file calls "node", "node:0" or, in a function,
  // "node:output:0". For an unknown operator, only its readers tell how many outputs it has.
  std::string link(Nodes& nodes, const std::string& tensor) const {
    const std::vector<std::string_view> parts = split(tensor, ':');
    NodeDef* node = nodes.find(parts[0]);
    if (node == nullptr || std::cmp_greater_equal(index_of(tensor), limits::kNodeOutputs.max)) {
      fail("tensor '{}' is read, but nothing defines it", tensor);
    }
    size_t index = index_of(tensor);
    if (parts.size() == 3 && !outputs_of(*node).empty()) {
      const Strings& names = outputs_of(*node);
      index += std::ranges::find(names, parts[1]) - names.begin();
    }
    node->output_count = std::max(node->output_count, index + 1);
    return tensor_name(node->name, index);
  }

  void link(Nodes& nodes) const {
    for (NodeDef& node : nodes) {
      for (std::string& input : node.inputs) input = link(nodes, input);
    }
  }

  Function read_function(const schema::Function& proto) const {
    Function function;
    for (const auto& argument : proto.signature().input_arg()) {
      function.nodes.add({.name = argument.name(), .op = "_Arg"});
    }
    function.argument_count = function.nodes.size();
    for (const schema::Node& node : proto.node_def()) function.nodes.add(read_node(node));
    link(function.nodes);
    std::map<std::string, std::string> results;
    for (const auto& entry : proto.ret()) results[entry.key()] = entry.value();
    for (const auto& output : proto.signature().output_arg()) {
      function.outputs.push_back(link(function.nodes, results[output.name()]));
    }
    for (const auto& entry : proto.control_ret()) function.controls.push_back(entry.value());
    return function;
  }

  const schema::Graph& graph_;
  Owner owner_;
  std::shared_ptr<FilledBytes> filled_ = std::make_shared<FilledBytes>();
  std::map<std::string, Strings> function_outputs_;
};

// A protocol buffer does not record its message type, and each of the three parses as the others.
// Only the right type yields nodes that have operators.
bool is_graph(const schema::Graph& graph) {
  return graph.node_size() > 0 && !graph.node(0).op().empty();
}

Model read_meta_graph(const schema::MetaGraph& meta, Owner owner, Container container) {
  Model model = GraphReader(meta.graph_def(), std::move(owner)).read();
  model.container = container;
  const auto tensors = [](const auto& entries) {
    std::map<std::string, std::string> result;
    for (const auto& entry : entries) {
      const std::string& name = entry.value().name();
      result[entry.key()] = tensor_name(node_of(name), index_of(name));
    }
    return result;
  };
  for (const auto& entry : meta.signature_def()) {
    if (entry.key().starts_with("__")) continue;  // For TensorFlow's own loader.
    Signature& signature = model.signatures[entry.key()];
    signature = {tensors(entry.value().inputs()), tensors(entry.value().outputs())};
    for (const auto& input : entry.value().inputs()) {
      const std::optional<DType> dtype = dtype_from_code(input.value().dtype());
      if (dtype)
        signature.input_types[input.key()] = {*dtype, dims_of(input.value().tensor_shape())};
    }
  }
  return model;
}

const schema::MetaGraph& serving_graph(const schema::SavedModel& saved) {
  for (const schema::MetaGraph& meta : saved.meta_graphs()) {
    const auto& tags = meta.meta_info_def().tags();
    if (tags.size() == 1 && tags[0] == "serve") return meta;
  }
  return saved.meta_graphs(0);
}

}  // namespace

Model parse_model(std::string_view contents) {
  limits::kMessageBytes.check(contents.size(), "the graph", "save its variables in a checkpoint");
  const auto meta = parse_as<schema::MetaGraph>(contents);
  if (meta && is_graph(meta->graph_def())) {
    return read_meta_graph(*meta, meta, Container::kMetaGraph);
  }
  const auto saved = parse_as<schema::SavedModel>(contents);
  if (saved && saved->meta_graphs_size() > 0 && is_graph(serving_graph(*saved).graph_def())) {
    return read_meta_graph(serving_graph(*saved), saved, Container::kSavedModel);
  }
  const auto graph = parse_as<schema::Graph>(contents);
  if (graph && is_graph(*graph)) return GraphReader(*graph, graph).read();
  fail("not a TensorFlow graph, or one that is damaged or cut short; export it again");
}

BundleEntry parse_bundle_entry(std::string_view bytes) {
  schema::BundleEntry entry;
  if (!parse_binary(bytes, entry)) fail("an entry is damaged");
  return {.dtype = dtype_from_code(entry.dtype()),
          .shape = sizes_of(entry.shape()),
          .shard = entry.shard_id(),
          .offset = entry.offset(),
          .size = entry.size(),
          .masked_crc = entry.crc32c(),
          .partitioned = entry.slices_size() > 0};
}

int64_t parse_bundle_header(std::string_view bytes) {
  schema::BundleHeader header;
  if (!parse_binary(bytes, header)) fail("the header is damaged");
  if (header.endianness() != 0) unsupported("big-endian checkpoints are not supported");
  return header.num_shards();
}

}  // namespace octavo::tensorflow
