#include "base/error.h"
#include "octavo/inference.h"
#include "runtime/request.h"
#include "session/inputs/concat.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {

struct InferRequest::State {
  // A batch that is bound as a tensor per sample, and gathered before each run.
  struct BoundBatch {
    std::vector<Tensor> samples;
    int64_t axis = 0;
  };

  CompiledModel model;
  Request request;
  std::vector<Tensor> inputs;
  std::vector<BoundBatch> batches;  // For each input.
  std::vector<Tensor> bound_outputs;
  std::vector<Tensor> outputs;  // Of the last run.
};

InferRequest::InferRequest(CompiledModel model, int threads) {
  Request request(Internals::of(model).program, resolved_threads(threads, model.options().threads));
  state_ = std::make_unique<State>(State{std::move(model), std::move(request)});
  state_->inputs.resize(state_->model.inputs().size());
  state_->batches.resize(state_->inputs.size());
  state_->bound_outputs.resize(state_->model.outputs().size());
}

InferRequest::~InferRequest() = default;
InferRequest::InferRequest(InferRequest&&) noexcept = default;
InferRequest& InferRequest::operator=(InferRequest&&) noexcept = default;

const CompiledModel& InferRequest::model() const { return state_->model; }

std::vector<Tensor> InferRequest::run(const std::vector<Tensor>& inputs) {
  return state_->request.run(inputs);
}

void InferRequest::set_input(std::string_view name, const Tensor& tensor) {
  const size_t index = find_tensor(model().inputs(), name);
  state_->inputs[index] = tensor;
  state_->batches[index].samples.clear();
}

void InferRequest::set_input_batch(std::string_view name, std::vector<Tensor> samples) {
  const size_t index = find_tensor(model().inputs(), name);
  const TensorInfo& info = model().inputs()[index];
  at_place(fmt::format("input '{}'", info.name), [&] {
    if (samples.empty()) fail("the batch is empty");
    const int64_t rank = info.shape ? std::ssize(*info.shape) : samples[0].rank();
    const int64_t axis = axis_of(info.layout, "N", rank);
    const Dimension batch = info.shape ? (*info.shape)[axis] : Dimension();
    if (!batch.dynamic() && batch.size != std::ssize(samples)) {
      fail("the batch is {}, but {} tensors were given", batch.size, samples.size());
    }
    for (const Tensor& sample : samples) {
      if (sample.rank() != rank || sample.shape()[axis] != 1) {
        fail("{} is not one sample of {}", to_string(sample.shape()), to_string(info));
      }
    }
    state_->inputs[index] = concatenated(samples, axis);
    state_->batches[index] = {std::move(samples), axis};
  });
}

Tensor InferRequest::input(std::string_view name) const {
  const size_t index = find_tensor(model().inputs(), name);
  if (!state_->batches[index].samples.empty()) {
    fail("input '{}' is bound to a tensor per sample, not to one", name);
  }
  if (!state_->inputs[index]) fail("input '{}' has no tensor; call set_input() first", name);
  return state_->inputs[index];
}

void InferRequest::set_output(std::string_view name, const Tensor& tensor) {
  state_->bound_outputs[find_tensor(model().outputs(), name)] = tensor;
}

const std::vector<Tensor>& InferRequest::run() {
  State& state = *state_;
  for (size_t i = 0; i < state.inputs.size(); ++i) {
    if (!state.inputs[i]) input(model().inputs()[i].name);  // Throws.
    const auto& [samples, axis] = state.batches[i];
    if (samples.size() > 1) concatenate_into(samples, axis, state.inputs[i]);
  }
  state.outputs = state.bound_outputs;
  state.request.run_into(state.inputs, state.outputs);
  return state.outputs;
}

}  // namespace octavo
