// The discrete Fourier transform of a real signal, as a matrix to multiply the signal by. `samples`
// is the signal's length, and `length` the transform's. There are length / 2 + 1 bins, and the
// matrix is float32 [samples, 2 * bins]. In row n, columns 2k and 2k + 1 hold the real and
// imaginary parts of exp(-2 pi i k n / length). Rows from `length` on are zeros, which drops those
// samples.
#pragma once

#include <cstdint>

#include "formats/common/filled_bytes.h"
#include "octavo/tensor.h"

namespace octavo {

// Adds the matrix's size to `filled`, the import's budget for tensors that the file does not store.
// Throws if that runs out, if `length` is under 1, or if it or `samples` is over
// limits::kTransformLength.
Tensor fourier_basis(int64_t samples, int64_t length, FilledBytes& filled);

}  // namespace octavo
