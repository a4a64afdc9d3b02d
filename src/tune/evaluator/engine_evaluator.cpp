#include "tune/evaluator/engine_evaluator.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "tune/evaluator/fingerprint.h"
#include "tune/evaluator/layer_times.h"
#include "tune/evaluator/local_errors.h"

namespace octavo::tuning {
namespace {

// Enough for the arms of successive halving, and for the network that they are compared with.
constexpr size_t kRecentNetworks = 10;

// Variants in one graph share the float network's run, but each holds its own packed weights.
constexpr size_t kVariantsAtOnce = 3;

constexpr int64_t kTypicalSamples = 8;

uint64_t key_of(const Choices& choices, Weights weights) {
  return fingerprint_of(choices) + static_cast<uint64_t>(weights);
}

}  // namespace

EngineEvaluator::EngineEvaluator(const Graph& reference, CandidateBuilder& builder,
                                 const SearchSpace& space, const std::vector<Goal>& goals,
                                 EvaluationSet eval_set, EngineSettings settings)
    : builder_(builder),
      space_(space),
      goals_(goals),
      eval_set_(std::move(eval_set)),
      settings_(std::move(settings)),
      pool_(settings_.threads),
      runner_(eval_set_.inputs, settings_.isa, settings_.cache_bytes),
      reference_(runner_.prepare(reference)) {}

EngineEvaluator::NetworkPointer EngineEvaluator::network(const Choices& choices, Weights weights) {
  const uint64_t key = key_of(choices, weights);
  const auto found = std::ranges::find(recent_, key, [](const auto& item) { return item.first; });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    settings_.check_progress();
    recent_.emplace_front(key, runner_.prepare(builder_.build(choices, weights).graph));
    if (recent_.size() > kRecentNetworks) recent_.pop_back();
  }
  return recent_.front().second;
}

// Refitted networks share too few values with the base for caching to pay.
EngineEvaluator::NetworkPointer EngineEvaluator::base(Weights weights) {
  return base_choices_ && weights != Weights::kRefitted ? network(*base_choices_, weights)
                                                        : nullptr;
}

void EngineEvaluator::for_outcomes(const Network& network, const NetworkPointer& base,
                                   int64_t count, bool with_reference,
                                   FunctionRef<void(const Outcome&)> visit) {
  runner_.store().start_pass();
  const bool is_reference = &network == reference_.get();
  Pass own(runner_, network, base.get(), pool_.size(),
           is_reference ? CachePriority::kReference : CachePriority::kInner);
  Pass reference(runner_, *reference_, nullptr, pool_.size(), CachePriority::kReference);
  pool_.parallel_for(runs_for(count), [&](int64_t run, int worker) {
    settings_.check_progress();
    std::vector<Outcome> outcomes = eval_set_.outcomes(run, own.run(run, worker));
    std::vector<Outcome> expected;
    if (with_reference)
      expected = is_reference ? outcomes : eval_set_.outcomes(run, reference.run(run, worker));
    for (size_t i = 0; i < outcomes.size() && outcomes[i].index < count; ++i) {
      if (with_reference) outcomes[i].reference = expected[i].outputs;
      visit(outcomes[i]);
    }
  });
}

std::vector<EngineEvaluator::GoalResults> EngineEvaluator::results_of(const Network& network,
                                                                      const NetworkPointer& base) {
  std::vector<FoldedMetric> metrics;
  std::vector<GoalResults> all;
  for (const Goal& goal : goals_) {
    metrics.emplace_back(goal.make, goal.folding(samples()));
    all.emplace_back().margins.resize(goal.counts_hits() ? samples() : 0);
  }
  std::mutex mutex;
  for_outcomes(network, base, samples(), std::ranges::any_of(goals_, &Goal::needs_reference),
               [&](const Outcome& outcome) {
                 for (size_t i = 0; i < goals_.size(); ++i) {
                   if (goals_[i].counts_hits())
                     all[i].margins[outcome.index] = logit_margins_of(goals_[i], outcome);
                 }
                 const std::lock_guard lock(mutex);
                 at_place(eval_set_.name(outcome.index), [&] {
                   for (FoldedMetric& metric : metrics) metric.add(outcome);
                 });
               });
  for (size_t i = 0; i < all.size(); ++i) all[i].scores = metrics[i].scores();
  return all;
}

