#include "quant/recipe/settings.h"

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "quant/calibration/gather.h"
#include "quant/placement/placement.h"
#include "quant/recipe/names.h"
#include "quant/recipe/recipe_internals.h"
#include "quant/recipe/words.h"
#include "quant/targets/target_profile.h"
#include "session/internals.h"

namespace octavo {
namespace {

using quant::Precision;

void set_words(const RecipeOptions& options, quant::Recipe& recipe) {
  quant::Choices& choices = recipe.choices;
  if (!options.method.empty()) recipe.rule = {quant::parse_method(options.method)};
  if (options.threshold) recipe.rule.threshold = options.threshold;
  quant::check_rule(recipe.rule);
  if (!options.target.empty() && quant::parse_target(options.target) != choices.target) {
    choices.target = quant::parse_target(options.target);
    choices.scheme = profile_of(choices.target).default_scheme;
  }
  if (!options.scheme.empty()) choices.scheme = quant::parse_scheme(options.scheme);
}

void set_precisions(const RecipeOptions& options, quant::Recipe& recipe) {
  std::optional<Precision> precision;
  if (!options.precision.empty()) precision = quant::parse_precision(options.precision);
  if (precision == Precision::kFloat32)
    fail("the precision fp32 leaves nothing to quantize; use int8, int16 or fp16");
  if (precision == Precision::kFloat16 &&
      (!options.method.empty() || !options.scheme.empty() || options.per_tensor_weights ||
       !options.int16_tensors.empty())) {
    fail("the precision fp16 has no ranges or scales; leave out the options that set them");
  }
  const auto set = [&](quant::LayerChoice& layer) {
    if (options.per_tensor_weights) layer.per_channel = false;
    if (!precision || layer.precision == Precision::kFloat32) return;
    layer.precision = *precision;
    layer.reason = precision == Precision::kInt8
                       ? ""
                       : fmt::format("{} was asked for", quant::word_for(*precision));
  };
  for (const std::string& name : recipe.layer_order) set(recipe.choices.layers[name]);
  for (auto& tuned : recipe.tuning.layers) set(tuned.second);
}

void ignore(const std::set<std::string>& nodes, const std::string& reason,
            const std::string& pattern, quant::Recipe& recipe) {
  bool weighted = false;
  for (const std::string& name : recipe.layer_order) {
    if (!nodes.contains(name)) continue;
    quant::LayerChoice& layer = recipe.choices.layers[name];
    layer.precision = Precision::kFloat32;
    layer.reason = reason;
    recipe.tuning.layers.erase(name);
    weighted = true;
  }
  if (weighted) return;
  fail(
      "'{}' matches no layer with weights, so it cannot be left in float; name the layers that "
      "read its result",
      pattern);
}

void widen_tensors(const Strings& patterns, const Graph& graph, quant::Recipe& recipe) {
  if (patterns.empty()) return;
  Strings points;
  for (const Strings& group : quant::point_groups(graph, recipe.choices.target))
    points.insert(points.end(), group.begin(), group.end());
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (const std::string& name : points) {
      if (!quant::matches(pattern, name)) continue;
      recipe.choices.tensors[name].bits = 16;
      matched = true;
    }
    if (matched) continue;
    const std::string hint = suggestion(pattern, points);
    fail("no quantized tensor's name matches '{}'{}", pattern,
         hint.empty() ? "; 'octavo calibrate' lists them" : hint);
  }
}

void apply_settings(const RecipeOptions& options, const Graph& graph, const Graph& source,
                    quant::Recipe& recipe) {
  set_words(options, recipe);
  recipe.layer_order = quant::weighted_layer_names(graph);
  set_precisions(options, recipe);
  for (const std::string& type : options.ignore_layer_types) {
    ignore(quant::nodes_of_type(graph, source, type), "ignored for its type", type, recipe);
  }
  for (const std::string& name : options.ignore_layer_names)
    ignore(quant::nodes_named(graph, source, name), "ignored by name", name, recipe);
  widen_tensors(options.int16_tensors, graph, recipe);
  check_choices(recipe.choices);
  quant::check_choices({recipe.choices.scheme, recipe.choices.target, {}, recipe.tuning.layers});
}

// `reasons` has the reason for each layer, by name. Layers that are in float already keep theirs.
void keep_in_float(const std::map<std::string, std::string>& reasons, quant::Recipe& recipe) {
  for (const std::string& name : recipe.layer_order) {
    const auto found = reasons.find(name);
    quant::LayerChoice& layer = recipe.choices.layers[name];
    if (found == reasons.end() || !is_integer(layer.precision)) continue;
    layer.precision = Precision::kFloat32;
    layer.reason = found->second;
  }
}

// Throws if the recipe names a layer or a tensor that the graph lacks, or has no range for one.
void check_names(const quant::Recipe& recipe, const Graph& graph) {
  const Strings layers = quant::weighted_layer_names(graph);
  const std::set<std::string> known_layers(layers.begin(), layers.end());
  for (const auto* chosen : {&recipe.choices.layers, &recipe.tuning.layers}) {
    for (const auto& [name, layer] : *chosen) {
      if (layer != quant::LayerChoice() && !known_layers.contains(name))
        fail("the model has no layer with weights named '{}'{}", name, suggestion(name, layers));
    }
  }
  Strings calibrated;
  for (const Strings& group : recipe.statistics.groups)
    calibrated.insert(calibrated.end(), group.begin(), group.end());
  const std::set<std::string> known_tensors(calibrated.begin(), calibrated.end());
  for (const auto& entry : recipe.choices.tensors) {
    const std::string& name = entry.first;
    if (!known_tensors.contains(name) && !name.ends_with("_equalized"))
      fail("there are no statistics for tensor '{}'{}", name, suggestion(name, calibrated));
  }
  const Placement placement = place_quantizers(graph, survey_layers(graph).layers, recipe.choices);
  for (const auto& entry : placement.points) {
    const std::string& name = graph.value(entry.first).name;
    if (recipe.choices.tensors.contains(name)) continue;
    fail("it has no range for tensor '{}'; calibrate with the same `target` and `shape`", name);
  }
}

}  // namespace

quant::Recipe start_recipe(const PreparedModel& model, const RecipeOptions& options,
                           const std::optional<Recipe>& given) {
  quant::Recipe recipe = given ? contents_of(*given) : quant::Recipe();
  apply_settings(options, model.graph, graph_of(model.original), recipe);
  if (given) {
    at_place(RecipeInternals::of(*given).source, [&] { check_names(recipe, model.graph); });
  } else {
    if (!options.no_fallback) keep_in_float(model.audio_front_end.layers, recipe);
    recipe.fingerprint = quant::fingerprint_of(graph_of(model.original));
  }
  for (const TensorInfo& input : model.original.inputs()) {
    if (auto images = model.original.image_options(input.name))
      recipe.preprocessing[input.name] = *images;
  }
  return recipe;
}

}  // namespace octavo
