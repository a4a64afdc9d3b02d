// Choosing some of a dataset's samples.
#pragma once

#include <cstdint>
#include <memory>

#include "base/shape.h"
#include "octavo/dataset.h"

namespace octavo {

// min(count, size) rising indices, one from each of as many equal stretches of [0, size). The place
// within each stretch varies, so that neither sorted nor interleaved classes bias the choice.
Ints spread_indices(int64_t size, int64_t count);

// The samples of `dataset` at `indices`.
std::shared_ptr<Dataset> subset(std::shared_ptr<const Dataset> dataset, Ints indices);

}  // namespace octavo
