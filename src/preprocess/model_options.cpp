#include "octavo/model_options.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "octavo/preprocess.h"

namespace octavo {
namespace {

// Returns the source or the target layouts that are given, each after its tensor's exact name.
auto given_layouts(const Model& model, const std::vector<LayoutOption>& options,
                   std::optional<Layout> LayoutOption::*side) {
  std::vector<std::pair<std::string, Layout>> layouts;
  std::set<std::string> seen;
  for (const LayoutOption& option : options) {
    const std::optional<Layout>& layout = option.*side;
    if (!layout) continue;
    std::vector<TensorInfo> tensors = model.inputs();
    if (!option.name.empty()) std::ranges::copy(model.outputs(), std::back_inserter(tensors));
    const size_t index = at_place("`layout`", [&] { return find_tensor(tensors, option.name); });
    const std::string& name = tensors[index].name;
    if (!seen.insert(name).second) fail("`layout`: '{}' is given two layouts", name);
    layouts.emplace_back(name, *layout);
  }
  return layouts;
}

void apply_batch(Model& model, Dimension batch, const Observer& observer) {
  if (batch == Dimension()) batch.name = "batch";
  const auto inputs = model.inputs();
  if (std::ranges::any_of(inputs, [](const TensorInfo& input) { return input.layout.has("N"); }))
    return model.set_batch(batch);
  std::map<std::string, PartialShape> shapes;
  for (const TensorInfo& input : inputs) {
    const Layout guess = guess_layout(input);
    if (!input.layout.empty() || !input.shape || input.shape->empty()) continue;
    if (!guess.empty() && !guess.has("N")) continue;
    const Dimension first = input.shape->front();
    if (first.size > 1 && first != batch) note_layout_guess(observer, input, Layout("N..."));
    (shapes[input.name] = *input.shape).front() = batch;
  }
  if (shapes.empty()) fail("no input has a batch axis; name it, as in `layout=N...`");
  model.reshape(shapes);
}

Model with_target_layout(Model model, const std::string& name, const Layout& target,
                         const Observer& observer) {
  const auto inputs = model.inputs();
  const auto input = std::ranges::find(inputs, name, &TensorInfo::name);
  if (input == inputs.end()) return add_postprocessing(model, name, {.layout = target});
  if (input->layout.empty()) {
    const Layout guess = guess_layout(*input);
    if (guess.empty())
      fail("the layout of input '{}' is unknown; give both, as in `layout=nchw->nhwc`", name);
    note_layout_guess(observer, *input, guess);
    model.set_layout(name, guess);
  }
  return add_preprocessing(model, name, {.layout = target});
}

// Returns the image options of each input that gets any, under its exact name.
std::map<std::string, ImageOptions> image_options_by_input(
    const std::vector<TensorInfo>& inputs, const std::map<std::string, ImageOptions>& given) {
  std::map<std::string, ImageOptions> by_input;
  for (const auto& [name, options] : given) {
    if (name.empty()) continue;
    ImageOptions& own = by_input[inputs[find_tensor(inputs, name)].name];
    for (const auto& option : options) {
      if (!own.insert(option).second) fail("'{}' is given twice for '{}'", option.first, name);
    }
  }
  const auto defaults = given.find("");
  if (defaults == given.end()) return by_input;
  if (inputs.size() != 1 && std::ranges::none_of(inputs, takes_images))
    fail("no input looks like an image; give each value with the name of its input");
  for (const TensorInfo& input : inputs) {
    if (inputs.size() == 1 || takes_images(input))
      by_input[input.name].insert(defaults->second.begin(), defaults->second.end());
  }
  return by_input;
}

bool is_fraction(std::string_view number) {
  float value = 0;
  std::from_chars(number.data(), number.data() + number.size(), value);
  return value > 0 && value < 1;
}

// `stored` is what the model holds once `given` has been applied.
void refuse_conflicts(const ImageOptions& given, ImageOptions stored) {
  for (const char* part : {"mean", "scale"}) {
    if (!given.contains("range") || !given.contains(part)) continue;
    fail(
        "`range` is a mean and a scale, so `{}` would undo it; give `mean` and `scale` alone, on "
        "0..255",
        part);
  }
  const std::string& resize = stored["resize"];
  const bool pads = resize.starts_with("letterbox") || resize.starts_with("fit-height");
  if (given.contains("pad-value") && !pads)
    fail("`pad_value` goes with `resize=letterbox` or fit-height");
  const auto has_fractions = [&](const char* key) {
    return given.contains(key) && std::ranges::all_of(split(stored[key], ','), is_fraction);
  };
  if (has_fractions("mean") && has_fractions("scale")) {
    fail(
        "`mean` and `scale` seem to be for pixels of 0..1, but they apply to 0..255; multiply "
        "both by 255");
  }
}

}  // namespace

Model apply_model_options(Model model, const ModelOptions& options) {
  for (const auto& source : given_layouts(model, options.layouts, &LayoutOption::source))
    at_place("`layout`", [&] { model.set_layout(source.first, source.second); });
  if (options.batch)
    at_place("`batch`", [&] { apply_batch(model, *options.batch, options.observer); });
  if (options.class_names) model.set_class_names(*options.class_names);
  for (const auto& [name, target] : given_layouts(model, options.layouts, &LayoutOption::target))
    model = with_target_layout(model, name, target, options.observer);
  const auto by_input = at_place("the image options", [&] {
    return image_options_by_input(model.inputs(), options.image_options);
  });
  for (const auto& [input, given] : by_input) {
    model.set_image_options(input, given, options.observer);
    if (options.strict)
      refuse_conflicts(given, model.image_options(input).value_or(ImageOptions()));
  }
  return model;
}

bool takes_images(const TensorInfo& input) {
  return (input.layout.has("H") && input.layout.has("W")) || !guess_layout(input).empty();
}

void note_layout_guess(const Observer& observer, const TensorInfo& input, const Layout& guess) {
  note(observer, fmt::format("input '{}' is {}, which is taken for {}; `layout` overrides that",
                             input.name, to_string(input), guess.to_string()));
}

}  // namespace octavo
