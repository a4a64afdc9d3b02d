#include "formats/tflite/model.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "formats/tflite/sparse.h"

namespace octavo::tflite {
namespace {

// The numbers of the fields that are read, table by table.
namespace model_field {
enum { kVersion = 0, kOperatorCodes = 1, kSubgraphs = 2, kBuffers = 4, kMetadata = 6 };
}
namespace code_field {
enum { kSmallCode = 0, kCustomCode = 1, kCode = 3 };
}
namespace subgraph_field {
enum { kTensors = 0, kInputs = 1, kOutputs = 2, kOperators = 3 };
}
namespace tensor_field {
enum {
  kShape = 0,
  kType = 1,
  kBuffer = 2,
  kName = 3,
  kQuantization = 4,
  kIsVariable = 5,
  kSparsity = 6,
  kShapeSignature = 7,
  kHasRank = 8,
  kExternalBuffer = 10,
};
}
namespace quantization_field {
enum { kScale = 2, kZeroPoint = 3, kDetailsKind = 4, kDimension = 6 };
}
namespace operator_field {
enum { kCodeIndex = 0, kInputs = 1, kOutputs = 2, kOptionsKind = 3, kOptions = 4, kCustom = 5 };
}
namespace buffer_field {
enum { kData = 0, kOffset = 1, kSize = 2 };
}
namespace metadata_field {
enum { kName = 0, kBuffer = 1 };
}

constexpr uint32_t kSchemaVersion = 3;

Quantization read_quantization(const FlatTable& table) {
  Quantization result{
      .scales = table.list<float>(quantization_field::kScale),
      .zero_points = table.list<int64_t>(quantization_field::kZeroPoint),
      .axis = table.scalar<int32_t>(quantization_field::kDimension),
      .other_scheme = table.scalar<uint8_t>(quantization_field::kDetailsKind) != 0,
  };
  if (result.scales == Floats{0}) result.scales.clear();  // Converters write this for "none".
  if (result.zero_points.size() <= 1) {
    const int64_t shared = result.zero_points.empty() ? 0 : result.zero_points[0];
    result.zero_points.assign(result.scales.size(), shared);
  }
  return result;
}

Ints tensor_indices(const FlatTable& table, int field, size_t count, int64_t lowest = 0) {
  Ints indices = table.ints(field);
  for (const int64_t index : indices) {
    if (index < lowest || index >= static_cast<int64_t>(count)) {
      fail("the file is damaged: it refers to tensor {} of {}", index, count);
    }
  }
  return indices;
}

Operator read_operator(const FlatTable& table, const std::vector<FlatTable>& codes,
                       size_t tensor_count) {
  const auto index = table.scalar<uint32_t>(operator_field::kCodeIndex);
  if (index >= codes.size()) {
    fail("the file is damaged: it refers to operator code {} of {}", index, codes.size());
  }
  // Codes outgrew their first field, and a file may fill in either or both.
  const int32_t code = std::max<int32_t>(codes[index].scalar<int8_t>(code_field::kSmallCode),
                                         codes[index].scalar<int32_t>(code_field::kCode));
  const bool is_custom = code == kCustomOperator;
  return {
      .type = is_custom ? codes[index].text(code_field::kCustomCode) : operator_name(code),
      .inputs = tensor_indices(table, operator_field::kInputs, tensor_count, kNoTensor),
      .outputs = tensor_indices(table, operator_field::kOutputs, tensor_count),
      .is_custom = is_custom,
      .table = table,
  };
}

// They are a C struct: the padding, with 1 for SAME and 2 for VALID, and the two strides.
Attributes transpose_bias_options(Bytes bytes) {
  std::array<int32_t, 3> fields{};
  if (bytes.size() < sizeof(fields)) fail("its options have {} bytes, not 12", bytes.size());
  std::memcpy(fields.data(), bytes.data(), sizeof(fields));
  if (fields[0] != 1 && fields[0] != 2) fail("padding {} is neither SAME nor VALID", fields[0]);
  Attributes options;
  options.set("padding", int64_t{fields[0] - 1});
  options.set("stride_w", int64_t{fields[1]});
  options.set("stride_h", int64_t{fields[2]});
  return options;
}

// Names in the file are only notes: they may be missing or repeated. Ports have first choice.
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

// The low half of each byte comes first.
Tensor widen_nibbles(Bytes packed, const Shape& shape) {
  Tensor result(DType::kInt8, shape);
  const std::span<int8_t> values = result.values<int8_t>();
  for (size_t i = 0; i < values.size(); ++i) {
    const int nibble = std::to_integer<int>(packed[i / 2] >> (i % 2 * 4)) & 0xF;
    values[i] = static_cast<int8_t>(nibble < 8 ? nibble : nibble - 16);
  }
  return result;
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

Attributes Operator::options() const {
  if (type == kTransposeBias) return transpose_bias_options(table.bytes(operator_field::kCustom));
  if (is_custom) return read_flex_map(table.bytes(operator_field::kCustom));
  return read_options(table.scalar<uint8_t>(operator_field::kOptionsKind),
                      table.table(operator_field::kOptions));
}

Model::Model(const std::string& path) : file_(path) {
  if (file_.size() < 8 || file_.text().substr(4, 4) != "TFL3") {
    fail("this is not a TFLite model: the mark 'TFL3' is missing; convert or download it again");
  }
  root_ = FlatTable::root(file_.bytes());
  const auto version = root_.scalar<uint32_t>(model_field::kVersion);
  if (version != kSchemaVersion) {
    unsupported("the file has schema version {}; convert the model again to get version {}",
                version, kSchemaVersion);
  }
  buffers_ = root_.tables(model_field::kBuffers);
  const std::vector<FlatTable> codes = root_.tables(model_field::kOperatorCodes);
  for (const FlatTable& table : root_.tables(model_field::kSubgraphs)) {
    subgraphs_.push_back(read_subgraph(table, codes));
  }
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
  const auto offset = buffers_[index].scalar<uint64_t>(buffer_field::kOffset);
  const auto size = buffers_[index].scalar<uint64_t>(buffer_field::kSize);
  if (offset <= 1) return buffers_[index].bytes(buffer_field::kData);
  if (offset > file_.size() || size > file_.size() - offset) {
    fail("the file is cut short: buffer {} lies past its end; download it again", index);
  }
  return file_.bytes().subspan(offset, size);
}

Bytes Model::metadata(const std::string& name) const {
  for (const FlatTable& entry : root_.tables(model_field::kMetadata)) {
    if (entry.text(metadata_field::kName) == name) {
      return buffer(entry.scalar<uint32_t>(metadata_field::kBuffer));
    }
  }
  return {};
}

TensorInfo Model::read_tensor(const FlatTable& table, bool ranks_are_marked) const {
  TensorInfo tensor{
      .name = table.text(tensor_field::kName),
      .element = element_type(table.scalar<uint8_t>(tensor_field::kType)),
      .shape = table.ints(tensor_field::kShape),
      .quantization = read_quantization(table.table(tensor_field::kQuantization)),
      .is_state = table.scalar<uint8_t>(tensor_field::kIsVariable) != 0,
      .is_external = table.scalar<uint32_t>(tensor_field::kExternalBuffer) != 0,
      .data = buffer(table.scalar<uint32_t>(tensor_field::kBuffer)),
      .sparsity = table.table(tensor_field::kSparsity),
  };
  Ints signature = table.ints(tensor_field::kShapeSignature);
  if (signature.empty()) signature = tensor.shape;
  limits::kAxes.check(std::max(signature.size(), tensor.shape.size()), "a tensor");
  if (signature.empty() && ranks_are_marked && !table.has(tensor_field::kHasRank)) return tensor;
  tensor.dims.emplace();
  for (const int64_t extent : signature) tensor.dims->push_back(extent < 0 ? Dim() : Dim(extent));
  if (tensor.is_complex()) {
    tensor.shape.push_back(2);
    tensor.dims->emplace_back(2);
  }
  return tensor;
}

SubgraphInfo Model::read_subgraph(const FlatTable& table,
                                  const std::vector<FlatTable>& codes) const {
  const std::vector<FlatTable> tensors = table.tables(subgraph_field::kTensors);
  // In older files, which never say whether a rank is known, an empty shape is a scalar's.
  const bool ranks_are_marked = std::ranges::any_of(
      tensors, [](const FlatTable& tensor) { return tensor.has(tensor_field::kHasRank); });
  SubgraphInfo subgraph{
      .inputs = tensor_indices(table, subgraph_field::kInputs, tensors.size()),
      .outputs = tensor_indices(table, subgraph_field::kOutputs, tensors.size()),
  };
  for (const FlatTable& tensor : tensors) {
    subgraph.tensors.push_back(read_tensor(tensor, ranks_are_marked));
  }
  for (const FlatTable& op : table.tables(subgraph_field::kOperators)) {
    subgraph.operators.push_back(read_operator(op, codes, tensors.size()));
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
    return cast(densify(tensor.sparsity, stored, tensor.shape, tensor.data), dtype);
  }
  const int64_t count = element_count(tensor.shape);
  const size_t wanted = nibbles ? ceil_div(count, 2) : count * size_of(dtype);
  if (tensor.data.size() < wanted) {
    fail("tensor '{}' is {}{}, but the file holds {} bytes for it and nothing computes it",
         tensor.name, tensor.element.name, to_string(tensor.shape), tensor.data.size());
  }
  if (count == 0) return {dtype, tensor.shape};
  filled.add_read(wanted, file_.size());
  if (nibbles) return widen_nibbles(tensor.data, tensor.shape);
  const auto offset = static_cast<uint64_t>(tensor.data.data() - file_.bytes().data());

  return cast(file_.tensor_at(offset, stored, tensor.shape), dtype);
}

}  // namespace octavo::tflite
