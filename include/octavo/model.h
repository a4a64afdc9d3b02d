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

// How images become one input's tensors, in the words of the command line:
// {{"preset", "imagenet"}, {"channel-order", "bgr"}}. docs/reference/preprocessing.md lists the
// keys.
using ImageOptions = std::map<std::string, std::string>;

// A network with its weights. Copies are cheap, and a change to one leaves the others as they
// were; so does a change that throws. Names are looked up as by find_tensor().
class Model {
 public:
  std::vector<TensorInfo> inputs() const;
  std::vector<TensorInfo> outputs() const;

  // The source's own entries, and Octavo's under keys that start with "octavo.".
  const std::map<std::string, std::string>& metadata() const;

  std::vector<std::string> class_names() const;
  void set_class_names(const std::vector<std::string>& names);

  // Names the axes of an input or output. Nothing is transposed.
  void set_layout(std::string_view name, const Layout& layout);

  // Gives new shapes to the inputs that are named.
  void reshape(const std::map<std::string, PartialShape>& shapes);

  // The size of the axis N, of the inputs whose layout has one. Both throw if none has, or if
  // their sizes conflict.
  Dimension batch() const;
  void set_batch(const Dimension& batch = {});

  // The options are saved with the model, and applied wherever it is given an image. Setting some
  // keeps the others, and warns if that changes stored ones. None if none were set or stated. An
  // image for a float input is refused unless they have a preset, a range, a mean or a scale.
  std::optional<ImageOptions> image_options(std::string_view input) const;
  void set_image_options(std::string_view input, const ImageOptions& options,
                         const Observer& observer = {});

  // Where the options came from, if the model's makers state them: "its TFLite metadata". Those
  // that are set override them.
  std::optional<std::string> image_options_source(std::string_view input) const;

  // Optimizes and writes the model as .oct or .onnx, by the suffix: all of it, or nothing.
  void save(const std::string& path) const;

  // The graph, a node a line. It is meant for people, and its form may change.
  std::string to_text() const;

 private:
  friend struct Internals;
  struct OCTAVO_PRIVATE State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

struct ReadOptions {
  std::string weights;          // A separate weights file. Empty: look beside the model.
  bool random_weights = false;  // In place of missing ones, for timing.

  // The cut of a sub-network, by tensor or node name. Empty: the model's own.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  std::map<std::string, PartialShape> shapes;  // In place of those that the inputs declare.
  Observer observer;
};

// Reads an .oct, ONNX, Caffe, TensorFlow, TFLite or OpenVINO model, whichever the file or folder
// holds. The runtime library reads only .oct. Weights may stay mapped from the file: to replace
// one that is in use, rename another over it, as save() does.
Model read_model(const std::string& path, const ReadOptions& options = {});

// The model as it is run and quantized: constants and batch norms folded, transposes removed, and
// computing in float32 where it computed in another float type. compile() does this by itself.
Model optimized(const Model& model);

// Optimized, with its float weights rounded to float16. That halves the file; the arithmetic stays
// in float32. Biases stay as they are, and so do weights beyond the range of float16.
Model with_float16_weights(const Model& model);

struct ModelSummary {
  std::string format;     // That it was read from: "onnx", "caffe", "tensorflow", "tflite"...
  std::string precision;  // "fp32", "fp16", "int8", or "int8 weights" with float arithmetic.
  int64_t parameters = 0;
  uint64_t weight_bytes = 0;
  std::map<std::string, int64_t> operators;  // How many nodes there are of each.
};

ModelSummary summarize(const Model& model);

}  // namespace octavo
