// Small models and datasets for the tests of the API and of the command line.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "ir/builder.h"
#include "octavo/octavo.h"
#include "ops/elementwise/activation.h"
#include "session/internals.h"

namespace octavo::testing {

inline Model model_of(Graph graph) { return Internals::make_model({std::move(graph), "onnx"}); }

// Inputs "a", "b", ... of these shapes, each with its Relu as an output: "a_out", "b_out", ...
inline Model relu_model(const std::vector<Dims>& shapes) {
  Graph graph;
  Builder builder(graph);
  std::string name = "a";
  for (const Dims& dims : shapes) {
    const ValueId input = graph.add_input(name, {DType::kFloat32, dims});
    graph.add_output(name + "_out", builder.add(ops::Relu{}, {input}));
    ++name[0];
  }
  return model_of(std::move(graph));
}

inline std::vector<Tensor> run(const Model& model, const std::vector<Tensor>& inputs) {
  return InferRequest(compile(model, {.threads = 1})).run(inputs);
}

class ListDataset : public Dataset {
 public:
  void add(Tensor tensor, std::optional<int64_t> label = std::nullopt,
           SampleInput::Kind kind = SampleInput::Kind::kTensor) {
    samples.push_back({.inputs = {{std::move(tensor), kind}}, .truth = {.label = label}});
  }

  int64_t size() const override { return std::ssize(samples); }
  Sample read(int64_t index) const override { return samples.at(index); }
  LabelKind label_kind() const override {
    if (samples.at(0).truth.target) return LabelKind::kMask;
    return samples.at(0).truth.label ? LabelKind::kClass : LabelKind::kNone;
  }

  std::vector<Sample> samples;
};

// Collects the warnings that its observer is given.
struct Warnings {
  std::string text;
  Observer observer = {.warning = [this](std::string_view message) { text += message; }};

  bool mention(std::string_view part) const { return text.find(part) != std::string::npos; }
};

}  // namespace octavo::testing
