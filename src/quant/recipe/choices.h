// What is to become of each tensor and layer. A recipe stores this, and the tuner changes it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace octavo::quant {

enum class Scheme : uint8_t { kAsymmetric, kSymmetric, kSymmetricUInt8, kPowerOfTwo };
enum class Target : uint8_t { kOctavo, kOnnxRuntime, kOpenVino, kTensorRt };
enum class Precision : uint8_t { kInt8, kInt16, kFloat16, kFloat32 };

struct TensorChoice {
  float low = 0;
  float high = 0;
  int bits = 8;         // Or 16.
  bool pinned = false;  // The range is to be used as it is, rather than as a first guess.

  friend bool operator==(const TensorChoice&, const TensorChoice&) = default;
};

struct LayerChoice {
  Precision precision = Precision::kInt8;
  bool per_channel = true;

  // The lanes that are summed in 16 bits (kernels/pack.h): 1, 2, 4 or 8, or 0 for no headroom.
  static constexpr int kMeasuredSpan = -1;
  int span = kMeasuredSpan;

  float weight_limit = 0;  // Unless 0, larger weights are clipped to this magnitude.

  std::string reason;  // Why it is not INT8.

  friend bool operator==(const LayerChoice&, const LayerChoice&) = default;
};

struct Choices {
  Scheme scheme = Scheme::kAsymmetric;
  Target target = Target::kOctavo;
  std::map<std::string, TensorChoice> tensors;  // By name in the optimized float graph.
  std::map<std::string, LayerChoice> layers;    // Likewise. One that is missing has the defaults.
};

}  // namespace octavo::quant
