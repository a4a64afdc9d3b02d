// What lies behind the public handles.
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
  std::set<size_t> waveform_inputs;
};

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

// `model` with another graph.
Model with_graph(const Model& model, Graph graph, bool prepared = false);

// The graph as the compiler and the quantizer take it: optimized, and computing in float32.
Graph engine_graph(const Model& model);

}  // namespace octavo
