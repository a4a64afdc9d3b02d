#include "report/contents.h"

#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files/file.h"
#include "octavo/version.h"
#include "report/page.h"

namespace octavo {
namespace {

JsonText range_json(const TensorRange& range) {
  return JsonText::object({{"tensor", range.tensor},
                           {"low", range.low},
                           {"high", range.high},
                           {"min", range.min},
                           {"max", range.max},
                           {"clipped", range.clipped},
                           {"histogram", range.histogram}});
}

JsonText finding_json(const Finding& finding) {
  return JsonText::object({{"text", spell_options(finding.text, spell_as_flag)},
                           {"remedy", spell_options(finding.remedy, spell_as_flag)},
                           {"layer", finding.layer}});
}

}  // namespace

void PageContents::add_tile(const std::string& title, double value, const std::string& unit,
                            const std::string& note, std::optional<double> reference) {
  tiles.push_back(JsonText::object({{"title", title},
                                    {"value", value},
                                    {"unit", unit},
                                    {"note", note},
                                    {"reference", reference}}));
}

void PageContents::add_tile(const std::string& title, const std::string& text,
                            const std::string& note) {
  tiles.push_back(JsonText::object({{"title", title}, {"value", text}, {"note", note}}));
}

void PageContents::add_layers(const std::vector<LayerCheck>& checks) {
  for (const LayerCheck& layer : checks) {
    layers.push_back(
        JsonText::object({{"name", layer.name},
                          {"op", layer.op},
                          {"nodes", layer.nodes},
                          {"shape", layer.shape},
                          {"own_error", layer.own_error},
                          {"accumulated_error", layer.accumulated_error},
                          {"clipped", layer.ranges.empty() ? JsonText() : JsonText(layer.clipped)},
                          {"ranges", JsonText::list(layer.ranges, range_json)},
                          {"flag", layer.diverges ? "Diverges" : ""}}));
    layer_inputs.push_back(layer.inputs);
  }
}

void PageContents::add_steps(const Profile& profile) {
  for (const LayerProfile& step : profile.layers) {
    layers.push_back(
        JsonText::object({{"name", step.name},
                          {"op", step.op},
                          {"nodes", step.fused},
                          {"shape", step.shape},
                          {"kernel", step.kernel},
                          {"precision", step.precision},
                          {"mflops", step.mflops},
                          {"gb_per_s", step.gb_per_s()},
                          {"of_limit", step.of_limit ? JsonText(100 * *step.of_limit) : JsonText()},
                          {"time_ms", step.time_ms},
                          {"share", step.share},
                          {"flag", step.reference() ? "No fast kernel" : ""}}));
    layer_inputs.emplace_back(step.inputs.begin(), step.inputs.end());
  }
}

std::string PageContents::render(const ReportOptions& options) const {
  const std::string subtitle =
      fmt::format("{} · Octavo {} · {}, {} thread{}", kind, version(), engine.isa, engine.threads,
                  engine.threads == 1 ? "" : "s");
  JsonText data = JsonText::object(
      {{"title", options.title},
       {"subtitle", subtitle},
       {"precision", precision},
       {"command", options.command},
       {"verdict", JsonText::object({{"tone", tone}, {"headline", headline}, {"detail", detail}})},
       {"tiles", tiles},
       {"findings", JsonText::list(findings, finding_json)},
       {"layers", layers},
       {"graph", graph_picture(layer_inputs)}});
  for (const auto& [key, section] : sections) data.set(key, section);
  return render_page(fmt::format("{}: {}", kind, options.title), data);
}

std::string shareable_path(const std::string& path) {
  if (!path.starts_with('/')) return path;
  std::error_code ignored;
  std::filesystem::path whole = std::filesystem::path(path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  const std::filesystem::path folder = std::filesystem::current_path(ignored);
  const std::filesystem::path relative = whole.lexically_relative(folder);
  const bool is_within = folder != "/" && !relative.empty() && *relative.begin() != "..";
  return is_within ? relative : whole.filename();
}

std::string shareable_name(const std::string& name) {
  const size_t end = name.find(": ");
  if (end == std::string::npos) return shareable_path(name);
  return shareable_path(name.substr(0, end)) + ": " + shareable_name(name.substr(end + 2));
}

JsonText class_json(const ClassScore& best) {
  return JsonText::object({{"index", best.index}, {"score", best.score}, {"name", best.name}});
}

ScoreStyle style_of_score(const std::string& name) {
  static const std::map<std::string, ScoreStyle> styles = {
      {"map", {"mAP", "%"}},
      {"map50", {"mAP50", "%"}},
      {"map75", {"mAP75", "%"}},
      {"miou", {"mean IoU", "%"}},
      {"pixel_accuracy", {"pixel accuracy", "%"}},
      {"agreement", {"agreement", "%"}},
      {"sqnr_db", {"SQNR", "dB"}},
      {"clipped_inputs", {"clipped inputs", "%"}}};
  if (name.starts_with("top")) return {"top-" + name.substr(3), "%"};
  const auto found = styles.find(name);
  return found == styles.end() ? ScoreStyle{name, ""} : found->second;
}

void save_report(const std::string& path, const std::string& page) { write_file(path, page); }

}  // namespace octavo
