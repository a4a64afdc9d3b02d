#include "octavo/preprocess.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/dtype.h"
#include "base/error.h"
#include "base/text.h"
#include "ir/extract.h"
#include "ops/elementwise/binary.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/movement.h"
#include "ops/vision/resize.h"
#include "preprocess/conversions.h"
#include "session/inputs/stored_settings.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

Layout reordered(const Layout& layout, const Ints& order) {
  Ints sorted = order;
  std::ranges::sort(sorted);
  if (sorted != iota(std::ssize(order))) fail("{} is not an order of axes", to_string(order));
  if (layout.empty() || order.empty()) return layout;
  return Layout("[" + join(permuted(layout.axes(std::ssize(order)), order), ",") + "]");
}

template <class Step>
bool has_step(const Preprocessing& how) {
  return std::ranges::any_of(how.steps, [](auto& s) { return std::holds_alternative<Step>(s); });
}

// The layout and shape of the tensor that the caller supplies, derived backwards from the model's.
struct CallerTensor {
  Layout layout;
  std::optional<Dims> dims;

  CallerTensor(const TensorInfo& input, const Preprocessing& how) : layout(input.layout) {
    if (input.shape) dims = dims_from(*input.shape);
    for (auto step = how.steps.rbegin(); step != how.steps.rend(); ++step) undo(*step);
    const bool yuv = how.color && is_yuv(*how.color);
    if (yuv && !how.layout.empty() && how.layout != Layout("NHWC")) fail("YUV pictures are NHWC");
    adopt(yuv ? Layout("NHWC") : how.layout);
    if (how.color && !layout.empty()) set("C", channel_count(*how.color));
    if (how.shape) dims = picture_of(how.color.value_or(ColorFormat::kRgb), dims_from(*how.shape));
    if (how.height) set("H", to_dim(*how.height));
    if (how.width) set("W", to_dim(*how.width));
    if (!dims) fail("its shape is unknown; give a shape or a layout");
    (void)layout.axes(std::ssize(*dims));
  }

  void undo(const PreprocessStep& any) {
    if (const auto* convert = std::get_if<step::ConvertLayout>(&any)) {
      if (layout.empty()) layout = convert->layout;
    } else if (const auto* transpose = std::get_if<step::Transpose>(&any)) {
      (void)reordered({}, transpose->order);
      if (dims && dims->size() != transpose->order.size()) return;
      const Ints back = inverse_permutation(transpose->order);
      layout = reordered(layout, back);
      if (dims) dims = permuted(*dims, back);
    }
  }

  void adopt(const Layout& wanted) {
    if (wanted.empty()) return;
    if (!dims && wanted.rank()) dims = Dims(*wanted.rank());
    if (dims && !layout.empty()) {
      Graph scratch;
      Builder builder(scratch);
      const ValueId start = scratch.add_input("", {DType::kFloat32, dims});
      dims = builder.type(convert_layout(builder, start, layout, wanted)).dims;
    }
    layout = wanted;
  }

  void set(std::string_view axis, Dim dim) {
    if (dims) (*dims)[axis_of(layout, axis, std::ssize(*dims))] = dim;
  }
};

// Adds the nodes of each step, and tracks the tensor's layout and colour format through them.
class Pipeline {
 public:
  Pipeline(Builder& builder, const TensorInfo& input, const Preprocessing& how)
      : builder_(builder), input_(input), color_(how.color) {
    const CallerTensor caller(input, how);
    layout_ = caller.layout;
    for (const Plane& plane : planes_of(color_.value_or(ColorFormat::kRgb), *caller.dims)) {
      planes_.push_back(builder.graph().add_input(input.name + plane.suffix,
                                                  {how.dtype.value_or(input.dtype), plane.dims},
                                                  layout_text(layout_)));
    }
  }

  ValueId finish() {
    (*this)(step::ConvertType{});
    if (!layout_.empty() && !input_.layout.empty()) (*this)(step::ConvertLayout{});
    const TensorType& type = builder_.type(value());
    const auto agree = [](Dim a, const Dimension& b) { return !conflict(a, to_dim(b)); };
    if (input_.shape && type.has_rank() && !std::ranges::equal(*type.dims, *input_.shape, agree)) {
      fail("the steps give {}, but the model takes {}; add a step, or give both sides' layouts",
           to_string(type), to_string(input_));
    }
    return value();
  }

  void operator()(const step::ConvertType& convert) {
    for (ValueId& plane : planes_) {
      plane = convert_type(builder_, plane, convert.dtype.value_or(input_.dtype));
    }
  }

  void operator()(const step::ConvertLayout& convert) {
    const Layout& target = convert.layout.empty() ? input_.layout : convert.layout;
    if (layout_.empty() || target.empty()) fail("converting a layout needs those of both sides");
    value() = convert_layout(builder_, value(), layout_, target);
    layout_ = target;
  }

