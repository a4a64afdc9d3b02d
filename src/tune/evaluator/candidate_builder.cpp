#include "tune/evaluator/candidate_builder.h"

#include <algorithm>

#include "quant/recipe/tuning.h"

namespace octavo::tuning {
namespace {

// The best candidate is nearly always among so many.
constexpr size_t kMaxKept = 4;

}  // namespace

QuantizedGraph CandidateBuilder::build(const quant::Choices& choices, Weights weights) {
  if (weights == Weights::kFirst) return network_.build(choices);
  if (weights == Weights::kApart) {
    if (!apart_) apart_.emplace(network_, network_.choices(), ReconstructionSet(), options_);
    return apart_->build(choices);
  }
  const auto found = std::ranges::find_if(refitted_, [&](const auto& item) {
    return item.first.layers == choices.layers && item.first.tensors == choices.tensors;
  });
  if (found != refitted_.end()) return found->second;
  if (refitted_.size() == kMaxKept) refitted_.pop_back();
  if (!refitting_set_) refitting_set_ = quant::take_refitting_set(network_, samples_, options_);
  return refitted_
      .emplace_front(choices, quant::build_refitted(network_, choices, *refitting_set_, options_))
      .second;
}

}  // namespace octavo::tuning
