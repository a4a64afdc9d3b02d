// Reading, inspecting, changing and saving models.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "octavo/export.h"
#include "octavo/layout.h"
#include "octavo/progress.h"
#include "octavo/tensor_info.h"

namespace OCTAVO_PUBLIC octavo {

// The preprocessing of one input's images, keyed as in docs/reference/preprocessing.md:
// {{"preset", "imagenet"}, {"channel-order", "bgr"}}.
using ImageOptions = std::map<std::string, std::string>;

// A network with its weights. Copies are cheap, and changing one does not affect the others. A
// function that throws leaves the model unchanged. Names are looked up as by find_tensor().
class Model {
 public:
  std::vector<TensorInfo> inputs() const;
  std::vector<TensorInfo> outputs() const;

  // The source's own entries, and Octavo's under keys that start with "octavo.".
  const std::map<std::string, std::string>& metadata() const;

  std::vector<std::string> class_names() const;
  void set_class_names(const std::vector<std::string>& names);

  // Names the axes of an input or output; "" means the only input. Nothing is transposed.
  void set_layout(std::string_view name, const Layout& layout);

  // Gives new shapes to the inputs that are named.
  void reshape(const std::map<std::string, PartialShape>& shapes);

  // The batch size: the size of axis N in the inputs whose layout has one. Both throw if no input
  // has that axis, or if the sizes conflict. By default, set_batch() makes it dynamic.
  Dimension batch() const;
  void set_batch(const Dimension& batch = {});

  // Image options are saved with the model, and applied wherever it is given an image. The getter
  // returns nothing if neither the user nor the source file gave any. The setter keeps the options
  // that it is not given, unless a given one, such as a preset, replaces them. It warns if it
  // changes a user's earlier options that gave a pixel range. An image for a float input is refused
  // unless the options have a preset, a range, a mean or a scale.
  std::optional<ImageOptions> image_options(std::string_view input) const;
  void set_image_options(std::string_view input, const ImageOptions& options,
                         const Observer& observer = {});

  // If the source file states the image options, returns where, such as "its TFLite metadata".
  // Options from set_image_options() override the stated ones.
  std::optional<std::string> image_options_source(std::string_view input) const;

  // Optimizes the model and writes it atomically, as .oct or .onnx by the path's suffix.
  void save(const std::string& path) const;

  // Returns the graph with one node on each line. It is meant for people, and its form may change.
  std::string to_text() const;

 private:
  friend struct Internals;
  struct OCTAVO_PRIVATE State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

struct ReadOptions {
  // The weights file of a Caffe, TensorFlow or OpenVINO model. Empty: look beside the model.
  std::string weights;
  bool random_weights = false;  // Replace a Caffe model's missing weights by random ones.

  // Tensor or node names at which to cut out a sub-network. Empty: the model's own.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  std::map<std::string, PartialShape> shapes;  // Overrides the declared shapes of inputs.
  Observer observer;
};

// Reads an .oct, ONNX, Caffe, TensorFlow, TFLite or OpenVINO model, whichever the file or folder
// holds. The small library, liboctavo_runtime, reads only .oct. Weights may stay mapped from the
// file: to replace one that is in use, rename another over it, as save() does.
Model read_model(const std::string& path, const ReadOptions& options = {});

// Returns the model optimized, as compile() and quantize() do themselves. Where possible, constants
// and batch norms are folded and transposes removed. Other float types compute in float32.
Model optimized(const Model& model);

// Returns the optimized model with its weights rounded to float16, which halves the file. The
// arithmetic stays in float32. A tensor is not rounded if it has under two axes, as a bias does, or
// under 32 elements, or if it would overflow or underflow noticeably.
Model with_float16_weights(const Model& model);

struct ModelSummary {
  std::string format;  // The format that it was read from: "oct", "onnx", "caffe", "tflite"...
  // "int8" if any activation is quantized, even to 16 bits. Otherwise the commonest type of the
  // weights, such as "fp32", "fp16", "bf16", or "int8 weights" for integers.
  std::string precision;
  int64_t parameters = 0;     // Elements of constants, other than shapes, indices and scales.
  uint64_t weight_bytes = 0;  // The size of all the constants.
  std::map<std::string, int64_t> operators;  // How many nodes there are of each.
};

ModelSummary summarize(const Model& model);

}  // namespace octavo