  void operator()(const step::Transpose& transpose) {
    layout_ = reordered(layout_, transpose.order);
    value() = builder_.add(ops::Transpose{transpose.order}, {value()});
  }

  void operator()(const step::Resize& resize) {
    ops::Resize op{.axes = {axis("H"), axis("W")}, .nearest_mode = "round_prefer_ceil"};
    if (resize.method != step::Resize::kNearest) {
      op.mode = resize.method == step::Resize::kLinear ? "linear" : "cubic";
    }
    const Ints sizes = {side(resize.height, "H"), side(resize.width, "W")};
    const DType dtype = builder_.type(value()).dtype;
    const ValueId real = convert_type(builder_, value(), DType::kFloat32);
    value() = convert_type(builder_, builder_.add(op, {real, {}, {}, builder_.ints(sizes)}), dtype);
  }

  void operator()(const step::Crop& crop) {
    if (std::ssize(crop.begin) != rank() || std::ssize(crop.end) != rank()) {
      fail("a crop needs a beginning and an end for each of the {} axes", rank());
    }
    value() =
        builder_.add(ops::Slice{}, {value(), builder_.ints(crop.begin), builder_.ints(crop.end)});
  }

  void operator()(const step::Mean& mean) { apply(ops::Sub{}, mean.values, "mean"); }

  void operator()(const step::Scale& scale) {
    if (std::ranges::count(scale.values, 0.0F) > 0) fail("the scale is a divisor, and cannot be 0");
    apply(ops::Div{}, scale.values, "scale");
  }

  void operator()(const step::ReverseChannels& /*unused*/) {
    const Dim channels = builder_.type(value()).dim(axis("C"));
    Ints order = iota(channels.known() ? channels.value() : 3);
    std::ranges::reverse(order);
    value() = builder_.add(ops::Gather{.axis = axis("C")}, {value(), builder_.ints(order)});
    if (color_ == ColorFormat::kRgb || color_ == ColorFormat::kBgr) {
      color_ = color_ == ColorFormat::kRgb ? ColorFormat::kBgr : ColorFormat::kRgb;
    }
  }

  void operator()(const step::ConvertColor& convert) {
    if (!color_) fail("converting colours needs the colour format of the caller's tensor");
    planes_ = {convert_color(builder_, planes_, *color_, convert.format, axis("C"))};
    color_ = convert.format;
  }

  void operator()(const step::Custom& custom) {
    const Graph& graph = graph_of(custom.model);
    if (graph.inputs().size() != 1 || graph.outputs().size() != 1) {
      fail("a custom step must have one input and one output");
    }
    value() = inline_graph(graph, {value()}, builder_)[0];
  }

 private:
  ValueId& value() {
    if (color_ && is_yuv(*color_)) fail("convert the YUV picture to RGB, BGR or grey first");
    return planes_[0];
  }

  int64_t rank() const { return builder_.type(planes_[0]).rank(); }

  int64_t axis(std::string_view name) const {
    if (!layout_.has(name)) fail("the axis {} is not known; give a layout that has it", name);
    return axis_of(layout_, name, rank());
  }

  int64_t side(int64_t given, std::string_view name) const {
    const Layout& layout = input_.layout.empty() ? layout_ : input_.layout;
    if (given == 0 && input_.shape) {
      given = (*input_.shape)[axis_of(layout, name, std::ssize(*input_.shape))].size;
    }
    if (given <= 0) fail("the model does not fix {}; give the size to resize to", name);
    return given;
  }

  void apply(const Op& op, const Floats& numbers, std::string_view what) {
    const TensorType& type = builder_.type(value());
    if (!is_float(type.dtype))
      fail("a {} needs floats; convert the {} first", what, name_of(type.dtype));
    if (numbers.empty() ||
        !std::ranges::all_of(numbers, [](float n) { return std::isfinite(n); })) {
      fail("the {} must be one or more finite numbers", what);
    }
    if (numbers.size() > 1 && conflict(type.dim(axis("C")), std::ssize(numbers))) {
      fail("the {} has {} values, but there are {} channels", what, numbers.size(),
           to_string(type.dim(axis("C"))));
    }
    const ValueId operand = numbers.size() == 1
                                ? builder_.scalar(numbers[0], type.dtype)
                                : per_channel(builder_, value(), numbers, axis("C"));
    value() = builder_.add(op, {value(), operand});
  }

  Builder& builder_;
  const TensorInfo& input_;
  ValueIds planes_;
  Layout layout_;
  std::optional<ColorFormat> color_;
};

