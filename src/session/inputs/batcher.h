#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "data/feed/feed.h"
#include "ir/graph.h"
#include "octavo/dataset.h"
#include "octavo/tensor_info.h"

namespace octavo {

// The inputs of one run.
struct Batch {
  std::vector<Tensor> tensors;
  int64_t slots = 1;  // How many samples they hold, repeats included.
};

// Takes samples to a model's inputs, by its image settings and in batches of the size it fixes.
class Batcher {
 public:
  explicit Batcher(const Graph& graph);

  const std::vector<FeedTarget>& targets() const { return targets_; }

  // Inputs without settings take those of their counterpart in `other`, embedded part included.
  void adopt_settings(const Batcher& other);

  // Throws if the sample has an image for a float input whose range nobody has given.
  void require_pixel_range(const Sample& sample) const;

  Feed convert(const Sample& sample) const;

  // The same, with the sample's name in errors.
  Feed convert(const Sample& sample, const Dataset& dataset, int64_t index) const;

  // How many samples like this one go into a run.
  int64_t capacity(const Feed& sample) const;

  // At most capacity() samples. They are repeated to fill the batch.
  Batch batch(std::span<const Feed> samples) const;

  // The outputs that belong to the sample in one slot of a batch.
  std::vector<Tensor> outputs_of(const std::vector<Tensor>& outputs, const Batch& batch,
                                 int64_t slot) const;

 private:
  // The size of the batch that input `index` fixes, if `tensor` is one sample of it; else 1.
  int64_t slots(size_t index, const Tensor& tensor) const;

  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::vector<FeedTarget> targets_;
  std::set<std::string, std::less<>> fixed_inputs_;  // Of the source file; they are constants here.
  std::vector<std::optional<ImageSettings>> whole_settings_;
  std::vector<bool> has_own_settings_;  // Given by a user, and with a range.
};

// The axis N if the layout has one, and else the first.
int64_t batch_axis(const TensorInfo& info, int64_t rank);

}  // namespace octavo
