// Datasets that come in splits for training, validation and testing.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "data/datasets/file_set.h"

namespace octavo {

enum class Split : uint8_t { kTrain, kValidation, kTest };

// Returns the split that a folder name or key stands for, such as "val", "valid" or "train2017".
std::optional<Split> split_named(std::string_view name);

using SplitReaders = std::map<Split, std::function<FileSet()>>;

// Reads the split that the options name, or else the splits that suit DatasetOptions::use. A note
// to the observer says which were chosen.
FileSet read_splits(const std::string& source, const SplitReaders& readers, OpenContext& context);

}  // namespace octavo
