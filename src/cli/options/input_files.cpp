#include "cli/options/input_files.h"

#include <algorithm>

#include "cli/options/options.h"

namespace octavo::cli {
namespace {

// Splits INPUT=PATH. Names and paths may hold "=" too, so only an input's name counts.
std::pair<std::string, std::string> name_and_path(const std::string& word,
                                                  const std::vector<TensorInfo>& inputs) {
  for (const TensorInfo& input : inputs) {
    const std::string& name = input.name;
    const std::string other = name.ends_with(":0") ? name.substr(0, name.size() - 2) : name + ":0";
    for (const std::string& spelling : {name, other}) {
      if (word.starts_with(spelling + "=")) return {name, word.substr(spelling.size() + 1)};
    }
  }
  return {"", word};
}

}  // namespace

Sample InputFiles::read(const Model& model) const {
  const auto inputs = model.inputs();
  Sample sample;
  for (const std::string& file : files) {
    const auto [name, path] = name_and_path(file, inputs);
    for (SampleInput& input : read_sample(path, raw).inputs) {
      if (!name.empty()) input.name = name;
      sample.inputs.push_back(std::move(input));
    }
  }
  return sample;
}

std::vector<InputFiles> input_files(const Arguments& arguments, const Model& model) {
  const Strings& files = arguments.all("input");
  const bool archives = std::ranges::all_of(
      files, [](const std::string& file) { return in_lower_case(file).ends_with(".npz"); });
  const size_t per_run = archives ? 1 : std::max<size_t>(model.inputs().size(), 1);
  std::vector<InputFiles> runs;
  for (size_t i = 0; i < files.size(); ++i) {
    if (i % per_run == 0) runs.push_back({.raw = raw_format(arguments)});
    runs.back().files.push_back(files[i]);
  }
  return runs;
}

}  // namespace octavo::cli
