// What goes on a report's page. The keys are those that the scripts in report/page read.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/shape.h"
#include "octavo/report.h"
#include "render/json_text.h"

namespace octavo {

struct PageContents {
  std::string kind;  // "Check"
  CompileOptions engine;
  std::string precision;  // Of a model that is set beside its float original: "INT8".

  std::string tone;  // "good", "warn" or "bad"
  std::string headline;
  std::string detail;

  std::vector<JsonText> tiles;
  std::vector<Finding> findings;
  std::vector<JsonText> layers;
  std::vector<Ints> layer_inputs;
  std::vector<std::pair<const char*, JsonText>> sections;  // Those that only some pages have.

  // A figure under the verdict; with a reference, beside the float model's.
  void add_tile(const std::string& title, double value, const std::string& unit,
                const std::string& note, std::optional<double> reference = std::nullopt);
  void add_tile(const std::string& title, const std::string& text, const std::string& note);

  void add_layers(const std::vector<LayerCheck>& checks);
  void add_steps(const Profile& profile);

  std::string render(const ReportOptions& options) const;
};

JsonText class_json(const ClassScore& best);

// A sample's name, such as "labels.txt: line 3: a.jpg", with each path in it made shareable.
std::string shareable_name(const std::string& name);

// Steps without a fast kernel, and those far below the CPU's limit.
std::vector<Finding> speed_findings(const Profile& profile);

PageContents quantize_contents(const QuantizeResult& result, const Model& original,
                               const Dataset* dataset, const ReportOptions& options);

// The section "detections". Null if no decoder reads the boxes.
JsonText detection_section(const Model& model, const CompiledModel& compiled,
                           const CompiledModel& reference, const Dataset& dataset,
                           const MetricOptions& scoring, const ReportOptions& options);

// The samples on which the two differ most, as the section "samples".
JsonText most_changed_samples(const Model& model, const CompiledModel& compiled,
                              const CompiledModel& reference, const Dataset& dataset,
                              const Evaluation& evaluation, const ReportOptions& options);

}  // namespace octavo
