#include "passes/analysis/audio_front_end.h"

#include <algorithm>
#include <optional>

#include "base/dtype.h"
#include "ops/control_flow.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matrix.h"
#include "ops/nn/pooling.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reduce.h"
#include "ops/tensor/shape.h"
#include "passes/match.h"

namespace octavo {
namespace {

constexpr int64_t kMinWaveformLength = 128;
constexpr int64_t kMaxWaveformChannels = 2;

// How far along a front end a value is.
enum class Stage : uint8_t {
  kInput,             // An input, perhaps framed, windowed or normalized.
  kFiltered,          // A linear function of it.
  kSquared,           // The square or the absolute value of either.
  kSpectrum,          // The sum of two squares: a real and an imaginary part.
  kFilteredSpectrum,  // A linear function of that, such as mel bands.
  kClamped,           // A filter's result after a Relu. A logarithm may follow, but no layer.
};

// A value of the front end. Together they form a graph that spans the bodies of nodes too.
struct Signal {
  Stage stage = Stage::kInput;
  size_t input = 0;             // The graph input that it comes from.
  const Node* layer = nullptr;  // Its producer, if that has weights.
  std::vector<size_t> sources;
  bool marked = false;
};

using SignalsByValue = std::map<ValueId, size_t>;

// One long or open axis besides the batch, and at most two channels.
bool has_waveform_shape(const TensorType& type) {
  if (!type.has_rank() || type.rank() == 0) return false;
  int64_t long_axes = 0;
  int64_t channels = 1;
  for (int64_t axis = type.rank() > 1 ? 1 : 0; axis < type.rank(); ++axis) {
    const Dim dim = type.dim(axis);
    if (dim.known() && dim.value() < kMinWaveformLength) {
      channels *= dim.value();
    } else {
      ++long_axes;
    }
  }
  return long_axes == 1 && channels <= kMaxWaveformChannels;
}

bool is_layer(const Graph& graph, const Node& node) {
  return node.op.is<ops::Conv, ops::ConvTranspose, ops::MatMul>() &&
         (graph.constant(node.inputs[0]) != nullptr || graph.constant(node.inputs[1]) != nullptr);
}

// A convolution along one axis of one or two channels.
bool is_filter_bank(const Graph& graph, const Node& node) {
  const Tensor* weights = node.op.is<ops::Conv>() ? graph.constant(node.inputs[1]) : nullptr;
  if (weights == nullptr) return false;
  const Shape& shape = weights->shape();
  return shape[1] * node.op.as<ops::Conv>()->group <= kMaxWaveformChannels &&
         std::count_if(shape.begin() + 2, shape.end(), [](int64_t taps) { return taps > 1; }) == 1;
}

bool squares(const Graph& graph, const Node& node) {
  if (node.op.is<ops::Pow>()) return passes::constant_scalar(graph, node.inputs[1]) == 2;
  return node.op.is<ops::Abs, ops::ReduceSumSquare, ops::ReduceL2>() ||
         (node.op.is<ops::Mul>() && node.inputs[0] == node.inputs[1]);
}

bool reduces_pairs(const Graph& graph, const Node& node) {
  const auto reduced = passes::reduced_axes(graph, node);
  return reduced && reduced->axes.size() == 1 &&
         graph.type(node.inputs[0]).dim(reduced->axes[0]) == Dim(2);
}

bool keeps_stage(const Graph& graph, const Node& node) {
  return node.op.is_view() || passes::reduced_axes(graph, node) ||
         node.op.is<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Sum, ops::Pow, ops::Sqrt, ops::Neg,
                    ops::Min, ops::Where, ops::Cast, ops::Transpose, ops::Concat, ops::Split,
                    ops::Slice, ops::Pad, ops::Expand, ops::Gather, ops::AveragePool>();
}

class FrontEndFinder {
 public:
  explicit FrontEndFinder(const Graph& graph) : top_(graph) {}

  AudioFrontEnd run() {
    SignalsByValue signals;
    for (size_t i = 0; i < top_.inputs().size(); ++i) {
      const ValueId id = top_.inputs()[i].value;
      if (is_float(top_.type(id).dtype)) signals[id] = add({.input = i});
    }
    follow(top_, signals);
    return std::move(result_);
  }

 private:
  size_t add(Signal signal) {
    signals_.push_back(std::move(signal));
    return signals_.size() - 1;
  }

  void follow(const Graph& graph, SignalsByValue& signals) {
    for (const Node& node : graph.nodes()) {
      follow_bodies(node, signals);
      std::optional<Signal> signal = joined_inputs(graph, node, signals);
      if (!signal || !advance(graph, node, *signal)) continue;
      const size_t index = add(std::move(*signal));
      for (const ValueId id : node.outputs) signals[id] = index;
    }
  }

