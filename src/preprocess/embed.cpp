// embed_image_options(): moves the channel order, mean and scale of images into the graph.
#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "octavo/preprocess.h"
#include "session/inputs/stored_settings.h"
#include "session/internals.h"
#include "session/ports.h"

namespace octavo {
namespace {

bool all_equal(const Floats& values, float wanted) {
  return std::ranges::all_of(values, [&](float value) { return value == wanted; });
}

// Whether the input's type cannot hold the normalised pixels as they are.
bool needs_quantizing(const ImageSettings& image, DType dtype) {
  const auto at = [](const Floats& values, size_t c, float absent) {
    return values.empty() ? absent : values[c % values.size()];
  };
  std::vector<double> values;
  for (size_t c = 0; c < std::max(image.mean.size(), image.scale.size()); ++c) {
    for (const float level : {0.0F, 1.0F, 255.0F}) {
      values.push_back((level - at(image.mean, c, 0)) / at(image.scale, c, 1));
    }
  }
  return !holds_all(dtype, values);
}

// The same arithmetic as image_to_tensor(), on pixels that are already of the right size.
std::vector<PreprocessStep> normalization_steps(const FeedTarget& target, bool colour) {
  ImageSettings image = target.image;
  if (target.dtype == DType::kInt8 && image.mean.empty() && image.scale.empty()) image.mean = {128};
  const bool subtracts = !all_equal(image.mean, 0);
  const bool divides = !all_equal(image.scale, 1);
  const bool quantizes = needs_quantizing(image, target.dtype);
  if (quantizes && target.scale == 0) {
    fail("input '{}' is {}, which cannot hold the normalised pixels; leave out the mean and scale",
         target.name, name_of(target.dtype));
  }

  std::vector<PreprocessStep> steps;
  if (subtracts || divides || quantizes) steps.emplace_back(step::ConvertType{DType::kFloat32});
  if (colour && image.channel_order == ChannelOrder::kBgr)
    steps.emplace_back(step::ReverseChannels{});
  if (subtracts) steps.emplace_back(step::Mean{image.mean});
  if (divides) steps.emplace_back(step::Scale{image.scale});
  if (quantizes) {
    steps.emplace_back(step::Scale{{target.scale}});
    steps.emplace_back(step::Mean{{static_cast<float>(-target.zero_point)}});
  }
  return steps;
}

Model embed_input(Model model, const FeedTarget& target, const Layout& layout) {
  require_range({.name = target.name, .dtype = target.dtype}, target.image);
  const bool has_channels = layout.has("C");
  const bool colour = has_channels && !target.any_rank &&
                      target.shape[axis_of(layout, "C", std::ssize(target.shape))] != 1;
  Preprocessing how{.dtype = DType::kUInt8,
                    .layout = Layout("NHWC"),
                    .steps = normalization_steps(target, colour)};
  // In the model's own layout the steps sit next to its first layer, and can fold into it.
  if (has_channels) how.steps.insert(how.steps.begin(), step::ConvertLayout{});
  ImageSettings embedded = embedded_settings(graph_of(model), target.name).value_or(target.image);
  embedded.has_range = true;
  model.set_layout(target.name, layout);
  model = add_preprocessing(model, target.name, how);

  Graph graph = graph_of(model);
  ImageSettings external = with_normalization(target.image, {});
  external.layout.clear();
  store_settings(graph, target.name, external);
  store_embedded_settings(graph, target.name, embedded);
  return with_graph(model, std::move(graph));
}

}  // namespace

Model embed_image_options(const Model& model) {
  const Graph& graph = graph_of(model);
  const Batcher batcher(graph);
  const auto& targets = batcher.targets();
  const auto has_settings = [&](const FeedTarget& t) {
    return stored_settings(graph, t.name).has_value();
  };
  const bool any_settings = std::ranges::any_of(targets, has_settings);
  Model result = model;
  bool found = false;
  for (const FeedTarget& target : targets) {
    const Layout layout(image_layout(target));
    if (layout.empty() || (any_settings && !has_settings(target))) continue;
    found = true;
    const bool takes_pixels = target.dtype == DType::kUInt8 && layout == Layout("NHWC");
    if (!takes_pixels || !embedded_settings(graph, target.name))
      result = embed_input(result, target, layout);
  }
  if (!found) {
    fail(
        "there is no preprocessing to embed: no input looks like an image; if one is, give its "
        "layout with `layout`");
  }
  return result;
}

}  // namespace octavo
