#include "quant/samples/holdout.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/hash.h"
#include "base/progress.h"
#include "base/threads/thread_pool.h"
#include "data/datasets/content_key.h"
#include "data/datasets/subset.h"
#include "octavo/shards.h"

namespace octavo {
namespace {

int64_t held_out_count(int64_t size, int64_t wanted) {
  if (size < 2) return 0;
  const int64_t min_count = std::clamp<int64_t>(size / 5, 1, 32);
  // Holding out no more samples than calibrate keeps the comparison the smaller part of the work.
  const int64_t max_count = std::clamp<int64_t>(wanted, 50, kMaxHeldOutSamples);
  return std::clamp(size - wanted, min_count, max_count);
}

// Returns the samples whose contents are hashed. Reading all of a huge set would take longer than
// quantizing, so there a hash of the names picks some. For files, that too ignores their order.
Ints candidates(const Dataset& dataset, int64_t needed) {
  constexpr int64_t kMinCandidates = 10000;
  constexpr int64_t kReadableBytes = int64_t{1} << 30;
  Ints indices = iota(dataset.size());
  int64_t max_count = std::max(needed, kMinCandidates);
  if (dataset.size() <= max_count) return indices;
  size_t sample_bytes = 1;
  for (const SampleInput& input : dataset.read(0).inputs) sample_bytes += input.tensor.byte_size();
  max_count = std::max(max_count, kReadableBytes / static_cast<int64_t>(sample_bytes));
  if (dataset.size() <= max_count) return indices;
  std::vector<uint64_t> keys;
  for (const int64_t index : indices) {
    // A list file's line number comes before the path.
    const std::string name = dataset.name(index);
    const size_t colon = name.rfind(": ");
    keys.push_back(hash_text(colon == std::string::npos ? name : name.substr(colon)));
  }
  std::ranges::stable_sort(indices, {}, [&](int64_t index) { return keys[index]; });
  indices.resize(max_count);
  return indices;
}

SampleSplit split_as_given(const Dataset& dataset, int64_t training, int64_t wanted, int threads,
                           const Observer& observer) {
  const auto in_content_order = [&](int64_t begin, int64_t end, int64_t needed) {
    Ints indices(end - begin);
    std::iota(indices.begin(), indices.end(), begin);
    const auto order = content_order(*view_of(dataset, indices), needed, threads, observer);
    indices.clear();
    for (const KeyedSample& sample : order) indices.push_back(begin + sample.index);
    return indices;
  };
  SampleSplit split{in_content_order(0, training, wanted),
                    in_content_order(training, dataset.size(), kMaxHeldOutSamples)};
  split.calibration.resize(std::min(std::ssize(split.calibration), wanted));
  split.held_out.resize(std::min(std::ssize(split.held_out), kMaxHeldOutSamples));
  return split;
}

}  // namespace

std::shared_ptr<Dataset> view_of(const Dataset& dataset, Ints indices) {
  return subset({std::shared_ptr<const Dataset>(), &dataset}, std::move(indices));
}

std::vector<KeyedSample> content_order(const Dataset& dataset, int64_t needed, int threads,
                                       const Observer& observer) {
  const Ints indices = candidates(dataset, needed);
  std::vector<KeyedSample> order(indices.size());
  Progress progress(observer, "reading samples", std::ssize(indices));
  ThreadPool(threads).parallel_for(std::ssize(indices), [&](int64_t i, int /*worker*/) {
    order[i] = {content_key(dataset, indices[i]), indices[i]};
    progress.advance();
  });
  std::ranges::stable_sort(order, {}, &KeyedSample::key);
  return order;
}

SampleSplit split_samples(const Dataset& dataset, int64_t wanted, int threads,
                          const Observer& observer, std::span<const uint64_t> seen) {
  if (const int64_t training = dataset.info().training_samples;
      training > 0 && training < dataset.size())
    return split_as_given(dataset, training, wanted, threads, observer);
  wanted = std::min(wanted, dataset.size());
  const int64_t held_out = held_out_count(dataset.size(), wanted);
  const int64_t calibrating = std::min(wanted, dataset.size() - held_out);
  std::vector<KeyedSample> order = content_order(dataset, wanted + held_out, threads, observer);
  const auto is_seen = [&](const KeyedSample& sample) {
    return std::ranges::binary_search(seen, sample.key);
  };
  std::ranges::stable_partition(order, is_seen);
  std::stable_partition(order.begin() + calibrating, order.end(), std::not_fn(is_seen));

  SampleSplit split;
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    Ints& part = i < calibrating              ? split.calibration
                 : i < calibrating + held_out ? split.held_out
                                              : split.rest;
    part.push_back(order[i].index);
    if (i < calibrating) split.keys[order[i].index] = order[i].key;
  }
  return split;
}

}  // namespace octavo
