#include "quant/samples/outlier_filter.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/function_ref.h"
#include "base/progress.h"
#include "base/threads/thread_pool.h"
#include "kernels/isa.h"
#include "kernels/kernels.h"

namespace octavo {
namespace {

// A value this many times the usual peak would cost the other samples three of their eight bits.
constexpr float kOutlierRatio = 8;
constexpr int64_t kMinSamplesForOutliers = 4;
constexpr size_t kMaxNamed = 5;

float peak_of(const Tensor& tensor, const std::string& input) {
  if (!is_float(tensor.dtype()) || tensor.size() == 0) return 0;
  const Tensor real = cast(tensor, DType::kFloat32);
  const kernels::Extremes extremes =
      kernels_for(best_isa()).extremes(real.values<float>().data(), real.size());
  if (!extremes.finite)
    fail("input '{}' holds a NaN or an infinity; mend or remove this sample", input);
  return std::max(-extremes.low, extremes.high);
}

std::vector<Outlier> find_outlier_rows(int64_t rows, size_t inputs,
                                       FunctionRef<float(int64_t, size_t)> peak) {
  std::vector<Outlier> found;
  for (size_t input = 0; input < inputs && rows >= kMinSamplesForOutliers; ++input) {
    Floats column(rows);
    for (int64_t row = 0; row < rows; ++row) column[row] = peak(row, input);
    const auto tenth = column.begin() + std::max<int64_t>(rows / 10, 1);
    std::ranges::nth_element(column, tenth, std::greater());
    const float usual = *tenth;
    for (int64_t row = 0; row < rows; ++row) {
      if (usual > 0 && peak(row, input) > kOutlierRatio * usual)
        found.push_back({row, input, peak(row, input), usual});
    }
  }
  return found;
}

}  // namespace

std::vector<Outlier> outliers_among(const std::vector<Floats>& peaks) {
  if (std::ssize(peaks) < kMinSamplesForOutliers) return {};
  const size_t inputs = peaks[0].size();
  for (const Floats& row : peaks) {
    const bool finite = std::ranges::all_of(row, [](float peak) { return std::isfinite(peak); });
    if (row.size() != inputs || !finite) fail("each sample needs a finite peak for each input");
  }
  return find_outlier_rows(std::ssize(peaks), inputs,
                           [&](int64_t row, size_t input) { return peaks[row][input]; });
}

Feed OutlierFilter::convert(const Sample& sample, int64_t index) {
  Feed feed = batcher_.convert(sample, dataset_, index);
  Floats peaks(input_count());
  at_place(dataset_.name(index), [&] {
    for (size_t i = 0; i < feed.tensors.size(); ++i)
      peaks[i] = peak_of(feed.tensors[i], batcher_.targets()[i].name);
  });
  const std::lock_guard lock(mutex_);
  if (known_[index]) return feed;
  known_[index] = true;
  records_.push_back({index, sample.truth.label.value_or(0)});
  peaks_.insert(peaks_.end(), peaks.begin(), peaks.end());
  return feed;
}

void OutlierFilter::read_all(const Ints& indices, int threads, const Observer& observer) {
  Ints unread = indices;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(unread, [&](int64_t index) { return bool(known_[index]); });
  }
  if (unread.empty()) return;
  Progress progress(observer, "reading samples", std::ssize(unread));
  ThreadPool(threads).parallel_for(std::ssize(unread), [&](int64_t i, int /*worker*/) {
    read(unread[i]);
    progress.advance();
  });
}

Ints OutlierFilter::extreme_labels(const Ints& indices) const {
  const std::lock_guard lock(mutex_);
  std::vector<bool> wanted(known_.size());
  for (const int64_t index : indices) wanted[index] = true;
  std::vector<std::pair<int64_t, int64_t>> labelled;
  for (const auto& [index, label] : records_) {
    if (wanted[index]) labelled.emplace_back(label, index);
  }
  if (labelled.empty()) return {};
  const auto [lowest, highest] = std::ranges::minmax(labelled);
  if (lowest.first == highest.first) return {lowest.second};
  return {lowest.second, highest.second};
}

Ints OutlierFilter::records_by_index() const {
  Ints order = iota(std::ssize(records_));
  std::ranges::sort(order, {}, [&](int64_t record) { return records_[record].index; });
  return order;
}

std::vector<Floats> OutlierFilter::peaks() const {
  const std::lock_guard lock(mutex_);
  const auto inputs = static_cast<int64_t>(input_count());
  std::vector<Floats> all;
  for (const int64_t record : records_by_index())
    all.emplace_back(peaks_.begin() + record * inputs, peaks_.begin() + (record + 1) * inputs);
  return all;
}

std::set<int64_t> OutlierFilter::outliers(const Observer& observer) const {
  if (imposed_) return *imposed_;
  const std::lock_guard lock(mutex_);
  const Ints order = records_by_index();
  const auto peak = [&](int64_t row, size_t input) {
    return peaks_[order[row] * input_count() + input];
  };
  std::vector<Outlier> found = find_outlier_rows(std::ssize(order), input_count(), peak);
  for (Outlier& outlier : found) outlier.sample = records_[order[outlier.sample]].index;
  return report_outliers(found, dataset_, batcher_, observer);
}

std::set<int64_t> report_outliers(const std::vector<Outlier>& outliers, const Dataset& dataset,
                                  const Batcher& batcher, const Observer& observer) {
  std::set<int64_t> found;
  for (const auto& [sample, input, peak, usual] : outliers) {
    if (!found.insert(sample).second || found.size() > kMaxNamed) continue;
    warn(observer, fmt::format("{}: input '{}' reaches {:.4g}, where most samples stay within "
                               "{:.4g}; this outlier is left out of calibration",
                               dataset.name(sample), batcher.targets()[input].name, peak, usual));
  }
  if (found.size() > kMaxNamed)
    warn(observer, fmt::format("{} outliers are left out of calibration in all; check the data",
                               found.size()));
  return found;
}

}  // namespace octavo
