// Builds the QDQ graph of each candidate of a search: a set of ranges and precisions, with the
// initial integer weights, ones fitted anew, or ones rounded to nearest (`Weights` in
// search_space.h). It caches the last four graphs that were fitted anew, which is slow.
#pragma once

#include <list>
#include <optional>

#include "quant/network/reconstructed_network.h"
#include "tune/search/search_space.h"

namespace octavo::tuning {

class CandidateBuilder {
 public:
  // `samples` are those to which the weights of `network` were fitted.
  CandidateBuilder(const ReconstructedNetwork& network, Samples samples, QuantizerOptions options)
      : network_(network), samples_(std::move(samples)), options_(std::move(options)) {}

  const Graph& float_graph() const { return network_.float_graph(); }

  QuantizedGraph build(const quant::Choices& choices, Weights weights);

 private:
  const ReconstructedNetwork& network_;
  Samples samples_;
  QuantizerOptions options_;
  std::optional<ReconstructionSet> refitting_set_;
  std::optional<ReconstructedNetwork> nearest_;
  std::list<std::pair<quant::Choices, QuantizedGraph>> refitted_;  // The latest fit first.
};

}  // namespace octavo::tuning
