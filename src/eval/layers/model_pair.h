// Feeds the same samples to a model and its reference, which may take them in different forms.
#pragma once

#include <optional>
#include <vector>

#include "eval/layers/compare_layers.h"
#include "octavo/model.h"
#include "session/inputs/batcher.h"

namespace octavo {

// A reference without image preprocessing options takes the model's. Without a reference, the model
// is compared with itself on the interpreter.
class ModelPair {
 public:
  ModelPair(Model model, std::optional<Model> reference);

  const Batcher& batcher() const { return batcher_; }
  const Batcher& reference_batcher() const { return reference_batcher_; }

  std::vector<LayerCheck> compare_layers(const std::vector<Sample>& samples,
                                         const LayerCompareOptions& options) const;

 private:
  Model model_;
  std::optional<Model> reference_;
  Batcher batcher_;
  Batcher reference_batcher_;
};

}  // namespace octavo
