// The HTML report of quantize(): a verdict, the main figures, and the error and time of each layer.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "data/datasets/subset.h"
#include "data/labels/relabel.h"
#include "eval/check/findings.h"
#include "eval/layers/compare_layers.h"
#include "octavo/summary.h"
#include "quant/samples/holdout.h"
#include "report/contents.h"

namespace octavo {
namespace {

constexpr int64_t kRankedSamples = 200;  // Searched for the samples that changed most.
constexpr int64_t kLayerSamples = 8;     // Run to compare the two models layer by layer.

void add_verdict(PageContents& page, const QuantizeResult& result) {
  const double ratio = summarize(result).speedup;
  const double shrink = static_cast<double>(result.float_cost.bytes) /
                        static_cast<double>(result.quantized_cost.bytes);
  const auto& agreement = result.evaluation.agreement;
  page.tone = result.collapsed ? "bad" : ratio < 1 ? "warn" : "good";
  page.headline = std::isnan(ratio) ? fmt::format("{} could not be timed reliably", page.precision)
                  : ratio >= 1
                      ? fmt::format("{} is {:.2f} times as fast", page.precision, ratio)
                      : fmt::format("{} takes {:.2f} times as long", page.precision, 1 / ratio);
  page.headline += fmt::format(" in Octavo's engine, at {:.0f}% of the size", 100 / shrink);
  if (agreement) {
    page.headline += fmt::format(", and agrees with float on {:.1f}% of its decisions", *agreement);
  } else if (const auto& sqnr_db = result.evaluation.sqnr_db) {
    page.headline += fmt::format(", with an SQNR of {:.1f} dB", *sqnr_db);
  }
  const std::vector<Score>& scores = result.evaluation.metrics;
  if (!scores.empty() && !result.evaluation.reference_metrics.empty()) {
    const ScoreStyle style = style_of_score(scores[0].name);
    page.headline += fmt::format("; {} goes from {:.3g}{} to {:.3g}{}", style.title,
                                 result.evaluation.reference_metrics[0].value, style.unit,
                                 scores[0].value, style.unit);
  }
  if (result.collapsed) page.headline = "Accuracy collapsed in " + result.evaluation.problem;
  page.detail =
      result.evaluation.samples == 0 ? "There were no samples, so the accuracy is not measured."
      : result.held_out_samples == 0
          ? "It is compared on the one sample that it was calibrated on, which flatters it."
          : fmt::format("Samples: {} for calibration, and {} others for this comparison.",
                        result.calibration_samples, result.held_out_samples);
}

void add_tiles(PageContents& page, const QuantizeResult& result) {
  const Evaluation& evaluation = result.evaluation;
  for (const SummaryRow& row : summarize(evaluation)) {
    if (!row.reference) continue;
    const double change = row.value - *row.reference;
    page.add_tile(
        row.title, row.value, row.unit,
        row.unit == "%" ? fmt::format("{:+.1f} points", change) : fmt::format("{:+.3g}", change),
        row.reference);
  }
  if (!std::isnan(summarize(result).speedup)) {
    page.add_tile("Latency", result.quantized_cost.latency_ms, "ms", "in Octavo's engine",
                  result.float_cost.latency_ms);
  }
  page.add_tile("Size", static_cast<double>(result.quantized_cost.bytes), "B", "as an ONNX file",
                static_cast<double>(result.float_cost.bytes));
  if (evaluation.agreement)
    page.add_tile("Agreement", *evaluation.agreement, "%", "the same class or box");
  if (evaluation.sqnr_db)
    page.add_tile("SQNR", *evaluation.sqnr_db, "dB", "of " + evaluation.sqnr_output);
  if (evaluation.cosine) page.add_tile("Cosine", *evaluation.cosine, "", "of all outputs");
  page.add_tile("In INT8", result.int8_share, "%", "of the multiplications");
}

void add_float_layers(PageContents& page, const QuantizeResult& result) {
  const QuantizedLayer* largest = nullptr;
  int64_t count = 0;
  for (const QuantizedLayer& layer : result.layers) {
    if (layer.float_reason.empty()) continue;
    ++count;
    if (largest == nullptr || layer.share > largest->share) largest = &layer;
  }
  if (largest == nullptr) return;
  page.findings.push_back(
      {fmt::format("Layers that are not INT8: {} of {}, with {:.1f}% of the multiplications. The "
                   "largest is '{}' ({}).",
                   count, result.layers.size(), 100 - result.int8_share, largest->name,
                   largest->float_reason),
       "That costs time, not accuracy. Select a layer to see its reason and its time."});
}

// Adds the findings that the result gives by itself, without running either model again.
void add_remarks(PageContents& page, const QuantizeResult& result) {
  constexpr int64_t kFewSamples = 100;
  if (summarize(result).speedup < 1) {
    page.findings.push_back({"The quantized model is slower than the float one on this CPU.",
                             "Keep the float model, unless size matters more."});
  }
  add_float_layers(page, result);
  for (const std::string& note : result.notes) {
    page.findings.push_back({note, "This is by design, and needs nothing from you."});
  }
  if (!result.outliers.empty()) {
    Strings names = result.outliers;
    std::ranges::transform(names, names.begin(), shareable_name);
    page.findings.push_back({"Left out of calibration as gross outliers: " + join(names, ", "),
                             "Look at these samples; they may be damaged or scaled differently."});
  }
  if (!result.evaluation.metrics.empty() && result.held_out_samples < kFewSamples) {
    page.findings.push_back(
        {"So few samples were held out that the scores move by several points by chance.",
         "Measure on more with 'octavo eval --reference'."});
  }
}

void add_failures(PageContents& page, const Evaluation& evaluation) {
  std::vector<Finding> failures;
  for (const OutputComparison& output : evaluation.outputs) {
    if (output.problem.empty()) continue;
    failures.push_back({fmt::format("{} fails: {}.", output.title(), output.problem),
                        "Check that the samples are like those that the model will see."});
  }
  page.findings.insert(page.findings.begin(), failures.begin(), failures.end());
}

// Returns, for each profiled step, the index of the compared layer that it belongs to: one
// that shares a source node with it, or else the layer of the last step that it reads.
Ints layers_of_steps(const Profile& profile, const std::vector<LayerCheck>& layers) {
  std::map<std::string, int64_t> by_node;
  for (int64_t i = 0; i < std::ssize(layers); ++i) {
    by_node[layers[i].name] = i;
    for (const std::string& node : layers[i].nodes) by_node.emplace(node, i);
  }
  Ints owners;
  for (const LayerProfile& step : profile.layers) {
    auto found = by_node.find(step.name);
    for (size_t i = 0; found == by_node.end() && i < step.fused.size(); ++i)
      found = by_node.find(step.fused[i]);
    owners.push_back(found != by_node.end() ? found->second
                     : step.inputs.empty()  ? 0
                                            : owners[step.inputs.back()]);
  }
  return owners;
}

void add_times(PageContents& page, const Profile& profile, const Ints& owners) {
  for (int64_t layer = 0; layer < std::ssize(page.layers); ++layer) {
    const LayerProfile* main = nullptr;
    double time_ms = 0;
    for (size_t i = 0; i < owners.size(); ++i) {
      if (owners[i] != layer) continue;
      time_ms += profile.layers[i].time_ms;
      if (main == nullptr || profile.layers[i].mflops > main->mflops) main = &profile.layers[i];
    }
    page.layers[layer]["kernel"] = main != nullptr ? main->kernel : "fused";
    if (main == nullptr) continue;
    page.layers[layer]["precision"] = main->precision;
    page.layers[layer]["time_ms"] = time_ms;
  }
}

void add_layer_errors(PageContents& page, const QuantizeResult& result,
                      const std::vector<LayerCheck>& layers) {
  page.add_layers(layers);
  page.findings = layer_findings(layers, /*against_interpreter=*/false);
  if (page.tone == "good" && std::ranges::any_of(layers, &LayerCheck::diverges)) page.tone = "warn";
  for (const QuantizedLayer& layer : result.layers) {
    const auto found = std::ranges::find(layers, layer.name, &LayerCheck::name);
    if (found != layers.end()) page.layers[found - layers.begin()]["reason"] = layer.float_reason;
  }
}

// Whether the model accepts the dataset's samples. With embedded preprocessing it takes images, but
// no longer the tensors that the original took.
bool can_feed(const CompiledModel& model, const Dataset& dataset) {
  try {
    (void)model.prepare(dataset.read(0));
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
    return false;
  }
}

}  // namespace

PageContents quantize_contents(const QuantizeResult& result, const Model& original,
                               const Dataset* dataset, const ReportOptions& options) {
  const Observer& observer = options.observer;
  PageContents page{
      .kind = "Quantization", .engine = result.engine, .precision = summarize(result).precision};
  add_verdict(page, result);
  add_tiles(page, result);

  const CompiledModel compiled = compile(result.model, result.engine);
  std::vector<Sample> samples;
  std::vector<LayerCheck> layers;
  if (dataset != nullptr && can_feed(compiled, *dataset)) {
    const auto all =
        view_of(*dataset, result.held_out_indices.empty() ? Ints{0} : result.held_out_indices);
    SharedSamples ranked = view_of(*all, spread_indices(all->size(), kRankedSamples));
    if (result.evaluation.metrics.empty()) ranked = without_labels(ranked);
    const CompiledModel reference = compile(original, result.engine);
    Json boxes;
    if (std::ranges::count(result.evaluation.outputs, "detections", &OutputComparison::kind) > 0)
      boxes =
          detection_section(result.model, compiled, reference, *ranked, result.scoring, options);
    page.sections = {{"samples_seen", ranked->size()}, {"detections", boxes}};
    if (boxes.is_null()) {
      page.sections.emplace_back(
          "samples", most_changed_samples(result.model, compiled, reference, *ranked,
                                          result.evaluation, result.scoring.output, options));
    }
    for (const int64_t i : spread_indices(all->size(), kLayerSamples))
      samples.push_back(all->read(i));
    layers = ModelPair(result.model, original)
                 .compare_layers(samples,
                                 {parse_isa(result.engine.isa), result.engine.threads, observer});
  }

  const Profile times = profile(
      compiled, samples.empty() ? random_inputs(result.model) : compiled.prepare(samples[0]),
      {.iterations = 9, .seconds = 0.2, .observer = observer});
  std::vector<Finding> slow = speed_findings(times);
  if (layers.empty()) {
    page.add_steps(times);
    page.findings.push_back(
        {"The layers are not compared, for lack of samples that the written model takes.",
         "Run 'octavo check --layers' on an input, with the float model as `reference`."});
  } else {
    const Ints owners = layers_of_steps(times, layers);
    add_layer_errors(page, result, layers);
    add_times(page, times, owners);
    for (Finding& finding : slow) finding.layer = owners[*finding.layer];
  }
  add_remarks(page, result);
  add_failures(page, result.evaluation);
  page.findings.insert(page.findings.end(), slow.begin(), slow.end());
  return page;
}

std::string report_page(const QuantizeResult& result, const Model& original, const Dataset* dataset,
                        const ReportOptions& options) {
  return quantize_contents(result, original, dataset, options).render(options);
}

}  // namespace octavo
