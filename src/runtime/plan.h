// A plan is a program (a compiled model) prepared for one set of input shapes: a flat, immutable
// list of instructions, and a buffer for each value. Intermediate values of static shape lie in one
// block of memory, the arena, where those whose lifetimes do not overlap may share bytes. A slot is
// a value's index in Plan::buffers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/program.h"

namespace octavo {

// Where a value is stored while the plan runs.
struct BufferAssignment {
  enum class Kind : uint8_t {
    kConstant,  // In the model, or computed from the shapes when the plan was made.
    kArena,
    kRuntime,  // In a tensor of its own: an input, or an output of a dynamic_shape instruction.
  };

  Kind kind = Kind::kConstant;
  int32_t owner = -1;  // The slot that owns the memory. For a view, it is that of another value.
  int64_t offset = 0;  // In bytes from the start of the arena.
  const ValueInfo* info = nullptr;
};

// Runs one node of the program's graph.
struct Instruction {
  size_t node = 0;
  // If this is empty, each run tries to prepare a kernel, and failing that uses the reference code.
  std::optional<OpKernel> kernel;
  bool dynamic_shape = false;  // If true, each run allocates its outputs, outside the arena.
  std::vector<size_t> finished_outputs;  // The graph's outputs that are complete after it.
  std::vector<int32_t> dead_slots;       // The kRuntime tensors that nothing after it needs.
};

struct Plan {
  std::vector<TensorType> input_types;
  std::vector<BufferAssignment> buffers;  // Program::slot() gives a value's index.
  // Owns what `buffers` point to, if the graph does not.
  std::vector<std::vector<ValueInfo>> infos;
  std::vector<size_t> ready_outputs;  // The graph's outputs that need no instruction.
  std::vector<Instruction> instructions;
  int64_t arena_bytes = 0;

  // Whether these inputs have exactly the types and shapes that the plan was made for.
  bool fits(std::span<const Tensor> inputs) const;
};

// `inputs` must fit the program's graph. Only their types and shapes matter.
Plan make_plan(const Program& program, std::span<const Tensor> inputs);

}  // namespace octavo
