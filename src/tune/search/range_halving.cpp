#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tune/search/classic.h"

namespace octavo::tuning {
namespace {

using quant::Range;
using quant::Scheme;

// A tensor whose range can be halved: a group of activations, or a layer's weights.
struct Entry {
  bool weights = false;
  size_t index = 0;
};

// In the graph's order.
std::vector<Entry> entries_of(const SearchSpace& space) {
  std::vector<Entry> entries;
  std::vector<bool> listed(space.groups.size());
  const auto list_group = [&](size_t group) {
    if (!listed[group]) entries.push_back({false, group});
    listed[group] = true;
  };
  for (size_t i = 0; i < space.layers.size(); ++i) {
    list_group(space.layers[i].group);
    entries.push_back({true, i});
  }
  for (size_t group = 0; group < listed.size(); ++group) list_group(group);
  return entries;
}

class Halving {
 public:
  Halving(Search& search, const quant::Statistics& statistics, const HalvingOptions& options)
      : search_(search), space_(search.space()), statistics_(statistics), options_(options) {}

  void run() {
    const std::vector<Entry> entries = entries_of(space_);
    left_ = static_cast<double>(entries.size()) * static_cast<double>(options_.max_iterations);
    search_.evaluator().focus(space_.start);
    const Candidate start = search_.best();
    search_.record("as quantized", start, search_.measure(start, left_), true);
    for (const Entry& entry : entries) {
      if (all_met(search_.goals(), search_.best_reading())) return;
      left_ -= static_cast<double>(options_.max_iterations);
      visit(entry);
    }
  }

 private:
  Range range_of(const Entry& entry) const {
    if (!entry.weights) {
      const quant::TensorChoice& tensor = space_.range(space_.start, entry.index);
      return {tensor.low, tensor.high};
    }
    const SearchSpace::Layer& layer = space_.layers[entry.index];
    const float limit = space_.start.layers.at(layer.name).weight_limit;
    const float largest = limit > 0 ? std::min(limit, layer.largest_weight) : layer.largest_weight;
    return {-largest, largest};
  }

  // Returns the name of what it changes.
  std::string set_range(Candidate& draft, const Entry& entry, Range range, int64_t halvings) const {
    const std::string reason =
        fmt::format("the score is better with the range halved {}",
                    halvings == 1 ? "once" : fmt::format("{} times", halvings));
    if (!entry.weights) {
      space_.set_range(draft.choices, entry.index, range.low, range.high);
      draft.range_reasons[entry.index] = reason;
      return space_.groups[entry.index].front();
    }
    const std::string& name = space_.layers[entry.index].name;
    draft.choices.layers.at(name).weight_limit = range.high;
    draft.layer_reasons[entry.index] = reason;
    return "the weights of " + name;
  }

  void visit(const Entry& entry) {
    const Goal& goal = search_.goals().front();
    const Scheme scheme = entry.weights ? Scheme::kSymmetric : space_.start.scheme;
    const double average =
        entry.weights
            ? 0
            : statistics_.histogram(group_with(statistics_, space_.groups[entry.index].front()))
                  .average();
    Range range = range_of(entry);
    for (int64_t halvings = 1; halvings <= options_.max_iterations && range.low != range.high;
         ++halvings) {
      range = halved(range, average, scheme);
      Candidate draft = search_.best();
      search_.evaluator().focus(draft.choices);
      const std::string name = set_range(draft, entry, range, halvings);
      const Scores reading =
          search_.measure(draft, left_ + static_cast<double>(options_.max_iterations - halvings));
      const double best = search_.best_reading().front().value;
      if (search_.improves(reading)) {
        search_.record(fmt::format("{} in [{:.4g}, {:.4g}]", name, range.low, range.high), draft,
                       reading, true);
      } else if (reading.front().value == best ||
                 !(goal.drop(reading.front().value, best) <= options_.drop_to_skip)) {
        return;
      }
    }
  }

  Search& search_;
  const SearchSpace& space_;
  const quant::Statistics& statistics_;
  const HalvingOptions& options_;
  double left_ = 0;  // The most candidates that the entries still to come can take.
};

}  // namespace

Range halved(Range range, double average, Scheme scheme) {
  if (scheme == Scheme::kAsymmetric) {
    return {static_cast<float>((average + range.low) / 2),
            static_cast<float>((average + range.high) / 2)};
  }
  const float reach = std::max(std::abs(range.low), std::abs(range.high)) / 2;
  return {scheme == Scheme::kSymmetricUInt8 && range.low >= 0 ? 0 : -reach, reach};
}

void halving_search(Search& search, const quant::Statistics& statistics,
                    const HalvingOptions& options) {
  Halving(search, statistics, options).run();
}

}  // namespace octavo::tuning
