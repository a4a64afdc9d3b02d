#pragma once

#include <array>
#include <optional>

#include "eval/comparison/limits.h"
#include "octavo/quantize.h"
#include "quant/calibration/calibrator.h"
#include "quant/fallback/fallback.h"
#include "quant/recipe/recipe_internals.h"

namespace octavo {

// What quantizing and tuning share: all that comes before the fitting, and the comparison after it.
class QuantizeJob {
 public:
  // Checks the request, splits the samples unless `split` is given, tries the metrics, and
  // calibrates unless the options have a recipe. The dataset may be null, and must outlive this.
  QuantizeJob(const Model& model, const Dataset* dataset, const QuantizeOptions& options,
              std::optional<SampleSplit> split = {}, Outliers policy = Outliers::kHoldOut,
              Work work = Work::kFitting);
  QuantizeJob(const QuantizeJob&) = delete;
  QuantizeJob& operator=(const QuantizeJob&) = delete;

  // What the quantizer takes. The samples are those for calibration.
  const Graph& graph() const { return calibrator_.graph(); }
  const quant::Recipe& recipe() const { return contents_of(calibrator_.recipe()); }
  const Samples& samples() const { return samples_; }
  const QuantizerOptions& quantizer_options() const { return calibrator_.quantizer_options(); }

  // Any others, as graph() takes them.
  Samples samples(Ints indices) const { return calibrator_.samples(std::move(indices)); }

  const SampleSplit& split() const { return split_; }  // Outliers are among the held out.

  // Those of the options, or none at all if the labels do not suit the model.
  const std::optional<std::vector<MetricFactory>>& metrics() const { return metrics_; }

  // The float model and a quantized one, as they are given the dataset's samples. The first is
  // compiled at each call, so that it takes no memory meanwhile.
  CompiledModel reference() const;
  Model model_of(Graph quantized) const;

  // Measures the graph that was made from `choices` beside the float model, on the samples at
  // `judged` or else on the held-out ones. The result has recipe(), as it is.
  QuantizeResult finish(QuantizedGraph quantized, const quant::Choices& choices,
                        const std::optional<Ints>& judged = std::nullopt,
                        const std::vector<MetricFactory>& more_metrics = {}) const;

  // The margin of a quantized graph() from collapse, on samples that may guide a search: spare
  // ones, calibration samples and the outliers. `reference` is what reference() gave.
  // A large model gets fewer samples, above all for a ranking, which takes many trials.
  enum class Trial : uint8_t { kRanking, kMeasurement };
  double search_margin_db(QuantizedGraph quantized, Trial trial, const CompiledModel& reference,
                          const Observer& observer) const;

 private:
  Evaluation compare(const std::array<CompiledModel, 2>& models, Ints indices,
                     const EvaluateOptions& options, Estimate estimate) const;

  Model as_shipped(const Model& model) const;
  Model as_fed(const Model& plain) const;

  const Dataset* dataset_;
  std::shared_ptr<Dataset> unlabelled_;  // It stands in for a dataset whose labels do not suit.
  QuantizeOptions options_;
  Calibrator calibrator_;
  std::optional<std::vector<MetricFactory>> metrics_;
  uint64_t float_bytes_ = 0;
  SampleSplit split_;
  Outliers policy_;
  std::set<int64_t> outliers_;
  Samples samples_;
};

// Those that could fall back to float.
std::vector<tuning::FallbackLayer> integer_layers(const QuantizeResult& result);

}  // namespace octavo
