#include "tune/search/baselines.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace octavo::tuning {
namespace {

using quant::Range;
using quant::Scheme;

// Returns the calibration group of `tensor`. Float layers may split it into several of a search's.
const Strings& group_with(const quant::Statistics& statistics, const std::string& tensor) {
  const auto found = std::ranges::find_if(statistics.groups, [&](const Strings& group) {
    return std::ranges::count(group, tensor) > 0;
  });
  OCTAVO_ASSERT(found != statistics.groups.end());
  return *found;
}

Candidate trimmed(const SearchSpace& space, const quant::Statistics& statistics, double threshold) {
  Candidate candidate{space.start, space.weights};
  for (size_t group = 0; group < space.groups.size(); ++group) {
    const quant::Range range =
        statistics.trimmed(group_with(statistics, space.groups[group].front()), threshold);
    space.set_range(candidate.choices, group, range.low, range.high);
    candidate.range_reasons[group] = fmt::format("the threshold {:g}% scored best", threshold);
  }
  return candidate;
}

void return_layers(Search& search) {
  const SearchSpace& space = search.space();
  Candidate candidate = search.best();
  candidate.weights = Weights::kRefitted;
  const std::vector<LocalError> errors =
      search.evaluator().local_errors({candidate.choices}, search.evaluator().samples())[0];
  Ints order = iota(std::ssize(errors));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return errors[i].nrmsd; });
  auto left = static_cast<double>(order.size());
  for (const int64_t i : order) {
    const std::string& name = space.layers[i].name;
    quant::LayerChoice& choice = candidate.choices.layers.at(name);
    choice.precision = quant::Precision::kFloat32;
    candidate.layer_reasons[i] = fmt::format("its NRMSD is {:.3g}%", 100 * errors[i].nrmsd);
    choice.reason = "tuned: " + candidate.layer_reasons[i];
    const Scores scores = search.measure(candidate, --left / 2);
    search.record(name + " in float too", candidate, scores, search.improves(scores));
    if (all_met(search.goals(), scores)) return;
  }
}

// A tensor whose range can be halved: a group of activations, or a layer's weights.
struct TunedTensor {
  bool weights = false;
  size_t index = 0;
};

// Lists the tensors in the graph's order.
std::vector<TunedTensor> tuned_tensors_of(const SearchSpace& space) {
  std::vector<TunedTensor> tensors;
  std::vector<bool> listed(space.groups.size());
  const auto list_group = [&](size_t group) {
    if (!listed[group]) tensors.push_back({false, group});
    listed[group] = true;
  };
  for (size_t i = 0; i < space.layers.size(); ++i) {
    list_group(space.layers[i].group);
    tensors.push_back({true, i});
  }
  for (size_t group = 0; group < listed.size(); ++group) list_group(group);
  return tensors;
}

class Halving {
 public:
  Halving(Search& search, const quant::Statistics& statistics, const HalvingOptions& options)
      : search_(search), space_(search.space()), statistics_(statistics), options_(options) {}

  void run() {
    const std::vector<TunedTensor> tensors = tuned_tensors_of(space_);
    left_ = static_cast<double>(tensors.size()) * static_cast<double>(options_.max_iterations);
    search_.evaluator().focus(space_.start);
    const Candidate start = search_.best();
    search_.record("as quantized", start, search_.measure(start, left_), true);
    for (const TunedTensor& tuned : tensors) {
      if (all_met(search_.goals(), search_.best_scores())) return;
      left_ -= static_cast<double>(options_.max_iterations);
      visit(tuned);
    }
  }

 private:
  Range range_of(const TunedTensor& tuned) const {
    if (!tuned.weights) {
      const quant::TensorChoice& tensor = space_.range(space_.start, tuned.index);
      return {tensor.low, tensor.high};
    }
    const SearchSpace::Layer& layer = space_.layers[tuned.index];
    const float limit = space_.start.layers.at(layer.name).weight_limit;
    const float largest = limit > 0 ? std::min(limit, layer.largest_weight) : layer.largest_weight;
    return {-largest, largest};
  }

  // Returns the name of the tensor, for the candidate's label.
  std::string set_range(Candidate& candidate, const TunedTensor& tuned, Range range,
                        int64_t halvings) const {
    const std::string reason =
        fmt::format("the score is better with the range halved {}",
                    halvings == 1 ? "once" : fmt::format("{} times", halvings));
    if (!tuned.weights) {
      space_.set_range(candidate.choices, tuned.index, range.low, range.high);
      candidate.range_reasons[tuned.index] = reason;
      return space_.groups[tuned.index].front();
    }
    const std::string& name = space_.layers[tuned.index].name;
    candidate.choices.layers.at(name).weight_limit = range.high;
    candidate.layer_reasons[tuned.index] = reason;
    return "the weights of " + name;
  }

  void visit(const TunedTensor& tuned) {
    const Goal& goal = search_.goals().front();
    const Scheme scheme = tuned.weights ? Scheme::kSymmetric : space_.start.scheme;
    const double average =
        tuned.weights
            ? 0
            : statistics_.histogram(group_with(statistics_, space_.groups[tuned.index].front()))
                  .average();
    Range range = range_of(tuned);
    for (int64_t halvings = 1; halvings <= options_.max_iterations && range.low != range.high;
         ++halvings) {
      range = halved(range, average, scheme);
      Candidate candidate = search_.best();
      search_.evaluator().focus(candidate.choices);
      const std::string name = set_range(candidate, tuned, range, halvings);
      const Scores scores = search_.measure(
          candidate, left_ + static_cast<double>(options_.max_iterations - halvings));
      const double best = search_.best_scores().front().value;
      if (search_.improves(scores)) {
        search_.record(fmt::format("{} in [{:.4g}, {:.4g}]", name, range.low, range.high),
                       candidate, scores, true);
      } else if (scores.front().value == best ||
                 !(goal.drop(scores.front().value, best) <= options_.drop_to_skip)) {
        return;
      }
    }
  }

  Search& search_;
  const SearchSpace& space_;
  const quant::Statistics& statistics_;
  const HalvingOptions& options_;
  double left_ = 0;  // An upper bound on the candidates for the tensors still to come.
};

}  // namespace

void sweep_search(Search& search, const quant::Statistics& statistics,
                  const SweepOptions& options) {
  constexpr double kRounding = 1e-9;
  const auto last = static_cast<int64_t>((100 - options.boundary) / options.step + kRounding);
  for (int64_t i = 0; i <= last; ++i) {
    const double threshold = 100 - static_cast<double>(i) * options.step;
    const Candidate candidate = trimmed(search.space(), statistics, threshold);
    const Scores scores = search.measure(candidate, static_cast<double>(last - i));
    search.record(fmt::format("threshold {:g}%", threshold), candidate, scores,
                  search.improves(scores));
  }
  if (!all_met(search.goals(), search.best_scores())) return_layers(search);
}

Range halved(Range range, double average, Scheme scheme) {
  if (scheme == Scheme::kAsymmetric) {
    return {static_cast<float>((average + range.low) / 2),
            static_cast<float>((average + range.high) / 2)};
  }
  const float limit = std::max(std::abs(range.low), std::abs(range.high)) / 2;
  return {scheme == Scheme::kSymmetricUInt8 && range.low >= 0 ? 0 : -limit, limit};
}

void halving_search(Search& search, const quant::Statistics& statistics,
                    const HalvingOptions& options) {
  Halving(search, statistics, options).run();
}

}  // namespace octavo::tuning
