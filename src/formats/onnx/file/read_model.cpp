#include <google/protobuf/arena.h>
#include <google/protobuf/io/coded_stream.h>

#include <cstring>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/function_ref.h"
#include "base/limits.h"
#include "formats/common/decode.h"
#include "formats/onnx/file/external_data.h"
#include "formats/onnx/file/model.h"
#include "formats/onnx/schema.pb.h"

namespace octavo::onnx {
namespace {

using Opsets = std::map<std::string, int64_t>;
template <class T>
using List = google::protobuf::RepeatedPtrField<T>;

void parse(const std::string& path, google::protobuf::MessageLite& message) {
  const MappedFile file(path);
  if (file.size() == 0) fail("the file is empty; export or download the model again");
  refuse_lfs_pointer(file.text());
  limits::kMessageBytes.check(file.size(), "an ONNX file cannot be over 2 GiB",
                              "export the model with external data");
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(file.bytes().data()), static_cast<int>(file.size()));
  // A body is three messages deep. The spare room lets our own limit report the error first.
  stream.SetRecursionLimit(12 * limits::kNesting.max);
  if (!message.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    fail("this is not an ONNX file, or it is truncated; export or download the model again");
  }
}

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

std::string qualified(const std::string& domain, const std::string& name,
                      const std::string& overload) {
  return (domain_of(domain).empty() ? "" : domain + ".") + name +
         (overload.empty() ? "" : ":" + overload);
}

Opsets opsets_of(const List<pb::Opset>& imports, Opsets opsets) {
  for (const pb::Opset& opset : imports) opsets[domain_of(opset.domain())] = opset.version();
  return opsets;
}

// The typed fields keep narrow elements in the low bytes of wider numbers.
template <class Numbers>
Tensor from_numbers(DType dtype, const Shape& shape, const Numbers& numbers) {
  if (element_count(shape) != numbers.size()) {
    fail("its shape is {}, but it has {} elements", to_string(shape), numbers.size());
  }
  Tensor tensor(dtype, shape);
  const size_t width = size_of(dtype);
  for (int i = 0; i < numbers.size(); ++i) {
    std::memcpy(tensor.bytes() + i * width, numbers.data() + i, width);
  }
  return tensor;
}

// Takes over the bytes, so that a model is in memory once.
Tensor from_raw(DType dtype, const Shape& shape, std::string& raw) {
  constexpr size_t kMinSharedBytes = 4096;
  if (raw.size() < kMinSharedBytes || raw.size() != element_count(shape) * size_of(dtype)) {
    return Tensor::from_bytes(dtype, shape, std::as_bytes(std::span(raw)));
  }
  const auto owner = std::make_shared<std::string>(std::move(raw));
  return Tensor::view(dtype, shape, owner->data(), owner);
}

struct NarrowType {
  int bits;
  DType widened;
};

std::optional<NarrowType> narrow_type(int32_t code) {
  if (code == 21 || code == 22) return NarrowType{4, code == 22 ? DType::kInt8 : DType::kUInt8};
  if (code == 25 || code == 26) return NarrowType{2, code == 26 ? DType::kInt8 : DType::kUInt8};
  return std::nullopt;
}

AttributeDef unless_unsupported(FunctionRef<Tensor()> read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    return Unreadable{error.what()};
  }
}

Dim dim_of(const pb::Dimension& dim) {
  if (dim.has_dim_value()) return dim.dim_value() >= 0 ? Dim(dim.dim_value()) : Dim();
  // Exporters write these for every free dimension, so they do not say that two are equal.
  const std::string& name = dim.dim_param();
  return name.empty() || name == "?" || name == "-1" || name == "None" ? Dim() : Dim::symbol(name);
}

ValueDef value_of(const pb::ValueInfo& info) {
  ValueDef value{.name = info.name(), .doc = info.doc_string()};
  const pb::Type& type = info.type();
  if (type.has_sequence_type()) value.unreadable = "sequences are not supported";
  if (type.has_map_type()) value.unreadable = "maps are not supported";
  if (type.has_optional_type()) value.unreadable = "optional values are not supported";
  if (type.has_sparse_tensor_type()) value.unreadable = "sparse values are not supported";
  if (!type.has_tensor_type()) return value;
  try {
    value.type = TensorType{dtype_from_code(type.tensor_type().elem_type())};
  } catch (const Error& error) {
    value.unreadable = error.what();
    return value;
  }
  if (type.tensor_type().has_shape()) {
    Dims& dims = value.type->dims.emplace();
    for (const pb::Dimension& dim : type.tensor_type().shape().dim()) dims.push_back(dim_of(dim));
  }
  return value;
}

// Converts messages to plain structs. It moves the weights out of the messages that it reads.
class Reader {
 public:
  explicit Reader(const std::string& path) : external_(path) {}

