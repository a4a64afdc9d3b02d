// Descriptions of a model's inputs and outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "octavo/export.h"
#include "octavo/layout.h"
#include "octavo/tensor.h"

namespace OCTAVO_PUBLIC octavo {

// The size of an axis: a number, or dynamic. Dynamic axes that share a name have the same size.
struct Dimension {
  Dimension() = default;
  Dimension(int64_t fixed) : size(fixed) {}
  explicit Dimension(std::string symbol) : name(std::move(symbol)) {}

  bool dynamic() const { return size < 0; }
  friend bool operator==(const Dimension&, const Dimension&) = default;

  int64_t size = -1;
  std::string name;
};

using PartialShape = std::vector<Dimension>;

struct TensorInfo {
  std::string name;
  DType dtype = DType::kFloat32;
  std::optional<PartialShape> shape;  // None if even the rank is unknown.
  Layout layout;                      // As the file or the user gave it; never a guess.

  // If it is quantized with one scale, real = (stored - zero_point) * scale. Else the scale is 0.
  float scale = 0;
  int32_t zero_point = 0;
};

// Returns text such as "float32[batch,3,?,?]".
std::string to_string(const TensorInfo& info);

// Returns the index of the named tensor. TensorFlow's suffix ":0" is optional, and "" stands for
// the only tensor. Throws, listing the names, if there is no match.
size_t find_tensor(const std::vector<TensorInfo>& tensors, std::string_view name);

// Guesses an image layout from the input's shape. The result is empty if the shape is no image's.
Layout guess_layout(const TensorInfo& input);

// Converts a tensor of any type to float32, and dequantizes integers if `info` has a scale.
Tensor real_values(const Tensor& tensor, const TensorInfo& info);

}  // namespace octavo
