// Makes inputs to time a model on: from a sample, or from random values that the model accepts.
#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "octavo/benchmark.h"
#include "ops/elementwise/unary.h"
#include "ops/tensor/indexing.h"
#include "session/inputs/concat.h"
#include "session/inputs/stored_settings.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

int64_t default_size(const TensorInfo& input, const PartialShape& shape, int64_t axis) {
  const int64_t rank = std::ssize(shape);
  if (lower_case(shape[axis].name).find("batch") != std::string::npos) return 1;
  const Layout layout = input.layout.empty() && rank == 4 ? guess_layout(input) : input.layout;
  const std::string name = layout.axes(rank)[axis];
  if (name == "N" || (name == "?" && axis == 0)) return 1;
  if (name == "C") return 3;
  return name == "H" || name == "W" ? 224 : 128;
}

using Symbols = std::map<std::string, int64_t>;

// Gives each dynamic axis a size. Axes of one name get the same size, which `symbols` remembers.
Shape bound_shape(const TensorInfo& input, Symbols& symbols) {
  if (!input.shape) fail("the shape of input '{}' is unknown; give it with `shape`", input.name);
  Shape shape;
  for (const Dimension& dimension : *input.shape) {
    int64_t size = dimension.size;
    if (dimension.dynamic()) size = default_size(input, *input.shape, std::ssize(shape));
    if (!dimension.name.empty()) size = symbols.emplace(dimension.name, size).first->second;
    shape.push_back(size);
  }
  return shape;
}

// The number of rows of the table that an input indexes, as token ids do; 0 if there is none.
int64_t table_rows(const Graph& graph, ValueId input) {
  const NodeTest keeps_values = [](const Graph&, const Node& node) {
    return node.op.is_view_or_transpose() || node.op.is<ops::Cast>();
  };
  const Node* gather = find_reader(graph, input, ops::Gather::kName, keeps_values);
  if (gather == nullptr || graph.constant(gather->input(1)) != nullptr) return 0;
  const Dim rows = graph.type(gather->input(0)).dim(gather->op.as<ops::Gather>()->axis);
  return rows.known() ? rows.value() : 0;
}

bool is_mask(const Graph& graph, const Port& port) {
  return graph.type(port.value).dtype == DType::kBool ||
         lower_case(port.name).find("mask") != std::string::npos;
}

// Returns the interval [low, high) from which an input's random values are drawn.
std::pair<double, double> value_range(const Graph& graph, const Port& port) {
  const DType dtype = graph.type(port.value).dtype;
  if (is_mask(graph, port)) return {1, 1};
  if (is_float(dtype)) return {0, 1};
  if (const int64_t rows = table_rows(graph, port.value); rows > 0) {
    return {0, std::min(rows - 1, highest_of(dtype)) + 1};
  }
  if (size_of(dtype) == 1) return {lowest_of(dtype), highest_of(dtype) + 1};
  return {1, 1};  // Valid as an index, a length and a divisor alike.
}

// Makes the tensors of one run. The first input with a named axis fixes its size for the others.
class InputMaker {
 public:
  InputMaker(const Model& model, uint32_t seed)
      : graph_(graph_of(model)), infos_(model.inputs()), tensors_(infos_.size()), random_(seed) {
    for (size_t i = 0; i < infos_.size(); ++i) {
      const Layout& given = infos_[i].layout;
      const Layout layout = given.empty() ? guess_layout(infos_[i]) : given;
      if (layout.has("H") && layout.has("W")) images_.emplace_back(i, layout);
    }
    for (size_t i = 0; i < infos_.size(); ++i) image_info_.push_back(is_image_info(i));
  }

  void fix_shape(size_t index, const Shape& shape) {
    TensorInfo& info = infos_[index];
    const auto admits = [&](const Dimension& axis, int64_t size) {
      if (!axis.dynamic()) return axis.size == size;
      return axis.name.empty() || symbols_.emplace(axis.name, size).first->second == size;
    };
    if (info.shape && !std::ranges::equal(*info.shape, shape, admits)) {
      fail(
          "input '{}' is {}, which {} does not fit; only dynamic axes may differ, and those of "
          "one name must agree",
          info.name, to_string(info), to_string(shape));
    }
    info.shape = PartialShape(shape.begin(), shape.end());
  }