  Tensor tensor(pb::Tensor& message) {
    const DType dtype = dtype_from_code(message.data_type());
    Tensor result = at_place("tensor '" + message.name() + "'", [&] {
      return elements(message, dtype, Shape(message.dims().begin(), message.dims().end()));
    });
    if (dtype != DType::kBool) return result;
    // A bool that is neither 0 nor 1 is undefined behaviour.
    return cast(Tensor::view(DType::kUInt8, result.shape(), result.bytes()), DType::kBool);
  }

  GraphDef graph(pb::Graph& message, const Opsets& opsets) {
    GraphDef result;
    for (pb::Tensor& stored : *message.mutable_initializer()) {
      result.nodes.push_back(constant_node(stored.name(), initializer(stored)));
    }
    for (pb::SparseTensor& stored : *message.mutable_sparse_initializer()) {
      result.nodes.push_back(
          constant_node(stored.values().name(), unless_unsupported([&] { return dense(stored); })));
    }
    std::set<std::string> initialized;
    for (const NodeDef& constant : result.nodes) initialized.insert(constant.outputs[0]);
    for (const pb::ValueInfo& info : message.input()) {
      if (initialized.contains(info.name())) {
        result.defaulted_inputs.push_back(info.name());
      } else {
        result.inputs.push_back(value_of(info));
      }
    }
    for (const pb::ValueInfo& info : message.output()) result.outputs.push_back(value_of(info));
    for (const pb::ValueInfo& info : message.value_info()) result.others.push_back(value_of(info));
    for (pb::Node& item : *message.mutable_node()) result.nodes.push_back(node(item, opsets));
    return result;
  }

  FunctionDef function(pb::Function& message, const Opsets& model_opsets) {
    const Opsets opsets = opsets_of(message.opset_import(), model_opsets);
    FunctionDef result{{message.input().begin(), message.input().end()},
                       {message.output().begin(), message.output().end()},
                       attributes(*message.mutable_attribute_proto(), opsets)};
    for (pb::Node& item : *message.mutable_node()) result.nodes.push_back(node(item, opsets));
    return result;
  }

 private:
  Tensor elements(pb::Tensor& message, DType dtype, const Shape& shape) {
    if (message.is_external()) {
      std::map<std::string, std::string> entries;
      for (const pb::Entry& entry : message.external_data()) entries[entry.key()] = entry.value();
      return external_.tensor(entries, dtype, shape);
    }
    if (message.has_raw_data()) return from_raw(dtype, shape, *message.mutable_raw_data());
    switch (dtype) {
      case DType::kFloat32:
        return from_numbers(dtype, shape, message.float_data());
      case DType::kFloat64:
        return from_numbers(dtype, shape, message.double_data());
      case DType::kInt64:
        return from_numbers(dtype, shape, message.int64_data());
      case DType::kUInt32:
      case DType::kUInt64:
        return from_numbers(dtype, shape, message.uint64_data());
      default:
        return from_numbers(dtype, shape, message.int32_data());
    }
  }

  AttributeDef initializer(pb::Tensor& message) {
    AttributeDef value = unless_unsupported([&] { return tensor(message); });
    const std::optional<NarrowType> narrow = narrow_type(message.data_type());
    if (!narrow) return value;
    std::get<Unreadable>(value).widened = at_place("tensor '" + message.name() + "'", [&] {
      const Shape shape(message.dims().begin(), message.dims().end());
      const int64_t bytes = ceil_div(element_count(shape), 8 / narrow->bits);
      const Tensor packed = elements(message, DType::kUInt8, {bytes});
      return unpack_sub_byte({packed.bytes(), packed.byte_size()}, narrow->bits, narrow->widened,
                             shape);
    });
    return value;
  }

  // The indices are either positions in row-major order, or rows of coordinates.
  Tensor dense(pb::SparseTensor& message) {
    const Tensor values = tensor(*message.mutable_values());
    const std::string& name = message.values().name();
    const Shape shape(message.dims().begin(), message.dims().end());
    const uint64_t filled = filled_bytes_ + element_count(shape) * size_of(values.dtype());
    limits::kFilledBytes.check(filled, fmt::format("the sparse tensors up to '{}'", name),
                               "export the model with dense weights");
    filled_bytes_ = filled;
    Tensor result(values.dtype(), shape);
    if (values.size() == 0) return result;
    const Tensor indices = tensor(*message.mutable_indices());
    const Shape extents = indices.rank() == 2 ? result.shape() : Shape{result.size()};
    const Ints coordinates = to_ints(indices);
    if (coordinates.size() != values.size() * extents.size() || result.size() == 0) {
      fail("sparse tensor '{}': its indices do not match its values", name);
    }
    const size_t width = size_of(values.dtype());
    auto coordinate = coordinates.begin();
    for (int64_t i = 0; i < values.size(); ++i) {
      int64_t position = 0;
      for (const int64_t extent : extents) {
        if (*coordinate < 0 || *coordinate >= extent) {
          fail("sparse tensor '{}': index {} is out of range", name, *coordinate);
        }
        position = position * extent + *coordinate++;
      }
      std::memcpy(result.bytes() + position * width, values.bytes() + i * width, width);
    }
    return result;
  }

