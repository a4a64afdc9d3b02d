// Synthetic images whose activations in a network resemble those of photographs.
#pragma once

#include <cstdint>

#include "octavo/tensor.h"

namespace octavo {

// Returns image `index` of the series that `seed` selects, as uint8 [height, width, 3].
//
// Like a photograph, it has shading, hard edges and texture at every scale, in a few related
// colours. It is painted in three layers: fractal value noise, overlapping shapes whose sizes
// follow a power law (a dead-leaves model), and the attractors of random iterated function systems.
// It uses only arithmetic that IEEE 754 defines exactly, so every machine gives the same bytes.
Tensor fractal_image(int64_t height, int64_t width, uint64_t seed, int64_t index);

}  // namespace octavo
