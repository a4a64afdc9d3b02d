// Chooses the equalization scale of each channel (equalize.h). In the basic rule,
//
//   s[c] = (the tensor's range / the expected absolute maximum of channel c) ^ strength
//
// where `strength` plays the part of SmoothQuant's alpha. The rule's parameters are found by
// coordinate descent, with two-fold cross-validation over the samples. The objective is a model of
// the squared error from rounding and clipping the activations, and from rounding the weights.
#pragma once

#include <map>
#include <vector>

#include "quant/recipe/choices.h"
#include "quant/weights/weights.h"

namespace octavo {

// The statistics of a tensor's channels on one sample. A pixel is one position, in all channels.
struct ChannelSample {
  static constexpr int64_t kPixels = 4;

  // The tensor has channels last. The sample's `index` seeds the choice of pixels.
  static ChannelSample of(const Tensor& tensor, int64_t index);

  Floats low;  // For each channel, min(0, its minimum); `high` is max(0, its maximum).
  Floats high;
  Floats pixels;     // [up to kPixels, channels]
  float weight = 0;  // How many of the tensor's pixels each of those stands for.
};

// A sample of the weight rows of a layer that reads the tensor. It serves to estimate how much
// rounding error the weights gain when they are divided by the equalization scales.
struct ReaderSketch {
  struct Row {
    int64_t first_channel;  // The input channel that peaks[0] belongs to.
    Floats peaks;           // The row's largest absolute weight on each input channel.
    double importance;  // The weight of its squared error, times the rows and taps it stands for.
  };

  // `importance` weights the squared error of each of the layer's output channels.
  ReaderSketch(const FloatWeights& floats, const std::vector<double>& importance,
               bool each_channel);

  std::vector<Row> rows;
  bool per_channel;  // Whether each row has its own weight scale; set from `each_channel`.
};

// An activation that will be quantized, with what is known of it on the calibration samples.
struct ObservedTensor {
  quant::TensorChoice range;
  Ints classes;                    // Channels of one class share a scale; -1 keeps a scale of 1.
  std::vector<double> importance;  // The weight of each channel's squared error.
  std::vector<ReaderSketch> readers;
  std::vector<ChannelSample> samples;
};

struct EqualizationPlan {
  std::map<int64_t, float> scales;          // By class. Empty if scaling does not help.
  std::vector<quant::TensorChoice> ranges;  // Of each tensor, after scaling.
  double error = 1;                         // The estimated error, divided by that without scaling.
};

// Chooses the scales of tensors that share classes, and so must be equalized together.
EqualizationPlan choose_channel_scales(const std::vector<const ObservedTensor*>& tensors,
                                       quant::Scheme scheme);

}  // namespace octavo
