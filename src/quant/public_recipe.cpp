#include "octavo/recipe.h"

#include <algorithm>

#include "base/error.h"
#include "base/files/file.h"
#include "base/limits.h"
#include "base/progress.h"
#include "base/text.h"
#include "quant/calibration/calibration_set.h"
#include "quant/network/reconstructed_network.h"
#include "quant/recipe/recipe.h"
#include "quant/recipe/recipe_internals.h"
#include "quant/recipe/settings.h"
#include "session/inputs/stored_settings.h"
#include "session/internals.h"

namespace octavo {
namespace {

std::string described(const ImageOptions& options) {
  Strings parts;
  for (const auto& [key, value] : options) parts.push_back(fmt::format("{}={}", key, value));
  return parts.empty() ? "none" : join(parts, " ");
}

void warn_of_dead_inputs(const Graph& graph, const quant::Statistics& statistics,
                         const Observer& observer) {
  for (const WeightedLayer& layer : survey_layers(graph).layers) {
    const auto found = statistics.tensors.find(graph.value(layer.input()).name);
    if (found == statistics.tensors.end()) continue;
    if (found->second.histogram.low() != found->second.histogram.high()) continue;
    warn(observer,
         fmt::format("the input of {} was zero on every calibration sample, so that layer "
                     "will stay in float; check the preprocessing",
                     layer.node->place()));
  }
}

}  // namespace

int64_t Recipe::samples() const { return state_->contents.statistics.samples; }

std::vector<Recipe::Range> Recipe::ranges() const {
  const quant::Recipe& recipe = state_->contents;
  std::vector<Range> all;
  for (size_t group = 0; group < recipe.chosen.size(); ++group) {
    const quant::TensorChoice choice = quant::choice_for_group(recipe, group);
    all.push_back({recipe.statistics.groups[group].front(), choice.low, choice.high, choice.bits});
  }
  return all;
}

Model Recipe::with_image_options(const Model& model) const {
  const uint64_t fingerprint = quant::fingerprint_of(graph_of(model));
  if (fingerprint != state_->contents.fingerprint) {
    fail(
        "{}: it was made for another model (fingerprint {:016x}, not {:016x}); calibrate this one, "
        "or give the same model with the options that cut or changed it then",
        state_->source, state_->contents.fingerprint, fingerprint);
  }
  Model result = model;
  at_place(state_->source, [&] {
    for (const auto& [input, options] : state_->contents.preprocessing) {
      Graph graph = graph_of(result);
      const bool is_own = has_own_settings(graph, input);
      const std::optional<ImageOptions> given = result.image_options(input);
      if (given != options && !is_own) forget_stated_settings(graph, input);
      // A recipe without a mean or a scale was calibrated on 0..255.
      ImageSettings before = stored_settings(graph, input).value_or(ImageSettings());
      before.has_range = !options.contains("range");
      store_settings(graph, input, before);
      result = with_graph(result, std::move(graph), Internals::of(result).prepared);
      if (given == options) continue;
      result.set_image_options(input, options);
      if (is_own && before != stored_settings(graph_of(result), input)) {
        fail(
            "input '{}' was calibrated with other preprocessing ({}) than it has now ({}); leave "
            "the image options out, or calibrate again",
            input, described(options), described(given.value_or(ImageOptions())));
      }
    }
  });
  return result;
}

std::string Recipe::to_yaml() const { return quant::to_yaml(state_->contents); }

void Recipe::save(const std::string& path) const { write_file(path, to_yaml()); }

Recipe read_recipe(const std::string& path) {
  const MappedFile file(path);
  limits::kRecipeBytes.check(file.size(), path, "check that this is a recipe");
  return RecipeInternals::make(quant::recipe_from_yaml(std::string(file.text()), path), path);
}

Recipe merge_recipes(const std::vector<Recipe>& recipes, const Observer& observer) {
  if (recipes.empty()) fail("there are no recipes to merge");
  quant::Recipe whole = contents_of(recipes.front());
  for (size_t i = 1; i < recipes.size(); ++i) {
    const quant::Recipe& part = contents_of(recipes[i]);
    const std::string& source = RecipeInternals::of(recipes[i]).source;
    const auto repeated = std::ranges::count_if(part.sample_keys, [&](uint64_t key) {
      return std::ranges::binary_search(whole.sample_keys, key);
    });
    at_place(source, [&] { quant::merge(whole, part); });
    if (repeated == 0) continue;
    warn(observer, fmt::format("{}: {} of its samples are in an earlier part too, and count twice",
                               source, repeated));
  }
  return RecipeInternals::make(std::move(whole));
}

Recipe calibrate(const Model& model, const Dataset& dataset, const CalibrateOptions& options) {
  if (options.samples < 0) fail("the number of samples must not be negative");
  const PreparedModel source = prepare_model(model, &dataset, options);
  quant::Recipe recipe = start_recipe(source, options.settings);
  const int64_t count =
      options.samples == 0 ? dataset.size() : std::min(options.samples, dataset.size());
  SampleSplit split;
  for (const KeyedSample& sample :
       content_order(dataset, count, source.options.threads, options.observer)) {
    if (std::ssize(split.calibration) == count) break;
    split.calibration.push_back(sample.index);
    split.keys[sample.index] = sample.key;
  }
  collect_statistics(source, std::make_shared<OutlierFilter>(source.graph, dataset),
                     std::move(split), Outliers::kHoldOut, recipe);
  warn_of_dead_inputs(source.graph, recipe.statistics, options.observer);
  return select_ranges(std::move(recipe), source.options.threads);
}

Model apply_recipe(const Model& model, const Recipe& recipe, const Observer& observer) {
  const PreparedModel source = prepare_model(model, nullptr, {.observer = observer}, recipe);
  const Recipe complete = select_ranges(start_recipe(source, {}, recipe));
  const quant::Recipe& contents = contents_of(complete);
  const ReconstructedNetwork network(source.graph, contents.choices, {}, source.options);
  return quantized_model(source,
                         network.build(with_tuning(network.choices(), contents.tuning)).graph,
                         contents.choices.target);
}

}  // namespace octavo
