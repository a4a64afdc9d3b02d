// The state behind the public classes Model and CompiledModel, for the library's other modules.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "ir/graph.h"
#include "octavo/inference.h"
#include "octavo/model.h"
#include "passes/analysis/output_traits.h"
#include "runtime/program.h"
#include "session/inputs/batcher.h"
#include "session/inputs/clipping.h"

namespace octavo {

struct Model::State {
  Graph graph;
  // The format that the model was read from, such as "onnx".
  std::string format;
  bool prepared = false;  // The graph comes from engine_graph(), and needs no more optimizing.
};

struct CompiledModel::State {
  std::shared_ptr<const Program> program;
  CompileOptions options;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Batcher batcher;
  ClippingProbe clipping;
  std::vector<OutputTraits> output_traits;
  // The indices of the inputs that take raw audio.
  std::set<size_t> waveform_inputs;
};

// The friend through which other code reaches and makes that state.
struct Internals {
  static const Model::State& of(const Model& model) { return *model.state_; }
  static const CompiledModel::State& of(const CompiledModel& model) { return *model.state_; }

  static Model make_model(Model::State state) {
    return Model(std::make_shared<const Model::State>(std::move(state)));
  }
  static CompiledModel make_compiled(CompiledModel::State state) {
    return CompiledModel(std::make_shared<const CompiledModel::State>(std::move(state)));
  }
};

inline const Graph& graph_of(const Model& model) { return Internals::of(model).graph; }

// Returns `threads`, or `otherwise` if that is 0. Throws unless it is from 0 to 1024.
int resolved_threads(int threads, int otherwise);

// Returns a copy of `model` with another graph.
Model with_graph(const Model& model, Graph graph, bool prepared = false);

// Returns the graph as the compiler and the quantizer take it: optimized, and with float16 and
// bfloat16 widened to float32.
Graph engine_graph(const Model& model);

}  // namespace octavo
