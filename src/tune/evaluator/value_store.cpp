#include "tune/evaluator/value_store.h"

#include <algorithm>
#include <utility>

namespace octavo::tuning {
namespace {

// A tensor's padding, shape and place in the map.
constexpr uint64_t kOverheadBytes = 384;

}  // namespace

Tensor ValueStore::find(uint64_t value, int64_t run) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(value);
  if (entry == entries_.end()) return {};
  entry->second.last_pass = pass_;
  const auto found = entry->second.runs.find(run);
  return found == entry->second.runs.end() ? Tensor() : found->second;
}

bool ValueStore::make_room(uint64_t bytes, CachePriority priority) {
  while (bytes_ + bytes > budget_) {
    const auto victim = std::ranges::min_element(entries_, {}, [](const auto& item) {
      return std::pair(item.second.priority, item.second.last_pass);
    });
    if (victim == entries_.end()) return false;
    const Entry& entry = victim->second;
    const bool idle = entry.priority == CachePriority::kInner && entry.last_pass < pass_;
    if (entry.priority >= priority && !idle) return false;
    bytes_ -= entry.bytes;
    if (entry.priority == CachePriority::kInput) input_bytes_ -= entry.bytes;
    entries_.erase(victim);
  }
  return true;
}

void ValueStore::offer(uint64_t value, int64_t run, const Tensor& tensor, CachePriority priority) {
  const uint64_t bytes = tensor.byte_size() + kOverheadBytes;
  const std::lock_guard lock(mutex_);
  if (const auto known = entries_.find(value); known != entries_.end()) {
    known->second.last_pass = pass_;
    if (known->second.runs.contains(run)) return;
    priority = known->second.priority;
  }
  if (priority == CachePriority::kInput && input_bytes_ + bytes > budget_ / 2) return;
  if (bytes > budget_ || !make_room(bytes, priority)) return;
  Entry& entry = entries_[value];
  // An input owns its memory, whereas other values lie in an arena that the next run overwrites.
  entry.runs[run] = priority == CachePriority::kInput ? tensor : tensor.clone();
  entry.bytes += bytes;
  entry.last_pass = pass_;
  entry.priority = priority;
  bytes_ += bytes;
  if (priority == CachePriority::kInput) input_bytes_ += bytes;
}

void ValueStore::start_pass() {
  const std::lock_guard lock(mutex_);
  ++pass_;
}

}  // namespace octavo::tuning
