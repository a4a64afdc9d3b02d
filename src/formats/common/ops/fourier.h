// The discrete Fourier transform of a real signal, as a matrix to multiply the signal by. `samples`
// is the signal's length, and `length` the transform's. There are length / 2 + 1 bins, and the
// matrix is float32 [samples, 2 * bins]. Row n holds the real and imaginary parts of exp(-2 pi i k
// n / length) for each bin k. Rows from `length` on are zeros, which drops those samples.
#pragma once

#include <cstdint>

#include "formats/common/filled_bytes.h"
#include "octavo/tensor.h"

namespace octavo {

Tensor fourier_basis(int64_t samples, int64_t length, FilledBytes& filled);

}  // namespace octavo
