// Groups the input files of the command line into runs of the model, and reads them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options/arguments.h"
#include "octavo/dataset.h"
#include "octavo/model.h"

namespace octavo::cli {

// The files that make up the inputs of one run. Each is PATH or INPUT=PATH.
struct InputFiles {
  Strings files;
  std::optional<RawFormat> raw;  // What headerless .bin files hold, from --raw.

  std::string name() const { return joined(files); }
  Sample read(const Model& model) const;
};

// Returns the files after MODEL, run by run. If all are .npz files, each is one run. Otherwise each
// run takes as many consecutive files as the model has inputs.
std::vector<InputFiles> input_files(const Arguments& arguments, const Model& model);

}  // namespace octavo::cli
