// Running models.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/dataset.h"
#include "octavo/export.h"
#include "octavo/model.h"
#include "octavo/tensor.h"
#include "octavo/tensor_info.h"

namespace OCTAVO_PUBLIC octavo {

struct CompileOptions {
  int threads = 0;  // 0: every core that the process may use.
  std::string isa;  // The instruction set: "scalar", "avx2", "neon"... Empty: this CPU's best.

  // "cpu" (also if empty), or "reference", which runs each operator's naive code, unoptimized.
  std::string device;
};

// Returns the options with their defaults filled in. Throws for options that this machine cannot
// meet. For another device, such as "cuda", the message says how to export a model for it.
CompileOptions resolved(const CompileOptions& options);

// A model that is ready to run on this CPU. It never changes, and threads may share it.
class CompiledModel {
 public:
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  // The options that it was compiled with, with their defaults filled in.
  const CompileOptions& options() const;

  // Returns the input tensors for one run on a sample. Images are preprocessed, arrays are
  // converted to the input's type (floats may be rounded or quantized; any other loss throws), and
  // the sample is repeated to fill a fixed batch.
  std::vector<Tensor> prepare(const Sample& sample) const;

 private:
  friend struct Internals;
  struct OCTAVO_PRIVATE State;
  explicit CompiledModel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

CompiledModel compile(const Model& model, const CompileOptions& options = {});

// Runs a compiled model, one inference at a time. Any number of requests may run one model at once.
//
// Tensors are in the order of the model's inputs and outputs. Inputs are not copied. The request
// reuses the memory of an output only when the caller no longer holds a copy of its Tensor.
class InferRequest {
 public:
  // 0 threads: as many as the model was compiled for.
  explicit InferRequest(CompiledModel model, int threads = 0);
  ~InferRequest();
  InferRequest(InferRequest&&) noexcept;
  InferRequest& operator=(InferRequest&&) noexcept;

  const CompiledModel& model() const;

  // Runs on these inputs, and ignores any tensors that are bound.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);

  // Runs on prepare(sample). If that filled a batch, returns the outputs of one sample only.
  std::vector<Tensor> run_sample(const Sample& sample);

  // Binds a tensor to an input. Each run() reads whatever it holds by then.
  void set_input(std::string_view name, const Tensor& tensor);

  // Binds a batch as one tensor for each sample, which each run() concatenates. The input's layout
  // must have the axis N, and each tensor has the size 1 on it.
  void set_input_batch(std::string_view name, std::vector<Tensor> samples);

  // Returns the tensor that set_input() bound. Throws if there is none.
  Tensor input(std::string_view name) const;

  // Binds a tensor to an output, so that run() writes the output into it. It must have the output's
  // type and shape, and overlap no input and no other output. Tensor() undoes the binding.
  void set_output(std::string_view name, const Tensor& tensor);

  // Runs on the tensors that are bound. The vector is valid until the next run. Only the first run
  // allocates memory, provided that the shapes stay the same, every operator has a fast kernel, and
  // the caller keeps no copy of an output.
  const std::vector<Tensor>& run();

 private:
  struct OCTAVO_PRIVATE State;
  std::unique_ptr<State> state_;
};

// Writes the outputs of runs as an .npz keyed by name. A path that ends in .npy needs a model with
// one output. The outputs of several runs are joined along the first axis.
void save_outputs(const std::string& path, const CompiledModel& model,
                  const std::vector<std::vector<Tensor>>& runs);

}  // namespace octavo