  // A body's last inputs are the node's last inputs.
  void follow_bodies(const Node& node, SignalsByValue& signals) {
    for (const Subgraph& body : node.op.subgraphs()) {
      SignalsByValue inner;
      for (size_t i = 1; i <= std::min(node.inputs.size(), body->inputs().size()); ++i) {
        const auto found = signals.find(node.inputs[node.inputs.size() - i]);
        if (found != signals.end())
          inner[body->inputs()[body->inputs().size() - i].value] = found->second;
      }
      follow(*body, inner);
      for (size_t i = 0; node.op.is<ops::If>() && i < node.outputs.size(); ++i) {
        const auto found = inner.find(body->outputs()[i].value);
        if (found != inner.end()) signals[node.outputs[i]] = found->second;
      }
    }
  }

  // Merges the signals that a node reads. Returns nothing unless all its non-constant float inputs
  // belong to the front end.
  std::optional<Signal> joined_inputs(const Graph& graph, const Node& node,
                                      const SignalsByValue& signals) const {
    std::optional<Signal> joined;
    for (const ValueId id : node.inputs) {
      if (!id || graph.constant(id) != nullptr || !is_float(graph.type(id).dtype)) continue;
      const auto found = signals.find(id);
      if (found == signals.end()) return std::nullopt;
      const Signal& source = signals_[found->second];
      if (!joined) joined = Signal{source.stage, source.input};
      // Normalizing a signal by its own level does not change its stage.
      if (!node.op.is<ops::Mul, ops::Div>()) joined->stage = std::max(joined->stage, source.stage);
      joined->sources.push_back(found->second);
    }
    return joined;
  }

  // Takes the signal through the node. Returns false if the front end stops there.
  bool advance(const Graph& graph, const Node& node, Signal& signal) {
    if (is_layer(graph, node)) return advance_through_layer(graph, node, signal);
    if (node.op.is<ops::Log>()) {
      mark_layers_before(signal, "it feeds a logarithm, which magnifies the error of small values");
      return false;
    }
    if (node.op.is<ops::Relu, ops::Clip, ops::Max>()) {
      if (signal.stage == Stage::kFiltered || signal.stage == Stage::kFilteredSpectrum)
        signal.stage = Stage::kClamped;
      return true;
    }
    if (squares(graph, node)) {
      signal.stage = std::max(signal.stage, Stage::kSquared);
    } else if (!keeps_stage(graph, node)) {
      return false;
    }
    const auto is_square = [&](size_t source) { return signals_[source].stage == Stage::kSquared; };
    const bool adds_squares =
        node.op.is<ops::Add, ops::Sum>() && std::ranges::count_if(signal.sources, is_square) == 2;
    if (signal.stage == Stage::kSquared && (adds_squares || reduces_pairs(graph, node))) {
      signal.stage = Stage::kSpectrum;
      if (mark_layers_before(signal, "it computes a spectrum, which needs its dynamic range"))
        note_waveform(signal.input);
    }
    return true;
  }

  bool advance_through_layer(const Graph& graph, const Node& node, Signal& signal) {
    if (signal.stage == Stage::kClamped) return false;
    signal.layer = &node;
    if (signal.stage >= Stage::kSpectrum) {
      result_.layers.emplace(node.name, "it reads a spectrum, which needs its dynamic range");
      signal.stage = Stage::kFilteredSpectrum;
      return true;
    }
    if (signal.stage == Stage::kInput && is_filter_bank(graph, node) && note_waveform(signal.input))
      result_.layers.emplace(node.name, "it reads a waveform, which needs its dynamic range");
    signal.stage = Stage::kFiltered;
    return true;
  }

  // Records the input as a waveform if it has that shape, and returns whether it has.
  bool note_waveform(size_t input) {
    if (!has_waveform_shape(top_.type(top_.inputs()[input].value))) return false;
    result_.waveform_inputs.insert(input);
    return true;
  }

  // Returns whether it found a layer.
  bool mark_layers_before(const Signal& last, const char* reason) {
    bool found = false;
    for (std::vector<size_t> pending = last.sources; !pending.empty();) {
      Signal& signal = signals_[pending.back()];
      pending.pop_back();
      if (std::exchange(signal.marked, true)) continue;
      if (signal.layer != nullptr) result_.layers.emplace(signal.layer->name, reason);
      found |= signal.layer != nullptr;
      pending.insert(pending.end(), signal.sources.begin(), signal.sources.end());
    }
    return found;
  }

  const Graph& top_;
  std::vector<Signal> signals_;
  AudioFrontEnd result_;
};

}  // namespace

AudioFrontEnd find_audio_front_end(const Graph& graph) { return FrontEndFinder(graph).run(); }

}  // namespace octavo
