// The discrete Fourier transform of a real signal, as a matrix to multiply the signal by. It is
// float32 [samples, 2 * (length / 2 + 1)]. Row n holds the real and imaginary parts of exp(-2 pi i
// k n / length) for each bin k. Rows from `length` on are zeros, which drops those samples.
#pragma once

#include <cstdint>

#include "formats/common/filled_bytes.h"
#include "octavo/tensor.h"

namespace octavo {

Tensor fourier_basis(int64_t samples, int64_t length, FilledBytes& filled);

}  // namespace octavo
