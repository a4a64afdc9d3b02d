#include "runtime/executor.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/memory.h"

namespace octavo {
namespace {

using Kind = BufferAssignment::Kind;

[[noreturn]] void refuse_output(const Port& port, const TensorType& type, const Tensor& given) {
  fail("output '{}' is {}, but the tensor that was given for it is {}", port.name, to_string(type),
       to_string(type_of(given)));
}

}  // namespace

Executor::Executor(std::shared_ptr<const Program> program, ThreadPool& pool)
    : program_(std::move(program)),
      pool_(pool),
      runner_(kernels_for(program_->isa()), &pool),
      store_(graph().outputs().size()),
      tensors_(program_->values().size()),
      outside_(program_->values().size()) {}

void Executor::prepare(std::span<const Tensor> inputs) {
  if (!plan_ || !plan_->fits(inputs)) plan_ = program_->plan_for(inputs);
  for (const size_t index : program_->nan_checked_inputs()) {
    const std::span<const float> values = inputs[index].values<float>();
    if (!kernels_for(program_->isa()).has_nan(values.data(), std::ssize(values))) continue;
    fail(
        "input '{}' holds a NaN, at element {}, which a quantized model would take for a number; "
        "replace missing values before the run",
        graph().inputs()[index].name, std::ranges::find_if(values, [](float value) {
                                        return std::isnan(value);
                                      }) - values.begin());
  }
  if (plan_->arena_bytes > arena_bytes_) {
    const int64_t bytes = with_room_to_grow(plan_->arena_bytes);
    arena_ = HugePages().allocate(bytes);
    arena_bytes_ = bytes;
  }
}

// Gives a tensor to each output whose shape is known by now, and has its step write there.
void Executor::aim_at(std::span<Tensor> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = graph().outputs()[i];
    const TensorType& type = place(port.value).facts->type;
    if (!type.is_static()) continue;
    if (!outputs[i]) outputs[i] = store_.tensor_for(i, type);
    if (!has_type(outputs[i], type)) refuse_output(port, type, outputs[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const BufferAssignment& where = place(graph().outputs()[i].value);
    if (where.kind == Kind::kArena) outside_[where.owner] = outputs[i].bytes();
  }
}

// Copies an output that could not be computed in place: a constant, an input, another output's
// twin, or one whose shape depends on the data.
void Executor::deliver(size_t index, Tensor& output) const {
  const Port& port = graph().outputs()[index];
  if (!place(port.value).facts->type.is_static()) {
    const Tensor made = tensor(port.value);
    if (!output) output = Tensor(made.dtype(), made.shape());
    if (!has_type(output, type_of(made))) refuse_output(port, type_of(made), output);
  }
  const std::byte* from = address(port.value);
  if (from != output.bytes()) std::copy_n(from, output.byte_size(), output.bytes());
}

std::byte* Executor::target(const BufferAssignment& where) const {
  std::byte* outside = outside_[where.owner];
  return outside != nullptr ? outside : arena_.get() + where.offset;
}

const std::byte* Executor::address(ValueId id) const {
  if (!id) return nullptr;
  const BufferAssignment& where = place(id);
  if (where.kind == Kind::kArena) return target(where);
  return where.kind == Kind::kRuntime ? tensors_[where.owner].bytes()
                                      : where.facts->constant.bytes();
}

Tensor Executor::tensor(ValueId id) const {
  if (!id) return {};
  const BufferAssignment& where = place(id);
  const TensorType& type = where.facts->type;
  if (where.kind == Kind::kConstant) return where.facts->constant;
  if (where.kind == Kind::kArena) return Tensor::view(type.dtype, type.shape(), target(where));
  const Tensor& owner = tensors_[where.owner];
  return where.owner == program_->slot(id) ? owner : owner.reshaped(type.shape());
}

std::vector<Tensor> Executor::run_body(const Graph& body, const std::vector<Tensor>& inputs) {
  std::unique_ptr<Executor>& executor = bodies_[&body];
  if (!executor) executor = std::make_unique<Executor>(program_->body(body), pool_);
  return executor->run(inputs);
}

NodeRunner::Result Executor::run_step(const Instruction& instruction, const Node& node) {
  sources_.clear();
  targets_.clear();
  for (const ValueId id : node.inputs) sources_.push_back(address(id));
  for (const ValueId id : node.outputs) targets_.push_back(target(place(id)));
  runner_.run(*instruction.step, instruction.shared, sources_, targets_);
  return {{}, instruction.step->kernel, instruction.step->flops};
}

NodeRunner::Result Executor::run_on_tensors(const Instruction& instruction, const Node& node) {
  std::vector<Tensor> inputs;
  for (const ValueId id : node.inputs) inputs.push_back(tensor(id));
  const BodyRunner bodies = [this](const Graph& body, const std::vector<Tensor>& tensors) {
    return run_body(body, tensors);
  };
  const size_t count = node.outputs.size();
  NodeRunner::Result result =
      program_->device() == Device::kReference
          ? NodeRunner::Result{evaluate(node.op, inputs, count, bodies)}
          : runner_.bind_and_run(node.op, inputs, count, program_->cache(instruction.node), bodies);
  for (size_t i = 0; i < count; ++i) {
    const BufferAssignment& where = place(node.outputs[i]);
    const Tensor output = std::move(result.outputs[i]);
    if (where.kind == Kind::kArena) {
      OCTAVO_ASSERT(has_type(output, where.facts->type));
      std::copy_n(output.bytes(), output.byte_size(), target(where));
      continue;
    }
    // The steps that follow were bound to the shape that inference promised.
    if (where.facts->type.is_static() && !has_type(output, where.facts->type)) {
      fail("its output is {}, but the model declares {}", to_string(type_of(output)),
           to_string(where.facts->type));
    }
    // An output that shares an input's elements must not stay behind in the arena.
    const bool borrowed = std::less_equal()(arena_.get(), output.bytes()) &&
                          std::less()(output.bytes(), arena_.get() + arena_bytes_);
    tensors_[where.owner] = borrowed ? output.clone() : output;
  }
  return result;
}

// Nothing of the caller's is held between runs.
void Executor::let_go() {
  for (const Port& input : graph().inputs()) release(tensors_[program_->slot(input.value)]);
  for (const Port& output : graph().outputs()) outside_[place(output.value).owner] = nullptr;
}

void Executor::execute(std::span<const Tensor> inputs, FunctionRef<void(size_t)> hand_over,
                       const Watcher* watcher) try {
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors_[program_->slot(graph().inputs()[i].value)] = inputs[i];
  }
  std::ranges::for_each(plan_->first_results, hand_over);
  for (const Instruction& instruction : plan_->instructions) {
    const Node& node = graph().nodes()[instruction.node];
    NodeRunner::Result result;
    try {
      result = instruction.step ? run_step(instruction, node) : run_on_tensors(instruction, node);
    } catch (const Error& error) {
      rethrow_at(node.place(), error);
    }
    std::ranges::for_each(instruction.results, hand_over);
    if (watcher != nullptr) (*watcher)(instruction, result);
    for (const int32_t slot : instruction.expired) release(tensors_[slot]);
  }
  let_go();
} catch (...) {
  std::ranges::for_each(tensors_, release);
  let_go();
  throw;
}

void Executor::run(std::span<const Tensor> inputs, Request::Sink sink) {
  prepare(inputs);
  const auto show = [&](size_t index) { sink(index, tensor(graph().outputs()[index].value)); };
  execute(inputs, show, nullptr);
}

void Executor::run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                        const Watcher* watcher) {
  if (outputs.size() != graph().outputs().size()) {
    fail("the model has {} outputs, but tensors were given for {}", graph().outputs().size(),
         outputs.size());
  }
  prepare(inputs);
  check_apart(graph(), inputs, outputs);
  aim_at(outputs);
  const auto hand_over = [&](size_t index) { deliver(index, outputs[index]); };
  execute(inputs, hand_over, watcher);
}

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs, const Watcher* watcher) {
  std::vector<Tensor> outputs(graph().outputs().size());
  run_into(inputs, outputs, watcher);
  return outputs;
}

}  // namespace octavo
