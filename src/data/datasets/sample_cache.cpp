#include "data/datasets/sample_cache.h"

namespace octavo {
namespace {

uint64_t bytes_of(const Tensor& tensor) {
  constexpr uint64_t kOverheadBytes = 384;  // Its padding, shape and place in the map.
  return kOverheadBytes + (tensor ? tensor.byte_size() : 0);
}

uint64_t bytes_of(const Sample& sample) {
  uint64_t bytes = bytes_of(sample.truth.target) + sample.truth.boxes.size() * sizeof(LabelledBox);
  for (const SampleInput& input : sample.inputs) bytes += bytes_of(input.tensor);
  return bytes;
}

}  // namespace

Sample SampleCache::read(int64_t index) const {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = cached_.find(index); found != cached_.end()) return found->second;
  }
  Sample sample = source_.read(index);
  const uint64_t bytes = bytes_of(sample);
  const std::lock_guard lock(mutex_);
  if (bytes <= free_bytes_ && cached_.emplace(index, sample).second) free_bytes_ -= bytes;
  return sample;
}

}  // namespace octavo
