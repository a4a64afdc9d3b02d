// Scoring outputs that hold a value per class.
#pragma once

#include <cstdint>
#include <memory>

#include "base/shape.h"
#include "octavo/metric.h"

namespace octavo {

// The number of classes if `output` is one score for each of several classes, else 0.
int64_t class_count(const Tensor& output);

// Whether it is one number, which may be the score of class 1 against class 0.
bool is_binary_score(const Tensor& output);

// Whether the name is that of a top-k score, such as "top5".
bool is_top_k(std::string_view metric);

// The `count` best classes, best first. Of equal scores the lower class wins; NaN comes last.
Ints top_classes(const Tensor& output, int64_t count);

std::unique_ptr<Metric> make_top_k(int64_t k, const MetricOptions& options);
std::unique_ptr<Metric> make_agreement(const MetricOptions& options);

}  // namespace octavo
