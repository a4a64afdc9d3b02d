// quantize(): fit the model, compare it with float, and mend it if the comparison is poor.
#include "octavo/quantize.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "eval/verdict/verdict.h"
#include "quant/fallback/fallback.h"
#include "quant/fitted_network.h"
#include "quant/quantize_job.h"

namespace octavo {
namespace {

using tuning::kFallbackReason;
using tuning::LayerNames;
using Trial = QuantizeJob::Trial;

bool is_poor(const QuantizeResult& result) {
  return margin_db(result.evaluation) < tuning::kPoorMarginDb;
}

// A recipe that a search has settled must give the same model again.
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

class Fallback {
 public:
  Fallback(const QuantizeJob& job, const FittedNetwork& first)
      : job_(job), first_(first), reference_(job.reference()), options_(job.quantizer_options()) {
    // The stages of each trial show as one, and their warnings would only repeat the first fit's.
    options_.observer = {.progress = [this](std::string_view, int64_t, int64_t) {
      const auto& progress = job_.quantizer_options().observer.progress;
      return !progress || progress("choosing layers to keep in float", trials_, max_trials_);
    }};
  }

  // The layers are chosen on the search's samples, never on those that give the verdict.
  Strings choose_layers(const QuantizeResult& poor) {
    const tuning::FallbackProblem problem{
        .layers = integer_layers(poor),
        .estimate =
            [&](const LayerNames& names) { return margin_of(estimated(names), Trial::kRanking); },
        .measure = [&](const LayerNames& names) { return margin_of(fitted(names)); },
        .margin_db = margin_of(first_.build(first_.choices())),
        .has_collapsed = poor.collapsed};
    max_trials_ = 4 * std::ssize(problem.layers) + 2;
    return choose_float_layers(problem);
  }

  QuantizeResult result_with(const LayerNames& names) {
    quant::Recipe recipe = job_.recipe();
    recipe.choices = with_float_layers(recipe.choices, names);
    QuantizeResult result = job_.finish(fitted(names), recipe.choices);
    result.recipe = RecipeInternals::make(std::move(recipe));
    return result;
  }

 private:
  double margin_of(QuantizedGraph quantized, Trial trial = Trial::kMeasurement) {
    ++trials_;
    return job_.search_margin_db(std::move(quantized), trial, reference_, options_.observer);
  }

  QuantizedGraph fitted(const LayerNames& names) {
    if (!last_fit_ || last_fit_->first != names) {
      last_fit_.reset();
      const FittedNetwork network(job_.graph(), with_float_layers(job_.recipe().choices, names),
                                  job_.samples(), options_);
      last_fit_.emplace(names, network.build(network.choices()));
    }
    return last_fit_->second;
  }

  // A fitted layer makes up for the errors of those before it, so layers that are to be switched
  // one by one are rounded to nearest. Those in the bodies of nodes can be switched only by a new
  // fit.
  QuantizedGraph estimated(const LayerNames& names) {
    if (first_.has_layers_in_bodies()) return fitted(names);
    if (!nearest_) nearest_.emplace(first_, first_.choices(), ReconstructionSet(), options_);
    return nearest_->build(with_float_layers(nearest_->choices(), names));
  }

  const QuantizeJob& job_;
  const FittedNetwork& first_;
  CompiledModel reference_;
  QuantizerOptions options_;
  int64_t trials_ = 0;
  int64_t max_trials_ = 2;
  std::optional<FittedNetwork> nearest_;
  std::optional<std::pair<LayerNames, QuantizedGraph>> last_fit_;
};

QuantizeResult first_result(const QuantizeJob& job, const FittedNetwork& network) {
  const quant::Tuning& tuning = job.recipe().tuning;
  return job.finish(build_tuned(network, tuning, job.samples(), job.quantizer_options()),
                    with_tuning(network.choices(), tuning));
}

// With --no-fallback, the layers that would mend it are only named.
QuantizeResult with_fallback(const QuantizeJob& job, const FittedNetwork& network,
                             QuantizeResult first, bool applies) {
  if (!is_poor(first) || is_settled(job.recipe()) || (!applies && !first.collapsed)) return first;
  Fallback fallback(job, network);
  const Strings layers = fallback.choose_layers(first);
  if (layers.empty()) return first;
  QuantizeResult mended = fallback.result_with({layers.begin(), layers.end()});
  if (mended.collapsed || margin_db(mended.evaluation) <= margin_db(first.evaluation)) return first;
  if (!applies) {
    first.suspects = layers;
    return first;
  }
  const OutputComparison& worst = first.evaluation.outputs[0];
  mended.notes.insert(
      mended.notes.begin(),
      fmt::format("{} fell back to float, because {} {}.",
                  layers.size() == 1 ? "One layer" : fmt::format("{} layers", layers.size()),
                  worst.title(), figure_of(worst)));
  return mended;
}

// Outliers that the model gets wrong may be a heavy tail, rather than damaged samples.
std::optional<QuantizeResult> with_outliers(const Model& model, const Dataset& dataset,
                                            const QuantizeOptions& options, size_t count) {
  const QuantizeJob job(model, &dataset, options, std::nullopt, Outliers::kCalibrate);
  const FittedNetwork network(job.graph(), job.recipe().choices, job.samples(),
                              job.quantizer_options());
  QuantizeResult result =
      with_fallback(job, network, first_result(job, network), !options.settings.no_fallback);
  if (is_poor(result)) return std::nullopt;
  result.notes.insert(result.notes.begin(),
                      fmt::format("The ranges cover the outliers after all ({} samples), because "
                                  "the model was wrong on them otherwise.",
                                  count));
  return result;
}

QuantizeResult carry_out(const Model& model, const Dataset* dataset,
                         const QuantizeOptions& options) {
  const QuantizeJob job(model, dataset, options);
  const FittedNetwork network(job.graph(), job.recipe().choices, job.samples(),
                              job.quantizer_options());
  QuantizeResult first = first_result(job, network);
  if (is_poor(first) && !first.outliers.empty() && !options.recipe) {
    if (auto result = with_outliers(model, *dataset, options, first.outliers.size()))
      return *result;
  }
  return with_fallback(job, network, std::move(first), !options.settings.no_fallback);
}

}  // namespace

QuantizeResult quantize(const Model& model, const Dataset& dataset,
                        const QuantizeOptions& options) {
  return carry_out(model, &dataset, options);
}

QuantizeResult quantize(const Model& model, const QuantizeOptions& options) {
  return carry_out(model, nullptr, options);
}

}  // namespace octavo
