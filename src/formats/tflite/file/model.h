// A parsed TFLite file, as plain structs. The FlatBuffer is verified and every index is checked.
#pragma once

#include <string>
#include <vector>

#include "base/files/file.h"
#include "formats/common/attributes.h"
#include "formats/common/filled_bytes.h"
#include "formats/tflite/file/flatbuffer.h"
#include "ir/type.h"

namespace octavo::tflite {

// How the file stores a tensor's elements.
struct ElementType {
  enum class Storage {
    kPlain,
    kNibbles,  // 4-bit integers, two to a byte. They are widened to `dtype`.
    kComplex,  // Pairs of `dtype`. In the graph, the pair is one more axis, the last.
    kUnsupported,
  };
  DType dtype = DType::kUInt8;
  Storage storage = Storage::kPlain;
  std::string name;  // For messages.
};

// real = (q - zero_point) * scale, with one pair in all or one for each index of `axis`.
struct Quantization {
  Floats scales;  // Empty if the tensor is not quantized.
  Ints zero_points;
  int64_t axis = 0;
  bool other_scheme = false;  // Block-wise or custom.
};

struct TensorInfo {
  std::string name;  // Unique in its subgraph, and never empty.
  ElementType element;
  Shape shape;               // Holds a stand-in size for each dynamic dimension.
  std::optional<Dims> dims;  // Dynamic dimensions are unknown here. Nullopt for an unknown rank.
  Quantization quantization;
  bool is_state = false;     // A recurrent operator's own memory: TFLite's is_variable.
  bool is_external = false;  // Stored in another file, which is not supported.
  Bytes data;                // The stored bytes of a constant. Empty for any other tensor.
  const schema::SparsityParameters* sparsity = nullptr;

  bool is_complex() const { return element.storage == ElementType::Storage::kComplex; }

  // Whether it has scales, and integers of at most 16 bits. An int32 or int64 bias does not count.
  bool is_quantized() const;

  // Throws if Octavo cannot hold the tensor.
  void expect_supported() const;
};

inline constexpr int64_t kNoTensor = -1;

// MediaPipe's custom operator.
inline constexpr std::string_view kTransposeBias = "Convolution2DTransposeBias";

struct Operator {
  std::string type;  // The name of a builtin or custom operator.
  Ints inputs;       // Indices of tensors, or kNoTensor.
  Ints outputs;
  bool is_custom = false;
  const schema::Operator* table = nullptr;  // For read_options().
};

struct SubgraphInfo {
  std::vector<TensorInfo> tensors;
  std::vector<Operator> operators;  // In the order in which they run.
  Ints inputs;
  Ints outputs;
};

class Model {
 public:
  explicit Model(const std::string& path);

  // Subgraph 0 is the network; the others are the bodies of control flow.
  const SubgraphInfo& subgraph(int64_t index) const;

  // Returns the elements of a constant, dense and unpacked but still quantized.
  Tensor constant(const TensorInfo& tensor, FilledBytes& filled) const;

  // Returns the buffer of the metadata entry with this name, or no bytes if there is none.
  Bytes metadata(const std::string& name) const;

  const MappedFile& file() const { return file_; }
  const FlatBuffer& flatbuffer() const { return flatbuffer_; }

 private:
  Bytes buffer(uint32_t index) const;
  TensorInfo read_tensor(const schema::Tensor& table, bool ranks_are_marked) const;
  Operator read_operator(const schema::Operator& table, size_t tensor_count) const;
  SubgraphInfo read_subgraph(const schema::SubGraph& table) const;

  MappedFile file_;
  FlatBuffer flatbuffer_;
  const schema::Model* root_ = nullptr;
  std::vector<const schema::OperatorCode*> codes_;
  std::vector<const schema::Buffer*> buffers_;
  std::vector<SubgraphInfo> subgraphs_;
};

// Returns an operator's options. A builtin operator's have the names and defaults of schema.fbs. A
// field that the file sets but the schema lacks stays unread, so Call::finish() refuses the
// operator.
Attributes read_options(const Model& model, const Operator& op);

// Expands a sparse tensor, given as its stored `values` and their places, to a dense one.
Tensor densify(const FlatBuffer& file, const schema::SparsityParameters& sparsity, DType dtype,
               const Shape& shape, Bytes values);

}  // namespace octavo::tflite
