#include "formats/tflite/file/model.h"

#include <algorithm>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/common/decode.h"

namespace octavo::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;

// Most of the schema's types are one of Octavo's, under the same name.
ElementType element_type(schema::TensorType type) {
  using enum ElementType::Storage;
  const std::string name = lower_case(EnumNameTensorType(type));
  if (type == schema::TensorType::INT4) return {DType::kInt8, kNibbles, name};
  if (type == schema::TensorType::COMPLEX64) return {DType::kFloat32, kComplex, name};
  if (const std::optional<DType> dtype = parse_dtype(name)) return {*dtype, kPlain, name};
  return {.storage = kUnsupported, .name = name.empty() ? "unknown" : name};
}

Quantization read_quantization(const FlatBuffer& file,
                               const schema::QuantizationParameters* table) {
  if (table == nullptr) return {};
  Quantization result{
      .scales = file.list<float>(table->scale()),
      .zero_points = file.list<int64_t>(table->zero_point()),
      .axis = table->quantized_dimension(),
      .other_scheme = table->details_type() != 0,
  };
  if (result.scales == Floats{0}) result.scales.clear();  // Converters write this for "none".
  if (result.zero_points.size() <= 1) {
    const int64_t shared = result.zero_points.empty() ? 0 : result.zero_points[0];
    result.zero_points.assign(result.scales.size(), shared);
  }
  return result;
}

Ints checked_tensors(Ints indices, size_t count, int64_t lowest = 0) {
  for (const int64_t index : indices) {
    if (index < lowest || index >= static_cast<int64_t>(count)) {
      fail("the file is damaged: it refers to tensor {} of {}", index, count);
    }
  }
  return indices;
}

// Names in the file may be missing or repeated. Inputs and outputs have first choice.
void make_names_unique(SubgraphInfo& subgraph) {
  Ints order = subgraph.inputs;
  order.insert(order.end(), subgraph.outputs.begin(), subgraph.outputs.end());
  for (const int64_t index : iota(std::ssize(subgraph.tensors))) order.push_back(index);
  std::vector<bool> done(subgraph.tensors.size());
  std::set<std::string> taken;
  for (const int64_t index : order) {
    if (done[index]) continue;
    done[index] = true;
    std::string& name = subgraph.tensors[index].name;
    if (name.empty()) name = fmt::format("tensor_{}", index);
    while (!taken.insert(name).second) name += fmt::format("_{}", index);
  }
}

}  // namespace

bool TensorInfo::is_quantized() const {
  return !quantization.scales.empty() && is_integer(element.dtype) && size_of(element.dtype) <= 2;
}

void TensorInfo::expect_supported() const {
  if (element.storage == ElementType::Storage::kUnsupported) {
    unsupported("tensor '{}' has the type {}", name, element.name);
  }
  if (quantization.other_scheme) unsupported("tensor '{}' is quantized block-wise", name);
  if (is_external) unsupported("tensor '{}' is stored in another file", name);
}

Model::Model(const std::string& path) : file_(path), flatbuffer_(file_.bytes()) {
  if (file_.size() < 8 || !schema::ModelBufferHasIdentifier(file_.bytes().data())) {
    fail("this is not a TFLite model: the mark 'TFL3' is missing; convert or download it again");
  }
  root_ = &flatbuffer_.verified_root<schema::Model>();
  const uint32_t version = root_->version();
  if (version != kSchemaVersion) {
    unsupported("the file has schema version {}; convert the model again to get version {}",
                version, kSchemaVersion);
  }
  buffers_ = tables(root_->buffers());
  codes_ = tables(root_->operator_codes());
  for (const auto* table : tables(root_->subgraphs())) subgraphs_.push_back(read_subgraph(*table));
}

const SubgraphInfo& Model::subgraph(int64_t index) const {
  if (index < 0 || index >= std::ssize(subgraphs_)) {
    fail("the file is damaged: it refers to subgraph {} of {}", index, subgraphs_.size());
  }
  return subgraphs_[index];
}

Bytes Model::buffer(uint32_t index) const {
  if (index == 0) return {};
  if (index >= buffers_.size()) {
    fail("the file is damaged: it refers to buffer {} of {}", index, buffers_.size());
  }
  const uint64_t offset = buffers_[index]->offset();
  const uint64_t size = buffers_[index]->size();
  if (offset <= 1) return bytes_of(buffers_[index]->data());
  if (offset > file_.size() || size > file_.size() - offset) {
    fail("the file is cut short: buffer {} lies past its end; download it again", index);
  }
  return file_.bytes().subspan(offset, size);
}

Bytes Model::metadata(const std::string& name) const {
  for (const schema::Metadata* entry : tables(root_->metadata())) {
    if (flatbuffer_.text(entry->name()) == name) return buffer(entry->buffer());
  }
  return {};
}

