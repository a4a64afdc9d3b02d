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

// What a plan leaves out is computed in every run, so it may work out far more than an import.
constexpr int kBudgetTimes = 16;

int64_t bytes_of(const BufferAssignment& place) {
  const TensorType& type = place.facts->type;
  return count_of(type) * static_cast<int64_t>(size_of(type.dtype));
}

class Planner {
 public:
  explicit Planner(const Program& program)
      : program_(program),
        graph_(program.graph()),
        runner_(kernels_for(program.isa()), nullptr),
        budget_(graph_, kBudgetTimes) {}

  Plan run(std::span<const Tensor> inputs) {
    plan_.places.reserve(program_.values().size());
    plan_.facts.reserve(graph_.nodes().size() + 1);
    plan_.instructions.reserve(graph_.nodes().size());
    place_sources(inputs);
    for (size_t index = 0; index < graph_.nodes().size(); ++index) {
      try {
        bind(index);
      } catch (const Error& error) {
        rethrow_at(graph_.nodes()[index].place(), error);
      }
    }
    lay_out();
    return std::move(plan_);
  }

 private:
  BufferAssignment& place(ValueId id) { return plan_.places[program_.slot(id)]; }

  void place_sources(std::span<const Tensor> inputs) {
    for (const ValueId id : program_.values()) {
      plan_.places.push_back({Kind::kConstant, program_.slot(id), 0, &graph_.value(id)});
    }
    std::vector<ValueInfo> facts;
    ValueIds ids;
    for (size_t i = 0; i < inputs.size(); ++i) {
      plan_.input_types.push_back(type_of(inputs[i]));
      facts.push_back({plan_.input_types.back()});
      ids.push_back(graph_.inputs()[i].value);
    }
    define(ids, std::move(facts), Kind::kRuntime);
    made_by_.assign(plan_.places.size(), -1);
  }

  void define(const ValueIds& ids, std::vector<ValueInfo> facts, Kind kind) {
    const std::vector<ValueInfo>& kept = plan_.facts.emplace_back(std::move(facts));
    for (size_t i = 0; i < ids.size(); ++i)
      place(ids[i]) = {kind, program_.slot(ids[i]), 0, &kept[i]};
  }

  // What follows from the shapes alone is worked out now, once.
  void precompute(size_t index, std::vector<ValueInfo>& outputs) {
    std::vector<Tensor> tensors;
    for (const ValueInfo* input : inputs_) tensors.push_back(input ? input->constant : Tensor());
    const Op& op = graph_.nodes()[index].op;
    const auto result = runner_.bind_and_run(op, tensors, outputs.size(), program_.cache(index));
    std::ranges::transform(result.outputs, outputs.begin(), ValueInfo::of);
  }

  void bind(size_t index) {
    const Node& node = graph_.nodes()[index];
    inputs_.clear();
    for (const ValueId id : node.inputs) inputs_.push_back(id ? place(id).facts : nullptr);
    std::vector<ValueInfo> outputs = infer(node.op, inputs_, node.outputs.size());
    for (const ValueInfo& output : outputs) check_size(output.type);

    const auto all_inputs = [&](const auto& holds) {
      return std::ranges::all_of(inputs_,
                                 [&](const ValueInfo* f) { return f == nullptr || holds(*f); });
    };
    const auto known = [](const ValueInfo& facts) { return bool(facts.constant); };
    const auto sized = [](const ValueInfo& facts) { return facts.type.is_static(); };
    const bool has_bodies = program_.has_bodies() && !node.op.subgraphs().empty();
    const bool reference = program_.device() == Device::kReference;
    if (!has_bodies && !reference && all_inputs(known) && !std::ranges::all_of(outputs, known) &&
        budget_.spend(node.op, inputs_, outputs)) {
      precompute(index, outputs);
    }
    if (std::ranges::all_of(outputs, known))
      return define(node.outputs, std::move(outputs), Kind::kConstant);

    Instruction instruction{.node = index};
    instruction.late =
        has_bodies || reference || !all_inputs(sized) || !std::ranges::all_of(outputs, sized);
    if (!instruction.late && is_view(node.op) && place(node.inputs[0]).kind != Kind::kConstant) {
      const BufferAssignment& source = place(node.inputs[0]);
      define(node.outputs, std::move(outputs), source.kind);
      place(node.output()).owner = source.owner;
      return;
    }
    if (!instruction.late) {
      const PrepareContext binding{node.op, inputs_, outputs, kernels_for(program_.isa()),
                                   program_.cache(index)};
      instruction.step = prepare_op_kernel(binding);
      instruction.shared = instruction.step && worth_sharing(*instruction.step, binding);
    }
    define(node.outputs, std::move(outputs), instruction.late ? Kind::kRuntime : Kind::kArena);
    for (const ValueId id : node.outputs)
      made_by_[program_.slot(id)] = std::ssize(plan_.instructions);
    plan_.instructions.push_back(std::move(instruction));
  }

