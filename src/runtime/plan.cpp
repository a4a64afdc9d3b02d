#include "runtime/plan.h"

#include <algorithm>

#include "base/error.h"
#include "ir/fold_budget.h"
#include "ir/type_limits.h"
#include "runtime/arena.h"
#include "runtime/node_runner.h"
#include "runtime/output_store.h"

namespace octavo {
namespace {

using Kind = BufferAssignment::Kind;

// What a plan does not fold is computed in every run, so its budget for constant folding is this
// many times that of an import.
constexpr int kBudgetTimes = 16;

class Planner {
 public:
  explicit Planner(const Program& program)
      : program_(program),
        graph_(program.graph()),
        runner_(program.backend(), nullptr),
        budget_(graph_, kBudgetTimes) {}

  Plan run(std::span<const Tensor> inputs) {
    plan_.buffers.reserve(program_.values().size());
    plan_.infos.reserve(graph_.nodes().size() + 1);
    plan_.instructions.reserve(graph_.nodes().size());
    define_inputs(inputs);
    for (size_t index = 0; index < graph_.nodes().size(); ++index) {
      try {
        add_instruction(index);
      } catch (const Error& error) {
        rethrow_at(graph_.nodes()[index].place(), error);
      }
    }
    assign_buffers();
    return std::move(plan_);
  }

 private:
  BufferAssignment& buffer(ValueId id) { return plan_.buffers[program_.slot(id)]; }

  void define_inputs(std::span<const Tensor> inputs) {
    for (const ValueId id : program_.values()) {
      plan_.buffers.push_back({Kind::kConstant, program_.slot(id), 0, &graph_.value(id)});
    }
    std::vector<ValueInfo> infos;
    ValueIds ids;
    for (size_t i = 0; i < inputs.size(); ++i) {
      plan_.input_types.push_back(type_of(inputs[i]));
      infos.push_back({plan_.input_types.back()});
      ids.push_back(graph_.inputs()[i].value);
    }
    define(ids, std::move(infos), Kind::kRuntime);
    producer_.assign(plan_.buffers.size(), -1);
  }

  void define(const ValueIds& ids, std::vector<ValueInfo> infos, Kind kind) {
    const std::vector<ValueInfo>& kept = plan_.infos.emplace_back(std::move(infos));
    for (size_t i = 0; i < ids.size(); ++i)
      buffer(ids[i]) = {kind, program_.slot(ids[i]), 0, &kept[i]};
  }

  // Folds a node whose inputs are all known once the input shapes are.
  void precompute(size_t index, std::vector<ValueInfo>& outputs) {
    std::vector<Tensor> tensors;
    for (const ValueInfo* input : inputs_) tensors.push_back(input ? input->constant : Tensor());
    const Op& op = graph_.nodes()[index].op;
    const auto result = runner_.prepare_and_run(op, tensors, outputs.size(), program_.cache(index));
    std::ranges::transform(result.outputs, outputs.begin(), ValueInfo::of);
  }

  void add_instruction(size_t index) {
    const Node& node = graph_.nodes()[index];
    inputs_.clear();
    for (const ValueId id : node.inputs) inputs_.push_back(id ? buffer(id).info : nullptr);
    std::vector<ValueInfo> outputs = infer(node.op, inputs_, node.outputs.size());
    for (const ValueInfo& output : outputs) check_size(output.type);

    const auto all_inputs = [&](const auto& holds) {
      return std::ranges::all_of(inputs_,
                                 [&](const ValueInfo* info) { return !info || holds(*info); });
    };
    const auto known = [](const ValueInfo& info) { return bool(info.constant); };
    const auto sized = [](const ValueInfo& info) { return info.type.is_static(); };
    const bool has_bodies = program_.has_bodies() && !node.op.subgraphs().empty();
    const bool reference = !program_.backend().takes_lowered_graph();
    if (!has_bodies && !reference && all_inputs(known) && !std::ranges::all_of(outputs, known) &&
        budget_.spend(node.op, inputs_, outputs)) {
      precompute(index, outputs);
    }
    if (std::ranges::all_of(outputs, known))
      return define(node.outputs, std::move(outputs), Kind::kConstant);

    Instruction instruction{.node = index};
    instruction.dynamic_shape =
        has_bodies || reference || !all_inputs(sized) || !std::ranges::all_of(outputs, sized);
    if (!instruction.dynamic_shape && node.op.is_view() &&
        buffer(node.inputs[0]).kind != Kind::kConstant) {
      const BufferAssignment& source = buffer(node.inputs[0]);
      define(node.outputs, std::move(outputs), source.kind);
      buffer(node.output()).owner = source.owner;
      return;
    }
    if (!instruction.dynamic_shape)
      instruction.kernel =
          program_.backend().prepare({node.op, inputs_, outputs, program_.cache(index)});
    define(node.outputs, std::move(outputs),
           instruction.dynamic_shape ? Kind::kRuntime : Kind::kArena);
    for (const ValueId id : node.outputs)
      producer_[program_.slot(id)] = std::ssize(plan_.instructions);
    plan_.instructions.push_back(std::move(instruction));
  }

