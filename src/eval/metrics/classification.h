// Reads a classifier's scores, and the names of the top-k metrics.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/shape.h"

namespace octavo {

// Returns the size of `output` if exactly one axis is longer than 1, as in [1, 1000], and else 0.
int64_t class_count(const Tensor& output);

// Whether `output` is one float, which may be the score of class 1 against class 0.
bool is_binary_score(const Tensor& output);

// Whether the name is that of a top-k score: "top" and digits, such as "top5".
bool is_top_k(std::string_view metric);

// Returns the k of "top5" or "top-5", or 0 for any other name.
int64_t top_k_of(std::string_view name);

// Returns the `count` best classes, best first. In a tie the lower class wins; NaN comes last.
Ints top_classes(const Tensor& output, int64_t count);

}  // namespace octavo
