// The contents of a report's page. Each *_page.cpp fills a PageContents from one kind of result.
// render() embeds it as one JSON object in page/page.html, from which the scripts in page/ draw
// everything. The JSON keys are the ones that those scripts read.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "base/shape.h"
#include "octavo/report.h"
#include "render/json.h"

namespace octavo {

struct PageContents {
  std::string kind;  // The start of the title, such as "Check".
  CompileOptions engine;
  std::string precision;  // The page's name for the quantized model, such as "INT8".

  // The banner at the top of the page.
  std::string tone;  // "good", "warn" or "bad"
  std::string headline;
  std::string detail;

  std::vector<Json> tiles;         // The key figures under the banner.
  std::vector<Finding> findings;   // Problems that were found, each with its remedy.
  std::vector<Json> layers;        // The rows of the table, which are also the nodes of the graph.
  std::vector<Ints> layer_inputs;  // For each layer, the earlier layers that it reads.
  std::vector<std::pair<const char*, Json>> sections;  // More JSON members, on some pages only.

  // The unit "B" is scaled to kB, MB or GB. `note` is a remark on the figure. `reference` is the
  // float model's value, which the tile then shows beside `value`.
  void add_tile(const std::string& title, double value, const std::string& unit,
                const std::string& note, std::optional<double> reference = std::nullopt);
  void add_tile(const std::string& title, const std::string& text, const std::string& note);

  // Fill `layers`: with the errors that a check found, or with the times of a profile's steps.
  void add_layers(const std::vector<LayerCheck>& checks);
  void add_steps(const Profile& profile);

  // Returns the HTML.
  std::string render(const ReportOptions& options) const;
};

Json class_json(const ClassScore& best);  // Has "index", "score" and "name".

// Applies shareable_path() to each path in a sample's name, such as "labels.txt: line 3: a.jpg".
std::string shareable_name(const std::string& name);

// Reports the steps that have no fast kernel. It also reports those that run far below the CPU's
// peak rate, and those that only move data, if they take a large share of the time.
std::vector<Finding> speed_findings(const Profile& profile);

// The contents of quantize's page, which tune's page extends. `original` is the float model.
// `dataset` may be null, and the page then compares no samples.
PageContents quantize_contents(const QuantizeResult& result, const Model& original,
                               const Dataset* dataset, const ReportOptions& options);

// Runs both models on each sample, and calls `visit` with the outcome of `compiled` and then that
// of `reference`. It calls from several threads at once.
void for_each_outcome(const CompiledModel& compiled, const CompiledModel& reference,
                      const Dataset& dataset, const Observer& observer,
                      FunctionRef<void(const Outcome&, const Outcome&)> visit);

// Returns the section "detections", which compares the boxes that `compiled` and `reference` find,
// or null if no decoder can read the boxes.
Json detection_section(const Model& model, const CompiledModel& compiled,
                       const CompiledModel& reference, const Dataset& dataset,
                       const MetricOptions& scoring, const ReportOptions& options);

// Returns the section "samples": the seven samples, at most, on which `compiled` differs most from
// `reference`, those whose top class changed first. `evaluation` says whether output `scored` holds
// class scores. Here and above, `model` is the source of `compiled`, and supplies the class names.
Json most_changed_samples(const Model& model, const CompiledModel& compiled,
                          const CompiledModel& reference, const Dataset& dataset,
                          const Evaluation& evaluation, int scored, const ReportOptions& options);

}  // namespace octavo
