// The choices for quantizing a model: the range of each tensor and the precision of each layer. A
// recipe stores them, and the tuner changes them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace octavo::quant {

// How a range becomes a scale and a zero point: see qdq/schemes.h.
enum class Scheme : uint8_t { kAsymmetric, kSymmetric, kSymmetricUInt8, kPowerOfTwo };
// An index into target_profiles(). Only the default has a name here.
enum class Target : uint8_t { kOctavo };
enum class Precision : uint8_t { kInt8, kInt16, kFloat16, kFloat32 };

struct TensorChoice {
  float low = 0;
  float high = 0;
  int bits = 8;         // 8 or 16.
  bool pinned = false;  // The range is used as it is, so equalization may not rescale the tensor.

  friend bool operator==(const TensorChoice&, const TensorChoice&) = default;
};

struct LayerChoice {
  Precision precision = Precision::kInt8;
  bool per_channel = true;

  // The span is the int16 accumulation depth: how many sums of two products a kernel may add up in
  // int16. Each of 1, 2, 4 and 8 needs a tighter bound on the weights; 0 means no bound at all.
  static constexpr int kMeasuredSpan = -1;  // Layer-wise reconstruction chooses it.
  int span = kMeasuredSpan;

  float weight_limit = 0;  // Unless it is 0, larger weights are clipped to this magnitude.
  std::string reason;      // Why the layer is not INT8.

  friend bool operator==(const LayerChoice&, const LayerChoice&) = default;
};

// The keys are names in the optimized float graph. A layer without an entry has the defaults.
struct Choices {
  Scheme scheme = Scheme::kAsymmetric;
  Target target = Target::kOctavo;
  std::map<std::string, TensorChoice> tensors;
  std::map<std::string, LayerChoice> layers;
};

}  // namespace octavo::quant