  // The slot of an input whose memory the instruction's output can take over, or -1.
  int32_t overwritable(const Instruction& instruction, const std::vector<int64_t>& last_use,
                       int64_t now) {
    if (!instruction.kernel) return -1;
    const Node& node = graph_.nodes()[instruction.node];
    for (const size_t input : instruction.kernel->overwritable) {
      const int32_t owner = buffer(node.inputs[input]).owner;
      const auto same = [&](ValueId id) { return id && buffer(id).owner == owner; };
      if (plan_.buffers[owner].kind == Kind::kArena && last_use[owner] == now &&
          std::ranges::count_if(node.inputs, same) == 1) {
        return owner;
      }
    }
    return -1;
  }

  // Outputs are handed over as soon as they are complete, so they need not outlive their readers.
  void assign_buffers() {
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const int64_t maker = producer_[buffer(graph_.outputs()[i].value).owner];
      (maker < 0 ? plan_.ready_outputs : plan_.instructions[maker].finished_outputs).push_back(i);
    }
    std::vector<int64_t> last_use = producer_;
    for (int64_t now = 0; now < std::ssize(plan_.instructions); ++now) {
      for (const ValueId id : graph_.nodes()[plan_.instructions[now].node].inputs) {
        if (id) last_use[buffer(id).owner] = now;
      }
    }
    ArenaPlanner arena;
    for (int64_t now = 0; now < std::ssize(plan_.instructions); ++now) {
      Instruction& instruction = plan_.instructions[now];
      const Node& node = graph_.nodes()[instruction.node];
      if (const int32_t reused = overwritable(instruction, last_use, now); reused >= 0) {
        buffer(node.output()).offset = plan_.buffers[reused].offset;
        last_use[reused] = -1;
      } else if (!instruction.dynamic_shape) {
        for (const ValueId id : node.outputs)
          buffer(id).offset = arena.acquire(bytes_if_known(buffer(id).info->type));
      }
      const auto expire = [&](ValueId id) {
        if (!id || last_use[buffer(id).owner] != now) return;
        const BufferAssignment& owner = plan_.buffers[buffer(id).owner];
        last_use[owner.owner] = -1;
        if (owner.kind == Kind::kArena)
          arena.release(owner.offset, bytes_if_known(owner.info->type));
        if (owner.kind == Kind::kRuntime) instruction.dead_slots.push_back(owner.owner);
      };
      std::ranges::for_each(node.inputs, expire);
      std::ranges::for_each(node.outputs, expire);
    }
    for (BufferAssignment& view : plan_.buffers) view.offset = plan_.buffers[view.owner].offset;
    plan_.arena_bytes = arena.size();
  }

  const Program& program_;
  const Graph& graph_;
  NodeRunner runner_;
  FoldBudget budget_;
  Plan plan_;
  std::vector<const ValueInfo*> inputs_;  // Of the current node.
  std::vector<int64_t> producer_;         // For each slot, the instruction that writes it, or -1.
};

}  // namespace

bool Plan::fits(std::span<const Tensor> inputs) const {
  return std::ranges::equal(inputs, input_types, has_type);
}

Plan make_plan(const Program& program, std::span<const Tensor> inputs) {
  return Planner(program).run(inputs);
}

}  // namespace octavo
