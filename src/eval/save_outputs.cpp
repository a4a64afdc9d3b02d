#include "eval/save_outputs.h"

#include "base/error.h"
#include "base/text.h"
#include "octavo/inference.h"
#include "session/inputs/concat.h"

namespace octavo {

void write_outputs(const std::string& path, const std::vector<NamedArray>& outputs) {
  if (!lower_case(path).ends_with(".npy")) return write_npz(path, outputs);
  if (outputs.size() != 1)
    fail("{}: the model has {} outputs; write an .npz", path, outputs.size());
  write_npy(path, outputs[0].tensor);
}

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

}  // namespace octavo
