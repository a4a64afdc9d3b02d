// Builds the channels-first layers that Caffe and OpenVINO share from Octavo's operators.
#pragma once

#include "ir/builder.h"

namespace octavo::channels {

// Appends axes of size 1 to `operand`, so that it broadcasts with its first axis at `axis` of `x`.
ValueId aligned(Builder& b, ValueId operand, ValueId x, int64_t axis);

// ShuffleNet's channel shuffle: views the axis as [groups, channels / groups] and transposes that.
ValueId shuffle(Builder& b, ValueId x, int64_t axis, int64_t groups);

// How a normalisation avoids dividing by 0: sqrt(sum + e), sqrt(sum) + e, or sqrt(max(sum, e)).
enum class Epsilon { kInsideRoot, kOutsideRoot, kMinSum };

// Returns x / sqrt(sum), guarded by `epsilon`.
ValueId divide_by_sqrt(Builder& b, ValueId x, ValueId sum, float epsilon, Epsilon epsilon_mode);

// Subtracts the mean over `axes`. With an `epsilon_mode`, also divides by the standard deviation.
ValueId standardize(Builder& b, ValueId x, const Ints& axes, float epsilon,
                    std::optional<Epsilon> epsilon_mode);

// Local response normalisation within a channel: x / (bias + alpha * m) ^ beta, where m is the mean
// square over a window of the odd `size` along each spatial axis.
ValueId spatial_lrn(Builder& b, ValueId x, int64_t size, float bias, float alpha, float beta);

// Returns the axes of `x` from `first` to the last.
Ints axes_from(const Builder& b, ValueId x, int64_t first);

}  // namespace octavo::channels
