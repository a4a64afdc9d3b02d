// Compares two models while their states are fed back, and on quieter audio.
#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "eval/sample_runner.h"
#include "eval/verdict/loudness.h"
#include "eval/verdict/states.h"
#include "eval/verdict/verdict.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

constexpr int64_t kMaxStreamedSamples = 256;
constexpr int64_t kMaxQuietSamples = 64;  // Of a model without states, whose samples are long.
constexpr double kQuietDb = 30;

// Runs one model on consecutive samples, and feeds its state outputs back to its inputs.
class Stream {
 public:
  // `states` and `waveforms` hold indices into the inputs and outputs of `reference`.
  Stream(const SampleRunner& runner, const CompiledModel& reference,
         const std::vector<StatePair>& states, const std::set<size_t>& waveforms)
      : runner_(runner), request_(runner.make_request(runner.model().options().threads)) {
    const CompiledModel& model = runner.model();
    const auto own_input = [&](size_t i) {
      return try_find_tensor(model.inputs(), reference.inputs()[i].name).value_or(i);
    };
    for (const size_t input : waveforms) waveforms_.push_back(own_input(input));
    for (const auto& [input, output] : states) {
      pairs_.push_back(
          {own_input(input),
           try_find_tensor(model.outputs(), reference.outputs()[output].name).value_or(output)});
    }
  }

  void restart() { last_outputs_.clear(); }

  const std::vector<Tensor>& step(const Dataset& dataset, int64_t index, const Sample& sample,
                                  double attenuation_db) {
    Feed feed = runner_.batcher().convert(sample, dataset, index);
    for (const size_t input : waveforms_)
      feed.tensors.at(input) = attenuated(feed.tensors.at(input), attenuation_db);
    for (size_t i = 0; i < pairs_.size() && !last_outputs_.empty(); ++i) {
      const Tensor& state = last_outputs_.at(pairs_[i].output);
      Tensor& input = feed.tensors.at(pairs_[i].input);
      if (state.shape() == input.shape() && state.dtype() == input.dtype()) input = state;
    }
    last_outputs_ = at_place(dataset.name(index), [&] { return runner_.run_one(request_, feed); });
    return last_outputs_;
  }

 private:
  const SampleRunner& runner_;
  Request request_;
  std::vector<size_t> waveforms_;
  std::vector<StatePair> pairs_;
  std::vector<Tensor> last_outputs_;
};

std::vector<StatePair> states_of(const SampleRunner& runner, const Dataset& dataset) {
  const CompiledModel& model = runner.model();
  if (model.inputs().size() < 2) return {};
  const auto feed = [&](int64_t i) {
    return runner.batcher().convert(dataset.read(i), dataset, i);
  };
  std::vector<bool> zero(model.inputs().size(), true);
  const int64_t count = std::min(dataset.size(), kMaxStreamedSamples);
  for (int64_t i = 0; i < count && std::ranges::count(zero, true) > 0; ++i) {
    const std::vector<Tensor> tensors = feed(i).tensors;
    for (size_t k = 0; k < zero.size(); ++k) zero[k] = zero[k] && is_all_zero(tensors[k]);
  }
  if (std::ranges::count(zero, true) == 0 &&
      std::ranges::none_of(model.inputs(), is_state_name, &TensorInfo::name))
    return {};
  const Feed first = feed(0);
  Request request = runner.make_request(model.options().threads);
  return pair_states(
      {model.inputs(), model.outputs(), first.tensors, runner.run_one(request, first)}, zero);
}

}  // namespace

std::vector<OutputComparison> compare_under_conditions(const DatasetRunner& runners,
                                                       const Dataset& dataset,
                                                       const ComparisonHints& hints,
                                                       Estimate estimate,
                                                       const Observer& observer) {
  const CompiledModel& reference = runners.reference().model();
  if (reference.inputs().size() != runners.model().model().inputs().size()) return {};
  const std::set<size_t>& waveforms = Internals::of(reference).waveform_inputs;
  const std::vector<StatePair> states = states_of(runners.reference(), dataset);
  if (states.empty() && waveforms.empty()) return {};

  Stream own(runners.model(), reference, states, waveforms);
  Stream expected(runners.reference(), reference, states, waveforms);
  const int64_t count =
      std::min(dataset.size(), states.empty() ? kMaxQuietSamples : kMaxStreamedSamples);
  Progress progress(observer, "streaming", waveforms.empty() ? count : 2 * count);
  OutputComparator comparator(hints);
  std::vector<OutputComparison> results;
  const auto run_pass = [&](double attenuation_db, const std::string& condition) {
    own.restart();
    expected.restart();
    for (int64_t i = 0; i < count; ++i, progress.advance()) {
      const Sample sample = dataset.read(i);
      comparator.add(own.step(dataset, i, sample, attenuation_db),
                     runners.in_model_order(expected.step(dataset, i, sample, attenuation_db)));
    }
    if (condition.empty()) return;
    for (OutputComparison& result : comparator.results(estimate)) {
      // A state matters through the other outputs, which streaming has now put to the test.
      const bool is_state = std::ranges::any_of(states, [&](const StatePair& pair) {
        return reference.outputs()[pair.output].name == result.name;
      });
      if (is_state && states.size() < reference.outputs().size()) continue;
      result.condition = condition;
      results.push_back(std::move(result));
    }
  };
  run_pass(0, states.empty() ? "" : "streamed");
  if (!waveforms.empty()) run_pass(kQuietDb, fmt::format("{:g} dB quieter", kQuietDb));
  return results;
}

}  // namespace octavo
