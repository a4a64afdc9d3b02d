#pragma once

#include <algorithm>
#include <string>

#include "fuzz/support.h"
#include "octavo/dataset.h"

namespace octavo::fuzz {

// Opens a dataset, and reads its first samples and its last.
inline void exercise_dataset(const std::string& path, const DatasetOptions& options = {}) {
  accepts([&] {
    const auto dataset = open_dataset(path, options);
    const int64_t last = dataset->size() - 1;
    for (const int64_t index : {int64_t{0}, std::min<int64_t>(1, last), last}) {
      dataset->name(index);
      accepts([&] { dataset->read(index); });
    }
  });
}

}  // namespace octavo::fuzz
