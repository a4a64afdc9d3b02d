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
// kInt16 has 16-bit weights and input. kFloat16 only stores the weights so, and computes in fp32.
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
  bool per_channel = true;  // Whether the weights have a scale for each output channel.

  // The int16 accumulation depth (a recipe's `span`): how many sums of two products a kernel may
  // add up in int16. It is 1, 2, 4 or 8, and a greater depth bounds the weights more tightly. 0
  // means no bound.
  static constexpr int kMeasuredDepth = -1;  // Fitting chooses it, or else the target's default.
  int int16_depth = kMeasuredDepth;

  float weight_limit = 0;  // Unless it is 0, scales are chosen as if no weight were larger.
  std::string reason;      // Why the layer is not INT8.

  friend bool operator==(const LayerChoice&, const LayerChoice&) = default;
};

// The keys are names in the optimized float graph. A layer without an entry has the defaults.
struct Choices {
  Scheme scheme = Scheme::kAsymmetric;
  Target target = Target::kOctavo;
  std::map<std::string, TensorChoice> tensors;
  std::map<std::string, LayerChoice> layers;

  LayerChoice layer(const std::string& name) const {
    return layers.contains(name) ? layers.at(name) : LayerChoice();
  }
};

// The tuner's changes, as a recipe stores them. They apply after channels are equalized and integer
// weights are fitted to samples ("reconstruction"), as they did in the search, so the same samples
// give the very model that the tuner scored.
struct Tuning {
  // A range's ends, divided by the untuned range's width. They are relative because equalization
  // rescales a tensor by factors that depend on the samples.
  struct RelativeRange {
    double low = 0;
    double high = 0;

    friend bool operator==(const RelativeRange&, const RelativeRange&) = default;
  };

  std::map<std::string, RelativeRange> tensors;
  std::map<std::string, LayerChoice> layers;  // Changes to INT8 layers. Ignores `per_channel`.
  bool refit = false;  // Whether the layers are reconstructed again after these changes.

  bool empty() const { return !refit && tensors.empty() && layers.empty(); }
  friend bool operator==(const Tuning&, const Tuning&) = default;
};

// with_tuning(untuned, tuning_between(untuned, tuned)) gives `tuned`, if that differs only as the
// tuner changes it: in pinned ranges, and in the choices of INT8 layers.
Tuning tuning_between(const Choices& untuned, const Choices& tuned);
Choices with_tuning(Choices untuned, const Tuning& tuning);

}  // namespace octavo::quant