  // The oldest files give no type, so the field that is set decides first.
  AttributeDef attribute(pb::Attribute& message, const Opsets& opsets) {
    using Kind = pb::Attribute;
    const auto is = [&](Kind::Kind kind, bool set) {
      return message.type() == Kind::OTHER ? set : message.type() == kind;
    };
    if (!message.ref_attr_name().empty()) return Reference{message.ref_attr_name()};
    if (is(Kind::FLOAT, message.has_f())) return message.f();
    if (is(Kind::INT, message.has_i())) return message.i();
    if (is(Kind::STRING, message.has_s())) return message.s();
    if (is(Kind::FLOATS, !message.floats().empty())) {
      return Floats(message.floats().begin(), message.floats().end());
    }
    if (is(Kind::INTS, !message.ints().empty())) {
      return Ints(message.ints().begin(), message.ints().end());
    }
    if (is(Kind::STRINGS, !message.strings().empty())) {
      return Strings(message.strings().begin(), message.strings().end());
    }
    if (message.has_t()) return unless_unsupported([&] { return tensor(*message.mutable_t()); });
    if (message.has_sparse_tensor()) {
      return unless_unsupported([&] { return dense(*message.mutable_sparse_tensor()); });
    }
    if (message.has_g()) return std::make_shared<GraphDef>(graph(*message.mutable_g(), opsets));
    return Unreadable{fmt::format("the value of attribute '{}' is not supported", message.name())};
  }

  AttributeDefs attributes(List<pb::Attribute>& messages, const Opsets& opsets) {
    AttributeDefs result;
    for (pb::Attribute& message : messages) result[message.name()] = attribute(message, opsets);
    return result;
  }

  NodeDef node(pb::Node& message, const Opsets& opsets) {
    const auto opset = opsets.find(domain_of(message.domain()));
    NodeDef result{message.name(),
                   qualified(message.domain(), message.op_type(), message.overload()),
                   {message.input().begin(), message.input().end()},
                   {message.output().begin(), message.output().end()},
                   attributes(*message.mutable_attribute(), opsets),
                   opset == opsets.end() ? 0 : opset->second};
    while (!result.outputs.empty() && result.outputs.back().empty()) result.outputs.pop_back();
    return result;
  }

  ExternalData external_;
  uint64_t filled_bytes_ = 0;
};

std::map<std::string, std::string> metadata_of(const pb::Model& message) {
  std::map<std::string, std::string> metadata;
  for (const pb::Entry& entry : message.metadata_props()) metadata[entry.key()] = entry.value();
  const auto keep = [&](const char* key, const std::string& value) {
    if (!value.empty()) metadata[kFieldPrefix + key] = value;
  };
  keep("producer_name", message.producer_name());
  keep("producer_version", message.producer_version());
  keep("domain", message.domain());
  keep("doc_string", message.doc_string());
  keep("graph_name", message.graph().name());
  keep("graph_doc_string", message.graph().doc_string());
  if (message.model_version() != 0) keep("model_version", std::to_string(message.model_version()));
  return metadata;
}

}  // namespace

ModelDef read_model(const std::string& path) {
  google::protobuf::Arena arena;
  pb::Model& message = *google::protobuf::Arena::CreateMessage<pb::Model>(&arena);
  parse(path, message);
  if (!message.has_graph() || !message.has_ir_version()) {
    fail("this is not an ONNX model, or it is truncated: it has no graph");
  }
  // Opsets came with version 3 of the format. They follow the graph in the file.
  if (message.opset_import().empty() && message.ir_version() >= 3) {
    fail("the model names no opset; it may be truncated, so export or download it again");
  }
  const Opsets opsets = opsets_of(message.opset_import(), {{"", 1}});
  Reader reader(path);
  ModelDef model{.opset = opsets.at(""), .metadata = metadata_of(message)};
  model.graph = reader.graph(*message.mutable_graph(), opsets);
  for (pb::Function& function : *message.mutable_functions()) {
    model.functions[qualified(function.domain(), function.name(), function.overload())] =
        reader.function(function, opsets);
  }
  return model;
}

Tensor read_tensor(const std::string& path) {
  pb::Tensor message;
  parse(path, message);
  return Reader(path).tensor(message);
}

}  // namespace octavo::onnx
