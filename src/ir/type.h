// Tensor types: an element type, and dimensions that may be symbolic.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "octavo/tensor.h"

namespace octavo {

// One dimension. It is a number, a symbol such as "batch", or unknown.
class Dim {
 public:
  Dim() = default;  // Unknown.
  Dim(int64_t value) : value_(value), kind_(Kind::kNumber) {}
  static Dim symbol(std::string_view name);

  // A symbol with no name, equal only to its copies. A graph gives one to each unknown dimension,
  // so that an operator which passes a dimension on also passes on that it is the same.
  static Dim fresh();

  bool known() const { return kind_ == Kind::kNumber; }
  bool unknown() const { return kind_ == Kind::kUnknown; }  // Both are false for a symbol.
  int64_t value() const;                                    // Must be known.
  std::string name() const;                                 // Empty unless it is a named symbol.

  // True only where the two are sure to be equal, so never for unknown dimensions.
  friend bool operator==(Dim a, Dim b) {
    return !a.unknown() && a.kind_ == b.kind_ && a.value_ == b.value_;
  }

  // The result is a number if both operands are. Adding 0 or multiplying by 1 keeps a symbol, and
  // multiplying by 0 gives 0. Any other result is unknown.
  friend Dim operator+(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);

 private:
  enum class Kind : uint8_t { kUnknown, kNumber, kNamed, kFresh };
  Dim(Kind kind, int64_t value) : value_(value), kind_(kind) {}

  int64_t value_ = 0;
  Kind kind_ = Kind::kUnknown;
};

using Dims = std::vector<Dim>;

Dims to_dims(const Ints& values);

// The numbers, if every dimension is one.
std::optional<Ints> to_numbers(const Dims& dims);

// Whether the two are sure to differ.
bool conflict(Dim a, Dim b);

// Returns the more specific of two dimensions that must be equal: a number, else a symbol. Throws,
// naming `what`, if they conflict.
Dim merge(Dim a, Dim b, std::string_view what);

// NumPy's broadcasting. Throws if the two cannot be broadcast.
Dims broadcast(const Dims& a, const Dims& b);

struct TensorType {
  DType dtype = DType::kFloat32;
  std::optional<Dims> dims;  // None if even the rank is unknown.

  bool has_rank() const { return dims.has_value(); }
  int64_t rank() const;         // Throws if unknown.
  Dim dim(int64_t axis) const;  // Negative axes count from the end. Unknown if the rank is.
  bool is_static() const;
  Shape shape() const;  // Throws unless static.
};

TensorType type_of(const Tensor& tensor);

std::string to_string(Dim dim);                 // "3", "batch" or "?"
std::string to_string(const Dims& dims);        // "[batch,3,?]"
std::string to_string(const TensorType& type);  // "float32[batch,3,?]", or "float32[...]"

}  // namespace octavo
