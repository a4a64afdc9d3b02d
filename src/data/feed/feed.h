// Turning samples into the tensors that a model takes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/images/image_settings.h"
#include "octavo/dataset.h"
#include "octavo/metric.h"
#include "octavo/tensor.h"

namespace octavo {

// One input of a model.
struct FeedTarget {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;  // -1 where any size will do.
  bool any_rank = false;
  ImageSettings image;

  // For an integer input that the model dequantizes: real = (stored - zero_point) * step, or a step
  // of 0 if unknown. Normalised pixels are quantized with these, unless they are whole numbers that
  // the type holds. So are the values of float arrays.
  float step = 0;
  int32_t zero_point = 0;

  bool operator==(const FeedTarget&) const = default;
};

struct Feed {
  std::vector<Tensor> tensors;  // In the order of the targets.
  ImagePlacement placement;     // Of the first image.
};

// Matches the sample's inputs to the targets, by name or else in order, and converts each.
//
// An image, or an array that lacks the batch axis, gives a batch of one, even where the target
// fixes another batch size. Arrays change type only where no value is lost but by rounding floats.
Feed feed(const Sample& sample, const std::vector<FeedTarget>& targets);

// The targets to which feed() gives an image of this sample.
std::vector<size_t> image_inputs(const Sample& sample, const std::vector<FeedTarget>& targets);

// The layout in which images are fed to `target`: the one in its settings, or else a guess from its
// shape. Empty if it does not look like an image.
std::string image_layout(const FeedTarget& target);

// `image` is uint8 [height, width, 1 or 3].
Tensor image_to_tensor(const Tensor& image, const FeedTarget& target,
                       ImagePlacement* placement = nullptr);

}  // namespace octavo
