// A vector whose elements keep their addresses when it grows.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace octavo {

// It works like a std::deque, but its blocks are far larger than a deque's 512 bytes, so that
// iterating over large elements reads memory in order.
template <class T>
class StableVector {
 public:
  size_t size() const { return blocks_.empty() ? 0 : (blocks_.size() - 1) * kBlock + in_last_; }

  T& operator[](size_t index) { return blocks_[index / kBlock][index % kBlock]; }
  const T& operator[](size_t index) const { return blocks_[index / kBlock][index % kBlock]; }

  void push_back(T element) {
    if (size() % kBlock == 0) {
      blocks_.emplace_back(kBlock);
      in_last_ = 0;
    }
    blocks_.back()[in_last_++] = std::move(element);
  }

 private:
  static constexpr size_t kBlock = 64;

  std::vector<std::vector<T>> blocks_;  // Each has kBlock elements from the start, so never grows.
  size_t in_last_ = 0;
};

}  // namespace octavo
