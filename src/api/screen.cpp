#include "api/screen.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/progress.h"
#include "base/thread_pool.h"
#include "kernels/isa.h"
#include "kernels/kernels.h"

namespace octavo {
namespace {

// A value so many times the usual peak would cost the other samples three of their eight bits.
constexpr float kGrossRatio = 8;
constexpr size_t kLeastToJudge = 4;
constexpr size_t kMostNamed = 5;

float peak_of(const Tensor& tensor, const std::string& input) {
  if (!is_float(tensor.dtype()) || tensor.size() == 0) return 0;
  const Tensor real = cast(tensor, DType::kFloat32);
  const kernels::Extremes extremes =
      kernels_for(best_isa()).extremes(real.values<float>().data(), real.size());
  if (!extremes.finite)
    fail("input '{}' holds a NaN or an infinity; mend or remove this sample", input);
  return std::max(-extremes.low, extremes.high);
}

}  // namespace

std::vector<Outlier> outliers_among(const std::vector<Floats>& peaks) {
  std::vector<Outlier> found;
  if (peaks.size() < kLeastToJudge) return found;
  const size_t inputs = peaks[0].size();
  for (const Floats& row : peaks) {
    const bool finite = std::ranges::all_of(row, [](float peak) { return std::isfinite(peak); });
    if (row.size() != inputs || !finite) fail("each sample needs a finite peak for each input");
  }
  for (size_t input = 0; input < inputs; ++input) {
    Floats column;
    for (const Floats& row : peaks) column.push_back(row[input]);
    std::ranges::sort(column, std::greater());
    const float usual = column[std::max<size_t>(column.size() / 10, 1)];
    for (int64_t row = 0; row < std::ssize(peaks); ++row) {
      if (usual > 0 && peaks[row][input] > kGrossRatio * usual)
        found.push_back({row, input, usual});
    }
  }
  return found;
}

Feed SampleScreen::convert(const Sample& sample, int64_t index) {
  Feed feed = feeder_.convert(sample, dataset_, index);
  Record record{.label = sample.truth.label.value_or(0)};
  at_place(dataset_.name(index), [&] {
    for (size_t i = 0; i < feed.tensors.size(); ++i)
      record.peaks.push_back(peak_of(feed.tensors[i], feeder_.targets()[i].name));
  });
  const std::lock_guard lock(mutex_);
  records_[index] = std::move(record);
  return feed;
}

void SampleScreen::read_all(const Ints& indices, int threads, const Observer& observer) {
  Ints unread = indices;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(unread, [&](int64_t index) { return records_.contains(index); });
  }
  if (unread.empty()) return;
  Progress progress(observer, "reading samples", std::ssize(unread));
  ThreadPool(threads).parallel_for(std::ssize(unread), [&](int64_t i, int /*worker*/) {
    read(unread[i]);
    progress.advance();
  });
}

Ints SampleScreen::extreme_labels(const Ints& indices) const {
  const std::lock_guard lock(mutex_);
  const auto label_of = [&](int64_t index) { return records_.at(index).label; };
  const auto [lowest, highest] = std::ranges::minmax(indices, {}, label_of);
  return label_of(lowest) == label_of(highest) ? Ints{lowest} : Ints{lowest, highest};
}

std::vector<Floats> SampleScreen::peaks() const {
  const std::lock_guard lock(mutex_);
  std::vector<Floats> all;
  for (const auto& entry : records_) all.push_back(entry.second.peaks);
  return all;
}

std::set<int64_t> SampleScreen::outliers(const Observer& observer) const {
  if (imposed_) return *imposed_;
  const std::lock_guard lock(mutex_);
  Ints indices;
  std::vector<Floats> rows;
  for (const auto& [index, record] : records_) {
    indices.push_back(index);
    rows.push_back(record.peaks);
  }
  std::set<int64_t> found;
  for (const auto& [row, input, usual] : outliers_among(rows)) {
    if (!found.insert(indices[row]).second || found.size() > kMostNamed) continue;
    warn(observer, fmt::format("{}: input '{}' reaches {:.4g}, where most samples stay within "
                               "{:.4g}; this outlier is left out",
                               dataset_.name(indices[row]), feeder_.targets()[input].name,
                               rows[row][input], usual));
  }
  if (found.size() > kMostNamed)
    warn(observer, fmt::format("{} outliers are left out in all; check the data", found.size()));
  return found;
}

}  // namespace octavo