  // The slot of an input whose memory the action's output can take over, or -1.
  int32_t overwritable(const Instruction& instruction, const std::vector<int64_t>& last_use,
                       int64_t now) {
    if (!instruction.step) return -1;
    const Node& node = graph_.nodes()[instruction.node];
    for (const size_t input : instruction.step->overwritable) {
      const int32_t owner = place(node.inputs[input]).owner;
      const auto same = [&](ValueId id) { return id && place(id).owner == owner; };
      if (plan_.places[owner].kind == Kind::kArena && last_use[owner] == now &&
          std::ranges::count_if(node.inputs, same) == 1) {
        return owner;
      }
    }
    return -1;
  }

  // Outputs are handed over as soon as they are complete, so they need not outlive their readers.
  void lay_out() {
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const int64_t maker = made_by_[place(graph_.outputs()[i].value).owner];
      (maker < 0 ? plan_.first_results : plan_.instructions[maker].results).push_back(i);
    }
    std::vector<int64_t> last_use = made_by_;
    for (int64_t now = 0; now < std::ssize(plan_.instructions); ++now) {
      for (const ValueId id : graph_.nodes()[plan_.instructions[now].node].inputs) {
        if (id) last_use[place(id).owner] = now;
      }
    }
    ArenaPlanner arena;
    for (int64_t now = 0; now < std::ssize(plan_.instructions); ++now) {
      Instruction& instruction = plan_.instructions[now];
      const Node& node = graph_.nodes()[instruction.node];
      if (const int32_t reused = overwritable(instruction, last_use, now); reused >= 0) {
        place(node.output()).offset = plan_.places[reused].offset;
        last_use[reused] = -1;
      } else if (!instruction.late) {
        for (const ValueId id : node.outputs) place(id).offset = arena.acquire(bytes_of(place(id)));
      }
      const auto expire = [&](ValueId id) {
        if (!id || last_use[place(id).owner] != now) return;
        const BufferAssignment& owner = plan_.places[place(id).owner];
        last_use[owner.owner] = -1;
        if (owner.kind == Kind::kArena) arena.release(owner.offset, bytes_of(owner));
        if (owner.kind == Kind::kRuntime) instruction.expired.push_back(owner.owner);
      };
      std::ranges::for_each(node.inputs, expire);
      std::ranges::for_each(node.outputs, expire);
    }
    for (BufferAssignment& view : plan_.places) view.offset = plan_.places[view.owner].offset;
    plan_.arena_bytes = arena.size();
  }

  const Program& program_;
  const Graph& graph_;
  NodeRunner runner_;
  FoldBudget budget_;
  Plan plan_;
  std::vector<const ValueInfo*> inputs_;  // Of the node in hand.
  std::vector<int64_t> made_by_;          // For each slot, the action that writes it, or -1.
};

}  // namespace

bool Plan::fits(std::span<const Tensor> inputs) const {
  return std::ranges::equal(inputs, input_types, has_type);
}

Plan make_plan(const Program& program, std::span<const Tensor> inputs) {
  return Planner(program).run(inputs);
}

}  // namespace octavo
