// The Evaluator that runs candidates on the engine, with the same kernels as the final model. A
// candidate is one choice of ranges and precisions. evaluator.h explains the overridden methods.
#pragma once

#include <list>
#include <optional>

#include "base/threads/thread_pool.h"
#include "tune/evaluator/candidate_builder.h"
#include "tune/evaluator/evaluator.h"
#include "tune/evaluator/noise.h"
#include "tune/evaluator/partial_run.h"
#include "tune/statistics/logit_margins.h"

namespace octavo::tuning {

// The samples on which a search scores. One run takes `per_run` of them, which is more than 1 if
// the model fixes its batch size. The functions are called from several threads at once.
struct EvaluationSet {
  int64_t samples = 0;
  int64_t per_run = 1;
  PartialRunner::Inputs inputs;

  // Splits a run's outputs into an Outcome for each sample, with Outcome::reference left empty.
  std::function<std::vector<Outcome>(int64_t run, const std::vector<Tensor>& outputs)> outcomes;

  std::function<std::string(int64_t sample)> name;

  int64_t held_out = 1;  // The number of other samples that will give the final verdict.
};

struct EngineSettings {
  int threads = 1;
  Isa isa = best_isa();
  uint64_t cache_bytes = 0;  // The memory for the tensors that are kept for later candidates.

  // Called often, from any thread. It stops the work by throwing.
  std::function<void()> check_progress = [] {};
};

class EngineEvaluator : public Evaluator {
 public:
  // Candidates come from `builder`, and are compared with the float graph `reference`.
  EngineEvaluator(const Graph& reference, CandidateBuilder& builder, const SearchSpace& space,
                  const std::vector<Goal>& goals, EvaluationSet eval_set, EngineSettings settings);

  int64_t samples() const override { return eval_set_.samples; }
  int64_t output_size() override;
  void focus(const Choices& base) override { base_choices_ = base; }
  Scores measure(const Choices& choices, Weights weights) override;
  Doubles noise(const Choices& choices, Weights weights, int64_t count) override;
  std::vector<std::vector<LocalError>> local_errors(const std::vector<Choices>& variants,
                                                    int64_t count) override;
  std::vector<Doubles> layer_costs(const std::vector<Choices>& variants) override;
  double latency_ms(const Choices& choices) override;

  // How much inference was done so far, where 1 is a run of a whole network on all the samples. The
  // runs that time layers or fit weights do not count.
  double passes() const;

  uint64_t cached_bytes() { return runner_.store().bytes(); }

 private:
  using NetworkPointer = std::shared_ptr<const Network>;

  // One network's results for one goal.
  struct GoalResults {
    std::vector<Score> scores;          // Of a FoldedMetric.
    std::vector<LogitMargins> margins;  // For each sample, if the goal counts hits.
  };

  NetworkPointer network(const Choices& choices, Weights weights);
  int64_t runs_for(int64_t samples) const { return ceil_div(samples, eval_set_.per_run); }

  // Runs the first `count` samples. `visit` is called from several threads at once.
  void for_outcomes(const Network& network, const NetworkPointer& base, int64_t count,
                    bool with_reference, FunctionRef<void(const Outcome&)> visit);

  std::vector<GoalResults> results_of(const Network& network, const NetworkPointer& base);
  NetworkPointer base(Weights weights);
  const NoiseMeter& meter();
  std::vector<Tensor> inputs(int64_t run) {
    return runner_.inputs(run, reference_->graph.inputs().size());
  }

  CandidateBuilder& builder_;
  const SearchSpace& space_;
  const std::vector<Goal>& goals_;
  EvaluationSet eval_set_;
  EngineSettings settings_;
  ThreadPool pool_;
  PartialRunner runner_;
  NetworkPointer reference_;
  std::optional<Choices> base_choices_;

  std::list<std::pair<uint64_t, NetworkPointer>> recent_;
  std::vector<GoalResults> reference_results_;
  std::optional<NoiseMeter> meter_;
  int64_t local_runs_ = 0;
};

}  // namespace octavo::tuning
