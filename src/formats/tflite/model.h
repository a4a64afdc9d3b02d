// The contents of a TFLite file. Every index in them has been checked.
#pragma once

#include <string>
#include <vector>

#include "base/files/file.h"
#include "formats/common/filled_bytes.h"
#include "formats/tflite/flat_table.h"
#include "formats/tflite/schema.h"
#include "ir/type.h"

namespace octavo::tflite {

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
  Shape shape;               // Where a dimension may vary, this holds a placeholder...
  std::optional<Dims> dims;  // ...and this does not.
  Quantization quantization;
  bool is_state = false;  // What a recurrent operator keeps from one step to the next.
  bool is_external = false;
  Bytes data;
  FlatTable sparsity;

  bool is_complex() const { return element.storage == ElementType::Storage::kComplex; }

  // Whether its elements stand for real numbers. Wider integers do so only as a bias.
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
  FlatTable table;

  Attributes options() const;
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

  // Number 0 is the network; others are the bodies of control flow.
  const SubgraphInfo& subgraph(int64_t index) const;

  // The elements of a constant, dense and unpacked but still quantized.
  Tensor constant(const TensorInfo& tensor, FilledBytes& filled) const;

  // Empty if there is no entry of this name.
  Bytes metadata(const std::string& name) const;

  const MappedFile& file() const { return file_; }

 private:
  Bytes buffer(uint32_t index) const;
  TensorInfo read_tensor(const FlatTable& table, bool ranks_are_marked) const;
  SubgraphInfo read_subgraph(const FlatTable& table, const std::vector<FlatTable>& codes) const;

  MappedFile file_;
  FlatTable root_;
  std::vector<FlatTable> buffers_;
  std::vector<SubgraphInfo> subgraphs_;
};

}  // namespace octavo::tflite
