#include "quant/verdict/float_fallback.h"

#include <algorithm>

#include "base/error.h"
#include "eval/verdict/verdict.h"

namespace octavo {
namespace {

using quant::kFallbackReason;
using quant::LayerNames;

std::vector<quant::FallbackLayer> integer_layers(const QuantizeResult& result) {
  std::vector<quant::FallbackLayer> layers;
  for (const QuantizedLayer& layer : result.layers) {
    const bool is_listed = std::ranges::count(layers, layer.name, &quant::FallbackLayer::name) > 0;
    if (layer.precision.starts_with("int") && !is_listed)
      layers.push_back({layer.name, layer.share});
  }
  return layers;
}

// A recipe that tuning or an earlier fallback has changed must give the same model again.
bool is_settled(const quant::Recipe& recipe) {
  return !recipe.tuning.empty() ||
         std::ranges::any_of(recipe.choices.layers, [](const auto& layer) {
           return layer.second.reason == kFallbackReason;
         });
}

quant::Choices with_float_layers(quant::Choices choices, const LayerNames& names) {
  for (const std::string& name : names) {
    choices.layers[name].precision = quant::Precision::kFloat32;
    choices.layers[name].reason = kFallbackReason;
  }
  return choices;
}

std::string figure_of(const OutputComparison& output) {
  if (output.margin_db < 0) return "failed: " + output.problem;
  if (!output.sqnr_db && !output.agreement) return "was close to failing";
  return output.sqnr_db ? fmt::format("had an SQNR of {:.1f} dB", *output.sqnr_db)
                        : fmt::format("had an agreement of {:.1f}%", *output.agreement);
}

}  // namespace

bool is_poor(const QuantizeResult& result) {
  return margin_db(result.evaluation) < quant::kPoorMarginDb;
}

Strings find_float_layers(const CalibratedModel& model, const QuantizeResult& poor,
                          QuantizedGraph current,
                          FunctionRef<QuantizedGraph(const LayerNames&, FallbackTrial)> build,
                          const Observer& observer) {
  const CompiledModel reference = compile_reference(model.source, model.comparison.options);
  const auto margin_for = [&](FallbackTrial trial) {
    return [&, trial](const LayerNames& names) {
      return search_margin_db(model, build(names, trial), trial, reference, observer);
    };
  };
  return quant::choose_float_layers(
      {.layers = integer_layers(poor),
       .estimate = margin_for(FallbackTrial::kRanking),
       .measure = margin_for(FallbackTrial::kMeasurement),
       .margin_db = search_margin_db(model, std::move(current), FallbackTrial::kMeasurement,
                                     reference, observer),
       .has_collapsed = poor.collapsed});
}

QuantizeResult with_float_fallback(const CalibratedModel& model,
                                   const ReconstructedNetwork& network, QuantizeResult first) {
  const quant::Recipe& recipe = contents_of(model.recipe);
  const bool applies = !model.comparison.options.settings.no_fallback;
  if (!is_poor(first) || is_settled(recipe) || (!applies && !first.collapsed)) return first;

  // All trials show as one stage, and their warnings would only repeat those of the first model.
  int64_t trials = 1;
  const int64_t max_trials = 4 * std::ssize(integer_layers(first)) + 2;
  QuantizerOptions options = model.source.options;
  options.observer = {.progress = [&](std::string_view, int64_t, int64_t) {
    const auto& progress = model.source.options.observer.progress;
    return !progress || progress("choosing layers to keep in float", trials, max_trials);
  }};
  std::optional<std::pair<LayerNames, QuantizedGraph>> last;
  const auto requantized = [&](const LayerNames& names) {
    if (last && last->first == names) return last->second;
    last.reset();
    const ReconstructedNetwork other(model.source.graph, with_float_layers(recipe.choices, names),
                                     model.calibration.samples, options);
    return last.emplace(names, other.build(other.choices())).second;
  };
  // A reconstructed layer makes up for the errors of those before it, so a ranking, which switches
  // layers one by one, rounds to nearest. Layers in bodies can be switched only by quantizing anew.
  std::optional<ReconstructedNetwork> nearest;
  const auto build = [&](const LayerNames& names, FallbackTrial trial) {
    ++trials;
    if (trial == FallbackTrial::kMeasurement || network.has_layers_in_bodies())
      return requantized(names);
    if (!nearest) nearest.emplace(network, network.choices(), ReconstructionSet(), options);
    return nearest->build(with_float_layers(nearest->choices(), names));
  };
  const Strings layers =
      find_float_layers(model, first, network.build(network.choices()), build, options.observer);
  if (layers.empty()) return first;

  const LayerNames names(layers.begin(), layers.end());
  QuantizeResult mended = compare_with_float(model, requantized(names));
  if (mended.collapsed || margin_db(mended.evaluation) <= margin_db(first.evaluation)) return first;
  if (!applies) {
    first.suspects = layers;
    return first;
  }
  quant::Recipe changed = recipe;
  changed.choices = with_float_layers(recipe.choices, names);
  mended.recipe = RecipeInternals::make(std::move(changed));
  const OutputComparison& worst = first.evaluation.outputs[0];
  mended.notes.insert(
      mended.notes.begin(),
      fmt::format("{} fell back to float, because {} {}.",
                  layers.size() == 1 ? "One layer" : fmt::format("{} layers", layers.size()),
                  worst.title(), figure_of(worst)));
  return mended;
}

}  // namespace octavo
