// Saves results: a model's outputs in NumPy's formats, and the measures of a check as CSV.
#include "base/error.h"
#include "base/files/file.h"
#include "base/text.h"
#include "data/arrays/array.h"
#include "octavo/check.h"
#include "octavo/inference.h"
#include "render/csv.h"
#include "session/inputs/concat.h"

namespace octavo {
namespace {

// Writes an .npy if the path ends so, which needs exactly one output; else an .npz keyed by name.
void write_outputs(const std::string& path, const std::vector<NamedArray>& outputs) {
  if (!lower_case(path).ends_with(".npy")) return write_npz(path, outputs);
  if (outputs.size() != 1)
    fail("{}: the model has {} outputs; write an .npz", path, outputs.size());
  write_npy(path, outputs[0].tensor);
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

void save_outputs(const std::string& path, const CompiledModel& model,
                  const std::vector<std::vector<Tensor>>& runs) {
  if (runs.empty()) fail("{}: there are no outputs to write", path);
  std::vector<NamedArray> arrays;
  for (const TensorInfo& output : model.outputs()) {
    std::vector<Tensor> parts;
    for (const auto& run : runs) {
      if (run.size() != model.outputs().size()) fail("{}: the outputs are another model's", path);
      const Tensor& part = run[arrays.size()];
      parts.push_back(part.rank() == 0 && runs.size() > 1 ? part.reshaped({1}) : part);
    }
    arrays.push_back({output.name, at_place(fmt::format("{}: output '{}'", path, output.name),
                                            [&] { return concatenated(parts, 0); })});
  }
  write_outputs(path, arrays);
}

void save_check(const std::string& path, const CheckResult& result, CheckFile file) {
  if (file == CheckFile::kCsv) return write_file(path, to_csv(result));
  std::vector<NamedArray> arrays;
  for (const auto& [name, tensor] : file == CheckFile::kResult ? result.result : result.expected)
    arrays.push_back({name, tensor});
  write_outputs(path, arrays);
}

}  // namespace octavo
