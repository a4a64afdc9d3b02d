// Converts samples into a model's inputs by its stored image settings. If the model fixes a batch
// size, it also packs samples into batches of that size and splits the outputs again. A slot is one
// position along the batch axis.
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
  int64_t slots = 1;  // The batch size, including the repeats that pad the batch.
};

class Batcher {
 public:
  explicit Batcher(const Graph& graph);

  // For each input, the type, shape and image settings that samples are converted to.
  const std::vector<FeedTarget>& targets() const { return targets_; }

  // For comparing two models on the same data: an input without settings of its own takes those of
  // its counterpart in `other`, including any that `other` has embedded in its graph.
  void adopt_settings(const Batcher& other);

  // Throws if the sample has an image for a float input whose pixel range is unknown.
  void require_pixel_range(const Sample& sample) const;

  // Returns the sample's input tensors, before batching.
  Feed convert(const Sample& sample) const;

  // Converts sample `index` of `dataset`, and names it in errors.
  Feed convert(const Sample& sample, const Dataset& dataset, int64_t index) const;

  // Returns how many such samples fit into one run: the fixed batch size if all inputs have the
  // same one and no dynamic axis, and else 1.
  int64_t capacity(const Feed& sample) const;

  // Packs at most capacity() samples, and repeats them to fill the batch.
  Batch batch(std::span<const Feed> samples) const;

  // The outputs that belong to the sample in one slot of a batch.
  std::vector<Tensor> outputs_of(const std::vector<Tensor>& outputs, const Batch& batch,
                                 int64_t slot) const;

 private:
  // Returns the fixed batch size of input `index` if `tensor` is one sample for it, and else 1.
  int64_t slots(size_t index, const Tensor& tensor) const;

  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::vector<FeedTarget> targets_;
  // The source file's inputs that have a stored value, and became constants on import.
  std::set<std::string, std::less<>> fixed_inputs_;
  // For each input, its stored settings together with the embedded ones.
  std::vector<std::optional<ImageSettings>> complete_settings_;
  // For each input, whether adopt_settings() leaves it alone: it has embedded settings, or the
  // user's settings give its pixel range.
  std::vector<bool> has_own_settings_;
};

// Returns the index of the layout's batch axis N, or 0 if it has none.
int64_t batch_axis(const TensorInfo& info, int64_t rank);

}  // namespace octavo
