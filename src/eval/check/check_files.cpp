#include "base/files/file.h"
#include "eval/save_outputs.h"
#include "octavo/check.h"
#include "render/csv.h"

namespace octavo {
namespace {

void save_tensors(const std::string& path, const std::map<std::string, Tensor>& tensors) {
  std::vector<NamedArray> arrays;
  for (const auto& [name, tensor] : tensors) arrays.push_back({name, tensor});
  write_outputs(path, arrays);
}

std::string to_csv(const CheckResult& result) {
  std::string text = csv_row({"kind", "name", "measure", "value", "limit", "verdict"});
  const auto add = [&](const char* kind, const std::string& name, const Measure& measure,
                       bool passed) {
    text += csv_row({kind, name, measure.name, measure.value,
                     measure.limit ? CsvCell(*measure.limit) : CsvCell(""),
                     !measure.limit ? ""
                     : passed       ? "pass"
                                    : "fail"});
  };
  for (const OutputCheck& output : result.outputs) {
    const std::string name = output.name + output.slice;
    for (const Measure& measure : output.measures) add("output", name, measure, measure.passed());
    if (!output.problem.empty()) text += csv_row({"output", name, output.problem, "", "", "fail"});
  }
  for (const LayerCheck& layer : result.layers) {
    add("layer", layer.name, {"own_error", layer.own_error, result.limits.at("layer_error")},
        !layer.diverges);
    add("layer", layer.name, {"accumulated_error", layer.accumulated_error}, true);
    add("layer", layer.name, {"clipped", layer.clipped}, true);
  }
  return text;
}

}  // namespace

void save_check(const std::string& path, const CheckResult& result, CheckFile file) {
  if (file == CheckFile::kCsv) return write_file(path, to_csv(result));
  save_tensors(path, file == CheckFile::kResult ? result.result : result.expected);
}

}  // namespace octavo
