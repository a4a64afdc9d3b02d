// Converts a sample (images, arrays or raw bytes) into the tensors that a model takes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/images/image_settings.h"
#include "octavo/dataset.h"
#include "octavo/metric.h"
#include "octavo/tensor.h"

namespace octavo {

// One input of a model, to which a sample is converted. "Target" here does not mean a runtime.
struct FeedTarget {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;  // -1 marks a dynamic axis.
  // If true, even the rank is unknown, and `shape` is empty.
  bool any_rank = false;
  ImageSettings image;

  // For an integer input that the model dequantizes: real = (stored - zero_point) * scale. The
  // scale is 0 if unknown. Float arrays are quantized with these parameters, and so are normalised
  // pixels, unless those are integers that the type can hold.
  float scale = 0;
  int32_t zero_point = 0;

  bool operator==(const FeedTarget&) const = default;
};

// The input tensors for one sample.
struct Feed {
  std::vector<Tensor> tensors;  // In the order of the targets.
  ImagePlacement placement;     // Where the first image lies within its tensor.
};

// Matches the sample's inputs to the targets by name, and converts each. Those without a name, or
// called "arr_N", fill the other targets in order. If there is only one target, its input may have
// any name but "label" or "labels".
//
// An image, or an array that lacks the batch axis, gives a batch of one, even where the target
// fixes another batch size. Values for a float input may be rounded, and floats for an input with a
// scale are quantized. Otherwise it throws if the input's type cannot hold a value.
Feed feed(const Sample& sample, const std::vector<FeedTarget>& targets);

// Returns the indices of the targets that feed() would match with an image of this sample.
std::vector<size_t> image_inputs(const Sample& sample, const std::vector<FeedTarget>& targets);

// Returns the layout in which `target` takes images: the one in its settings, or else a guess from
// its shape. The result is empty if the shape does not look like an image's.
std::string image_layout(const FeedTarget& target);

// Applies the target's image settings to a uint8 image of [height, width, 1 or 3].
Tensor image_to_tensor(const Tensor& image, const FeedTarget& target,
                       ImagePlacement* placement = nullptr);

// Replaces each value by round(value / scale) + zero_point, saturated to the target's type.
void quantize_for(const FeedTarget& target, std::vector<double>& values);

// Reinterprets raw bytes as a vector of `dtype`. Throws if some bytes are left over.
Tensor values_in(const Tensor& bytes, DType dtype);

}  // namespace octavo
