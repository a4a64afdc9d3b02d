// Choosing some of a dataset's samples.
#pragma once

#include <cstdint>
#include <memory>

#include "base/shape.h"
#include "octavo/dataset.h"

namespace octavo {

// Stratified sampling: returns min(count, size) ascending indices, one from each of that many
// nearly equal intervals of [0, size). The position within the interval varies in a fixed pattern,
// so that neither sorted nor interleaved classes bias the choice.
Ints spread_indices(int64_t size, int64_t count);

// The samples of `dataset` at `indices`.
std::shared_ptr<Dataset> subset(std::shared_ptr<const Dataset> dataset, Ints indices);

}  // namespace octavo
