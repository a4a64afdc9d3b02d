#include "quant/samples/state_feedback.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "compile/compile.h"
#include "eval/verdict/states.h"
#include "ops/nn/normalization.h"
#include "runtime/request.h"
#include "session/ports.h"

namespace octavo {
namespace {

// How many steps before a sample its stream starts, at least.
constexpr int64_t kWarmUpSteps = 64;

std::vector<bool> always_zero_inputs(OutlierFilter& filter, const Ints& indices) {
  std::vector<bool> zero(filter.batcher().targets().size(), true);
  for (size_t i = 0; i < indices.size() && std::ranges::count(zero, true) > 0; ++i) {
    const Feed feed = filter.read(indices[i]);
    for (size_t k = 0; k < zero.size(); ++k) zero[k] = zero[k] && is_all_zero(feed.tensors[k]);
  }
  return zero;
}

// Whether the input's values reach a layer. An attention mask does so only through a softmax.
bool reaches_layer(const Graph& graph, ValueId input) {
  const NodeTest passes = [](const Graph&, const Node& node) {
    return !node.op.is<ops::Softmax>() && node.op.name() != "Shape";
  };
  return std::ranges::any_of(std::array{"Conv", "ConvTranspose", "MatMul", "If", "Loop", "Scan"},
                             [&](const char* op) { return find_reader(graph, input, op, passes); });
}

void refuse_unpaired(const Graph& graph, const Feed& feed, std::vector<bool> zero,
                     const std::vector<StatePair>& pairs) {
  for (const StatePair& pair : pairs) zero[pair.input] = false;
  Strings names;
  for (size_t i = 0; i < zero.size(); ++i) {
    const Port& port = graph.inputs()[i];
    // A single number is a setting, such as an offset.
    if (zero[i] && feed.tensors[i].size() > 1 && reaches_layer(graph, port.value))
      names.push_back(fmt::format("'{}'", port.name));
  }
  if (names.empty()) return;
  fail(
      "every sample has only zeros for {}, as if for the state of a streaming model, and it is not "
      "clear which output feeds each; ranges from zeros would ruin the model, so run it step by "
      "step and save the inputs that it really gets as the samples",
      join(names, ", "));
}

// `states` is keyed by the index of the input.
void insert_states(const std::map<size_t, Tensor>& states, Feed& feed) {
  for (const auto& [input, state] : states) {
    if (state.shape() == feed.tensors[input].shape()) feed.tensors[input] = state;
  }
}

}  // namespace

StateFeedback::StateFeedback(const Graph& graph, OutlierFilter& filter, Ints indices,
                             const QuantizerOptions& options) {
  if (graph.inputs().size() < 2) return;
  std::ranges::sort(indices);
  const std::vector<bool> zero = always_zero_inputs(filter, indices);
  const auto zeros = std::ranges::count(zero, true);
  if (zeros == 0 || zeros == std::ssize(zero)) return;

  const Batcher& batcher = filter.batcher();
  Request request(compile(graph, options.isa), options.threads);
  const auto run = [&](const Feed& feed, int64_t index) {
    return at_place(filter.dataset().name(index), [&] {
      const Batch batch = batcher.batch({&feed, 1});
      return batcher.outputs_of(request.run(batch.tensors), batch, 0);
    });
  };
  const Feed first = filter.read(indices.front());
  const std::vector<TensorInfo> inputs = describe_inputs(graph);
  const std::vector<TensorInfo> outputs = describe_outputs(graph);
  std::vector<StatePair> pairs =
      pair_states({inputs, outputs, first.tensors, run(first, indices.front())}, zero);
  std::erase_if(pairs, [&](const StatePair& pair) { return !zero[pair.input]; });
  refuse_unpaired(graph, first, zero, pairs);
  if (pairs.empty()) return;

  Progress progress(options.observer, "streaming states", std::ssize(indices));
  std::map<size_t, Tensor> states;
  int64_t step = 0;
  for (const int64_t index : indices) {
    if (index - step > kWarmUpSteps) {
      step = index - kWarmUpSteps;
      states.clear();
    }
    for (; step < index; ++step) {
      // This bypasses the outlier filter, which would otherwise count the sample.
      Feed feed = batcher.convert(filter.dataset().read(step), filter.dataset(), step);
      insert_states(states, feed);
      const std::vector<Tensor> results = run(feed, step);
      for (const StatePair& pair : pairs) states[pair.input] = results[pair.output];
    }
    states_[index] = states;
    progress.advance();
  }
  Strings described;
  for (const StatePair& pair : pairs)
    described.push_back(
        fmt::format("'{}' from '{}'", inputs[pair.input].name, outputs[pair.output].name));
  note_ = fmt::format("The samples' states are all zero, so calibration streamed them, and fed {}.",
                      join(described, ", "));
}

void StateFeedback::apply(int64_t index, Feed& feed) const {
  const auto found = states_.find(index);
  if (found != states_.end()) insert_states(found->second, feed);
}

}  // namespace octavo
