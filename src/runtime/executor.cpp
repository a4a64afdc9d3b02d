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
      runner_(program_->backend(), &pool),
      store_(graph().outputs().size()),
      tensors_(program_->values().size()),
      output_memory_(program_->values().size()) {}

void Executor::prepare(std::span<const Tensor> inputs) {
  if (!plan_ || !plan_->fits(inputs)) plan_ = program_->plan_for(inputs);
  for (const size_t index : program_->nan_checked_inputs()) {
    const std::span<const float> values = inputs[index].values<float>();
    if (!kernels_for(best_isa()).has_nan(values.data(), std::ssize(values))) continue;
    fail(
        "input '{}' holds a NaN, at element {}, which a quantized model would take for a number; "
        "replace missing values before the run",
        graph().inputs()[index].name, std::ranges::find_if(values, [](float value) {
                                        return std::isnan(value);
                                      }) - values.begin());
  }
  if (plan_->arena_bytes > arena_bytes_) {
    const int64_t bytes = with_room_to_grow(plan_->arena_bytes);
    arena_ = program_->backend().allocate(bytes);
    arena_bytes_ = bytes;
  }
}

// Gives a tensor to each output with a static shape, and makes its op kernel write straight into
// it.
void Executor::bind_outputs(std::span<Tensor> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = graph().outputs()[i];
    const TensorType& type = buffer(port.value).info->type;
    if (!type.is_static()) continue;
    if (!outputs[i]) outputs[i] = store_.tensor_for(i, type);
    if (!has_type(outputs[i], type)) refuse_output(port, type, outputs[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const BufferAssignment& where = buffer(graph().outputs()[i].value);
    if (where.kind == Kind::kArena) output_memory_[where.owner] = outputs[i].bytes();
  }
}

// Copies an output that could not be computed in place: a constant, an input, a value that is
// another output too, or one whose shape depends on the data.
void Executor::copy_output(size_t index, Tensor& output) const {
  const Port& port = graph().outputs()[index];
  if (!buffer(port.value).info->type.is_static()) {
    const Tensor made = tensor(port.value);
    if (!output) output = Tensor(made.dtype(), made.shape());
    if (!has_type(output, type_of(made))) refuse_output(port, type_of(made), output);
  }
  const std::byte* from = address(port.value);
  if (from != output.bytes()) std::copy_n(from, output.byte_size(), output.bytes());
}

std::byte* Executor::target(const BufferAssignment& where) const {
  std::byte* outside = output_memory_[where.owner];
  return outside != nullptr ? outside : arena_.get() + where.offset;
}

const std::byte* Executor::address(ValueId id) const {
  if (!id) return nullptr;
  const BufferAssignment& where = buffer(id);
  if (where.kind == Kind::kArena) return target(where);
  return where.kind == Kind::kRuntime ? tensors_[where.owner].bytes()
                                      : where.info->constant.bytes();
}

Tensor Executor::tensor(ValueId id) const {
  if (!id) return {};
  const BufferAssignment& where = buffer(id);
  const TensorType& type = where.info->type;
  if (where.kind == Kind::kConstant) return where.info->constant;
  if (where.kind == Kind::kArena) return Tensor::view(type.dtype, type.shape(), target(where));
  const Tensor& owner = tensors_[where.owner];
  return where.owner == program_->slot(id) ? owner : owner.reshaped(type.shape());
}

std::vector<Tensor> Executor::run_body(const Graph& body, const std::vector<Tensor>& inputs) {
  std::unique_ptr<Executor>& executor = bodies_[&body];
  if (!executor) executor = std::make_unique<Executor>(program_->body(body), pool_);
  return executor->run(inputs);
}

NodeRunner::Result Executor::run_kernel(const Instruction& instruction, const Node& node) {
  sources_.clear();
  targets_.clear();
  for (const ValueId id : node.inputs) sources_.push_back(address(id));
  for (const ValueId id : node.outputs) targets_.push_back(target(buffer(id)));
  runner_.run(*instruction.kernel, sources_, targets_);
  return {{}, instruction.kernel->kernel, instruction.kernel->flops};
}

NodeRunner::Result Executor::run_on_tensors(const Instruction& instruction, const Node& node) {
  std::vector<Tensor> inputs;
  for (const ValueId id : node.inputs) inputs.push_back(tensor(id));
  const BodyRunner bodies = [this](const Graph& body, const std::vector<Tensor>& tensors) {
    return run_body(body, tensors);
  };
  const size_t count = node.outputs.size();
  NodeRunner::Result result =
      !program_->backend().takes_lowered_graph()
          ? NodeRunner::Result{evaluate(node.op, inputs, count, bodies)}
          : runner_.prepare_and_run(node.op, inputs, count, program_->cache(instruction.node),
                                    bodies);
  for (size_t i = 0; i < count; ++i) {
    const BufferAssignment& where = buffer(node.outputs[i]);
    const Tensor output = std::move(result.outputs[i]);
    if (where.kind == Kind::kArena) {
      OCTAVO_ASSERT(has_type(output, where.info->type));
      std::copy_n(output.bytes(), output.byte_size(), target(where));
      continue;
    }
    // The op kernels that follow were prepared for the shape that inference promised.
    if (where.info->type.is_static() && !has_type(output, where.info->type)) {
      fail("its output is {}, but the model declares {}", to_string(type_of(output)),
           to_string(where.info->type));
    }
    // An output that shares an input's elements must not stay behind in the arena.
    const bool borrowed = std::less_equal()(arena_.get(), output.bytes()) &&
                          std::less()(output.bytes(), arena_.get() + arena_bytes_);
    tensors_[where.owner] = borrowed ? output.clone() : output;
  }
  return result;
}

// The caller's tensors are not held between runs.
void Executor::release_ports() {
  for (const Port& input : graph().inputs()) release(tensors_[program_->slot(input.value)]);
  for (const Port& output : graph().outputs()) output_memory_[buffer(output.value).owner] = nullptr;
}

void Executor::execute(std::span<const Tensor> inputs, FunctionRef<void(size_t)> on_output,
                       const Watcher* watcher) try {
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors_[program_->slot(graph().inputs()[i].value)] = inputs[i];
  }
  std::ranges::for_each(plan_->ready_outputs, on_output);
  for (const Instruction& instruction : plan_->instructions) {
    const Node& node = graph().nodes()[instruction.node];
    NodeRunner::Result result;
    try {
      result =
          instruction.kernel ? run_kernel(instruction, node) : run_on_tensors(instruction, node);
    } catch (const Error& error) {
      rethrow_at(node.place(), error);
    }
    std::ranges::for_each(instruction.finished_outputs, on_output);
    if (watcher != nullptr) (*watcher)(instruction, result);
    for (const int32_t slot : instruction.dead_slots) release(tensors_[slot]);
  }
  release_ports();
} catch (...) {
  std::ranges::for_each(tensors_, release);
  release_ports();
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
  bind_outputs(outputs);
  const auto on_output = [&](size_t index) { copy_output(index, outputs[index]); };
  execute(inputs, on_output, watcher);
}

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs, const Watcher* watcher) {
  std::vector<Tensor> outputs(graph().outputs().size());
  run_into(inputs, outputs, watcher);
  return outputs;
}

}  // namespace octavo
