#include "eval/layers/compare_layers.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "base/progress.h"
#include "compile/compile.h"
#include "eval/layers/channel_errors.h"
#include "eval/layers/layer_pairs.h"
#include "eval/layers/range_counter.h"
#include "formats/common/metadata/equalization_scales.h"
#include "interp/interpreter.h"
#include "ir/extract.h"
#include "ops/nn/quantization.h"
#include "runtime/request.h"
#include "session/internals.h"

namespace octavo {
namespace {

using Tensors = std::vector<Tensor>;

Tensors inputs_for(const Batcher& batcher, const Sample& sample) {
  const Feed converted = batcher.convert(sample);
  return batcher.batch({&converted, 1}).tensors;
}

Graph with_outputs(const Graph& graph, const ValueIds& outputs) {
  ValueIds inputs;
  for (const Port& port : graph.inputs()) inputs.push_back(port.value);
  return extract(graph, inputs, outputs);
}

ValueIds values_of(const std::vector<LayerPair>& pairs, ValueId LayerPair::*side) {
  ValueIds values;
  for (const LayerPair& pair : pairs) values.push_back(pair.*side);
  return values;
}

// `bound` maps the model's values to their copies. Returns the entries that a walk back from `id`
// reaches first.
std::map<ValueId, ValueId> bound_before(const Graph& graph, ValueId id,
                                        const std::map<ValueId, ValueId>& bound) {
  std::map<ValueId, ValueId> needed;
  std::set<const Node*> seen;
  for (ValueIds pending = {id}; !pending.empty();) {
    const auto found = bound.find(pending.back());
    const Node* node = graph.producer(pending.back());
    pending.pop_back();
    if (found != bound.end()) {
      needed.insert(*found);
    } else if (node != nullptr && seen.insert(node).second) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  return needed;
}

// Returns a graph of the model's layers, disconnected. After the model's own inputs it takes each
// layer's expected output, which later layers read in place of the computed one.
Graph isolated_layers(const Graph& model, const std::vector<LayerPair>& pairs) {
  Graph result;
  Builder builder(result);
  std::map<ValueId, ValueId> bound;
  for (const Port& port : model.inputs()) {
    bound[port.value] = result.add_input(port.name, model.type(port.value));
  }
  for (const LayerPair& pair : pairs) {
    result.add_output(
        {}, copy_nodes(model, bound_before(model, pair.value, bound), {pair.value}, builder)[0]);
    const ValueId given = result.add_input(pair.value_name, model.type(pair.value));
    const ValueId stored = quantized_form(model, pair.value);
    if (!stored) {
      bound[pair.value] = given;
      continue;
    }
    ValueIds operands = {given};
    for (const ValueId id : std::span(model.producer(pair.value)->inputs).subspan(1)) {
      if (id) operands.push_back(builder.constant(*model.constant(id)));
    }
    bound[stored] =
        builder.add(ops::QuantizeLinear{.output_dtype = model.type(stored).dtype}, operands);
  }
  result.remove_unused();
  return result;
}

// Returns the equalization scales that take the reference's value to the model's.
std::vector<EqualizationScales> scales_between(const Graph& model, const Graph& reference,
                                               const LayerPair& pair) {
  std::vector<EqualizationScales> scales;
  if (const auto ours = recorded_equalization_scales(model, pair.value_name))
    scales.push_back(*ours);
  if (auto theirs = recorded_equalization_scales(reference, pair.value_name)) {
    for (float& factor : theirs->factors) factor = 1 / factor;
    scales.push_back(*theirs);
  }
  if (const Tensor* factors = model.constant(pair.factors)) {
    const Shape& shape = factors->shape();
    scales.push_back({std::ranges::max_element(shape) - shape.end(), to_floats(*factors)});
  }
  return scales;
}

// Accumulates the own and the accumulated error of one layer.
class LayerErrors {
 public:
  LayerErrors(const Graph& model, const Graph& reference, const LayerPair& pair) {
    check_ = {.name = reference.value(pair.reference).name,
              .op = "Input",
              .nodes = pair.nodes,
              .inputs = pair.inputs};
    if (pair.main != nullptr && !pair.nodes.empty()) check_.name = pair.main->name;
    if (pair.main != nullptr) check_.op = pair.main->op.name();
    const Node* quantize =
        model.produced_by<ops::QuantizeLinear>(quantized_form(model, pair.value));
    if (const auto counter =
            quantize != nullptr ? RangeCounter::of(model, *quantize) : std::nullopt) {
      own_.set_range(counter->result().low, counter->result().high);
    }
    const Dims& dims = *model.type(pair.value).dims;
    if (dims.empty()) return;

    const std::vector<EqualizationScales> scales = scales_between(model, reference, pair);
    const bool is_feature_map =
        check_.op.starts_with("Conv") || (dims.size() == 4 && check_.op != "MatMul");
    const int64_t usual_axis = is_feature_map && dims.size() > 1 ? 1 : -1;
    axis_ = normalize_axis(scales.empty() ? usual_axis : scales[0].axis, std::ssize(dims));
    if (dims[axis_].known()) channels_ = dims[axis_].value();
    for (const EqualizationScales& part : scales) scale_by(part.factors);
  }

  // Returns the reference's value with the model's equalization applied. Throws if shapes differ.
  Tensor expected(const Tensor& reference, const Tensor& actual) {
    check_.shape = actual.shape();
    if (reference.shape() != actual.shape()) {
      fail("layer '{}' gives {}, but the reference's gives {}; give both the same `shape`",
           check_.name, to_string(actual.shape()), to_string(reference.shape()));
    }
    if (scales_.empty()) return reference;
    Tensor scaled = reference.clone();
    const int64_t stride = strides_of(scaled.shape())[axis_];
    int64_t i = 0;
    for (float& value : scaled.values<float>()) value *= scales_[i++ / stride % channels_];
    return scaled;
  }

  void add_accumulated(const Tensor& actual, const Tensor& expected) {
    accumulated_.add(actual, expected, axis_, channels_);
  }
  void add_own(const Tensor& actual, const Tensor& expected) {
    OCTAVO_ASSERT(actual.shape() == expected.shape());
    own_.add(actual, expected, axis_, channels_);
  }

  LayerCheck result(double limit) const {
    LayerCheck check = check_;
    check.own_error = own_.percent(scales_);
    check.accumulated_error = accumulated_.percent(scales_);
    check.wrong_channels = own_.wrong_channels();
    check.diverges = !(check.own_error <= limit) || !check.wrong_channels.empty();
    if (check.diverges) check.wrong_factor = own_.factor();
    return check;
  }

 private:
  void scale_by(const Floats& factors) {
    if (std::ssize(factors) != channels_) {
      fail("layer '{}' has {} channels, but the metadata has gains for {}", check_.name, channels_,
           factors.size());
    }
    scales_.resize(channels_, 1);
    for (int64_t c = 0; c < channels_; ++c) scales_[c] *= factors[c];
  }

  LayerCheck check_;
  int64_t axis_ = 0;
  int64_t channels_ = 1;
  Floats scales_;
  ChannelErrors own_;
  ChannelErrors accumulated_;
};

class LayerComparer {
 public:
  LayerComparer(const Graph& model, const Graph& reference, std::vector<LayerPair> pairs,
                const LayerCompareOptions& options)
      : model_(model), reference_(reference), pairs_(std::move(pairs)), options_(options) {
    for (const LayerPair& pair : pairs_) errors_.emplace_back(model, reference, pair);
  }

  void measure_errors(const std::vector<Sample>& samples, const Batcher& ours,
                      const Batcher& theirs, Progress& progress) {
    Request chained = request_for(with_outputs(model_, values_of(pairs_, &LayerPair::value)));
    Request isolated = request_for(isolated_layers(model_, pairs_));
    const Graph oracle = with_outputs(reference_, values_of(pairs_, &LayerPair::reference));
    std::optional<Request> engine;
    if (&model_ != &reference_) engine = request_for(oracle);
    for (size_t s = 0; s < samples.size(); ++s, progress.advance()) {
      const Tensors given = inputs_for(theirs, samples[s]);
      Tensors expected = engine ? engine->run(given) : interpret(oracle, given);
      Tensors inputs = inputs_for(ours, samples[s]);
      chained.run(inputs, [&](size_t i, const Tensor& actual) {
        expected[i] = errors_[i].expected(expected[i], actual);
        errors_[i].add_accumulated(actual, expected[i]);
      });
      inputs.insert(inputs.end(), expected.begin(), expected.end());
      isolated.run(inputs,
                   [&](size_t i, const Tensor& own) { errors_[i].add_own(own, expected[i]); });
    }
  }

  // Reading a quantizer's input stops it from fusing with its layer, so this takes a separate run.
  void measure_ranges(const std::vector<Sample>& samples, const Batcher& batcher,
                      Progress& progress) {
    ValueIds watched;
    for (size_t layer = 0; layer < pairs_.size(); ++layer) {
      for (const Node* node : pairs_[layer].quantizers) {
        const auto counter = RangeCounter::of(model_, *node);
        if (!counter) continue;
        counters_.emplace_back(layer, *counter);
        watched.push_back(node->input(0));
      }
    }
    if (watched.empty()) return progress.advance(std::ssize(samples));
    Request request = request_for(with_outputs(model_, watched));
    for (size_t s = 0; s < samples.size(); ++s, progress.advance()) {
      request.run(inputs_for(batcher, samples[s]),
                  [&](size_t i, const Tensor& values) { counters_[i].second.add(values); });
    }
  }

  std::vector<LayerCheck> results() const {
    std::vector<LayerCheck> layers;
    for (const LayerErrors& errors : errors_) layers.push_back(errors.result(options_.limit));
    for (const auto& [index, counter] : counters_) {
      LayerCheck& layer = layers[index];
      layer.clipped = std::max(layer.clipped, layer.ranges.emplace_back(counter.result()).clipped);
    }
    return layers;
  }

 private:
  Request request_for(Graph graph) const {
    return Request(compile(std::move(graph), options_.isa), options_.threads);
  }

  const Graph& model_;
  const Graph& reference_;
  std::vector<LayerPair> pairs_;
  const LayerCompareOptions& options_;
  std::vector<LayerErrors> errors_;
  std::vector<std::pair<size_t, RangeCounter>> counters_;  // With the index of their layer.
};

}  // namespace

ModelPair::ModelPair(Model model, std::optional<Model> reference)
    : model_(std::move(model)),
      reference_(std::move(reference)),
      batcher_(graph_of(model_)),
      reference_batcher_(graph_of(reference_.value_or(model_))) {
  reference_batcher_.adopt_settings(batcher_);
}

std::vector<LayerCheck> ModelPair::compare_layers(const std::vector<Sample>& samples,
                                                  const LayerCompareOptions& options) const {
  const Graph model = engine_graph(model_);
  const Graph other = reference_ ? engine_graph(*reference_) : Graph();
  const Graph& reference = reference_ ? other : model;
  std::vector<LayerPair> pairs = pair_layers(model, reference);
  if (pairs.empty()) return {};
  LayerComparer comparer(model, reference, std::move(pairs), options);
  Progress progress(options.observer, "comparing layers", 2 * std::ssize(samples));
  comparer.measure_errors(samples, batcher_, reference_batcher_, progress);
  comparer.measure_ranges(samples, batcher_, progress);
  return comparer.results();
}

}  // namespace octavo
