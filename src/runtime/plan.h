// A program bound to the shapes of its inputs: a flat, immutable list of actions over one arena.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/cpu/op_kernel.h"
#include "runtime/program.h"

namespace octavo {

// Where a value lies while the plan runs.
struct BufferAssignment {
  enum class Kind : uint8_t {
    kConstant,  // In the model, or worked out from the shapes when the plan was made.
    kArena,
    kRuntime,  // A tensor of its own: an input, or the output of a late action.
  };

  Kind kind = Kind::kConstant;
  int32_t owner = -1;  // The slot whose memory this is; another one's, for a view.
  int64_t offset = 0;  // In the arena.
  const ValueInfo* facts = nullptr;
};

struct Instruction {
  size_t node = 0;

  // Without a step, it is bound to its very inputs in each run, or else is a reference step.
  std::optional<OpKernel> step;
  bool late = false;  // Its shapes depend on the data, so it is bound anew in each run.

  bool shared = false;           // Whether the step uses the thread pool.
  std::vector<size_t> results;   // The graph's outputs that are complete after it.
  std::vector<int32_t> expired;  // The runtime tensors that nothing after it needs.
};

struct Plan {
  std::vector<TensorType> input_types;
  std::vector<BufferAssignment> places;  // By slot.
  std::vector<std::vector<ValueInfo>>
      facts;                          // What the places point to, unless that is in the graph.
  std::vector<size_t> first_results;  // The outputs that need no action.
  std::vector<Instruction> instructions;
  int64_t arena_bytes = 0;

  bool fits(std::span<const Tensor> inputs) const;
};

// `inputs` must fit the program's graph. Only their types and shapes matter.
Plan make_plan(const Program& program, std::span<const Tensor> inputs);

}  // namespace octavo
