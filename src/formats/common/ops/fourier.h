#pragma once

#include <cstdint>

#include "formats/common/filled_bytes.h"
#include "octavo/tensor.h"

namespace octavo {

// The matrix, float32 [samples, 2 * (length / 2 + 1)], whose product with a real signal is its
// Fourier transform. Row n holds the real and imaginary parts of exp(-2 pi i k n / length) for each
// bin k. Samples past `length` get zeros, which cuts them off.
Tensor fourier_basis(int64_t samples, int64_t length, FilledBytes& filled);

}  // namespace octavo
