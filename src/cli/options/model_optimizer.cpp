#include "cli/options/model_optimizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/options/per_input.h"
#include "cli/terminal/console.h"
#include "octavo/model_options.h"
#include "octavo/preprocess.h"

namespace octavo::cli {
namespace {

// What the options ask for one input.
struct Normalization {
  bool reverse = false;
  std::vector<float> mean;
  std::vector<float> scale;
};

// Reads --mean-values and --scale-values. Returns an entry for each input.
std::vector<Normalization> read_values(const Arguments& arguments,
                                       const std::vector<TensorInfo>& inputs) {
  std::vector<Normalization> normalizations(inputs.size());
  bool named = false;
  bool unnamed = false;
  size_t max_groups = 0;
  const auto read = [&](std::string_view option, std::vector<float> Normalization::*member) {
    std::set<size_t> seen;
    for_each_group(arguments, option, [&](const Group& group) {
      (group.name.empty() ? unnamed : named) = true;
      if (named && unnamed) refuse("name the input of every group of values, or of none");
      const size_t index = named ? find_tensor(inputs, group.name) : seen.size();
      if (!seen.insert(index).second) refuse("input '{}' is named twice", inputs[index].name);
      if (index < normalizations.size() && !group.value.empty()) {
        normalizations[index].*member = parse_numbers(group.value);
      }
    });
    max_groups = std::max(max_groups, seen.size());
  };
  read("mean-values", &Normalization::mean);
  read("scale-values", &Normalization::scale);
  if (!unnamed || max_groups == inputs.size()) return normalizations;
  refuse(
      "the model has {}, but the mean and scale values come in {}; give one for each input, "
      "or name them, as in {}(1,2,3)",
      counted(std::ssize(inputs), "input"), counted(static_cast<int64_t>(max_groups), "group"),
      inputs.empty() ? "x" : inputs[0].name);
}

// Labels the only axis of size 3 as C if channels usually lie there, or returns an empty layout.
Layout guess_channels(const TensorInfo& input) {
  const PartialShape shape = input.shape.value_or(PartialShape());
  if (shape.size() < 3 || shape.size() > 5 || std::ranges::count(shape, Dimension(3)) != 1)
    return {};
  const auto axis = static_cast<size_t>(std::ranges::find(shape, Dimension(3)) - shape.begin());
  if (axis != shape.size() - 1 && axis != (shape.size() == 3 ? 0 : 1)) return {};
  return Layout(std::string(shape.size(), '?').replace(axis, 1, "C"));
}

bool can_reverse(const TensorInfo& input) {
  if (input.layout.empty()) return !guess_channels(input).empty();
  if (!input.layout.has("C") || !input.shape) return false;
  const int64_t index = input.layout.index_of("C");
  const Dimension& channels = (*input.shape)[index < 0 ? index + input.shape->size() : index];
  return channels.dynamic() || channels.size == 3;
}

void choose_reversed(const std::vector<TensorInfo>& inputs,
                     std::vector<Normalization>& normalizations) {
  Strings others;
  for (size_t i = 0; i < inputs.size(); ++i) {
    normalizations[i].reverse = can_reverse(inputs[i]);
    if (!normalizations[i].reverse)
      others.push_back(fmt::format("'{}' {}", inputs[i].name, to_string(inputs[i])));
  }
  if (others.size() == inputs.size()) {
    refuse(
        "--reverse-input-channels: no input is known to have three channels: {}; --layout says "
        "which axis holds them",
        joined(others));
  }
  if (!others.empty()) report("warning", "the channels are not reversed for " + joined(others));
}

// For an input whose preprocessing is already in the graph: throws unless the options repeat it.
void check_built_in(Model model, const std::string& input, const Normalization& wanted) {
  ImageOptions options;
  if (wanted.reverse) options["channel-order"] = "bgr";
  if (!wanted.mean.empty()) options["mean"] = fmt::format("{}", fmt::join(wanted.mean, ","));
  if (!wanted.scale.empty()) options["scale"] = fmt::format("{}", fmt::join(wanted.scale, ","));
  model.set_image_options(input, options);
}

void apply(Model& model, const TensorInfo& input, const Normalization& wanted) {
  Preprocessing how;
  if (wanted.reverse) how.steps.emplace_back(step::ReverseChannels{});
  if (!wanted.mean.empty()) how.steps.emplace_back(step::Mean{wanted.mean});
  if (!wanted.scale.empty()) how.steps.emplace_back(step::Scale{wanted.scale});
  if (how.steps.empty()) return;
  if (model.metadata().contains("octavo.embedded." + input.name))
    return check_built_in(model, input.name, wanted);
  const size_t length = std::max(wanted.mean.size(), wanted.scale.size());
  if (const size_t other = std::min(wanted.mean.size(), wanted.scale.size());
      other > 1 && other != length) {
    refuse("input '{}' has {} mean values, but {} scale values", input.name, wanted.mean.size(),
           wanted.scale.size());
  }
  const bool guessed = input.layout.empty() && (wanted.reverse || length > 1);
  if (guessed) {
    const Layout guess = guess_channels(input);
    if (guess.empty() || (length > 1 && length != 3)) {
      refuse("input '{}' is {}, and which axis the {} values are for cannot be told; give --layout",
             input.name, to_string(input), length);
    }
    note_layout_guess(console_observer(), input, guess);
    model.set_layout(input.name, guess);
  }
  model = add_preprocessing(model, input.name, how);
  if (guessed) model.set_layout(input.name, {});
}

}  // namespace

bool uses_model_optimizer(const Arguments& arguments) {
  return arguments.has("mean-values") || arguments.has("scale-values") ||
         arguments.flag("reverse-input-channels");
}

void apply_model_optimizer(Model& model, const Arguments& arguments) {
  if (!uses_model_optimizer(arguments)) return;
  for (const char* option : {"preset", "range", "mean", "channel-order"}) {
    if (!arguments.has(option)) continue;
    refuse(
        "--{} does not mix with --mean-values, --scale-values and --reverse-input-channels; "
        "use --mean, --scale and --channel-order with --embed instead",
        option);
  }
  arguments.exclude("scale", "scale-values");
  const auto inputs = model.inputs();
  std::vector<Normalization> normalizations = read_values(arguments, inputs);
  if (const auto divisor = arguments.number("scale", -1e30, 1e30)) {
    if (*divisor < 1) report("warning", "--scale is below 1, but inputs are divided by it");
    for (Normalization& each : normalizations) each.scale = {static_cast<float>(*divisor)};
  }
  if (arguments.flag("reverse-input-channels")) choose_reversed(inputs, normalizations);
  for (size_t i = 0; i < inputs.size(); ++i) apply(model, inputs[i], normalizations[i]);
}

}  // namespace octavo::cli
