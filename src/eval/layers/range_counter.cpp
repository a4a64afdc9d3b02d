#include "eval/layers/range_counter.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"

namespace octavo {
namespace {

constexpr int kBinsInRange = 48;
constexpr int kBinsBeside = kBinsInRange / 4;

}  // namespace

std::optional<RangeCounter> RangeCounter::of(const Graph& graph, const Node& quantize) {
  const Tensor* scale = graph.constant(quantize.input(1));
  const Tensor* zero_point = graph.constant(quantize.input(2));
  const Value& input = graph.value(quantize.input(0));
  if (scale == nullptr || scale->size() != 1 || input.type.dtype != DType::kFloat32) return {};
  RangeCounter counter;
  counter.scale_ = scalar_of(*scale);
  if (!std::isnormal(counter.scale_) || counter.scale_ < 0) return {};
  const auto real = [&](int64_t level) {
    const double zero = zero_point != nullptr ? scalar_of(*zero_point) : 0;
    return (static_cast<double>(level) - zero) * counter.scale_;
  };
  const DType stored = graph.type(quantize.output()).dtype;
  counter.range_ = {.tensor = input.name.empty() ? quantize.name : input.name,
                    .low = real(lowest_of(stored)),
                    .high = real(highest_of(stored)),
                    .min = INFINITY,
                    .max = -INFINITY,
                    .histogram = Ints(kBinsInRange + 2 * kBinsBeside)};
  const Node* before = graph.producer(quantize.input(0));
  const std::string_view op = before != nullptr ? before->op.name() : "";
  counter.rectifies_ =
      counter.range_.low == 0 && (op.starts_with("Conv") || op == "MatMul" || op == "Add");
  return counter;
}

void RangeCounter::add(const Tensor& values) {
  const double bins_per_unit = kBinsInRange / (range_.high - range_.low);
  const auto last_bin = static_cast<double>(range_.histogram.size() - 1);
  const double lowest = rectifies_ ? -INFINITY : range_.low - scale_;
  for (const double value : values.values<float>()) {
    ++count_;
    clipped_ += value >= lowest && value <= range_.high + scale_ ? 0 : 1;
    if (std::isnan(value)) continue;
    range_.min = std::min(range_.min, value);
    range_.max = std::max(range_.max, value);
    double place = (value - range_.low) * bins_per_unit;
    if (value >= range_.low - scale_ && value <= range_.high + scale_) {
      place = std::clamp(place, 0.0, kBinsInRange - 1.0);
    }
    ++range_.histogram[static_cast<size_t>(std::clamp(place + kBinsBeside, 0.0, last_bin))];
  }
}

TensorRange RangeCounter::result() const {
  TensorRange range = range_;
  if (count_ > 0) range.clipped = 100 * static_cast<double>(clipped_) / static_cast<double>(count_);
  return range;
}

}  // namespace octavo
