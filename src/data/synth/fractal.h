// Made-up pictures that excite a network much as photographs do.
#pragma once

#include <cstdint>

#include "octavo/tensor.h"

namespace octavo {

// Picture `index` of the series that `seed` names, as uint8 [height, width, 3].
//
// Like a photograph it has shading, hard edges and texture at every scale, in a few related
// colours: fractal noise, under overlapping shapes whose sizes follow a power law, under the
// attractors of random affine maps. It takes only arithmetic that IEEE 754 defines exactly.
Tensor fractal_image(int64_t height, int64_t width, uint64_t seed, int64_t index);

}  // namespace octavo
