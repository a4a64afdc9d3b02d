// The functions of octavo/report.h that do not make a page.
#include <filesystem>
#include <map>

#include "base/files/file.h"
#include "eval/metrics/classification.h"
#include "report/contents.h"

namespace octavo {

std::string shareable_path(const std::string& path) {
  std::filesystem::path whole = std::filesystem::path(path).lexically_normal();
  if (whole.empty() || (whole.is_relative() && *whole.begin() != "..")) return path;
  std::error_code ignored;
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
  if (is_top_k(name)) return {"top-" + name.substr(3), "%"};
  const auto found = styles.find(name);
  return found == styles.end() ? ScoreStyle{name, ""} : found->second;
}

void save_report(const std::string& path, const std::string& page) { write_file(path, page); }

}  // namespace octavo
