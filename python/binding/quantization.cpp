// Binds recipes, calibrate(), quantize(), tune() and their reports.
#include "octavo/report.h"
#include "octavo/shards.h"
#include "types.h"

namespace octavo::python {

using Range = Recipe::Range;

OCTAVO_HANDLE(Recipe);
OCTAVO_RECORD(Range, tensor, low, high, bits);
OCTAVO_RECORD(RecipeOptions, method, threshold, scheme, target, precision, per_tensor_weights,
              int16_tensors, ignore_layer_types, ignore_layer_names, no_fallback);
OCTAVO_RECORD(CalibrateOptions, samples, settings, engine, memory_limit, observer);

OCTAVO_RECORD(QuantizeOptions, samples, embed, metrics, engine, observer, settings, recipe,
              memory_limit, scoring);
OCTAVO_RECORD(QuantizedLayer, name, op, share, float_reason, precision);
OCTAVO_RECORD(ModelCost, bytes, latency_ms);
OCTAVO_RECORD(QuantizeResult, model, recipe, calibration_samples, held_out_samples,
              held_out_indices, outliers, evaluation, collapsed, suspects, float_cost,
              quantized_cost, engine, layers, int8_share, notes);

OCTAVO_WORDS(TuneEnd, "finished", "time_limit", "interrupted");
OCTAVO_RECORD(TuneOptions, quantize, max_drop, target_accuracy, min_agreement, min_sqnr_db,
              metric_is_percentage, holdout, strategy, raise_to, threshold_step, threshold_boundary,
              max_iter_per_node, acc_drop_skip, time_limit_seconds, cache_bytes, checkpoint,
              resume);
OCTAVO_RECORD(TunePoint, label, value, latency_ms, within_budget, chosen);
OCTAVO_RECORD(TuneVerdict, goal, metric, limit, measured, low, high, relative, met, resolved,
              samples_needed);
OCTAVO_RECORD(TuneResult, quantized, budget_met, end, verdicts, changes, points, search_indices,
              search_reference, candidates, passes);

// The fields are passed by position, because "from" is a keyword of Python.
template <>
struct Convert<TuneChange> {
  static nb::object cast(const TuneChange& change) {
    return package_class("TuneChange")(
        *to_python(std::tuple(change.name, change.kind, change.from, change.to, change.reason)));
  }
};

// A result that is loaded from its dataclass's fields, since pickling drops the `_native`.
struct ResultFields {
  QuantizeResult result;
};

template <>
struct Convert<ResultFields> {
  static ResultFields load(nb::handle object, Call& call) {
    return {Convert<QuantizeResult>::load(object, call,
                                          {from_python<Model>(object.attr("model"), call),
                                           from_python<Recipe>(object.attr("recipe"), call)})};
  }
};

namespace {

void define_recipes(nb::module_& module) {
  define(module, "read_recipe", read_recipe);
  define(module, "merge_recipes", merge_recipes);
  define(module, "apply_recipe", apply_recipe);
  define(module, "recipe_samples", &Recipe::samples);
  define(module, "recipe_ranges", &Recipe::ranges);
  define(module, "recipe_yaml", &Recipe::to_yaml);
  define(module, "save_recipe", &Recipe::save);
  define(
      module, "with_image_options",
      +[](const Model& model, const Recipe& recipe) { return recipe.with_image_options(model); });
  define(module, "calibrate", calibrate);
  define(
      module, "calibrate_shard",
      +[](const Model& model, const SharedDataset& shard, const std::vector<int64_t>& outliers,
          const CalibrateOptions& options) {
        ShardCalibration done = calibrate_shard(model, *shard, outliers, options);
        return std::tuple(std::move(done.recipe), std::move(done.peaks));
      });
  define(
      module, "find_outliers",
      +[](const SamplePeaks& peaks, const Model& model, const Dataset& data,
          const Observer& observer) { return find_outliers(peaks, model, data, observer); });
}

}  // namespace

void define_quantization(nb::module_& module) {
  using MaybeDataset = std::optional<SharedDataset>;
  define_recipes(module);
  define(
      module, "quantize",
      +[](const Model& model, const MaybeDataset& data, const QuantizeOptions& options) {
        return data ? quantize(model, **data, options) : quantize(model, options);
      });
  define(module, "tune", tune);
  define(
      module, "samples_to_quantize",
      +[](const QuantizeOptions& options) { return options.samples + kMaxHeldOutSamples; });
  define(
      module, "summarize_result", +[](const ResultFields& fields) {
        const QuantizeSummary summary = summarize(fields.result);
        return std::tuple(summary.precision, summary.speedup, summary.rows, summary.remedy);
      });
  define(
      module, "quantize_page",
      +[](const Original<QuantizeResult>& result, const Model& model, const MaybeDataset& data,
          bool images, Text title, const Observer& observer) {
        return report_page(result.value, model, data ? data->get() : nullptr,
                           {.title = title, .observer = observer, .images = images});
      });
  define(
      module, "tune_page",
      +[](const Original<TuneResult>& result, const Model& model, const SharedDataset& data,
          bool images, Text title, const Observer& observer) {
        return report_page(result.value, model, *data,
                           {.title = title, .observer = observer, .images = images});
      });
}

}  // namespace octavo::python
