// Choosing how much to scale each channel of a tensor before it is quantized.
#pragma once

#include <map>
#include <vector>

#include "quant/recipe/choices.h"
#include "quant/weights/weights.h"

namespace octavo {

// What one sample showed of a tensor's channels.
struct ChannelSample {
  static constexpr int64_t kPixels = 4;

  // The tensor has channels last. `index` picks the pixels.
  static ChannelSample of(const Tensor& tensor, int64_t index);

  Floats low;  // Each range holds 0.
  Floats high;
  Floats pixels;     // Up to kPixels of them, whole.
  float weight = 0;  // How many each stands for.
};

// Some rows of a layer that reads the tensor: enough to tell how gains coarsen its weights.
struct ReaderSketch {
  struct Row {
    int64_t first_channel;
    Floats peaks;  // The largest magnitude among the weights of each channel that it reads.
    double importance;
  };

  // `importance` is that of the layer's output channels.
  ReaderSketch(const FloatWeights& floats, const std::vector<double>& importance,
               bool each_channel);

  std::vector<Row> rows;
  bool per_channel;
};

struct WatchedTensor {
  quant::TensorChoice range;
  Ints classes;                    // Channels of one class share a gain; -1 must keep a gain of 1.
  std::vector<double> importance;  // Of squared errors, in each channel.
  std::vector<ReaderSketch> readers;
  std::vector<ChannelSample> samples;
};

struct GainPlan {
  std::map<int64_t, float> gains;           // By class. Empty if it is best to leave them alone.
  std::vector<quant::TensorChoice> ranges;  // For each tensor, once scaled.
  double error = 1;                         // As a share of that without gains.
};

// For tensors that share classes. Each way of choosing gains is fitted to half of the samples and
// measured on the other half, by the errors of rounding, of clipping and of the readers' weights.
GainPlan choose_gains(const std::vector<const WatchedTensor*>& tensors, quant::Scheme scheme);

}  // namespace octavo
