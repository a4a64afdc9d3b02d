#include "quant/bodies/bodies.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/error.h"
#include "base/hash.h"
#include "base/progress.h"
#include "compile/compile.h"
#include "ir/extract.h"
#include "ir/rewriter.h"
#include "quant/calibration/gather.h"
#include "quant/network/reconstructed_network.h"
#include "quant/recipe/names.h"
#include "quant/recipe/recipe.h"
#include "runtime/request.h"

namespace octavo {
namespace {

using Tensors = std::vector<Tensor>;

constexpr size_t kMaxBytes = size_t{128} << 20;  // For the runs of one body.

// The inputs of a body's runs. If they do not all fit, those with the lowest hashes stay, which is
// a fair sample that does not depend on their order.
class BodyInputs {
 public:
  void add(const Tensors& inputs) {
    ++count_;
    uint64_t hash = 0;
    for (const Tensor& tensor : inputs) {
      hash = hash_bytes(std::as_bytes(std::span(tensor.shape())), hash);
      hash = hash_bytes({tensor.bytes(), tensor.byte_size()}, hash);
    }
    if (hash > ceiling_ || !kept_.emplace(hash, inputs).second) return;
    bytes_ += size_of(inputs);
    while (bytes_ > kMaxBytes && kept_.size() > 1) {
      const auto last = kept_.extract(std::prev(kept_.end()));
      bytes_ -= size_of(last.mapped());
      ceiling_ = last.key() - 1;
    }
  }

  int64_t count() const { return count_; }

  Samples samples() const {
    std::vector<const Tensors*> list;
    for (const auto& entry : kept_) list.push_back(&entry.second);
    return {std::ssize(list), [list](int64_t i) { return *list[i]; },
            [](int64_t) { return std::string("one of its runs"); }};
  }

 private:
  static size_t size_of(const Tensors& inputs) {
    constexpr size_t kOverhead = 256;
    size_t bytes = 0;
    for (const Tensor& tensor : inputs) bytes += tensor.byte_size() + kOverhead;
    return bytes;
  }

  std::map<uint64_t, Tensors> kept_;
  uint64_t ceiling_ = std::numeric_limits<uint64_t>::max();
  size_t bytes_ = 0;
  int64_t count_ = 0;
};

// Lists the layers of a body and of the bodies inside it, as left in float for this reason.
std::vector<LayerDecision> left_in_float(const Graph& body, const std::string& reason) {
  const Graph named = quant::with_unique_names(body);
  const LayerSurvey survey = survey_layers(named);
  std::vector<LayerDecision> layers = survey.others;
  for (const WeightedLayer& layer : survey.layers)
    layers.push_back(describe_layer(named, *layer.node, reason));
  for (const Node& node : named.nodes()) {
    for (const Subgraph& inner : node.op.subgraphs())
      std::ranges::move(left_in_float(*inner, reason), std::back_inserter(layers));
  }
  return layers;
}

std::map<const Graph*, BodyInputs> record_body_inputs(const Graph& graph, const Node& node,
                                                      const Samples& samples,
                                                      const QuantizerOptions& options) {
  ValueIds ports;
  for (const Port& port : graph.inputs()) ports.push_back(port.value);
  ValueIds operands = node.inputs;
  std::erase(operands, ValueId());
  Request before(compile(extract(graph, ports, operands), options.isa), options.threads);
  std::map<const Graph*, Request> requests;
  for (const Subgraph& body : node.op.subgraphs())
    requests.try_emplace(body.get(), compile(*body, options.isa), options.threads);

  std::map<const Graph*, BodyInputs> recorded;
  Progress progress(options.observer, "following control flow", samples.count);
  const auto run_body = [&](const Graph& body, const Tensors& inputs) {
    recorded[&body].add(inputs);
    return requests.at(&body).run(inputs);
  };
  for (int64_t sample = 0; sample < samples.count; ++sample, progress.advance()) {
    at_place(samples.name(sample), [&] {
      Tensors inputs = before.run(samples.inputs(sample));
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (!node.inputs[i]) inputs.emplace(inputs.begin() + static_cast<int64_t>(i));
      }
      evaluate(node.op, inputs, node.outputs.size(), run_body);
    });
  }
  return recorded;
}

QuantizedGraph quantize_body(const Graph& body, const Node& owner, const BodyInputs& recorded,
                             const quant::Choices& outer, const QuantizerOptions& options) {
  const auto quantized = [&](const Graph& graph, const quant::Choices& choices,
                             const Samples& samples) {
    const ReconstructedNetwork network(graph, choices, samples, options);
    return network.build(network.choices());
  };
  if (recorded.count() == 0) {
    // Without samples, only precisions that need no ranges, such as fp16, are possible.
    const std::vector<WeightedLayer> layers = survey_layers(body).layers;
    if (place_quantizers(body, layers, outer).points.empty()) return quantized(body, outer, {});
    return {body,
            left_in_float(body, "no calibration sample reached its part of " + owner.place())};
  }
  try {
    const Graph named = quant::with_unique_names(body);
    const Samples samples = recorded.samples();
    quant::Recipe recipe{.choices = {outer.scheme, outer.target, {}, outer.layers},
                         .statistics = gather_statistics(named, outer.target, samples, options)};
    refresh_ranges(recipe);
    return quantized(named, recipe.choices, samples);
  } catch (const Error& error) {
    // Inputs that would be bad data for a whole model, such as infinite masks, are normal here.
    if (error.kind() != ErrorKind::kBadInput) throw;
    return {body, left_in_float(body, fmt::format("its part of {} cannot be calibrated: {}",
                                                  owner.place(), error.what()))};
  }
}

bool has_layers(const Subgraph& body) { return !left_in_float(*body, {}).empty(); }

}  // namespace

std::vector<LayerDecision> quantize_bodies(Graph& graph, const quant::Choices& choices,
                                           const Samples& samples,
                                           const QuantizerOptions& options) {
  std::vector<LayerDecision> layers;
  std::map<ValueId, Op> replacements;
  for (const Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.op.subgraphs(), has_layers)) continue;
    std::map<const Graph*, BodyInputs> recorded = record_body_inputs(graph, node, samples, options);
    Op op = node.op.clone();
    for (const Field& field : op.fields()) {
      Subgraph* const* body = std::get_if<Subgraph*>(&field.pointer);
      if (body == nullptr || !has_layers(**body)) continue;
      const BodyInputs& runs = recorded[(*body)->get()];
      QuantizedGraph result = quantize_body(***body, node, runs, choices, options);
      for (LayerDecision& layer : result.layers) {
        if (samples.count > 0)
          layer.multiplications = layer.multiplications * runs.count() / samples.count;
        layers.push_back(std::move(layer));
      }
      **body = std::make_shared<const Graph>(std::move(result.graph));
    }
    replacements.emplace(node.output(), std::move(op));
  }
  if (replacements.empty()) return layers;
  rewrite(graph, [&](Rewriter& r, const Node& node) {
    const auto found = replacements.find(node.output());
    return found == replacements.end() ? ValueIds()
                                       : r.add(found->second, node.inputs, node.outputs.size());
  });
  return layers;
}

}  // namespace octavo
