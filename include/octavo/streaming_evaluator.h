// Evaluates a model on samples that arrive in shards, as from an iterator or from the workers of a
// cluster. evaluate() is the same computation with the whole dataset as its only shard.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "octavo/evaluate.h"
#include "octavo/export.h"

namespace OCTAVO_PUBLIC octavo {

// What a model and its reference gave for each sample of a shard, in order.
struct ShardOutcomes {
  std::vector<Outcome> model;
  std::vector<Outcome> reference;  // Empty if there is no reference.
};

// Runs the model and options.reference on a shard, and scores nothing. Metrics cannot be merged, so
// a worker sends these outcomes to the process that holds the StreamingEvaluator.
ShardOutcomes run_shard(const CompiledModel& model, const Dataset& shard,
                        const EvaluateOptions& options = {});

class StreamingEvaluator {
 public:
  // `probe` is the whole dataset or else its first shard, and must outlive the evaluator. It is
  // scored only if it is also given to add(). It tells the kind of labels and masks, and gives the
  // few samples for Evaluation::clipped_inputs and for each OutputComparison::condition. `total` is
  // the number of samples that progress is reported against, or 0 if that is not known.
  StreamingEvaluator(const CompiledModel& model, const Dataset& probe, EvaluateOptions options = {},
                     int64_t total = 0);
  ~StreamingEvaluator();

  // Each call scores the next samples. Outcome::index counts on from the earlier shards.
  void add(const Dataset& shard);
  void add(ShardOutcomes outcomes);

  // Returns the evaluation of all the samples so far. Throws if there are none.
  Evaluation conclude();

 private:
  struct OCTAVO_PRIVATE State;
  std::unique_ptr<State> state_;
};

}  // namespace octavo
