// Number formats. A quantized integer q stands for the real value (q - zero_point) * scale.
// QuantSpec describes the format, and Quantizer and ChannelQuantizer add its parameters. The
// quantizer, the compiler and the engine all use these types.
#pragma once

#include "base/dtype.h"
#include "base/shape.h"

namespace octavo {

// Which elements share a scale and a zero point.
enum class Granularity : uint8_t {
  kTensor,
  kAxis,   // Elements with the same index along `axis`: per-channel quantization.
  kBlock,  // Each `block_size` consecutive elements along `axis`. Not used at present.
  kRow,    // The elements of one row of the last axis: per-token quantization. Not used either.
};

struct QuantSpec {
  // One scale for the tensor, over the whole range of the type. Float32 means "not quantized".
  QuantSpec(DType type = DType::kFloat32)
      : storage(type), bits(8 * static_cast<int64_t>(size_of(type))) {}

  // The same format, with a scale for each index along an axis.
  QuantSpec per_axis(int64_t along) const;

  bool is_quantized() const { return !is_float(storage); }
  bool is_signed() const;
  // The lowest and the highest integer.
  int64_t min() const;
  int64_t max() const { return (int64_t{1} << (is_signed() ? bits - 1 : bits)) - 1; }

  friend bool operator==(const QuantSpec&, const QuantSpec&) = default;

  DType storage;
  int64_t bits;  // How many of the storage type's bits are used.
  Granularity granularity = Granularity::kTensor;
  int64_t axis = 0;
  int64_t block_size = 0;
  bool symmetric = false;  // The zero point is 0, and a signed min() is -max().
  bool dynamic = false;    // The parameters are computed in each run, and are not constants.
};

// The parameters of a tensor that has one scale and one zero point.
struct Quantizer {
  QuantSpec spec;
  float scale = 1;
  int64_t zero_point = 0;

  DType dtype() const { return spec.storage; }
  float dequantize(int64_t q) const { return static_cast<float>(q - zero_point) * scale; }

  friend bool operator==(const Quantizer&, const Quantizer&) = default;
};

// The parameters of a tensor that has a scale and a zero point for each index along spec.axis.
struct ChannelQuantizer {
  QuantSpec spec;
  Floats scales;
  Ints zero_points;
};

}  // namespace octavo
