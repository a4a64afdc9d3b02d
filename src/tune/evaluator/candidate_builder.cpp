#include "tune/evaluator/candidate_builder.h"

#include <algorithm>

namespace octavo::tuning {
namespace {

// How many refitted graphs are cached. The best candidate is nearly always among them.
constexpr size_t kMaxKept = 4;

}  // namespace

QuantizedGraph CandidateBuilder::build(const quant::Choices& choices, Weights weights) {
  if (weights == Weights::kInitial) return network_.build(choices);
  if (weights == Weights::kNearest) {
    if (!nearest_) nearest_.emplace(network_, network_.choices(), ReconstructionSet(), options_);
    return nearest_->build(choices);
  }
  const auto found = std::ranges::find_if(refitted_, [&](const auto& item) {
    return item.first.layers == choices.layers && item.first.tensors == choices.tensors;
  });
  if (found != refitted_.end()) return found->second;
  if (refitted_.size() == kMaxKept) refitted_.pop_back();
  if (!refitting_set_) refitting_set_ = network_.refitting_set(samples_, options_);
  const ReconstructedNetwork refitted(network_, choices, *refitting_set_, options_);
  return refitted_.emplace_front(choices, refitted.build(choices)).second;
}

}  // namespace octavo::tuning
