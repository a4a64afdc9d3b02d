// Layers that Caffe and OpenVINO share, in Octavo's dialect.
#pragma once

#include "ir/builder.h"

namespace octavo::channels {

// Appends axes of size 1 to `operand`, so that its first axis meets `axis` of `x`.
ValueId aligned(Builder& b, ValueId operand, ValueId x, int64_t axis);

// Deals the channels out to `groups` groups in turn, as ShuffleNet does.
ValueId shuffle(Builder& b, ValueId x, int64_t axis, int64_t groups);

// Where a normalisation guards against dividing by 0.
enum class Epsilon { kInsideRoot, kOutsideRoot, kMinSum };

// x / sqrt(sum), with `epsilon` in its `place`.
ValueId divide_by_root(Builder& b, ValueId x, ValueId sum, float epsilon, Epsilon place);

// Gives `x` a mean of 0 over `axes`, and with a `place` for epsilon a deviation of 1 too.
ValueId standardize(Builder& b, ValueId x, const Ints& axes, float epsilon,
                    std::optional<Epsilon> place);

// x / (bias + alpha * (mean square over a window of `size` along each spatial axis)) ^ beta
ValueId spatial_response(Builder& b, ValueId x, int64_t size, float bias, float alpha, float beta);

// The axes of `x` from `first` on.
Ints axes_from(const Builder& b, ValueId x, int64_t first);

}  // namespace octavo::channels
