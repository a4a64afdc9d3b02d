// Layer-by-layer error analysis. A layer's own error is measured on the reference's inputs to it,
// and its accumulated error as the whole model runs.
#pragma once

#include <optional>
#include <vector>

#include "eval/check/closeness.h"
#include "kernels/isa.h"
#include "octavo/comparison.h"
#include "octavo/model.h"
#include "octavo/progress.h"
#include "session/inputs/batcher.h"

namespace octavo {

struct LayerCompareOptions {
  Isa isa = best_isa();
  int threads = 1;
  Observer observer;
  double limit = default_limits(true).at("layer_error");  // Of a layer's own error, in percent.
};

// A model and its reference, which may take the same samples in different forms. A reference
// without image preprocessing options takes the model's.
class ModelPair {
 public:
  ModelPair(Model model, std::optional<Model> reference);

  const Batcher& batcher() const { return batcher_; }
  const Batcher& reference_batcher() const { return reference_batcher_; }

  // Runs both optimized graphs on the engine. Without a reference, the model is compared with
  // itself on the interpreter. The result is empty if no layers can be paired.
  std::vector<LayerCheck> compare_layers(const std::vector<Sample>& samples,
                                         const LayerCompareOptions& options) const;

 private:
  Model model_;
  std::optional<Model> reference_;
  Batcher batcher_;
  Batcher reference_batcher_;
};

}  // namespace octavo
