// Classification metrics: top-k accuracy, and agreement with a reference's top class.
#pragma once

#include <cstdint>
#include <memory>

#include "base/shape.h"
#include "octavo/metric.h"

namespace octavo {

// Returns the number of classes if `output` is one score for each of several classes, else 0.
int64_t class_count(const Tensor& output);

// Whether `output` is one float, which may be the score of class 1 against class 0.
bool is_binary_score(const Tensor& output);

// Whether the name is that of a top-k score, such as "top5".
bool is_top_k(std::string_view metric);

// Returns the k of "top5" or "top-5", or 0 for any other name.
int64_t top_k_of(std::string_view name);

// Returns the `count` best classes, best first. In a tie the lower class wins; NaN comes last.
Ints top_classes(const Tensor& output, int64_t count);

std::unique_ptr<Metric> make_top_k(int64_t k, const MetricOptions& options);
std::unique_ptr<Metric> make_agreement(const MetricOptions& options);

}  // namespace octavo