Scores EngineEvaluator::measure(const Choices& choices, Weights weights) {
  if (reference_results_.empty()) reference_results_ = results_of(*reference_, nullptr);
  const std::vector<GoalResults> own = results_of(*network(choices, weights), base(weights));
  const double both_sets =
      std::sqrt(1 + static_cast<double>(samples()) / static_cast<double>(eval_set_.held_out));
  const auto hits = [](const GoalResults& found) {
    return Hits{std::span(found.scores).subspan(1), found.margins};
  };
  Scores scores;
  for (size_t i = 0; i < goals_.size(); ++i) {
    const Goal& goal = goals_[i];
    Comparison& found = scores.emplace_back(
        compare(own[i].scores, reference_results_[i].scores, goal.folding(samples())));
    found.forecast = {found.value, both_sets * found.error};
    if (!goal.counts_hits()) continue;
    found.forecast =
        forecast_hits(goal, hits(own[i]), hits(reference_results_[i]), eval_set_.held_out)
            .value_or(found.forecast);
  }
  return scores;
}

int64_t EngineEvaluator::output_size() {
  int64_t size = 0;
  for_outcomes(*reference_, nullptr, 1, false, [&](const Outcome& outcome) {
    for (const Tensor& output : outcome.outputs) size += output.size();
  });
  return size;
}

const NoiseMeter& EngineEvaluator::meter() {
  if (meter_) return *meter_;
  std::vector<std::vector<Tensor>> typical(std::min(kTypicalSamples, samples()));
  for_outcomes(*reference_, nullptr, std::ssize(typical), false,
               [&](const Outcome& outcome) { typical[outcome.index] = outcome.outputs; });
  return meter_.emplace(typical);
}

Doubles EngineEvaluator::noise(const Choices& choices, Weights weights, int64_t count) {
  const NoiseMeter& noise_of = meter();
  Doubles noise(std::min(count, samples()));
  for_outcomes(*network(choices, weights), base(weights), std::ssize(noise), true,
               [&](const Outcome& outcome) {
                 noise[outcome.index] = noise_of(outcome.outputs, outcome.reference);
               });
  return noise;
}

std::vector<std::vector<LocalError>> EngineEvaluator::local_errors(
    const std::vector<Choices>& variants, int64_t count) {
  const size_t layers = space_.layers.size();
  std::vector means(variants.size(), std::vector<LocalError>(layers));
  const int64_t runs = runs_for(std::min(count, samples()));
  for (size_t first = 0; first < variants.size() && layers > 0; first += kVariantsAtOnce) {
    std::vector<Graph> graphs;
    for (size_t i = first; i < std::min(variants.size(), first + kVariantsAtOnce); ++i)
      graphs.push_back(builder_.build(variants[i], Weights::kNearest).graph);
    const NetworkPointer combined =
        runner_.prepare(side_by_side(builder_.float_graph(), space_, graphs));
    SubgraphRunner workers(runner_.program(*combined), pool_.size());
    std::vector<std::vector<std::vector<LocalError>>> by_run(runs);
    pool_.parallel_for(runs, [&](int64_t run, int worker) {
      settings_.check_progress();
      by_run[run] = read_local_errors(workers.request(worker).run(inputs(run)), layers);
    });
    local_runs_ += runs * (std::ssize(graphs) + 1);
    for (const auto& errors : by_run) {
      for (size_t i = 0; i < graphs.size() * layers; ++i) {
        LocalError& mean = means[first + i / layers][i % layers];
        mean.squared += errors[i / layers][i % layers].squared / static_cast<double>(runs);
        mean.nrmsd += errors[i / layers][i % layers].nrmsd / static_cast<double>(runs);
      }
    }
  }
  return means;
}

std::vector<Doubles> EngineEvaluator::layer_costs(const std::vector<Choices>& variants) {
  std::vector<std::shared_ptr<const Program>> programs;
  for (const Choices& variant : variants) {
    settings_.check_progress();
    programs.push_back(
        runner_.program(*runner_.prepare(builder_.build(variant, Weights::kNearest).graph)));
  }
  return layer_microseconds(programs, space_, inputs(0), pool_.size(), settings_.check_progress);
}

double EngineEvaluator::latency_ms(const Choices& choices) {
  // The weights' values do not affect the time, so take a network that is packed already.
  const uint64_t refitted = key_of(choices, Weights::kRefitted);
  const bool is_cached =
      std::ranges::any_of(recent_, [&](const auto& item) { return item.first == refitted; });
  return median_milliseconds(
      runner_.program(*network(choices, is_cached ? Weights::kRefitted : Weights::kInitial)),
      inputs(0), pool_.size());
}

double EngineEvaluator::passes() const {
  return (runner_.whole_runs() + static_cast<double>(local_runs_)) /
         static_cast<double>(runs_for(samples()));
}

}  // namespace octavo::tuning