  void use_sample(const Sample& sample) {
    const Batcher batcher(graph_);
    std::vector<FeedTarget> targets;
    std::vector<size_t> input_indices;
    for (size_t i = 0; i < infos_.size(); ++i) {
      if (image_info_[i] && sample.inputs.size() < infos_.size()) continue;
      targets.push_back(batcher.targets()[i]);
      input_indices.push_back(i);
      const FeedTarget sized = feed_target(infos_[i], targets.back().image);
      targets.back().shape = sized.shape;
      targets.back().any_rank = sized.any_rank;
    }
    const Feed fed = feed(sample, targets);
    for (size_t i = 0; i < input_indices.size(); ++i) {
      Tensor& tensor = tensors_[input_indices[i]] = fed.tensors[i];
      if (tensor.rank() > 0 && !targets[i].any_rank) {
        const int64_t axis = batch_axis(infos_[input_indices[i]], tensor.rank());
        const int64_t batch = targets[i].shape[axis];
        if (batch > tensor.shape()[axis]) tensor = concatenated(std::vector(batch, tensor), axis);
      }
      fix_shape(input_indices[i], tensor.shape());
    }
  }

  std::vector<Tensor> fill_the_rest() {
    for (size_t i = 0; i < infos_.size(); ++i) {
      if (!tensors_[i] && !image_info_[i]) tensors_[i] = draw(i);
    }
    for (size_t i = 0; i < infos_.size(); ++i) {
      if (!tensors_[i]) tensors_[i] = make_image_info(infos_[i]);
    }
    return tensors_;
  }

 private:
  // Detectors such as Faster R-CNN take an "image info" matrix beside their only image input. It
  // has a row for each image of the batch: the height, the width, and then scales.
  bool is_image_info(size_t index) const {
    const TensorInfo& info = infos_[index];
    const Port& port = graph_.inputs()[index];
    return images_.size() == 1 && info.shape && info.shape->size() == 2 &&
           (info.layout.empty() || info.layout == Layout("NC")) && size_of(info.dtype) > 1 &&
           (info.shape->back().dynamic() || info.shape->back().size >= 2) &&
           !is_mask(graph_, port) && table_rows(graph_, port.value) == 0;
  }

  Tensor draw(size_t index) {
    const TensorInfo& info = infos_[index];
    const auto [low, high] = value_range(graph_, graph_.inputs()[index]);
    Tensor values(DType::kFloat64, bound_shape(info, symbols_));
    for (double& value : values.values<double>()) {
      value = low + (high - low) * std::ldexp(static_cast<double>(random_()), -32);
      if (!is_float(info.dtype)) value = std::floor(value);
    }
    return cast(values, info.dtype);
  }

  Tensor make_image_info(const TensorInfo& info) const {
    const auto& [index, layout] = images_[0];
    const Tensor& image = tensors_[index];
    const auto extent = [&, &axes = layout](std::string_view axis) {
      return axes.has(axis) ? image.shape()[axis_of(axes, axis, image.rank())] : 1;
    };
    const PartialShape& declared = *info.shape;
    const Shape shape = {declared[0].dynamic() ? extent("N") : declared[0].size,
                         declared[1].dynamic() ? 3 : declared[1].size};
    Ints values(element_count(shape), 1);
    for (int64_t row = 0; row < shape[0]; ++row) {
      values[row * shape[1]] = extent("H");
      if (shape[1] > 1) values[row * shape[1] + 1] = extent("W");
    }
    return from_ints(info.dtype, shape, values);
  }

  const Graph& graph_;
  std::vector<TensorInfo> infos_;
  std::vector<Tensor> tensors_;
  std::vector<std::pair<size_t, Layout>> images_;
  std::vector<bool> image_info_;
  Symbols symbols_;
  std::mt19937 random_;
};

}  // namespace

std::vector<Tensor> random_inputs(const Model& model, uint32_t seed) {
  return InputMaker(model, seed).fill_the_rest();
}

std::vector<Tensor> benchmark_inputs(const Model& model, const Sample& sample,
                                     const std::map<std::string, Shape>& shapes) {
  InputMaker maker(model, 0);
  for (const auto& [name, shape] : shapes)
    maker.fix_shape(find_tensor(model.inputs(), name), shape);
  if (!sample.inputs.empty()) maker.use_sample(sample);
  return maker.fill_the_rest();
}

}  // namespace octavo