// Copies a graph. `make_input` may replace an input, and `finish_output` may change an output.
Graph rebuilt(const Graph& source, const std::function<ValueId(Builder&, size_t)>& make_input,
              const std::function<void(Builder&, size_t, Port&)>& finish_output) {
  Graph graph;
  graph.metadata = source.metadata;
  Builder builder(graph);
  ValueIds inputs;
  for (const Port& port : source.inputs()) {
    const ValueId made = make_input ? make_input(builder, inputs.size()) : ValueId();
    inputs.push_back(made ? made
                          : graph.add_input(port.name, source.type(port.value), port.layout));
  }
  const ValueIds outputs = inline_graph(source, inputs, builder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Port port = source.outputs()[i];
    port.value = outputs[i];
    if (finish_output) finish_output(builder, i, port);
    graph.add_output(port.name, port.value);
    graph.set_output(i, port);
  }
  graph.remove_unused();
  return graph;
}

// Returns the steps as image settings, if they only reverse, subtract and divide, in that order.
std::optional<ImageSettings> as_normalization(const Preprocessing& how) {
  ImageSettings settings;
  for (const PreprocessStep& any : how.steps) {
    const bool divided = !settings.scale.empty();
    const bool subtracted = divided || !settings.mean.empty();
    if (const auto* scale = std::get_if<step::Scale>(&any); scale != nullptr && !divided) {
      settings.scale = scale->values;
    } else if (const auto* mean = std::get_if<step::Mean>(&any); mean != nullptr && !subtracted) {
      settings.mean = mean->values;
    } else if (std::holds_alternative<step::ReverseChannels>(any) && settings == ImageSettings()) {
      settings.channel_order = ChannelOrder::kBgr;
    } else if (!std::holds_alternative<step::ConvertType>(any) &&
               !std::holds_alternative<step::ConvertLayout>(any)) {
      return std::nullopt;
    }
  }
  return settings == ImageSettings() || how.color ? std::nullopt : std::optional(settings);
}

// Removes from the stored image settings what the graph now does, so that it is not done twice.
void update_settings(Graph& graph, const std::string& input, const Preprocessing& how) {
  const auto embedded = as_normalization(how);
  if (embedded && !embedded_settings(graph, input))
    store_embedded_settings(graph, input, *embedded);
  const bool normalizes = has_step<step::Mean>(how) || has_step<step::Scale>(how);
  const auto stored = stored_settings(graph, input);
  if (!stored && (embedded || !normalizes)) return;
  ImageSettings settings = stored.value_or(ImageSettings());
  if (normalizes) {
    settings.mean = settings.scale = {};
    settings.has_range = true;
  }
  if (has_step<step::ReverseChannels>(how) || how.color) {
    settings.channel_order =
        how.color == ColorFormat::kBgr ? ChannelOrder::kBgr : ChannelOrder::kRgb;
  }
  store_settings(graph, input, settings);
}

}  // namespace

Model add_preprocessing(const Model& model, std::string_view input, const Preprocessing& how) {
  const auto inputs = model.inputs();
  const size_t index = find_tensor(inputs, input);
  const TensorInfo& info = inputs[index];
  const auto make_input = [&](Builder& builder, size_t i) {
    if (i != index) return ValueId();
    Pipeline pipeline(builder, info, how);
    for (const PreprocessStep& step : how.steps) {
      builder.set_node_name(info.name + "/preprocess");
      std::visit(pipeline, step);
    }
    builder.set_node_name(info.name + "/preprocess");
    return pipeline.finish();
  };
  Graph graph = at_place(fmt::format("input '{}'", info.name),
                         [&] { return rebuilt(graph_of(model), make_input, {}); });
  update_settings(graph, info.name, how);
  return with_graph(model, std::move(graph));
}

Model add_postprocessing(const Model& model, std::string_view output, const Postprocessing& how) {
  const auto outputs = model.outputs();
  const size_t index = find_tensor(outputs, output);
  const TensorInfo& info = outputs[index];
  const auto finish_output = [&](Builder& builder, size_t i, Port& port) {
    if (i != index) return;
    builder.set_node_name(info.name + "/postprocess");
    const ValueId before = port.value;
    if (!how.layout.empty()) {
      if (info.layout.empty()) fail("converting a layout needs the model's own; give that too");
      port.value = convert_layout(builder, port.value, info.layout, how.layout);
      port.layout = layout_text(how.layout);
      port.declared.reset();
    }
    port.value = convert_type(builder, port.value, how.dtype.value_or(info.dtype));
    if (port.value != before) builder.graph().set_name(before, info.name + "/original");
  };
  return with_graph(model, at_place(fmt::format("output '{}'", info.name),
                                    [&] { return rebuilt(graph_of(model), {}, finish_output); }));
}

}  // namespace octavo
