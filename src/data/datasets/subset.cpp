#include "data/datasets/subset.h"

#include <algorithm>

#include "data/datasets/content_key.h"

namespace octavo {
namespace {

class Subset : public KeyedDataset {
 public:
  Subset(std::shared_ptr<const Dataset> whole, Ints indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {}

  int64_t size() const override { return std::ssize(indices_); }
  Sample read(int64_t index) const override { return whole_->read(indices_.at(index)); }
  LabelKind label_kind() const override { return whole_->label_kind(); }
  std::string name(int64_t index) const override { return whole_->name(indices_.at(index)); }
  uint64_t key(int64_t index) const override { return content_key(*whole_, indices_.at(index)); }

  DatasetInfo info() const override {
    DatasetInfo info = whole_->info();
    const auto is_training = [&](int64_t index) { return index < info.training_samples; };
    info.training_samples = std::ranges::find_if_not(indices_, is_training) - indices_.begin();
    return info;
  }

 private:
  std::shared_ptr<const Dataset> whole_;
  Ints indices_;
};

}  // namespace

Ints spread_indices(int64_t size, int64_t count) {
  // Multiples of the golden ratio, modulo 1, fill the unit interval evenly and never repeat.
  constexpr uint32_t kGoldenFraction = 0x9e3779b9;
  count = std::min(count, size);
  const auto start_of = [&](int64_t i) { return i * (size / count) + i * (size % count) / count; };
  Ints indices;
  for (int64_t i = 0; i < count; ++i) {
    const double fraction = (static_cast<uint32_t>(i) * kGoldenFraction) * 0x1p-32;
    const auto length = static_cast<double>(start_of(i + 1) - start_of(i));
    indices.push_back(start_of(i) + static_cast<int64_t>(fraction * length));
  }
  return indices;
}

std::shared_ptr<Dataset> subset(std::shared_ptr<const Dataset> dataset, Ints indices) {
  return std::make_shared<Subset>(std::move(dataset), std::move(indices));
}

}  // namespace octavo
