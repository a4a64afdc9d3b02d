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

// Also from such names as "valid" and "train2017".
std::optional<Split> split_named(std::string_view name);

using SplitReaders = std::map<Split, std::function<FileSet()>>;

// Reads the split that the options ask for, or those that suit the dataset's use, and says which.
FileSet read_splits(const std::string& source, const SplitReaders& readers, Opening& opening);

}  // namespace octavo