TensorInfo Model::read_tensor(const schema::Tensor& table, bool ranks_are_marked) const {
  TensorInfo tensor{
      .name = flatbuffer_.text(table.name()),
      .element = element_type(table.type()),
      .shape = flatbuffer_.ints(table.shape()),
      .quantization = read_quantization(flatbuffer_, table.quantization()),
      .is_state = table.is_variable(),
      .is_external = table.external_buffer() != 0,
      .data = buffer(table.buffer()),
      .sparsity = table.sparsity(),
  };
  Ints signature = flatbuffer_.ints(table.shape_signature());
  if (signature.empty()) signature = tensor.shape;
  limits::kAxes.check(std::max(signature.size(), tensor.shape.size()), "a tensor");
  if (signature.empty() && ranks_are_marked && !table.has_rank().has_value()) return tensor;
  tensor.dims.emplace();
  for (const int64_t extent : signature) tensor.dims->push_back(extent < 0 ? Dim() : Dim(extent));
  if (tensor.is_complex()) {
    tensor.shape.push_back(2);
    tensor.dims->emplace_back(2);
  }
  return tensor;
}

Operator Model::read_operator(const schema::Operator& table, size_t tensor_count) const {
  const uint32_t index = table.code_index();
  if (index >= codes_.size()) {
    fail("the file is damaged: it refers to operator code {} of {}", index, codes_.size());
  }
  const auto code =
      std::max(schema::BuiltinOperator{codes_[index]->small_code()}, codes_[index]->code());
  const bool is_custom = code == schema::BuiltinOperator::CUSTOM;
  std::string type =
      is_custom ? flatbuffer_.text(codes_[index]->custom_code()) : EnumNameBuiltinOperator(code);
  if (type.empty() && !is_custom) type = fmt::format("operator {}", static_cast<int32_t>(code));
  return {
      .type = std::move(type),
      .inputs = checked_tensors(flatbuffer_.ints(table.inputs()), tensor_count, kNoTensor),
      .outputs = checked_tensors(flatbuffer_.ints(table.outputs()), tensor_count),
      .is_custom = is_custom,
      .table = &table,
  };
}

SubgraphInfo Model::read_subgraph(const schema::SubGraph& table) const {
  const std::vector<const schema::Tensor*> tensors = tables(table.tensors());
  // In older files, which never say whether a rank is known, an empty shape is a scalar's.
  const bool ranks_are_marked = std::ranges::any_of(
      tensors, [](const schema::Tensor* tensor) { return tensor->has_rank().has_value(); });
  SubgraphInfo subgraph{
      .inputs = checked_tensors(flatbuffer_.ints(table.inputs()), tensors.size()),
      .outputs = checked_tensors(flatbuffer_.ints(table.outputs()), tensors.size()),
  };
  for (const schema::Tensor* tensor : tensors) {
    subgraph.tensors.push_back(read_tensor(*tensor, ranks_are_marked));
  }
  for (const schema::Operator* op : tables(table.operators())) {
    subgraph.operators.push_back(read_operator(*op, tensors.size()));
  }
  make_names_unique(subgraph);
  return subgraph;
}

Tensor Model::constant(const TensorInfo& tensor, FilledBytes& filled) const {
  tensor.expect_supported();
  const DType dtype = tensor.element.dtype;
  const bool nibbles = tensor.element.storage == ElementType::Storage::kNibbles;
  // Any byte but 0 is true in the file, and only 1 is in memory.
  const DType stored = dtype == DType::kBool ? DType::kUInt8 : dtype;
  if (tensor.sparsity) {
    if (nibbles) unsupported("tensor '{}' is both sparse and of 4 bits", tensor.name);
    filled.add(dtype, tensor.shape);
    return cast(densify(flatbuffer_, *tensor.sparsity, stored, tensor.shape, tensor.data), dtype);
  }
  const int64_t count = element_count(tensor.shape);
  const size_t wanted = nibbles ? ceil_div(count, 2) : count * size_of(dtype);
  if (tensor.data.size() < wanted) {
    fail("tensor '{}' is {}{}, but the file holds {} bytes for it and nothing computes it",
         tensor.name, tensor.element.name, to_string(tensor.shape), tensor.data.size());
  }
  if (count == 0) return {dtype, tensor.shape};
  filled.add_read(wanted, file_.size());
  if (nibbles) return unpack_sub_byte(tensor.data, 4, dtype, tensor.shape);
  const auto offset = static_cast<uint64_t>(tensor.data.data() - file_.bytes().data());

  return cast(file_.tensor_at(offset, stored, tensor.shape), dtype);
}

}  // namespace octavo::tflite
